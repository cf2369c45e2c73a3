-- Purpose: the times when running requests waited long for their next token, because prompts were prefilled first or in
--   the same pass. A wait is long if the prefills took over 10 ms and over five times the usual time between tokens.
-- Rows: a device on which that happened.
-- Columns: times, how often; usual_us, the usual time between tokens; median_us and worst_us, of the long waits. For
--   the worst: unit, its first pass with a prompt; tokens and prefill_us, the size and time of such passes.
--   Microseconds.
-- Needs: summary/steps
-- Only with: summary/phases
WITH passes AS (
  SELECT *, from_ns + span_ns AS end_ns,
    -- Groups the passes up to and including the next one that gives running requests a token.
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
    -- Someone waited only if the next pass has more requests than were just prefilled. A graph may pad that number to
    -- nearly twice its size, hence the factor.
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
