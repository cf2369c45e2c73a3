-- Purpose: the work of the steps that are replayed. Kernels that run back to back on a stream are merged into one task.
--   Where the steps hold many thousands of kernels, a few consecutive launches are merged too.
-- Rows: a row of `replayed_steps`.
-- Columns: those of `replayed_steps`; tasks, JSON with a list for each task, in start order, whose items are the fields
--   of `Task` in digest/recording.py; count, their number. The first task of the next step comes last. Nanoseconds.
-- Needs: summary/replayed_steps, views/recorded_collectives, summary/stream_edges
WITH stretches AS (
  SELECT capture, device, reading, min(from_ns) AS from_ns, max(until_ns) AS until_ns, 1 + sum(kernels) // 3000 AS stride
  FROM replayed_steps GROUP BY ALL
),
inside AS (
  SELECT w.*, reading, stride
  FROM work AS w JOIN stretches AS s USING (capture, device)
  WHERE start_ns BETWEEN s.from_ns AND s.until_ns AND occupied_ns IS NOT NULL AND NOT is_twin
),
described AS (
  SELECT w.capture, w.device, reading, stride, has_host_events, w.start_ns, w.start_ns + duration_ns AS end_ns, gap_ns,
    w.signature, stream,
    CASE WHEN is_communication THEN 'communication' WHEN w.signature IS NULL THEN 'copy' WHEN NOT is_kept THEN 'excluded'
      WHEN also_communicates THEN 'both' ELSE 'compute' END AS role,
    is_communication OR coalesce(also_communicates, false) AS meets, k.name, best_type AS op_type,
    coalesce(issue_ns, launch_ns) AS issue_ns, coalesce(launch_ns, issue_ns) AS launch_ns,
    coalesce(issue_thread <> launch_thread, false) AS is_queued, best_core = 'CPU' AS is_on_host, awaited
  FROM inside AS w
  JOIN batch USING (capture)
  LEFT JOIN (SELECT spelling, name, best_type, best_core, also_communicates FROM interpreted) AS k USING (spelling)
  LEFT JOIN stored_launches AS l ON l.capture_id = batch.capture_id AND l.start_ns = w.start_ns AND l.name = k.name
  LEFT JOIN (SELECT capture, device, start_ns, list(awaited_start_ns) AS awaited FROM stream_edges GROUP BY ALL) AS e
    ON e.capture = w.capture AND e.device = w.device AND e.start_ns = w.start_ns
),
stepped AS (
  SELECT d.*, place, CASE WHEN NOT is_on_host THEN d.launch_ns END AS queued_ns, d.start_ns = s.until_ns AS is_next
  FROM described AS d
  ASOF JOIN replayed_steps AS s ON s.capture = d.capture AND s.device = d.device AND s.reading = d.reading AND d.start_ns >= s.from_ns
),
marked AS (
  SELECT *, start_ns - lag(end_ns) OVER in_order AS pause_ns, row_number() OVER in_order AS number,
    coalesce(
      (place, role, stream, is_next, queued_ns IS NULL) IS DISTINCT FROM lag((place, role, stream, is_next, queued_ns IS NULL)) OVER in_order
      OR meets OR role = 'copy' OR awaited IS NOT NULL OR pause_ns < -2000
      -- Other work ended or went on meanwhile, and may have been waited for.
      OR (pause_ns > 10000 AND gap_ns < pause_ns)
      OR (has_host_events AND pause_ns > 300000)
      OR (queued_ns <> lag(queued_ns) OVER in_order AND number % stride = 0),
      false
    ) AS is_first
  FROM stepped
  WINDOW in_order AS (PARTITION BY capture, device, reading ORDER BY start_ns, stream, end_ns, signature)
),
kernels AS (
  SELECT capture, device, reading, place, task, signature, min(start_ns) AS start_ns, max(end_ns) AS end_ns,
    sum(end_ns - start_ns)::BIGINT AS ns, sum(CASE WHEN is_first THEN 0 ELSE least(pause_ns, 2000) END) AS gaps_ns,
    max(launch_ns) AS last_launch_ns, max(issue_ns) AS last_issue_ns,
    first({role: role, stream: stream, name: name, op_type: op_type, meets: meets, issue_ns: issue_ns, launch_ns: launch_ns,
      is_queued: is_queued, is_on_host: is_on_host, awaited: awaited}) FILTER (is_first) AS lead
  FROM (SELECT *, sum(is_first::INTEGER) OVER (PARTITION BY capture, device, reading ORDER BY number) AS task FROM marked)
  GROUP BY capture, device, reading, place, task, signature
),
tasks AS (
  SELECT capture, device, reading, place, task, min(start_ns) AS start_ns, max(end_ns) AS end_ns, unnest(any_value(lead)),
    list((signature, ns) ORDER BY signature) FILTER (signature IS NOT NULL) AS times, sum(gaps_ns)::BIGINT AS gaps_ns,
    max(last_issue_ns) AS last_issue_ns, max(last_launch_ns) AS last_launch_ns
  FROM kernels
  GROUP BY capture, device, reading, place, task
),
grouped AS (
  SELECT t.*, group_id, transit_ns, members
  FROM tasks AS t
  -- The two files round start times differently.
  LEFT JOIN recorded_collectives AS r ON r.capture = t.capture AND r.name = t.name AND abs(r.start_ns - t.start_ns) < 2000
  QUALIFY row_number() OVER (PARTITION BY t.capture, t.device, reading, task ORDER BY group_id) = 1
  UNION ALL BY NAME
  SELECT s.capture, s.device, reading, place, 0 AS task, start_ns, start_ns + elapsed_ns AS end_ns, 'communication' AS role,
    true AS meets, name, op_type, group_id, transit_ns, members
  FROM replayed_steps AS s
  JOIN recorded_collectives AS r ON r.capture = s.capture AND coalesce(r.step, 0) = s.unit
  WHERE s.from_ns IS NULL AND start_ns IS NOT NULL AND elapsed_ns IS NOT NULL
),
listed AS (
  SELECT capture, device, reading, place, count(*) AS count,
    to_json(list(json_array(
      start_ns, end_ns, role, stream, [json_array(each[1], each[2]) FOR each IN coalesce(times, [])], coalesce(gaps_ns, 0),
      CASE WHEN issue_ns IS NOT NULL THEN json_array(issue_ns, launch_ns, last_issue_ns, last_launch_ns, is_queued, is_on_host) END,
      coalesce(awaited, []), CASE WHEN meets THEN json_array(name, op_type, group_id, transit_ns, members) END
    ) ORDER BY start_ns, task))::VARCHAR AS tasks
  FROM grouped
  GROUP BY ALL
  HAVING count(*) <= 200000
)
FROM replayed_steps JOIN listed USING (capture, device, reading, place)
