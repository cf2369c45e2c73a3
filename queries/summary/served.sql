-- Purpose: the passes that a server's own ranges mark, as vLLM and SGLang write them.
-- Rows: such a range, on each device that it launched work on.
-- Columns: position and start_ns, of its first kernel; phase; tokens; requests; cached, the tokens in the cache that
--   its decodes read, where the range says. Nanoseconds.
-- Needs: summary/work
WITH ranges AS MATERIALIZED (
  SELECT capture, start_ns,
    regexp_extract(
      name, '^execute_(?:\d+_)?context_(\d+)\((?:sq)?(\d+).*_generation_(\d+)\((?:sq)?(\d+)(?:sk(\d+))?',
      ['prompts', 'prompt_tokens', 'decodes', 'decode_tokens', 'cached']
    ) AS v,
    regexp_extract(name, '^step\[(\w+) bs=(\d+)(?: toks=(\d+))?', ['mode', 'requests', 'tokens']) AS s
  FROM stored_host_events JOIN batch USING (capture_id)
  WHERE kind = 'range' AND (starts_with(name, 'execute_') OR starts_with(name, 'step['))
),
passes AS (
  SELECT capture, start_ns,
    CASE WHEN v.prompts = '' THEN replace(lower(s.mode), 'extend', 'prefill')
      WHEN v.decodes = '0' THEN 'prefill' WHEN v.prompts = '0' THEN 'decode' ELSE 'mixed' END AS phase,
    coalesce(try_cast(v.prompts AS INTEGER) + try_cast(v.decodes AS INTEGER), try_cast(s.requests AS INTEGER)) AS requests,
    coalesce(
      try_cast(v.prompt_tokens AS INTEGER) + try_cast(v.decode_tokens AS INTEGER), try_cast(s.tokens AS INTEGER),
      CASE WHEN s.mode = 'DECODE' THEN requests END
    ) AS tokens,
    nullif(try_cast(v.cached AS BIGINT), 0) AS cached
  FROM ranges
  WHERE v.prompts <> '' OR s.mode <> ''
  -- Where both spellings are there, they mark the same passes.
  QUALIFY v.prompts <> '' OR NOT bool_or(v.prompts <> '') OVER (PARTITION BY capture)
),
launched AS (
  SELECT w.capture, w.device, position, w.start_ns, coalesce(issue_ns, launch_ns) AS issue_ns
  FROM (FROM work WHERE is_kept AND capture IN (SELECT capture FROM passes)) AS w
  JOIN batch USING (capture)
  JOIN stored_launches AS l ON l.capture_id = batch.capture_id AND l.start_ns = w.start_ns
)
SELECT l.capture, device, min(position) AS position, min(l.start_ns) AS start_ns, phase, nullif(tokens, 0) AS tokens,
  nullif(requests, 0) AS requests, cached
FROM launched AS l ASOF JOIN passes AS p ON p.capture = l.capture AND l.issue_ns >= p.start_ns
GROUP BY l.capture, device, p.start_ns, phase, tokens, requests, cached
