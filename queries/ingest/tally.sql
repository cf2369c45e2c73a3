-- Purpose: what a trace holds, and where it is damaged.
-- Rows: one.
-- Columns: has_device_tasks, uses_accelerator, has_operators, has_clocks, has_gloo, has_groups, has_waits;
--   bad_tasks and bad_operators, each with the
--   position of the first; host_peak_bytes, device_peak_bytes; unknown_categories.
WITH checked AS (
  SELECT
    *,
    role IN ('gpu', 'npu') OR (role = 'bar' AND starts_with(name, 'hcom_')) AS is_task,
    name IS NULL OR start_ns IS NULL OR duration_ns IS NULL OR label IS NULL AS is_bad
  FROM events
)
SELECT
  count(*) FILTER (role IN ('gpu', 'npu') AND NOT is_bad) > 0 AS has_device_tasks,
  count(*) FILTER (
    role = 'queue' OR (label = 'cuda' AND contains(name, 'Launch')) OR label = 'Ascend Hardware' OR label = 'CANN'
  ) > 0 AS uses_accelerator,
  count(*) FILTER (role IN ('operator', 'range')) > 0 AS has_operators,
  count(*) FILTER (role = 'clock') > 0 AS has_clocks,
  count(*) FILTER (role = 'range' AND starts_with(name, 'gloo:')) > 0 AS has_gloo,
  count(group_name) FILTER (role = 'gpu') > 0 AS has_groups,
  count(*) FILTER (role = 'wait' OR role = 'npu' AND starts_with(name, 'EVENT_WAIT')) > 0 AS has_waits,
  count(*) FILTER (is_bad AND is_task) AS bad_tasks,
  min(position) FILTER (is_bad AND is_task) AS first_bad_task,
  count(*) FILTER (is_bad AND (role = 'operator' OR role = 'range')) AS bad_operators,
  min(position) FILTER (is_bad AND (role = 'operator' OR role = 'range')) AS first_bad_operator,
  max(id_or_null(amount)) FILTER (role = 'memory' AND label = '0') AS host_peak_bytes,
  max(id_or_null(amount)) FILTER (role = 'memory' AND label IS DISTINCT FROM '0') AS device_peak_bytes,
  (SELECT coalesce(list(label ORDER BY label), []) FROM (SELECT DISTINCT label FROM events WHERE role = 'unknown'))
    AS unknown_categories
FROM checked
