-- Purpose: the stored `allocations` table, from a Kineto trace's memory events. A block lives until the next event at its
--   address on its device. One that was allocated before the trace began has no row.
-- Rows: a block that was allocated in the trace.
-- Columns: device; name, of the outermost aten operator that its thread was in, or else of the outermost operator;
--   size_bytes; start_ns; end_ns, NULL if it outlives the trace. Nanoseconds.
WITH blocks AS (
  SELECT *, lead(start_ns) OVER (PARTITION BY device_type, device, address ORDER BY start_ns) AS end_ns
  FROM memory_events
  WHERE address IS NOT NULL AND size_bytes <> 0
  QUALIFY size_bytes > 0
),
outermost AS MATERIALIZED (
  SELECT thread, name, starts_with(name, 'aten::') AS is_aten, start_ns AS from_ns, start_ns + duration_ns AS until_ns
  FROM host_rows
  WHERE kind = 'operator' AND NOT starts_with(name, 'ProfilerStep#')
  QUALIFY coalesce(until_ns > max(until_ns) OVER (
    PARTITION BY thread, is_aten ORDER BY from_ns, duration_ns DESC, position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), true)
)
SELECT device, CASE WHEN at_ns <= aten.until_ns THEN aten.name WHEN at_ns <= other.until_ns THEN other.name END AS name,
  size_bytes, start_ns, end_ns
FROM blocks AS b
ASOF LEFT JOIN (FROM outermost WHERE is_aten) AS aten ON aten.thread = b.thread AND at_ns >= aten.from_ns
ASOF LEFT JOIN (FROM outermost WHERE NOT is_aten) AS other ON other.thread = b.thread AND at_ns >= other.from_ns
ORDER BY start_ns
