-- Purpose: everything that a timeline shows, ranked to decide which items get a bar of their own.
-- Rows: a task, a gap or a host event of a drawn step.
-- Columns: family (tasks, gaps or host); role (range, host, queue, kernel, communication, copy or idle); lane, the stream
--   or thread, and -1 for all streams beyond the 12 busiest; place, the order of a thread; kind, a signature or the hash
--   of a host event's name; cause and name, of a host event; start_ns from the start of the unit; duration_ns;
--   standing in its family, where the longest of each kind lead, since findings point at them. Nanoseconds.
-- Needs: timeline/drawn_host
WITH in_span AS MATERIALIZED (
  SELECT capture, device, sheet, stream, signature, is_twin, start_ns - from_ns AS start_ns, duration_ns, gap_ns,
    until_ns - from_ns AS span_ns,
    CASE WHEN is_kernel THEN 'kernel' WHEN is_communication THEN 'communication' ELSE 'copy' END AS role
  FROM work JOIN drawn_spans USING (capture, device)
  WHERE start_ns <= (SELECT max(until_ns) FROM drawn_spans)
    AND start_ns <= until_ns AND (start_ns >= from_ns OR start_ns + duration_ns > from_ns) AND occupied_ns IS NOT NULL
),
minor_streams AS (
  SELECT capture, device, sheet, role, stream, -1 AS shared_lane
  FROM in_span
  GROUP BY capture, device, sheet, role, stream
  QUALIFY row_number() OVER (PARTITION BY capture, device, sheet, role ORDER BY sum(duration_ns) DESC, stream) > 12
),
items AS MATERIALIZED (
  SELECT capture, device, sheet, 'tasks' AS family, role, coalesce(shared_lane, stream) AS lane, signature AS kind, start_ns,
    duration_ns
  FROM in_span LEFT JOIN minor_streams USING (capture, device, sheet, role, stream)
  -- What starts as the span ends belongs to the next unit. It is here for the gap before it.
  WHERE NOT is_twin AND (start_ns < span_ns OR span_ns = 0)
  UNION ALL BY NAME
  SELECT capture, device, sheet, 'gaps' AS family, 'idle' AS role, start_ns - gap_ns AS start_ns, gap_ns AS duration_ns
  FROM in_span
  WHERE gap_ns > 0 AND start_ns > 0
  UNION ALL BY NAME
  SELECT capture, device, sheet, 'host' AS family, CASE WHEN cause = 'range' THEN cause ELSE role END AS role, thread AS lane,
    place, hash(cause, name) AS kind, cause, name, start_ns, duration_ns
  FROM drawn_host
),
longest AS (
  SELECT capture, device, sheet, kind, arg_max(start_ns, (duration_ns, -start_ns)) AS start_ns, true AS is_longest
  FROM items
  GROUP BY capture, device, sheet, kind
)
SELECT * EXCLUDE (is_longest),
  row_number() OVER (PARTITION BY capture, device, sheet, family ORDER BY is_longest, duration_ns DESC, start_ns, lane) AS standing
FROM items LEFT JOIN longest USING (capture, device, sheet, kind, start_ns)
