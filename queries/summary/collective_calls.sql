-- Purpose: a sample of single collectives, to be matched across ranks. Every rank samples the same way: the five middle
--   steps of each kind, and their first 2,000 collectives.
-- Rows: a collective of a device. communication.json's where the capture has it, else the kernel table's.
-- Columns: reading; step, name, group_id; namesakes, how many collectives of that name the step has, and ordinal, which
--   of them this is; op_type; elapsed_ns; transit_ns (size over bandwidth), size_bytes and transport, where recorded;
--   members, the number of ranks that the matrix shows in its group. Times in nanoseconds.
-- Needs: summary/steps, views/recorded_collectives
-- Only with: communication, stored_collective_times
WITH recorded AS (FROM recorded_collectives WHERE is_analysed),
listed AS (
  SELECT w.capture, w.device, w.step, k.name, start_ns, duration_ns AS elapsed_ns, k.best_type AS op_type, group_id
  FROM work AS w JOIN interpreted AS k USING (spelling, capture)
  LEFT JOIN (
    SELECT capture, name, start_ns, min(group_id) AS group_id FROM recorded_collectives GROUP BY ALL
  ) USING (capture, name, start_ns)
  WHERE is_communication AND NOT is_twin AND calls IS NULL AND w.capture NOT IN (SELECT capture FROM recorded)
),
middle AS (
  SELECT *, max(step_place) OVER (PARTITION BY capture, step_kind) AS step_count
  FROM (
    SELECT c.*, coalesce(s.step_kind, 'step') AS step_kind,
      dense_rank() OVER (PARTITION BY c.capture, coalesce(s.step_kind, 'step') ORDER BY step NULLS FIRST) AS step_place
    FROM (FROM recorded UNION ALL BY NAME FROM listed) AS c
    LEFT JOIN steps AS s ON s.capture = c.capture AND s.device = c.device AND s.unit = c.step AND unit_kind = 'step'
  )
  -- The first step is often warm-up.
  QUALIFY abs(step_place - (step_count + 2) // 2) <= 2 AND (step_place > 1 OR step_count = 1)
)
SELECT
  capture, device::INTEGER AS device, hash(step_kind, NULL::UBIGINT) AS reading, step, name, group_id, op_type, elapsed_ns, transit_ns, size_bytes, transport,
  members, row_number() OVER (same ORDER BY start_ns) AS ordinal, count(*) OVER same AS namesakes
FROM middle
WINDOW same AS (PARTITION BY capture, device, step, name, group_id)
QUALIFY row_number() OVER (PARTITION BY capture, device, step_kind ORDER BY start_ns) <= 2000
