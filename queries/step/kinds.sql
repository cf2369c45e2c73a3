-- Purpose: the kinds of step of each run, and their sizes, with the figures that are compared. Exclusions are left out.
-- Rows: a kind of step, a size of one, or (step_kind '') the whole run taken as one step.
-- Columns: run_id, kind_id, step_kind, is_size, is_cut, speculates; steps; tokens, requests and cached, their means; spread, as in
--   `summary/figures`; figures, a struct of kernel_count, kernel_time_us, busy_time_us, span_us, idle_us,
--   communication_time_us, overlapped_us and exposed_us, which are means over steps summed over devices, and step_us, that
--   of the slowest rank. Microseconds. Those that need a timeline are NULL if any device has none.
-- Needs: summary/budgets, step/kind_captures
WITH sums AS (
  SELECT
    run_id, kind_id, k.step_kind, k.size IS NOT NULL AS is_size,
    coalesce(bool_and(is_cut) FILTER (is_own), false) AS is_cut,
    coalesce(bool_or(speculates), false) AS speculates,
    -- Ranks that serve different requests run different numbers of passes.
    CASE WHEN max(scale) > 1 OR count(tokens) > 0 THEN sum(steps) / count(*) / max(scale) / max(busy_share)
      ELSE coalesce(min(steps) FILTER (is_own), 0) END AS steps,
    sum(tokens * steps) / sum(steps) AS tokens, sum(requests * steps) / sum(steps) AS requests,
    sum(cached * steps) / sum(steps) AS cached, sqrt(avg(spread ** 2)) AS spread,
    count(busy_ns) = count(*) AS has_timeline,
    sum(kernel_count * scale) AS kernel_count,
    sum(COLUMNS('^(kernel|busy|span|communication|overlapped|exposed)_ns$') * scale) / 1000 AS '\1_us',
    sum(greatest(0, span_ns - busy_ns - exposed_ns) * scale) / 1000 AS idle_us
  FROM kind_captures AS k JOIN figures USING (capture, reading)
  WHERE has_kernels
  GROUP BY run_id, kind_id, k.step_kind, k.size
)
SELECT run_id, kind_id, step_kind, is_size, is_cut, speculates, steps, tokens, requests, cached, spread,
  CASE WHEN kernel_count > 0 THEN {
    -- Rounding removes the floating-point noise of weights such as 1/6.
    kernel_count: round(kernel_count, 9),
    kernel_time_us: round(kernel_us, 9),
    busy_time_us: CASE WHEN has_timeline THEN round(busy_us, 9) END,
    span_us: CASE WHEN has_timeline THEN round(span_us, 9) END,
    idle_us: CASE WHEN has_timeline THEN round(idle_us, 9) END,
    communication_time_us: round(communication_us, 9),
    overlapped_us: CASE WHEN has_timeline THEN round(overlapped_us, 9) END,
    exposed_us: CASE WHEN has_timeline THEN round(exposed_us, 9) END,
    step_us: CASE WHEN has_timeline THEN round(step_us, 9) END
  } END AS figures
FROM sums
LEFT JOIN (
  SELECT kind_id, max(step_us) AS step_us FROM kind_captures JOIN budgets USING (capture, reading) GROUP BY ALL
) USING (kind_id)
ORDER BY step_kind = 'idle', steps * coalesce(step_us, kernel_us) DESC, step_kind, tokens, requests, cached
