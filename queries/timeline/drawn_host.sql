-- Purpose: what the host's threads did while each drawn step ran on the device.
-- Rows: an outermost range, an outermost call, or an event that can hold the device up, such as a synchronisation. Only
--   the four threads of a capture that launched most are listed.
-- Columns: role (host, or queue for a thread that only launches what others issued); thread; place, its order;
--   cause, as in `gap_pieces`, or range; name; start_ns from the start of the unit; duration_ns. Nanoseconds.
-- Needs: timeline/drawn_spans, summary/signatures
WITH in_span AS MATERIALIZED (
  SELECT capture, device, sheet, thread, kind, name, start_ns - from_ns AS start_ns, duration_ns
  FROM stored_host_events JOIN batch USING (capture_id) JOIN drawn_spans USING (capture)
  WHERE start_ns < (SELECT max(until_ns) FROM drawn_spans)
    AND start_ns < until_ns AND start_ns + duration_ns > from_ns AND duration_ns > 0
    -- Where the kernels are the host's own operators, these lanes would repeat them.
    AND capture NOT IN (SELECT capture FROM signatures WHERE core = 'CPU')
),
meanings AS MATERIALIZED (
  SELECT kind, name, coalesce(
    host_cause(kind, name), CASE WHEN kind <> 'frame' AND NOT starts_with(name, 'ProfilerStep#') THEN 'range' END
  ) AS cause
  FROM (SELECT DISTINCT kind, name FROM in_span)
),
outermost AS MATERIALIZED (
  FROM in_span JOIN meanings USING (kind, name)
  WHERE cause IS NOT NULL
  QUALIFY coalesce(start_ns >= max(start_ns + duration_ns) OVER (
    PARTITION BY capture, device, sheet, thread, cause = 'call', cause = 'range' ORDER BY start_ns, duration_ns DESC
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), true)
),
launching AS (
  SELECT capture, thread, bool_or(issues) AS issues, sum(launches) AS launches
  FROM (
    SELECT capture, unnest([coalesce(issue_thread, launch_thread), launch_thread]) AS thread,
      unnest([true, false]) AS issues, launches
    FROM (SELECT capture_id, issue_thread, launch_thread, count(*) AS launches FROM stored_launches GROUP BY ALL)
    JOIN batch USING (capture_id)
  )
  WHERE thread IS NOT NULL
  GROUP BY ALL
),
threads AS (
  SELECT capture, device, sheet, thread, CASE WHEN NOT issues THEN 'queue' ELSE 'host' END AS role,
    row_number() OVER (PARTITION BY capture, device, sheet ORDER BY role, thread) AS place
  FROM (
    FROM (SELECT capture, device, sheet, thread, count(*) AS events FROM outermost GROUP BY ALL)
    LEFT JOIN launching USING (capture, thread)
    WHERE launches > 0 OR capture NOT IN (SELECT capture FROM launching)
    QUALIFY row_number() OVER (PARTITION BY capture, device, sheet ORDER BY launches DESC, events DESC, thread) <= 4
  )
)
SELECT capture, device, sheet, role, thread, place, cause, name, start_ns, duration_ns
FROM outermost JOIN threads USING (capture, device, sheet, thread)
