-- Purpose: how much of each kind of step ran as a graph, and how much more idle time the steps without one had.
-- Rows: a kind of step of a device, in the captures that hold a graph's kernels.
-- Columns: step_kind; steps; share, the fraction of kernels that a graph ran; eager_steps, how many steps have a share
--   under a quarter (no graph holds the sampler, and a piecewise one omits attention); eager_tokens and
--   replayed_tokens, the sizes of the eager steps and of the others; eager_weight, the eager steps' weight in the mean
--   step time; eager_us and replayed_us, the mean idle time within such a step, without stalls. Microseconds.
-- Needs: summary/steps, summary/stalls
-- Only with: graphs
WITH graph_launches AS (
  SELECT capture_id, thread, start_ns, start_ns + duration_ns AS end_ns
  FROM stored_host_events WHERE kind = 'runtime' AND is_graph_launch(name)
),
with_models AS (SELECT DISTINCT capture_id FROM stored_tasks WHERE model_id >= 0),
replayed AS (
  SELECT capture_id, source_row FROM stored_tasks WHERE model_id >= 0
  UNION
  SELECT t.capture_id, source_row
  FROM (FROM described SEMI JOIN graph_launches USING (capture_id) ANTI JOIN with_models USING (capture_id)) AS t
  ASOF LEFT JOIN graph_launches AS g
    ON g.capture_id = t.capture_id AND g.thread = t.launch_thread AND t.launch_ns >= g.start_ns
  -- Some profilers tie a graph's kernels to no launch.
  WHERE t.launch_ns <= g.end_ns OR coalesce(t.launch_ns, t.issue_ns) IS NULL
),
shares AS (
  SELECT capture, device, unit, count(r.source_row) / count(*) AS share
  FROM placed JOIN batch USING (capture) LEFT JOIN replayed AS r USING (capture_id, source_row)
  WHERE is_kept AND capture_id IN (SELECT capture_id FROM replayed)
  GROUP BY ALL
),
each_step AS (
  SELECT capture, device, s.step_kind, tokens, is_timed, share, share < 0.25 AS is_eager,
    (idle_ns - coalesce(closing_gap_ns, 0) - CASE WHEN t.until_ns < s.until_ns THEN stall_ns ELSE 0 END) / 1000 AS idle_us
  FROM steps AS s JOIN shares USING (capture, device, unit) LEFT JOIN stalls AS t USING (capture, device, unit)
  WHERE NOT is_warm_up AND NOT is_cut
)
SELECT capture, device, step_kind, count(*) AS steps, avg(share) AS share, count(*) FILTER (is_eager) AS eager_steps,
  coalesce(list_sort(list_distinct(list(tokens) FILTER (is_eager))), []) AS eager_tokens,
  coalesce(list_sort(list_distinct(list(tokens) FILTER (NOT is_eager))), []) AS replayed_tokens,
  coalesce(avg(is_eager::INTEGER) FILTER (is_timed), 0) AS eager_weight,
  avg(idle_us) FILTER (is_eager) AS eager_us, avg(idle_us) FILTER (NOT is_eager) AS replayed_us
FROM each_step
GROUP BY capture, device, step_kind
