-- Purpose: single collectives, to be matched across ranks. Every rank picks alike: of each kind the five middle
--   steps, and of those the first 2,000 collectives.
-- Rows: a collective of a device. communication.json's where the capture has it, else the kernel table's.
-- Columns: reading; step, name, group_id; ordinal and namesakes, among those of its name in its step; op_type; elapsed_ns;
--   transit_ns, its size over its bandwidth, and size_bytes, over transport, where recorded; members, the ranks that
--   the matrix shows in its group. Times in nanoseconds.
-- Needs: summary/steps
WITH transfers AS (
  -- SDMA sums the links inside a server, which work while RDMA does.
  SELECT capture_id, step, name, group_id, max(transit_ns) AS moving_ns, max(size_bytes) AS size_bytes,
    arg_max(transport, size_bytes) AS transport
  FROM stored_collective_transfers
  WHERE transport IN ('SDMA', 'RDMA')
  GROUP BY ALL
),
groups AS (
  SELECT capture_id, group_id, max(greatest(source_rank, target_rank)) + 1 AS members FROM stored_links GROUP BY ALL
),
recorded AS (
  SELECT capture, coalesce(vendors_device, only_device, -1) AS device, t.step, t.name, t.group_id, start_ns, elapsed_ns,
    regexp_extract(t.name, '^hcom_[A-Za-z]*_|^.*') AS op_type,
    coalesce(nullif(transit_ns, 0), nullif(moving_ns, 0)) AS transit_ns, m.size_bytes, transport,
    CASE WHEN kind = 'p2p' THEN 2 ELSE members END AS members
  FROM stored_collective_times AS t
  JOIN batch USING (capture_id)
  -- As `budgets` names the device of a rank that lists no kernels.
  LEFT JOIN (
    SELECT capture, min(device) AS vendors_device
    FROM stored_vendor_steps JOIN batch USING (capture_id) ANTI JOIN lanes USING (capture) GROUP BY capture
  ) USING (capture)
  LEFT JOIN transfers AS m ON m.capture_id = t.capture_id AND m.step IS NOT DISTINCT FROM t.step AND m.name = t.name
    AND m.group_id IS NOT DISTINCT FROM t.group_id
  LEFT JOIN groups AS g ON g.capture_id = t.capture_id AND g.group_id = t.group_id
  -- A row from a trace adds only its group to its task.
  WHERE coalesce(t.transit_ns, wait_ns, synchronization_ns, idle_ns) IS NOT NULL
),
listed AS (
  SELECT w.capture, w.device, w.step, k.name, start_ns, duration_ns AS elapsed_ns, k.best_type AS op_type, group_id
  FROM work AS w JOIN interpreted AS k USING (spelling, capture)
  LEFT JOIN (
    SELECT capture, name, start_ns, min(group_id) AS group_id FROM stored_collective_times JOIN batch USING (capture_id) GROUP BY ALL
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
