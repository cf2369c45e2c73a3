-- Purpose: every step with its kind, its size and its times. Warm-up is marked here, and left out by `readings`.
-- Rows: a step (`unit`) of a device, unless it is skipped or has no kernels. For a rank that lists no kernels, the
--   steps come from the vendor's step table, in which copies are idle time.
-- Columns: those of `turns`, and (times in nanoseconds)
--   kept_ns          its kernel time
--   step_kind        its kind; is_cut, if the capture began or ended in the middle of it
--   tokens, requests, cached, speculates   as in `phases`
--   size             a hash of tokens, requests and cached, in bins 2%, 10% and 5% wide
--   is_warm_up       one of the slow steps at the start of its kind
--   is_timed         false if it has no step time, or is open and about as long as the closed steps of its size
--   lent_ns          for an open step, the usual gap between steps, which replaces the gap that it lacks
--   may_wait         the next step may serve only new requests, so the server may have waited for them
--   request_wait_ns  how far an unusually long gap before such a step exceeds the usual gap
--   unsure_ns        the most that such a wait can have been
--   is_typical       the median step of its kind, which the timeline draws
--   deviation        of its kernel time from the mean of its size, as a fraction
-- Needs: summary/turns, summary/phases, summary/served, sorted_steps
WITH own AS (
  SELECT t.* EXCLUDE (capture, device, unit), capture, device, unit, unit_kind, repetitions, kept_ns, false AS is_vendors,
    coalesce(phase, step_kind, 'step') AS step_kind, coalesce(is_cut, false) AS is_cut, tokens, requests, cached,
    coalesce(speculates, false) AS speculates
  FROM units
  LEFT JOIN turns AS t USING (capture, device, unit)
  LEFT JOIN phases USING (capture, device, unit)
  LEFT JOIN sorted_steps USING (capture, device, unit)
  WHERE is_compared
  UNION ALL BY NAME
  SELECT capture, coalesce(device, -1)::INTEGER AS device, coalesce(step, 0) AS unit, 'step' AS unit_kind, 1 AS repetitions,
    true AS is_vendors, 'step' AS step_kind, false AS is_cut, computing_ns + exposed_ns + free_ns AS step_ns,
    computing_ns AS compute_ns, exposed_ns AS communication_ns, 0 AS copy_ns, free_ns AS idle_ns, 0 AS pause_ns,
    step IS NOT DISTINCT FROM max(step) OVER lane AS is_open
  FROM stored_vendor_steps JOIN batch USING (capture_id) ANTI JOIN lanes USING (capture) CROSS JOIN scope
  WHERE computing_ns + exposed_ns + free_ns > 0
  WINDOW lane AS (PARTITION BY capture, device)
  QUALIFY row_number() OVER (lane ORDER BY step) > skip_steps
),
sized AS (
  SELECT *, round(ln(tokens) / 0.02) AS tokens_bin,
    CASE WHEN tokens > 0 THEN hash(tokens_bin, round(ln(requests) / 0.1), round(ln(cached) / 0.05)) END AS size,
    kept_ns / repetitions AS each_kernel_ns, step_ns / repetitions AS each_step_ns
  FROM own
),
usual AS (
  SELECT capture, device, step_kind, tokens_bin,
    greatest(1.1 * median(each_kernel_ns), median(each_kernel_ns) + 5 * mad(each_kernel_ns)) AS slow_kernel_ns,
    greatest(1.1 * median(each_step_ns), median(each_step_ns) + 5 * mad(each_step_ns)) AS slow_step_ns
  FROM sized
  GROUP BY ALL
  HAVING count(*) >= 3
),
-- Warm-up is the unbroken series of slow steps at the start of a kind, up to a third of its steps.
warmed AS (
  SELECT s.*,
    bool_and(coalesce(each_kernel_ns > slow_kernel_ns OR each_step_ns > slow_step_ns, false)) OVER (alike ORDER BY unit)
      AND 3 * row_number() OVER (alike ORDER BY unit) <= count(*) OVER alike AS is_warm_up,
    -- Without a server's ranges, a `mixed` pass may be just a new prompt with a cached prefix, so a wait may precede
    -- it.
    coalesce(list_contains(['prefill', CASE WHEN s.capture NOT IN (SELECT capture FROM served) THEN 'mixed' END],
      lead(s.step_kind) OVER (PARTITION BY s.capture, s.device ORDER BY unit)), false) AS may_wait
  FROM sized AS s
  LEFT JOIN usual AS u ON u.capture = s.capture AND u.device = s.device AND u.step_kind = s.step_kind
    AND u.tokens_bin IS NOT DISTINCT FROM s.tokens_bin
  WINDOW alike AS (PARTITION BY s.capture, s.device, s.step_kind)
),
closed AS (
  SELECT *,
    median(CASE WHEN NOT is_warm_up AND NOT may_wait THEN closing_gap_ns END) OVER lane AS busy_gap_ns,
    -- If every gap may be a wait for a request, take the shortest as the server's overhead, unless it is over 5 ms.
    coalesce(busy_gap_ns, min(CASE WHEN may_wait AND closing_gap_ns <= 5e6 THEN closing_gap_ns END) OVER lane, 0) AS usual_gap_ns,
    avg(CASE WHEN NOT is_open THEN coalesce(span_ns, 0) / repetitions END) OVER same_size AS closed_span_ns,
    step_ns IS NOT NULL AND NOT coalesce(
      is_open AND abs(coalesce(span_ns, 0) / repetitions - closed_span_ns) <= 0.1 * closed_span_ns, false
    ) AS is_timed,
    each_kernel_ns / nullif(avg(each_kernel_ns) OVER same_size, 0) - 1 AS deviation
  FROM warmed
  WINDOW lane AS (PARTITION BY capture, device), same_size AS (PARTITION BY capture, device, step_kind, size, is_warm_up)
)
SELECT * EXCLUDE (tokens_bin, each_kernel_ns, each_step_ns, busy_gap_ns, usual_gap_ns, closed_span_ns),
  CASE WHEN is_open THEN usual_gap_ns ELSE 0 END AS lent_ns,
  -- Waiting for a request depends on the load, so it is kept apart from the server's own overhead.
  CASE WHEN may_wait AND closing_gap_ns > greatest(2 * usual_gap_ns, 1e6) THEN closing_gap_ns - usual_gap_ns ELSE 0 END
    AS request_wait_ns,
  CASE WHEN may_wait OR is_open THEN greatest(0, coalesce(closing_gap_ns, lent_ns) - coalesce(busy_gap_ns, 0)) ELSE 0 END
    AS unsure_ns,
  NOT is_vendors AND NOT is_warm_up AND (is_open IS FALSE OR bool_and(is_open IS NOT FALSE) OVER counted)
    AND row_number() OVER (alike ORDER BY each_step_ns, each_kernel_ns, unit) = (count(*) OVER alike + 1) // 2 AS is_typical
FROM closed
WINDOW counted AS (PARTITION BY capture, device, step_kind, is_warm_up),
  alike AS (PARTITION BY capture, device, step_kind, is_warm_up, is_open IS NOT FALSE)
