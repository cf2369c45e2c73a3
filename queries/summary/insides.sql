-- Purpose: what each core did inside a kernel, from the tables of msprof op or from the counters of a kernel table.
-- Rows: a core of a kernel of a capture, and a row with no `kind` for the kernel itself. A kernel table has only the
--   mean core of each kind; its 20 longest kernels are kept, without the launches whose counters are impossible.
-- Columns: likeness, name and blocks identify the kernel; is_alone, if msprof op measured it; calls, the number of
--   launches; us, their total time, or the core's; the other figures are means over the launches. `pipes` is in the
--   order of `run/signatures`. Times in microseconds.
-- Needs: summary/work
-- Only with: counters, stored_core_counters
WITH described_kernels AS (
  SELECT
    capture, spelling, name_key, best_type,
    hash(name_key, best_type, best_core, input_shapes, input_dtypes, input_formats, output_shapes) AS likeness
  FROM interpreted
  WHERE role = 'kept' AND NOT also_communicates
),
-- Few captures have these groups of counters, so add the columns where they are missing.
all_columns AS (
  FROM spelled
  UNION ALL BY NAME
  SELECT unnest(NULL::STRUCT(
    aiv_vec_bank_cflt_ratio DOUBLE, aiv_vec_bankgroup_cflt_ratio DOUBLE, vec_bank_cflt_ratio DOUBLE,
    vec_bankgroup_cflt_ratio DOUBLE, aic_gm_to_l1_datas_kb DOUBLE, aic_l0c_to_gm_datas_kb DOUBLE,
    aiv_gm_to_ub_datas_kb DOUBLE, aiv_ub_to_gm_datas_kb DOUBLE
  )) WHERE false
),
of_tables AS MATERIALIZED (
  SELECT
    capture, likeness, any_value(best_type) AS name, max(block_num) AS blocks, false AS is_alone, count(*) AS calls,
    sum(duration_ns) / 1000 AS us,
    [
      {
        kind: CASE WHEN count(aiv_time_us) = 0 THEN 'unified' ELSE 'cube' END,
        us: sum(aicore_time_us),
        pipes: [
          avg(aicore_time_us * coalesce(aic_mac_ratio, mac_ratio)), avg(aicore_time_us * vec_ratio),
          avg(aicore_time_us * coalesce(aic_scalar_ratio, scalar_ratio)),
          avg(aicore_time_us * coalesce(aic_mte1_ratio, mte1_ratio)),
          avg(aicore_time_us * coalesce(aic_mte2_ratio, mte2_ratio)),
          avg(aicore_time_us * coalesce(aic_mte3_ratio, mte3_ratio)),
          avg(aicore_time_us * coalesce(aic_fixpipe_ratio, fixpipe_ratio))
        ],
        conflict_us: avg(aicore_time_us * (vec_bank_cflt_ratio + vec_bankgroup_cflt_ratio)),
        read_bytes: 1024 * avg(aic_gm_to_l1_datas_kb),
        written_bytes: 1024 * avg(aic_l0c_to_gm_datas_kb)
      },
      {
        kind: 'vector',
        us: sum(aiv_time_us),
        pipes: [
          NULL, avg(aiv_time_us * aiv_vec_ratio), avg(aiv_time_us * aiv_scalar_ratio), NULL,
          avg(aiv_time_us * aiv_mte2_ratio), avg(aiv_time_us * aiv_mte3_ratio), NULL
        ],
        conflict_us: avg(aiv_time_us * (aiv_vec_bank_cflt_ratio + aiv_vec_bankgroup_cflt_ratio)),
        read_bytes: 1024 * avg(aiv_gm_to_ub_datas_kb),
        written_bytes: 1024 * avg(aiv_ub_to_gm_datas_kb)
      }
    ] AS sides
  FROM all_columns JOIN described_kernels USING (spelling)
  WHERE greatest(aicore_time_us, aiv_time_us) * 1000 BETWEEN 1 AND duration_ns * 1.1 + 500 AND duration_ns > 0
    AND coalesce(greatest(
      *COLUMNS('^(ai[cv]_)?(mac|vec|scalar|mte\d|fixpipe|vec_bank_cflt|vec_bankgroup_cflt)_ratio$')
    ), 0) <= 1.001
  GROUP BY capture, likeness
  QUALIFY row_number() OVER (PARTITION BY capture ORDER BY us DESC, likeness) <= 20
),
lone_launches AS MATERIALIZED (
  SELECT capture, capture_id, source_row AS task_row, likeness, coalesce(name, name_key) AS name, block_num AS blocks,
    duration_ns, current_freq, rated_freq
  FROM spelled JOIN described_kernels USING (spelling)
  WHERE duration_ns > 0 AND (rated_freq > 0 OR capture_id IN (SELECT capture_id FROM stored_core_counters))
),
lone_cores AS (
  SELECT
    capture, likeness, name, blocks, true AS is_alone, block_id AS block, sub_block_id AS sub_block,
    CASE WHEN aiv_time_us > 0 THEN 'vector' WHEN sub_block_id IS NULL THEN 'unified' ELSE 'cube' END AS kind,
    count(*) AS calls,
    sum(greatest(aic_time_us, aiv_time_us)) AS us,
    -- The ratios of a mixed kernel are shares of the task's time and not the core's, so use the times instead.
    [
      avg(aic_cube_time_us), avg(greatest(aic_vec_time_us, aiv_vec_time_us)),
      avg(greatest(aic_scalar_time_us, aiv_scalar_time_us)), avg(aic_mte1_time_us),
      avg(greatest(aic_mte2_time_us, aiv_mte2_time_us)), avg(greatest(aic_mte3_time_us, aiv_mte3_time_us)),
      avg(aic_fixpipe_time_us)
    ] AS pipes,
    avg(coalesce(
      aiv_time_us * (aiv_vec_bank_cflt_ratio + aiv_vec_bankgroup_cflt_ratio),
      aic_time_us * (aic_vec_bank_cflt_ratio + aic_vec_bankgroup_cflt_ratio)
    )) AS conflict_us,
    avg(coalesce(aiv_read_hit_rate, aic_read_hit_rate, aic_l2_cache_hit_rate)) / 100 AS hit_rate,
    avg(greatest(aic_mte2_instructions, aiv_mte2_instructions)) AS loads,
    1024 * avg(list_sum([gm_to_ub_datas_kb, gm_to_l1_datas_kb])) AS read_bytes,
    1024 * avg(list_sum([ub_to_gm_datas_kb, l0c_to_gm_datas_kb])) AS written_bytes
  FROM stored_core_counters JOIN lone_launches USING (capture_id, task_row)
  WHERE greatest(aic_time_us, aiv_time_us) > 0
  GROUP BY ALL
)
FROM lone_cores
UNION ALL BY NAME
SELECT capture, likeness, name, blocks, true AS is_alone, count(*) AS calls, sum(duration_ns) / 1000 AS us,
  avg(current_freq) AS mhz, max(rated_freq) AS rated_mhz
FROM lone_launches
GROUP BY ALL
UNION ALL BY NAME
SELECT * EXCLUDE (sides) FROM of_tables
UNION ALL BY NAME
SELECT capture, likeness, name, blocks, is_alone, calls, side.*
FROM (SELECT *, unnest(sides) AS side FROM of_tables)
WHERE side.us > 0
