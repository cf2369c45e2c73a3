-- Purpose: mark the kernels at which the host's events show that an iteration can or cannot begin.
-- Rows: a kernel of a device that has no steps, if it has a mark.
-- Columns: position; mark: `replayed` if one graph launch started it and an earlier kernel; `opens a range` if it is the
--   first in one of the user's outermost ranges; `same call` if one operator launched it and an earlier kernel;
--   range_name, without its numbers.
-- Needs: summary/lanes
WITH launched AS (
  SELECT w.capture, w.device, position, launch_ns, coalesce(issue_ns, launch_ns) AS issue_ns,
    coalesce(issue_thread, launch_thread) AS thread
  FROM work AS w
  JOIN lanes USING (capture, device)
  JOIN batch USING (capture)
  JOIN interpreted AS k USING (spelling)
  JOIN stored_launches AS l ON l.capture_id = batch.capture_id AND l.start_ns = w.start_ns AND l.name = k.name
  WHERE needs_loop AND is_kept
),
outermost AS (
  SELECT capture, thread, name, is_operator(name) AS is_call, start_ns, start_ns + duration_ns AS end_ns
  FROM stored_host_events JOIN batch USING (capture_id)
  WHERE kind IN ('operator', 'range') AND NOT is_framework_range(name)
  QUALIFY coalesce(start_ns >= max(end_ns) OVER (
    PARTITION BY capture, thread, is_call ORDER BY start_ns, duration_ns DESC
    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), true)
),
framed AS (
  SELECT l.*, CASE WHEN l.issue_ns <= r.end_ns THEN r.start_ns END AS range_ns, r.name AS range_name,
    CASE WHEN l.issue_ns <= c.end_ns THEN c.start_ns END AS call_ns
  FROM launched AS l
  ASOF LEFT JOIN (FROM outermost WHERE NOT is_call) AS r
    ON r.capture = l.capture AND r.thread = l.thread AND l.issue_ns >= r.start_ns
  ASOF LEFT JOIN (FROM outermost WHERE is_call) AS c
    ON c.capture = l.capture AND c.thread = l.thread AND l.issue_ns >= c.start_ns
)
SELECT capture, device, position, regexp_replace(range_name, '\d+', '', 'g') AS range_name, CASE
  WHEN position > min(position) OVER (PARTITION BY capture, device, launch_ns) AND launch_ns IS NOT NULL THEN 'replayed'
  -- One range around the whole program marks no iteration.
  WHEN position = min(position) OVER (PARTITION BY capture, device, range_ns) AND range_ns IS NOT NULL
    AND min(range_ns) OVER lane < max(range_ns) OVER lane THEN 'opens a range'
  WHEN position > min(position) OVER (PARTITION BY capture, device, call_ns) AND call_ns IS NOT NULL THEN 'same call'
END AS mark
FROM framed
WINDOW lane AS (PARTITION BY capture, device)
QUALIFY mark IS NOT NULL
