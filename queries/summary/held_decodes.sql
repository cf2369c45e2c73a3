-- Purpose: the times when running requests waited long for their next token, because prompts were prefilled first or in
--   the same pass. Long is 10 ms, and five times the usual time from one token to the next.
-- Rows: a device on which that happened.
-- Columns: times; usual_us; median_us and worst_us, of those pauses; and of the worst one: unit, the first pass with a
--   prompt; tokens, of those passes; prefill_us, their time. Microseconds.
-- Needs: summary/steps
-- Only with: summary/phases
WITH passes AS (
  SELECT *, from_ns + span_ns AS end_ns,
    -- The passes up to and including the next one that gives running requests a token.
    count(*) FILTER (step_kind <> 'prefill') OVER (lane ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS turn,
    lag(end_ns) OVER lane AS after_ns,
    -- A server that idles has no running requests.
    coalesce(lag(closing_gap_ns) OVER lane <= greatest(5e6, 10 * median(closing_gap_ns) FILTER (step_kind = 'decode') OVER whole), false)
      AND lag(unit) OVER lane = unit - 1 AS follows
  FROM steps
  WHERE step_kind IN ('prefill', 'decode', 'mixed') AND from_ns IS NOT NULL
  WINDOW lane AS (PARTITION BY capture, device ORDER BY unit), whole AS (PARTITION BY capture, device)
),
pauses AS (
  SELECT capture, device, min(unit) AS unit, max(end_ns) - min(after_ns) AS pause_ns,
    sum(tokens) FILTER (step_kind <> 'decode')::BIGINT AS tokens, sum(span_ns) FILTER (step_kind <> 'decode') AS prefill_ns,
    -- Some of the requests after a prefill must be older than it. A graph may pad their number to nearly twice.
    max(requests) FILTER (step_kind <> 'prefill') >= 2 * coalesce(sum(requests) FILTER (step_kind = 'prefill'), 1)
      AND count(requests) = count(*) AS is_awaited
  FROM passes
  WHERE turn > 0
  GROUP BY capture, device, turn
  HAVING bool_and(follows) AND NOT bool_or(is_warm_up)
),
usual AS (SELECT capture, device, median(pause_ns) AS usual_ns FROM pauses WHERE prefill_ns IS NULL GROUP BY ALL)
SELECT capture, device, count(*) AS times, min(usual_ns) / 1000 AS usual_us, median(pause_ns) / 1000 AS median_us,
  max(pause_ns) / 1000 AS worst_us, first(unit ORDER BY pause_ns DESC, unit) AS unit,
  first(tokens ORDER BY pause_ns DESC, unit) AS tokens, first(prefill_ns ORDER BY pause_ns DESC, unit) / 1000 AS prefill_us
FROM pauses JOIN usual USING (capture, device)
WHERE is_awaited AND prefill_ns > greatest(1e7, 5 * usual_ns)
GROUP BY capture, device
