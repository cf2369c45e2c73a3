-- Purpose: what each pass of a language model did, and on how much: from a server's ranges, else from the shapes of its
--   attention.
-- Rows: a step that is one pass.
-- Columns: phase (prefill, decode, mixed, or NULL where the model does not generate); tokens; requests; cached, the
--   tokens in the cache that it read. Each is NULL where nothing tells.
-- Needs: summary/step_kernels, summary/landmarks, summary/served
WITH shaped AS (
  SELECT *, [list_transform(string_split(text, ','), lambda n: try_cast(n AS BIGINT)) FOR text IN string_split(input_shapes, ';')] AS inputs
  FROM landmarks
  WHERE landmark IS NOT NULL AND capture NOT IN (SELECT capture FROM landmarks WHERE is_backward)
),
attention AS (
  SELECT capture, signature, is_serving, inputs[1] AS q, inputs[2] AS k,
    -- FusedInferAttentionScore's block table has a row for each request.
    CASE WHEN len(inputs[15]) = 2 THEN inputs[15][1] END AS table_rows,
    -- Three axes are tokens, heads and a head's size; or, with a long last one, batch, sequence and width.
    len(q) = 3 AND q[3] <= 576 AS is_packed,
    CASE WHEN len(q) = 3 OR regexp_matches(coalesce(launch_op, ''), '_(flash|efficient)_attention_forward')
      OR (q[2] = 1 AND k[2] > 1 AND k[3] <= q[3]) THEN 2 ELSE 3 END AS sequence_axis,
    CASE WHEN is_packed THEN q[1] WHEN len(q) IN (3, 4) THEN q[1] * q[sequence_axis] END AS tokens,
    CASE WHEN contains(lower(op_type), 'softmax') THEN q[4] WHEN table_rows IS NULL THEN k[sequence_axis] END AS keys,
    CASE
      WHEN regexp_matches(op_type, '^(Paged|IncreFlash)Attention|^paged_attention') THEN 'decode'
      WHEN NOT is_packed AND tokens IS NOT NULL THEN CASE WHEN tokens = q[1] THEN 'decode' ELSE 'prefill' END
      WHEN table_rows IS NOT NULL THEN CASE WHEN tokens <= table_rows THEN 'decode' ELSE 'mixed' END
      WHEN k[1] = tokens OR regexp_matches(op_type, '^(Prompt|Unpad)?FlashAttention|(?i:prefill)') THEN 'prefill'
    END AS phase,
    CASE WHEN phase = 'decode' THEN tokens WHEN NOT is_packed THEN q[1] ELSE table_rows END AS requests,
    CASE WHEN phase = 'decode' AND NOT is_packed THEN q[1] * keys END AS cached
  FROM shaped
  WHERE landmark = 'attention'
),
sampled AS (
  SELECT capture, device, unit, max(calls) AS samplings, max(inputs[1][1]) FILTER (len(inputs[1]) = 2) AS sampled_rows
  FROM step_kernels JOIN (FROM shaped WHERE contains(lower(op_type), 'argmax')) USING (capture, signature)
  GROUP BY ALL
),
-- A model with latent attention calls it once for the prefills of a pass, and once for the decodes.
by_phase AS (
  SELECT capture, device, unit, phase, bool_or(is_serving) AS is_serving, max(tokens) AS tokens,
    max(requests) AS requests, max(cached) AS cached
  FROM step_kernels JOIN attention USING (capture, signature)
  GROUP BY ALL
),
by_shapes AS (
  SELECT capture, device, unit, has_passes,
    CASE WHEN count(DISTINCT phase) > 1 THEN 'mixed' ELSE min(phase) END AS phase,
    sum(tokens)::BIGINT AS tokens, max(cached) AS cached, bool_or(is_serving) AS is_serving,
    CASE WHEN count(requests) = count(*) THEN sum(requests) ELSE any_value(sampled_rows) END::BIGINT AS requests
  FROM by_phase JOIN lanes USING (capture, device) LEFT JOIN sampled USING (capture, device, unit)
  WHERE has_steps AND unit IS NOT NULL
  GROUP BY capture, device, unit, has_passes
  -- A profiler's step may hold many passes.
  HAVING has_passes OR (count(*) = 1 AND coalesce(any_value(samplings), 0) <= 1)
),
by_ranges AS (
  SELECT capture, device, step AS unit, min(phase) AS phase, min(tokens) AS tokens, min(requests) AS requests,
    min(cached) AS cached
  FROM served JOIN (SELECT DISTINCT capture, device, start_ns, step FROM work SEMI JOIN served USING (capture, device, start_ns))
    USING (capture, device, start_ns)
  WHERE step IS NOT NULL
  GROUP BY ALL
  HAVING count(*) = 1
)
FROM by_ranges
UNION ALL BY NAME
SELECT capture, device, unit, tokens, requests, cached,
  CASE WHEN bool_or(is_serving OR phase = 'decode') OVER (PARTITION BY capture, device) THEN phase END AS phase
FROM by_shapes AS s ANTI JOIN served USING (capture, device)
QUALIFY has_passes OR bool_or(is_serving OR s.phase = 'decode') OVER (PARTITION BY capture, device)
