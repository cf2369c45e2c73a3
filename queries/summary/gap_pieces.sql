-- Purpose: what the host was doing in each gap, on the thread that launched the work which ended it.
-- Rows: a piece of a gap within a step. The pieces of a gap add up to its length.
-- Columns: unit, gap_start_ns, gap_ns, next_signature (of the work that ended it), cause, name, duration_ns. The cause
--   is data_loader, jit_compile, gc, sync, allocation, call (a named operator or API), python (the host, between
--   calls), queued (the work was launched already) or unknown. Times in nanoseconds.
-- Needs: summary/steps
WITH launched AS (
  SELECT capture, start_ns, min(coalesce(launch_ns, issue_ns)) AS launch_ns, min(coalesce(issue_ns, launch_ns)) AS issue_ns,
    arg_min(coalesce(launch_thread, issue_thread), coalesce(launch_ns, issue_ns)) AS launch_thread,
    arg_min(coalesce(issue_thread, launch_thread), coalesce(launch_ns, issue_ns)) AS issue_thread
  FROM stored_launches JOIN batch USING (capture_id)
  WHERE coalesce(launch_ns, issue_ns) IS NOT NULL
  GROUP BY capture, start_ns
),
in_turns AS (
  SELECT w.capture, w.device, unit, signature AS next_signature, start_ns - gap_ns AS from_ns, start_ns AS until_ns
  FROM (FROM work WHERE gap_ns > 0 AND capture IN (SELECT capture FROM batch WHERE has_host_events)) AS w
  ASOF JOIN (FROM steps WHERE from_ns IS NOT NULL) AS t ON t.capture = w.capture AND t.device = w.device AND w.start_ns > t.from_ns
  WHERE w.start_ns <= t.until_ns
),
gaps AS MATERIALIZED (
  -- A copy has no launch of its own, so the launch of the next kernel is used.
  SELECT row_number() OVER () AS gap, g.*, launch_ns, launch_thread, issue_ns, issue_thread,
    coalesce(l.start_ns = g.until_ns OR (next_signature IS NULL AND launch_ns IS NOT NULL), false) AS is_known
  FROM in_turns AS g ASOF LEFT JOIN launched AS l ON l.capture = g.capture AND g.until_ns <= l.start_ns
),
-- The device waits first for the framework's thread to issue the work (side 1),
-- then for the thread that launches it (side -1).
portions AS MATERIALIZED (
  FROM (
    SELECT gap, capture, device, issue_thread AS thread, from_ns, least(issue_ns, until_ns) AS until_ns, 1 AS side
    FROM gaps WHERE is_known AND launch_ns > from_ns
    UNION ALL
    SELECT gap, capture, device, launch_thread, greatest(from_ns, issue_ns), until_ns, -1
    FROM gaps WHERE is_known AND launch_ns > from_ns
  )
  WHERE until_ns > from_ns
),
-- Materialised, or the patterns would be tried on each event and not on each name.
meanings AS MATERIALIZED (
  SELECT row_number() OVER () AS meaning, kind, name, host_cause(kind, name) AS cause
  FROM (SELECT DISTINCT kind, name FROM stored_host_events)
),
events AS MATERIALIZED (
  SELECT row_number() OVER () AS event, *
  FROM (
    SELECT capture, thread, cause = 'call' AS is_call, meaning, start_ns, start_ns + duration_ns AS end_ns
    FROM stored_host_events JOIN meanings USING (kind, name) JOIN batch USING (capture_id)
    WHERE cause IS NOT NULL AND duration_ns > 0
    QUALIFY coalesce(start_ns >= max(end_ns) OVER (
      PARTITION BY capture, thread, is_call ORDER BY start_ns, end_ns DESC
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ), true)
  )
),
-- Keep only the events that overlap a gap: there are few if the host runs ahead, and the sweep below is costly.
near AS (
  SELECT e.*
  FROM (FROM events JOIN (SELECT DISTINCT capture, device, thread FROM portions) USING (capture, thread)) AS e
  ASOF JOIN (SELECT capture, device, thread, from_ns, max(until_ns) AS until_ns FROM portions GROUP BY ALL) AS p
    ON p.capture = e.capture AND p.device = e.device AND p.thread = e.thread AND e.end_ns > p.from_ns
  WHERE e.start_ns < p.until_ns
),
-- On a thread no two gaps overlap, nor two notable events, nor two outermost calls. So one sweep over all their starts
-- and ends cuts the gaps into pieces. A start is an id (a gap's has the sign of its side). An end is 0, which sorts
-- before a start at the same time.
edges AS (
  SELECT capture, device, thread, unnest([from_ns, until_ns]) AS at_ns, unnest([gap * side, 0]) AS gap,
    NULL::BIGINT AS notable, NULL::BIGINT AS ordinary
  FROM portions
  UNION ALL
  SELECT capture, device, thread, at_ns, NULL, CASE WHEN NOT is_call THEN opens END, CASE WHEN is_call THEN opens END
  FROM (SELECT *, unnest([start_ns, end_ns]) AS at_ns, unnest([event, 0]) AS opens FROM near)
),
swept AS (
  SELECT at_ns, lead(at_ns) OVER in_time - at_ns AS duration_ns,
    last_value(gap IGNORE NULLS) OVER in_time AS in_gap,
    coalesce(nullif(last_value(notable IGNORE NULLS) OVER in_time, 0), last_value(ordinary IGNORE NULLS) OVER in_time) AS event
  FROM edges
  WINDOW in_time AS (
    PARTITION BY capture, device, thread ORDER BY at_ns, coalesce(abs(gap), notable, ordinary) ROWS UNBOUNDED PRECEDING
  )
  QUALIFY in_gap <> 0 AND duration_ns > 0
),
-- A synchronisation empties the device's queue. The idle time that follows is blamed on it, up to its own length.
drained AS (
  SELECT gap, e.name AS sync_name, g.from_ns + e.end_ns - e.start_ns AS drained_until_ns
  FROM gaps AS g
  ASOF JOIN (FROM events JOIN meanings USING (meaning) WHERE cause = 'sync') AS e
    ON e.capture = g.capture AND e.thread = g.issue_thread AND g.from_ns >= e.start_ns
  WHERE g.from_ns <= e.end_ns
),
blamed AS (
  SELECT gap, duration_ns, sync_name,
    -- An event that begins after the launch cannot have delayed it.
    CASE WHEN e.start_ns <= launch_ns THEN e.cause ELSE in_portion END AS cause,
    CASE WHEN e.start_ns <= launch_ns THEN e.name END AS name,
    CASE WHEN coalesce(e.cause, in_portion) IN ('call', 'python')
      THEN greatest(0, least(duration_ns, coalesce(drained_until_ns - at_ns, 0))) ELSE 0 END AS drained_ns
  FROM (SELECT *, CASE WHEN in_gap > 0 THEN 'python' ELSE 'queued' END AS in_portion FROM swept)
  JOIN gaps ON gap = abs(in_gap)
  LEFT JOIN (FROM events JOIN meanings USING (meaning)) AS e USING (event)
  LEFT JOIN drained USING (gap)
),
pieces AS (
  SELECT gap, cause, name, duration_ns - drained_ns AS duration_ns FROM blamed
  UNION ALL
  SELECT gap, 'sync', sync_name, drained_ns FROM blamed WHERE drained_ns > 0
  UNION ALL
  SELECT gap, CASE WHEN is_known THEN 'queued' ELSE 'unknown' END, NULL, until_ns - from_ns
  FROM gaps WHERE NOT is_known OR launch_ns <= from_ns
)
SELECT capture, device, unit, from_ns AS gap_start_ns, until_ns - from_ns AS gap_ns, next_signature, cause, name,
  sum(duration_ns)::BIGINT AS duration_ns
FROM pieces JOIN gaps USING (gap)
WHERE duration_ns > 0
GROUP BY ALL
