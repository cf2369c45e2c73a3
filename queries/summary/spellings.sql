-- Purpose: the first of two passes over the stored rows. It groups them by their description as the profiler wrote it
--   (name, type, core, shapes and launching site), and sums their counters.
-- Rows: `spelled`, a stored row; `spellings`, a distinct description within a capture.
-- Columns: spelling, a hash of the description; <pipe>_ns, the time in which that pipe was busy, over the rows whose
--   counters can be trusted; counted_ns, the total time of those rows; working_ns, the time in which the cores computed
--   or loaded rather than waited. Times in nanoseconds. `inside` has the sums that `summary/insides` needs, over the
--   launches whose cores were timed, which spares it a pass of its own.
-- Needs: views/described, ingest/macros
CREATE VIEW spelled AS
SELECT
  *,
  hash(
    capture_id, name, op_type, core, runtime_type, context_id IS NULL, input_shapes, input_dtypes, input_formats,
    output_shapes, launch_op, user_range, source_line
  ) AS spelling
FROM described;

CREATE TABLE spellings AS
-- Few captures have these groups of counters, so add the columns where they are missing.
WITH all_columns AS (
  FROM spelled
  UNION ALL BY NAME
  SELECT unnest(NULL::STRUCT(
    aiv_vec_bank_cflt_ratio DOUBLE, aiv_vec_bankgroup_cflt_ratio DOUBLE, vec_bank_cflt_ratio DOUBLE,
    vec_bankgroup_cflt_ratio DOUBLE, aic_gm_to_l1_datas_kb DOUBLE, aic_l0c_to_gm_datas_kb DOUBLE,
    aiv_gm_to_ub_datas_kb DOUBLE, aiv_ub_to_gm_datas_kb DOUBLE
  )) WHERE false
),
pipes AS (
  SELECT
    *,
    coalesce(aic_mac_ratio, mac_ratio) AS mac,
    coalesce(aiv_vec_ratio, vec_ratio) AS vec,
    greatest(aic_scalar_ratio, aiv_scalar_ratio, scalar_ratio) AS scalar,
    coalesce(aic_mte1_ratio, mte1_ratio) AS mte1,
    greatest(aic_mte2_ratio, aiv_mte2_ratio, mte2_ratio) AS mte2,
    greatest(aic_mte3_ratio, aiv_mte3_ratio, mte3_ratio) AS mte3,
    coalesce(aic_fixpipe_ratio, fixpipe_ratio) AS fixpipe,
    greatest(mac, vec, scalar, mte1, mte2, mte3, fixpipe) AS busiest,
    -- A core cannot be busy for longer than its kernel ran. The margin allows for the two clocks.
    busiest > 1.001
      OR coalesce(greatest(aicore_time_us, aiv_time_us) * 1000 > duration_ns * 1.1 + 500, false) AS is_impossible
  FROM all_columns
),
weighted AS (
  SELECT *,
    CASE WHEN busiest > 0 AND NOT is_impossible THEN duration_ns::DOUBLE END AS weight,
    -- 1 for a launch whose cores were timed, and NULL for any other.
    CASE WHEN greatest(aicore_time_us, aiv_time_us) >= 0.001 AND duration_ns > 0 AND is_impossible IS NOT TRUE AND coalesce(
      greatest(vec_bank_cflt_ratio, vec_bankgroup_cflt_ratio, aiv_vec_bank_cflt_ratio, aiv_vec_bankgroup_cflt_ratio), 0
    ) <= 1.001 THEN 1::DOUBLE END AS timed,
    timed * aicore_time_us AS cube_us,
    timed * aiv_time_us AS vector_us
  FROM pipes
)
SELECT
  spelling,
  first(COLUMNS([
    'capture_id', 'name', 'op_type', 'core', 'runtime_type', 'input_shapes', 'input_dtypes', 'input_formats',
    'output_shapes', 'launch_op', 'user_range', 'source_line', 'members'
  ])),
  first(context_id) IS NOT NULL AS is_subtask,
  replace(min(output_dtypes), 'DT_', '') AS output_dtypes,
  max(block_num) AS block_num,
  max(max_ns) AS stated_max_ns,
  min(min_time_us) AS stated_least_us,
  count(step) < count(*) AS lacks_steps,
  max(model_id) >= 0 AS has_model,
  max(greatest(aicore_time_us, aiv_time_us, rated_freq)) > 0 AS has_counters,
  max(rated_freq) > 0 AS is_rated,
  sum(is_impossible::INTEGER) AS distrusted_calls,
  sum(weight) AS counted_ns,
  sum(CASE WHEN weight > 0 THEN
    1000 * (greatest(aic_mac_ratio, aic_mte2_ratio) * aicore_time_us + coalesce(aiv_vec_ratio * aiv_time_us, 0))
  END) AS working_ns,
  sum(weight * mac) AS mac_ns,
  sum(weight * vec) AS vec_ns,
  sum(weight * scalar) AS scalar_ns,
  sum(weight * mte1) AS mte1_ns,
  sum(weight * mte2) AS mte2_ns,
  sum(weight * mte3) AS mte3_ns,
  sum(weight * fixpipe) AS fixpipe_ns,
  {
    calls: count(timed), ns: sum(timed * duration_ns), cube_us: sum(cube_us), vector_us: sum(vector_us),
    cube_mac: sum(cube_us * mac), cube_vec: sum(cube_us * vec_ratio),
    cube_scalar: sum(cube_us * coalesce(aic_scalar_ratio, scalar_ratio)), cube_mte1: sum(cube_us * mte1),
    cube_mte2: sum(cube_us * coalesce(aic_mte2_ratio, mte2_ratio)),
    cube_mte3: sum(cube_us * coalesce(aic_mte3_ratio, mte3_ratio)), cube_fixpipe: sum(cube_us * fixpipe),
    cube_conflict: sum(cube_us * (vec_bank_cflt_ratio + vec_bankgroup_cflt_ratio)),
    cube_read_kb: sum(timed * aic_gm_to_l1_datas_kb), cube_written_kb: sum(timed * aic_l0c_to_gm_datas_kb),
    vector_vec: sum(vector_us * aiv_vec_ratio), vector_scalar: sum(vector_us * aiv_scalar_ratio),
    vector_mte2: sum(vector_us * aiv_mte2_ratio), vector_mte3: sum(vector_us * aiv_mte3_ratio),
    vector_conflict: sum(vector_us * (aiv_vec_bank_cflt_ratio + aiv_vec_bankgroup_cflt_ratio)),
    vector_read_kb: sum(timed * aiv_gm_to_ub_datas_kb), vector_written_kb: sum(timed * aiv_ub_to_gm_datas_kb)
  } AS inside
FROM weighted
GROUP BY spelling;
