-- Purpose: a Kineto trace's memory events: the host's (device type 0) in a CPU run, otherwise the GPU's.
-- Rows: memory_events and memory_records, an allocation or a release.
-- Columns: at_ns, as recorded; start_ns, the same, but a nanosecond apart where events share a time, since what is alive
--   at the peak depends on their order; size_bytes, negative for a release; allocated_bytes and reserved_bytes after it.
CREATE TABLE memory_events AS
WITH numbered AS (
  SELECT label AS device_type, id_or_null(device) AS device, thread, address, size_bytes, start_ns + base_ns() AS at_ns,
    id_or_null(amount) AS allocated_bytes, id_or_null(reserved) AS reserved_bytes,
    row_number() OVER (ORDER BY start_ns, position) AS place
  FROM events
  WHERE role = 'memory' AND start_ns IS NOT NULL AND (label IS NOT DISTINCT FROM '0') = is_cpu_only()
)
SELECT *, place + max(at_ns - place) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) AS start_ns FROM numbered;

CREATE VIEW memory_records AS
SELECT device, CASE WHEN is_cpu_only() THEN 'CPU' ELSE 'GPU' END AS component, start_ns, allocated_bytes, reserved_bytes
FROM memory_events
ORDER BY start_ns;
