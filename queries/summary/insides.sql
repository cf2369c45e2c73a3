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
    capture, spelling, name_key, best_type, block_num AS blocks, inside, is_rated,
    hash(name_key, best_type, best_core, input_shapes, input_dtypes, input_formats, output_shapes) AS likeness
  FROM interpreted
  WHERE role = 'kept' AND NOT also_communicates
),
summed AS (
  SELECT capture, likeness, any_value(best_type) AS name, max(blocks) AS blocks, sum(COLUMNS('^(calls|ns|cube_|vector_)'))
  FROM (SELECT capture, likeness, best_type, blocks, inside.* FROM described_kernels WHERE inside.calls > 0)
  GROUP BY capture, likeness
),
of_tables AS MATERIALIZED (
  SELECT
    capture, likeness, name, blocks, false AS is_alone, calls::BIGINT AS calls, ns / 1000 AS us,
    [
      {
        kind: CASE WHEN vector_us IS NULL THEN 'unified' ELSE 'cube' END,
        us: cube_us,
        pipes: [us / calls FOR us IN [cube_mac, cube_vec, cube_scalar, cube_mte1, cube_mte2, cube_mte3, cube_fixpipe]],
        conflict_us: cube_conflict / calls,
        read_bytes: 1024 * cube_read_kb / calls,
        written_bytes: 1024 * cube_written_kb / calls
      },
      {
        kind: 'vector',
        us: vector_us,
        pipes: [us / calls FOR us IN [NULL, vector_vec, vector_scalar, NULL, vector_mte2, vector_mte3, NULL]],
        conflict_us: vector_conflict / calls,
        read_bytes: 1024 * vector_read_kb / calls,
        written_bytes: 1024 * vector_written_kb / calls
      }
    ] AS sides
  FROM summed
  QUALIFY row_number() OVER (PARTITION BY capture ORDER BY ns DESC, likeness) <= 20
),
lone_launches AS MATERIALIZED (
  SELECT capture, capture_id, source_row AS task_row, likeness, coalesce(name, name_key) AS name, block_num AS blocks,
    duration_ns, current_freq, rated_freq
  FROM spelled JOIN (
    SELECT capture, spelling, likeness, name_key FROM described_kernels JOIN batch USING (capture)
    WHERE is_rated OR capture_id IN (SELECT capture_id FROM stored_core_counters)
  ) USING (spelling)
  WHERE duration_ns > 0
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
