-- Purpose: the steps that are replayed, on every rank. All ranks have the same number, and a large job has few.
-- Rows: a replayed step of a device, for each kind of step.
-- Columns: kind_id, capture_id, rank, device, and those of `summary/replayed_tasks`.
-- Needs: summary/replayed_tasks, step/kind_captures
WITH own AS (
  SELECT kind_id, capture_id, rank, t.*, max(place) OVER (PARTITION BY kind_id, capture, device) AS steps
  FROM replayed_tasks AS t JOIN (FROM kind_captures WHERE is_kind) USING (capture, reading)
),
places AS (
  SELECT kind_id, place
  FROM own
  GROUP BY kind_id, place
  QUALIFY place <= min(min(steps)) OVER (PARTITION BY kind_id)
    AND (place = 1 OR sum(sum(count)) OVER (PARTITION BY kind_id ORDER BY place) <= CASE WHEN place <= 3 THEN 60000 ELSE 8000 END)
)
SELECT * REPLACE (nullif(device, -1) AS device) FROM own SEMI JOIN places USING (kind_id, place)
ORDER BY rank, capture_id, device, place
