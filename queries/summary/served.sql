-- Purpose: the passes that a server's own ranges mark, as vLLM and SGLang write them.
-- Rows: such a range, on each device that it launched work on. A draft model's ranges count as part of the target's.
-- Columns: position and start_ns, of the kernel with which the pass begins (see `owned` below); phase; tokens;
--   requests; cached, the tokens in the cache that its decodes read, where the range says; speculates. Nanoseconds.
-- Needs: summary/work
-- Only with: server_ranges
-- Else: capture INTEGER, device INTEGER, position INTEGER, start_ns BIGINT, phase VARCHAR, tokens INTEGER, requests INTEGER, cached BIGINT, speculates BOOLEAN
WITH ranges AS MATERIALIZED (
  SELECT capture, start_ns,
    regexp_extract(
      name, '^execute_(?:\d+_)?context_(\d+)\((?:sq)?(\d+).*_generation_(\d+)\((?:sq)?(\d+)(?:sk(\d+))?',
      ['prompts', 'prompt_tokens', 'decodes', 'decode_tokens', 'cached']
    ) AS v,
    regexp_extract(name, '^step\[(\w+) bs=(\d+)(?: toks=(\d+))?', ['mode', 'requests', 'tokens']) AS s,
    try_cast(regexp_extract(name, ' g_sq=(\d+)', 1) AS INTEGER) AS verified_tokens
  FROM stored_host_events JOIN batch USING (capture_id)
  WHERE kind = 'range' AND (starts_with(name, 'execute_') OR starts_with(name, 'step['))
),
spans AS (
  SELECT capture, start_ns, s.mode AS mode,
    s.mode IN ('VERIFY', 'DRAFT') OR try_cast(v.decode_tokens AS INTEGER) > try_cast(v.decodes AS INTEGER) AS drafts,
    CASE WHEN v.prompts = '' THEN replace(replace(lower(s.mode), 'extend', 'prefill'), 'verify', 'decode')
      WHEN v.prompts = '0' AND v.decodes = '0' THEN 'idle'
      WHEN v.decodes = '0' THEN 'prefill' WHEN v.prompts = '0' THEN 'decode' ELSE 'mixed' END AS phase,
    coalesce(try_cast(v.prompts AS INTEGER) + try_cast(v.decodes AS INTEGER), try_cast(s.requests AS INTEGER)) AS requests,
    coalesce(
      try_cast(v.prompt_tokens AS INTEGER) + try_cast(v.decode_tokens AS INTEGER), try_cast(s.tokens AS INTEGER),
      CASE s.mode WHEN 'DECODE' THEN requests WHEN 'VERIFY' THEN verified_tokens END
    ) AS tokens,
    nullif(try_cast(v.cached AS BIGINT), 0) AS cached
  FROM ranges
  WHERE v.prompts <> '' OR s.mode <> ''
  -- A capture with both `execute_` and `step[` ranges marks each pass twice, so keep only the former.
  QUALIFY v.prompts <> '' OR NOT bool_or(v.prompts <> '') OVER (PARTITION BY capture)
),
-- SGLang drafts, verifies, and then runs the drafter once more on what was accepted, as it does after a prefill.
led AS (
  SELECT *, count(CASE WHEN mode <> 'DRAFT' THEN 1 END) OVER so_far + (mode = 'DRAFT')::INTEGER AS next_target,
    mode = 'DRAFT' AND coalesce(lag(mode) OVER so_far <> 'DRAFT', false) AS is_trailing,
    coalesce(drafts OR lead(mode) OVER so_far = 'DRAFT', false) AS speculates
  FROM spans
  WINDOW so_far AS (PARTITION BY capture ORDER BY start_ns)
),
passes AS (
  SELECT * REPLACE (
    CASE WHEN mode IN ('VERIFY', 'IDLE')
      THEN min(CASE WHEN NOT is_trailing THEN start_ns END) OVER (PARTITION BY capture, next_target) ELSE start_ns END AS start_ns
  )
  FROM led
  QUALIFY mode <> 'DRAFT'
),
launched AS (
  SELECT w.capture, w.device, position, w.stream, w.start_ns, w.duration_ns, launch_ns,
    coalesce(issue_ns, launch_ns) AS issue_ns
  FROM (FROM work WHERE is_kept AND capture IN (SELECT capture FROM passes)) AS w
  JOIN batch USING (capture)
  JOIN stored_launches AS l ON l.capture_id = batch.capture_id AND l.start_ns = w.start_ns
),
-- When the host is a pass ahead, that pass's first kernels may run at once on a side stream while the model's stream is
-- still busy with the previous pass. So a pass begins at the last of its streams' first kernels that sat in a queue.
owned AS (
  SELECT l.*, p.start_ns AS pass, phase, tokens, requests, cached, speculates,
    l.start_ns - greatest(launch_ns, max(l.start_ns + duration_ns) OVER earlier) AS queued_ns,
    min(position) OVER on_stream AS opens_stream, sum(duration_ns) OVER on_stream AS stream_ns
  FROM launched AS l ASOF JOIN passes AS p ON p.capture = l.capture AND l.issue_ns >= p.start_ns
  WINDOW on_stream AS (PARTITION BY l.capture, device, p.start_ns, stream),
    earlier AS (PARTITION BY l.capture, device, p.start_ns ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
openings AS (
  FROM owned
  WHERE position = opens_stream
  WINDOW own AS (PARTITION BY capture, device, pass)
  QUALIFY position = min(position) OVER own
    OR (queued_ns > 200000 AND position <= arg_max(position, (stream_ns, -position)) OVER own)
)
SELECT capture, device, max(position) AS position, max(start_ns) AS start_ns, phase, nullif(tokens, 0) AS tokens,
  nullif(requests, 0) AS requests, cached, speculates
FROM openings
GROUP BY capture, device, pass, phase, tokens, requests, cached, speculates
