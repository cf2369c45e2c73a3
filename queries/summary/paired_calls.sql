-- Purpose: the calls that every rank makes at once, to be matched across ranks: kernels that also communicate, and the
--   experts' matmuls. A device keeps its first 20,000 of each type.
-- Rows: a type of kernel in a step of a device.
-- Columns: unit, op_type; is_expert; namesakes, the number of its calls in the step; elapsed_ns, a list in start order;
--   ends_ns, when the last one ended; has_passes, as in `lanes`; weights, a factor for each reading that turns
--   nanoseconds into microseconds a step and makes up for the calls beyond the limit.
-- Needs: summary/placed, summary/readings
-- Only with: fused_collectives, experts
WITH calls AS (
  SELECT p.capture, p.device, unit, has_passes, best_type AS op_type, NOT also_communicates AS is_expert, start_ns, duration_ns,
    row_number() OVER (PARTITION BY p.capture, p.device, best_type ORDER BY start_ns) <= 20000 AS is_listed
  FROM placed AS p JOIN interpreted USING (spelling)
  WHERE is_kept AND start_ns IS NOT NULL AND (also_communicates OR is_expert_matmul(best_type))
),
lists AS (
  SELECT capture, device, unit, has_passes, op_type, is_expert, count(*) AS namesakes, count(*) FILTER (is_listed) AS listed,
    list(duration_ns ORDER BY start_ns) FILTER (is_listed) AS elapsed_ns, max(start_ns + duration_ns) AS ends_ns
  FROM calls
  GROUP BY ALL
),
weighed AS (
  SELECT capture, device, unit, op_type, is_expert, reading,
    turn_weight / 1000 * sum(namesakes * turn_weight) OVER alike / nullif(sum(listed * turn_weight) OVER alike, 0) AS weight
  FROM lists JOIN readings USING (capture, device, unit)
  WINDOW alike AS (PARTITION BY capture, device, op_type, reading)
)
SELECT * EXCLUDE (listed)
FROM lists
-- A step that is warm-up on this rank has no weight, but stays so that the other ranks can be matched with it.
LEFT JOIN (
  SELECT capture, device, unit, op_type, is_expert, list({reading: reading, weight: weight}) AS weights FROM weighed GROUP BY ALL
) USING (capture, device, unit, op_type, is_expert)
WHERE listed > 0
