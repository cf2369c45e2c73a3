-- Purpose: the second pass. It reduces each stored row to a few numbers, on which the rest of the summary works.
-- Rows: `kinds`, a distinct description, interpreted; `work`, a stored row.
-- Columns: `signature` is equal, across captures too, for the same kernel on the same inputs from the same place.
--   is_kept marks kernels that no exclusion matches. A missing device is -1. Times in nanoseconds.
CREATE TABLE kinds AS
WITH tidied AS (
  SELECT
    * EXCLUDE (capture_id) REPLACE (
      replace(input_dtypes, 'DT_', '') AS input_dtypes, replace(input_formats, 'FORMAT_', '') AS input_formats
    )
  FROM meanings JOIN batch USING (capture_id)
),
excluded AS (
  SELECT spelling, min(rule) AS excluded_by
  FROM tidied, exclusions
  WHERE kind = 'kernel'
    AND (any_pattern IS NULL OR name = any_pattern OR name GLOB any_pattern OR name_key GLOB any_pattern OR best_type GLOB any_pattern)
    AND (name_pattern IS NULL OR name = name_pattern OR name GLOB name_pattern OR name_key GLOB name_pattern)
    AND (type_pattern IS NULL OR best_type GLOB type_pattern)
    AND (shape_pattern IS NULL OR input_shapes GLOB shape_pattern OR list_contains(string_split(input_shapes, ';'), shape_pattern))
    AND (range_pattern IS NULL OR user_range GLOB range_pattern)
  GROUP BY spelling
)
SELECT
  *,
  hash(
    name_key, best_type, best_core, input_shapes, input_dtypes, input_formats, output_shapes, launch_op, user_range,
    source_line, excluded_by, kind
  ) AS signature,
  hash(kind, best_type) AS operator
FROM tidied LEFT JOIN excluded USING (spelling);

CREATE TABLE work AS
SELECT
  k.capture,
  s.source_row::INTEGER AS source_row,
  coalesce(s.device, -1)::INTEGER AS device,
  s.step,
  s.stream,
  k.signature,
  k.kind = 'kernel' AS is_kernel,
  k.kind = 'kernel' AND k.excluded_by IS NULL AS is_kept,
  k.kind = 'communication' AS is_communication,
  s.start_ns,
  s.duration_ns,
  s.calls,
  s.max_ns,
  NULL::INTEGER AS position
FROM spelled AS s JOIN kinds AS k USING (spelling);

CREATE VIEW communication_rows AS
SELECT capture, source_row, device, start_ns, duration_ns,
  stream IS NOT NULL OR signature IN (SELECT signature FROM kinds WHERE ends_with(name, 'AivKernel')) AS is_on_stream
FROM work
WHERE is_communication;
