-- Purpose: keep only the kernels of the part of the model that `scope.module` matches. They stay in the steps or
--   iterations of the whole model, so that its layers are not taken for iterations.
-- Rows: those of `work` and `placed` that match. Gaps and the timeline are cleared, since they describe the whole
--   device: a part of a model has only kernel time.
-- Columns: unchanged.
-- Needs: modules/launch_paths
CREATE TABLE in_module AS
SELECT capture, source_row
FROM (FROM work WHERE is_kernel) AS w
JOIN (SELECT spelling, name FROM interpreted) USING (spelling)
SEMI JOIN (
  SELECT capture, start_ns, name FROM launch_paths JOIN batch USING (capture_id) CROSS JOIN scope
  WHERE regexp_matches(path, scope.module)
) USING (capture, start_ns, name);

CREATE TABLE placed_in_module AS
SELECT * REPLACE (false AS has_timeline, NULL::BIGINT AS gap_ns) FROM placed SEMI JOIN in_module USING (capture, source_row);
DROP VIEW placed;
ALTER TABLE placed_in_module RENAME TO placed;

UPDATE loops SET period = kept.period
FROM (
  SELECT capture, device, greatest(1, count(*) // count(DISTINCT iteration)) AS period
  FROM placed WHERE is_kept AND iteration IS NOT NULL GROUP BY ALL
) AS kept
WHERE kept.capture = loops.capture AND kept.device = loops.device;

CREATE OR REPLACE TABLE work AS FROM work SEMI JOIN in_module USING (capture, source_row);
UPDATE lanes SET has_timeline = false;
