-- Purpose: the gaps between a server's passes: from the last matmul of one to the embedding of the next. The small
--   kernels of sampling and of preparing inputs run in that time, so it is seldom one gap.
-- Rows: such a gap, unless it is a stall. It belongs to the last step that began before it.
-- Columns: unit; from_ns, until_ns; is_closing, for the last gap of its step; counted_ns, its length without any wait
--   for a request. Before a prefill the server may have had nothing to do, so there counted_ns is at most the usual gap
--   before a decode. Nanoseconds.
-- Needs: summary/steps, summary/stalls, summary/landmarks, summary/served
WITH passes AS MATERIALIZED (
  FROM (SELECT *, lead(step_kind) OVER (PARTITION BY capture, device ORDER BY unit) AS next_kind FROM steps)
  WHERE step_kind IN ('prefill', 'decode', 'mixed') AND from_ns IS NOT NULL
    -- Servers only: a script that calls `generate` has passes too, but advice on a server's options would not apply.
    AND capture IN (SELECT capture FROM served UNION SELECT capture FROM landmarks WHERE landmark = 'attention' AND is_serving)
),
marked AS MATERIALIZED (
  SELECT capture, signature, landmark, regexp_matches(op_type, '(?i)matmul|gem[mv]|nvjet|xmma|cijk_') AS is_matmul
  FROM landmarks WHERE is_matmul OR landmark IN ('attention', 'opens')
),
bodies AS (
  SELECT capture, device, unit, max(start_ns) FILTER (landmark IS DISTINCT FROM 'opens') AS last_ns,
    coalesce(max(start_ns) FILTER (start_ns < layers_ns), min(layers_ns)) AS first_ns
  FROM (
    SELECT *, min(start_ns) FILTER (landmark IS DISTINCT FROM 'opens') OVER (PARTITION BY capture, device, unit) AS layers_ns
    FROM placed JOIN marked USING (capture, signature)
  )
  GROUP BY capture, device, unit
  HAVING bool_or(is_matmul)
),
gaps AS (
  SELECT p.capture, p.device, p.unit, next_kind, request_wait_ns, gap_ns, w.start_ns, w.start_ns = p.until_ns AS is_closing
  FROM (FROM work WHERE gap_ns > 0) AS w
  ASOF JOIN passes AS p ON p.capture = w.capture AND p.device = w.device AND w.start_ns > p.from_ns
  LEFT JOIN bodies AS b ON b.capture = p.capture AND b.device = p.device AND b.unit = p.unit
  LEFT JOIN stalls AS s ON s.capture = p.capture AND s.device = p.device AND s.unit = p.unit
  WHERE w.start_ns <= p.until_ns AND (is_closing OR w.start_ns <= b.first_ns OR w.start_ns > b.last_ns)
    AND (gap_ns <= s.least_ns OR s.unit IS NULL OR (is_closing AND request_wait_ns > 0))
),
usual AS (
  SELECT capture, device, median(coalesce(closing_gap_ns, 0) - request_wait_ns) AS usual_ns
  FROM passes WHERE next_kind IN ('decode', 'mixed') AND NOT is_open GROUP BY ALL
)
SELECT capture, device, unit, start_ns - gap_ns AS from_ns, start_ns AS until_ns, is_closing,
  CASE WHEN is_closing AND next_kind = 'prefill' THEN least(gap_ns, coalesce(usual_ns, 0))
    WHEN is_closing THEN gap_ns - request_wait_ns ELSE gap_ns END AS counted_ns
FROM gaps LEFT JOIN usual USING (capture, device)
UNION ALL
-- An empty gap, so that every pass has a row. A pass that no other follows is counted the usual gap here.
SELECT capture, device, unit, until_ns, until_ns, true, least(lent_ns, coalesce(usual_ns, 0))
FROM passes LEFT JOIN usual USING (capture, device)
