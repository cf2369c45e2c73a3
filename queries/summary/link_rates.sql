-- Purpose: what each link between two cards carried, from the communication matrix.
-- Rows: a direction of a link, for one type of collective in one group, in a kind of step of a capture.
-- Columns: reading, group_id, transport; matrix_type, as the matrix names it, and op_types, as the collectives do;
--   source and target, within the group; source_rank and target_rank, in the job, NULL where the group is not listed;
--   message_bytes, the mean of the sampled collectives; size_bytes and transit_us (microseconds), in one step.
-- Needs: summary/work, summary/collective_steps
-- Only with: stored_links
WITH carried AS (
  SELECT capture, l.capture_id, reading, group_id, transport, op_type AS matrix_type, source_rank AS source, target_rank AS target,
    list(DISTINCT collective_type(name)) FILTER (name IS NOT NULL) AS op_types,
    avg(size_bytes) FILTER (sample <> 'total') AS message_bytes,
    sum(size_bytes * weight) FILTER (sample = 'total') AS size_bytes,
    sum(transit_ns * weight) FILTER (sample = 'total') / 1000 AS transit_us
  FROM stored_links AS l
  JOIN collective_steps AS s ON s.capture_id = l.capture_id AND s.step IS NOT DISTINCT FROM l.step
  WHERE source_rank <> target_rank AND transport <> 'LOCAL'
  GROUP BY ALL
),
members AS (
  SELECT capture_id, group_id, list(member_rank ORDER BY group_rank) AS ranks FROM stored_parallel_groups GROUP BY ALL
)
SELECT c.* EXCLUDE (capture_id),
  CASE WHEN least(source, target) >= 0 AND greatest(source, target) < len(ranks) THEN ranks[source + 1] END AS source_rank,
  CASE WHEN least(source, target) >= 0 AND greatest(source, target) < len(ranks) THEN ranks[target + 1] END AS target_rank
FROM carried AS c LEFT JOIN members USING (capture_id, group_id)
WHERE size_bytes > 0 AND transit_us > 0
