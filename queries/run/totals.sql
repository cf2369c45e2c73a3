-- Purpose: the totals of each device of each run, with nothing excluded.
-- Rows: a device of a capture, after a row (is_whole) for the run, which sums them.
-- Columns: rank, device, kernel_count, kernel_time_us, busy_time_us, span_us, idle_us, communication_count,
--   communication_time_us, overlapped_us. Microseconds; NULL where a device has no timeline.
-- Needs: summary/units
WITH devices AS (
  SELECT
    capture, device, sum(kernel_count) AS kernel_count, sum(kernel_ns) AS kernel_ns, sum(busy_ns) AS busy_ns,
    CASE WHEN count(busy_ns) > 0 THEN max(last_ns) - min(first_ns) END AS span_ns, sum(covered_ns) AS covered_ns,
    sum(communication_count) AS communication_count, sum(communication_ns) AS communication_ns,
    sum(busy_ns + communicating_ns - covered_ns) AS overlapped_ns
  FROM units GROUP BY capture, device
)
SELECT
  run_id,
  grouping(capture) = 1 AS is_whole,
  rank,
  nullif(device, -1) AS device,
  sum(kernel_count)::BIGINT AS kernel_count,
  CASE WHEN sum(kernel_count) > 0 THEN sum(kernel_ns) / 1000 END AS kernel_time_us,
  CASE WHEN count(busy_ns) = count(*) AND sum(kernel_count) > 0 THEN sum(busy_ns) / 1000 END AS busy_time_us,
  CASE WHEN count(busy_ns) = count(*) THEN sum(span_ns) / 1000 END AS span_us,
  CASE WHEN count(busy_ns) = count(*) THEN sum(span_ns - covered_ns) / 1000 END AS idle_us,
  sum(communication_count)::BIGINT AS communication_count,
  sum(communication_ns) / 1000 AS communication_time_us,
  CASE WHEN count(busy_ns) = count(*) THEN sum(overlapped_ns) / 1000 END AS overlapped_us
FROM devices JOIN captures USING (capture)
GROUP BY GROUPING SETS ((run_id), (run_id, capture, rank, device))
ORDER BY is_whole DESC, rank, device, capture
