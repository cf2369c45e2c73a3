-- Purpose: the cost of copies between the cards of a server whose size is above 512 B and not a multiple of it. Each is
--   compared with aligned copies of half to twice its size in the same collective, or failing that in the capture. With
--   neither, an HCCS copy is compared with the profiler's `duration estimated`: 1.5 us plus its size at 19.3 GB/s.
-- Rows: a type of collective whose copies have exact sizes, in a kind of step of a capture.
-- Columns: reading, op_type; collectives and copies, how many are unaligned; example_bytes and example_name, from the
--   longest; copy_us, their time summed over links; excess_us, the time they add to the transfer. Microseconds a step.
-- Needs: summary/work, summary/collective_steps
-- Only with: stored_collective_packets
WITH copies AS (
  SELECT capture, reading, weight, p.*, size_bytes > 512 AND size_bytes % 512 > 0 AND transport <> 'RDMA' AS is_odd,
    dense_rank() OVER (ORDER BY capture, p.step, name, group_id) AS collective
  FROM stored_collective_packets AS p
  JOIN collective_steps AS s ON s.capture_id = p.capture_id AND s.step IS NOT DISTINCT FROM p.step
),
compared AS (
  SELECT *, CASE WHEN is_odd THEN greatest(0, transit_ns - packets * coalesce(
      size_bytes * sum(transit_ns) FILTER (size_bytes % 512 = 0) OVER own / sum(size_bytes::DOUBLE * packets) FILTER (size_bytes % 512 = 0) OVER own,
      size_bytes * sum(transit_ns) FILTER (size_bytes % 512 = 0) OVER every / sum(size_bytes::DOUBLE * packets) FILTER (size_bytes % 512 = 0) OVER every,
      CASE WHEN transport = 'HCCS' THEN 1500 + size_bytes / 19.3 END
    )) ELSE 0 END AS excess_ns
  FROM copies
  WINDOW own AS (PARTITION BY collective, transport ORDER BY log2(size_bytes) RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING),
    every AS (PARTITION BY capture, transport ORDER BY log2(size_bytes) RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING)
),
calls AS (
  SELECT capture, capture_id, reading, weight, step, name, group_id, sum(transit_ns) AS summed_ns, sum(excess_ns) AS excess_ns,
    sum(packets) FILTER (is_odd) AS copies, sum(transit_ns) FILTER (is_odd) AS odd_ns,
    arg_max(size_bytes, (transit_ns, size_bytes)) FILTER (is_odd) AS example_bytes
  FROM compared GROUP BY ALL
),
transits AS (
  -- Some releases leave the transit time at 0.
  SELECT capture_id, step, name, group_id, sum(coalesce(nullif(transit_ns, 0), elapsed_ns)) AS transit_ns
  FROM stored_collective_times GROUP BY ALL
)
SELECT capture, reading, collective_type(c.name) AS op_type,
  coalesce(sum(weight) FILTER (copies > 0), 0) AS collectives, coalesce(sum(copies * weight), 0) AS copies,
  arg_max(example_bytes, (odd_ns, c.name)) FILTER (copies > 0) AS example_bytes,
  arg_max(c.name, (odd_ns, c.name)) FILTER (copies > 0) AS example_name,
  coalesce(sum(odd_ns * weight), 0) / 1000 AS copy_us,
  -- Links work side by side, so their times add up to more than the collective's transfer.
  coalesce(sum(excess_ns * least(1, transit_ns / nullif(summed_ns, 0)) * weight), 0) / 1000 AS excess_us
FROM calls AS c
LEFT JOIN transits AS t ON t.capture_id = c.capture_id AND t.step IS NOT DISTINCT FROM c.step AND t.name = c.name
  AND t.group_id IS NOT DISTINCT FROM c.group_id
GROUP BY ALL
