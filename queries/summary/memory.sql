-- Purpose: each capture's memory over time, its peak, and what was allocated at the peak. The records are running
--   totals of several components, some of which include others, so only the component with the highest peak is used.
-- Rows: a capture that recorded allocated memory.
-- Columns: device, component; devices, how many recorded memory; peak_us, counted from the first record;
--   allocated_bytes and reserved_bytes at the peak; most_reserved_bytes; span_us; curve, the highest and the last
--   {at_us, allocated_bytes, reserved_bytes} in each of 200 equal intervals; alive, a list of {name, count, size_bytes}
--   by the operator that allocated, or NULL if allocations were not recorded.
-- Only with: stored_memory_records
WITH chosen AS (
  SELECT DISTINCT ON (capture_id) capture_id, device, component, max(allocated_bytes) AS peak_bytes,
    min(start_ns) AS first_ns, max(start_ns) AS last_ns, max(reserved_bytes) AS most_reserved_bytes,
    count(DISTINCT device) OVER (PARTITION BY capture_id) AS devices
  FROM stored_memory_records
  WHERE allocated_bytes > 0 AND start_ns IS NOT NULL
  GROUP BY capture_id, device, component
  ORDER BY capture_id, peak_bytes DESC, length(component) DESC, component, device
),
records AS MATERIALIZED (
  SELECT c.*, source_row, start_ns, allocated_bytes, reserved_bytes
  FROM stored_memory_records AS r
  JOIN chosen AS c ON c.capture_id = r.capture_id AND c.device IS NOT DISTINCT FROM r.device
    AND c.component IS NOT DISTINCT FROM r.component
  WHERE allocated_bytes IS NOT NULL AND start_ns IS NOT NULL
),
peaks AS MATERIALIZED (
  SELECT DISTINCT ON (capture_id) * FROM records WHERE allocated_bytes = peak_bytes ORDER BY capture_id, start_ns
),
curves AS (
  SELECT capture_id, list_sort(list(point)) AS curve
  FROM (
    SELECT capture_id, unnest([arg_max(point, allocated_bytes), arg_max(point, (start_ns, source_row))]) AS point
    FROM (
      SELECT *,
        {'at_us': (start_ns - first_ns) / 1000, 'allocated_bytes': allocated_bytes, 'reserved_bytes': reserved_bytes} AS point
      FROM records
    )
    GROUP BY capture_id, (start_ns - first_ns) // ((last_ns - first_ns) // 200 + 1)
  )
  GROUP BY capture_id
),
owners AS (
  SELECT capture_id, list({'name': name, 'count': count, 'size_bytes': size_bytes} ORDER BY size_bytes DESC, name) AS alive
  FROM (
    SELECT a.capture_id, a.name, count(*) AS count, sum(size_bytes)::BIGINT AS size_bytes
    FROM stored_allocations AS a
    JOIN peaks AS p ON p.capture_id = a.capture_id AND coalesce(a.device = p.device, true)
    WHERE size_bytes > 0 AND coalesce(a.start_ns <= p.start_ns, true) AND coalesce(a.end_ns > p.start_ns, true)
      AND coalesce(a.start_ns, a.end_ns) IS NOT NULL
    GROUP BY ALL
  )
  GROUP BY capture_id
)
SELECT capture, device, devices, component, (start_ns - first_ns) / 1000 AS peak_us, allocated_bytes, reserved_bytes,
  most_reserved_bytes, (last_ns - first_ns) / 1000 AS span_us, curve, alive
FROM peaks JOIN curves USING (capture_id) LEFT JOIN owners USING (capture_id) JOIN batch USING (capture_id)
