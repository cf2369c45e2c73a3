-- Purpose: what the host did in each stall.
-- Rows: those of `stalls`, in the captures that have host events.
-- Columns: sets cause and name, as in `gap_pieces`, to those of the stall's longest piece; and activity to the
--   innermost user range, or failing that Python frame, that covers most of the stall.
-- Needs: summary/stalls, summary/gap_pieces
CREATE TABLE explained AS
WITH causes AS (
  SELECT s.capture, s.device, s.unit, arg_max({cause: g.cause, name: g.name}, duration_ns) AS main
  FROM stalls AS s JOIN gap_pieces AS g ON g.capture = s.capture AND g.device = s.device AND g.gap_start_ns = s.from_ns
  GROUP BY ALL
),
activities AS (
  SELECT s.capture, s.device, unit, arg_min(e.name, (kind = 'frame', duration_ns)) AS activity
  FROM stalls AS s
  JOIN (
    FROM stored_host_events JOIN batch USING (capture_id)
    WHERE duration_ns > 5e5 AND (kind = 'frame' OR (kind = 'range' AND NOT is_framework_range(name)))
  ) AS e ON e.capture = s.capture AND e.start_ns < until_ns AND e.start_ns + duration_ns > from_ns
  -- An event that lasts much longer than the stall merely encloses it, and explains nothing.
  WHERE least(e.start_ns + duration_ns, until_ns) - greatest(e.start_ns, from_ns) > (until_ns - from_ns) / 2
    AND duration_ns < 4 * stall_ns
  GROUP BY ALL
)
SELECT capture, device, unit, main.cause AS cause, main.name AS name, activity FROM causes LEFT JOIN activities USING (capture, device, unit);

UPDATE stalls SET cause = e.cause, name = e.name, activity = e.activity
FROM explained AS e
WHERE stalls.capture = e.capture AND stalls.device = e.device AND stalls.unit = e.unit;
