-- Purpose: the time of each distinct kernel: the finest grain that reports drill down to.
-- Rows: a distinct kernel (`signature`) of a capture.
-- Columns: its description; calls, total_ns, median_ns and max_ns over the whole capture; run_ns, without skipped
--   steps; the counters of `spellings`; name, one of the raw names; likeness, a hash like the signature but without the
--   launching site, which only some repeats may have recorded. Times in nanoseconds.
-- Needs: summary/placed
WITH times AS (
  SELECT
    p.capture,
    p.signature,
    sum(coalesce(calls, 1))::BIGINT AS calls,
    sum(duration_ns)::BIGINT AS total_ns,
    median(CASE WHEN calls IS NULL THEN duration_ns END)::DOUBLE AS median_ns,
    max(CASE WHEN calls IS NULL THEN duration_ns END) AS longest_ns,
    sum(CASE WHEN p.is_skipped THEN 0 ELSE duration_ns END)::BIGINT AS run_ns
  FROM placed AS p
  WHERE NOT is_twin AND signature IS NOT NULL
  GROUP BY p.capture, p.signature
),
descriptions AS (
  SELECT
    capture, signature, kind, name_key, best_type AS op_type, best_core AS core, input_shapes, input_dtypes,
    input_formats, output_shapes, launch_op, user_range, source_line, excluded_by,
    hash(name_key, best_type, best_core, input_shapes, input_dtypes, input_formats, output_shapes) AS likeness,
    min(name) AS name, min(name_type) AS name_type, min(type_source) AS type_source, min(core_source) AS core_source,
    min(members) AS members, max(stated_max_ns) AS stated_max_ns, sum(distrusted_calls)::BIGINT AS distrusted_calls,
    min(output_dtypes) AS output_dtypes, max(block_num) AS block_num, bool_or(also_communicates) AS also_communicates,
    round(sum(COLUMNS('^(counted|working|mac|vec|scalar|mte\d|fixpipe)_ns$')))
  FROM interpreted
  GROUP BY ALL
)
SELECT * EXCLUDE (longest_ns, stated_max_ns), greatest(longest_ns, stated_max_ns) AS max_ns
FROM descriptions JOIN times USING (capture, signature)
