-- Purpose: all that a timeline shows, in a bounded number of bars: a coarse drawing, and a fine one where that differs.
-- Rows: a bar of a drawing. The `detail` highest-ranked tasks have a bar each, as do half as many gaps and host events.
--   The rest share a bar with those that start near them in the same lane.
-- Columns: detail (2,000 or 20,000); items, how many share the bar; empty_ns, the part of it in which none of them ran;
--   kind, that of the longest; gaps, those of an idle bar; the others as in `drawn_items`. Nanoseconds.
-- Needs: timeline/drawn_items
WITH families AS (
  SELECT capture, device, sheet, family, count(*) AS size, count(DISTINCT (role, lane)) AS lanes,
    max(start_ns) - greatest(0, min(start_ns)) AS length_ns, CASE family WHEN 'tasks' THEN 1 ELSE 2 END AS divisor
  FROM drawn_items
  GROUP BY capture, device, sheet, family
),
drawings AS (
  SELECT capture, device, sheet, family, detail, detail // divisor AS most_alone,
    1 + greatest(0, length_ns) // greatest(detail // 10, detail // 3 // lanes) AS bucket_ns
  FROM families, (VALUES (2000), (20000)) AS details (detail)
  QUALIFY detail = 2000 OR max(size * divisor) OVER (PARTITION BY capture, device, sheet) > 2000
)
SELECT capture, device, sheet, detail, role, lane, place, kind, cause, name, start_ns, duration_ns, 1 AS items, 0 AS empty_ns,
  CASE WHEN role = 'idle' THEN [{at_ns: start_ns, idle_ns: duration_ns}] END AS gaps
FROM drawn_items JOIN drawings USING (capture, device, sheet, family)
WHERE standing <= most_alone
UNION ALL BY NAME
SELECT capture, device, sheet, detail, role, lane, place, arg_min(kind, standing) AS kind, arg_min(cause, standing) AS cause,
  arg_min(name, standing) AS name, count(*) AS items, min(start_ns) AS start_ns,
  max(start_ns + duration_ns) - min(start_ns) AS duration_ns,
  greatest(0, max(start_ns + duration_ns) - min(start_ns) - sum(duration_ns))::BIGINT AS empty_ns,
  list({at_ns: start_ns, idle_ns: duration_ns}) FILTER (role = 'idle') AS gaps
FROM drawn_items JOIN drawings USING (capture, device, sheet, family)
WHERE standing > most_alone
GROUP BY capture, device, sheet, detail, role, lane, place, start_ns // bucket_ns
