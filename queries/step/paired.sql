-- Purpose: match the calls of `summary/paired_calls` across ranks, by step, type and order. In a kernel that also
--   communicates, the rank that comes last waits for nobody, so its time is the work and any more is waiting.
-- Rows: a type of kernel of a device in a row of `step/kinds`, for each rank that came last. Only matched calls count.
-- Columns: kind_id, is_kind, capture, capture_id, rank, device, op_type, is_expert; late_rank (a device id if there are
--   no ranks); own_us; behind_us, its time above the shortest rank's; mean_us and longest_us, over the ranks; heavy_us,
--   its time above the mean in the calls where it is the longest. Microseconds in one step.
-- Needs: summary/paired_calls, step/kind_captures
WITH owned AS (
  SELECT p.*, run_id, coalesce(rank, device) AS who FROM paired_calls AS p JOIN captures USING (capture)
),
-- Each rank numbers detected passes from its own first. Align the numbers on a pass that ends at the same time on all.
anchors AS (
  SELECT run_id, op_type, unit AS anchor, ends_ns AS anchor_ns
  FROM (
    SELECT *, avg(unit) OVER (PARTITION BY capture, device) AS middle FROM owned WHERE has_passes AND NOT is_expert
  )
  QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY who, capture, abs(unit - middle), unit, ends_ns DESC) = 1
),
shifts AS (
  SELECT capture, device, arg_min(anchor - unit, abs(ends_ns - anchor_ns)) AS shift
  FROM owned JOIN anchors USING (run_id, op_type)
  WHERE has_passes AND abs(ends_ns - anchor_ns) < 100000
  GROUP BY ALL
),
calls AS (
  SELECT run_id, capture, device, who, unit, unit + coalesce(shift, 0) AS step, op_type, is_expert, namesakes,
    unnest(elapsed_ns) AS ns, generate_subscripts(elapsed_ns, 1) AS ordinal
  FROM owned LEFT JOIN shifts USING (capture, device)
),
across AS (
  SELECT run_id, step, op_type, namesakes, ordinal, min(ns) AS shortest_ns, max(ns) AS longest_ns, avg(ns) AS mean_ns,
    arg_min(who, (ns, who)) AS late_rank
  FROM calls
  WHERE ns > 0
  GROUP BY ALL
  HAVING count(*) > 1
),
by_unit AS (
  SELECT capture, device, unit, op_type, is_expert, CASE WHEN NOT is_expert THEN late_rank END AS late_rank, sum(ns) AS own_ns,
    sum(ns - shortest_ns) AS behind_ns, sum(mean_ns) AS mean_ns, sum(longest_ns) AS longest_ns,
    sum(CASE WHEN ns = longest_ns THEN ns - mean_ns ELSE 0 END) AS heavy_ns
  FROM calls JOIN across USING (run_id, step, op_type, namesakes, ordinal)
  WHERE ns > 0
  GROUP BY ALL
)
SELECT kind_id, is_kind, capture, capture_id, rank, nullif(device, -1) AS device, op_type, is_expert, late_rank,
  sum(COLUMNS('^(own|behind|mean|longest|heavy)_ns$') * weight) AS '\1_us'
FROM by_unit
JOIN (SELECT capture, device, unit, op_type, is_expert, unnest(weights, recursive := true) FROM paired_calls)
  USING (capture, device, unit, op_type, is_expert)
JOIN kind_captures USING (capture, reading)
WHERE weight > 0
GROUP BY kind_id, is_kind, capture, capture_id, rank, device, op_type, is_expert, late_rank
