-- Purpose: the kernel times of each rank, from which the queries in `findings/` start.
-- Rows: a distinct kernel or collective (`signature`) of a capture in a kind of step.
-- Columns: those of `summary/signatures`, with calls and total_ns those of the kind's steps; kind_id and rank; step_calls
--   and step_us (microseconds), for one step of one device.
-- Needs: summary/signatures, summary/kernel_times, step/kind_captures
WITH lengths AS (SELECT capture, reading, count(*) AS devices, avg(steps) AS steps FROM figures GROUP BY ALL)
SELECT
  kind_id, rank, s.* REPLACE (round(t.calls * steps)::BIGINT AS calls, us * 1000 * steps AS total_ns),
  round(t.calls / devices, 9) AS step_calls, round(us / devices, 9) AS step_us
FROM kernel_times AS t
JOIN (FROM kind_captures WHERE is_kind) USING (capture, reading)
JOIN lengths USING (capture, reading)
JOIN signatures AS s USING (capture, signature)
WHERE kind IN ('kernel', 'communication')
