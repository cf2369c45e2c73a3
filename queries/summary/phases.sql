-- Purpose: the phase and the size of each pass of a language model, from a server's ranges or else from the shapes of
--   its attention kernels.
-- Rows: a step that is one pass.
-- Columns: phase (prefill, decode, mixed, idle, or NULL where the model does not generate); tokens; requests; cached,
--   the tokens in the cache that it read. Each is NULL where unknown. speculates, if the pass drafts or verifies
--   tokens; its tokens then include the drafts.
-- Needs: summary/step_kernels, summary/landmarks, summary/served, pass_roles
-- Only with: layers, server_ranges
-- Else: capture INTEGER, device INTEGER, unit BIGINT, phase VARCHAR, speculates BOOLEAN, tokens BIGINT, requests BIGINT, cached BIGINT
WITH shaped AS (
  SELECT *, [list_transform(string_split(text, ','), lambda n: try_cast(n AS BIGINT)) FOR text IN string_split(input_shapes, ';')] AS inputs,
    bool_or(landmark = 'closes') OVER (PARTITION BY capture) AS samples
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
    -- Grouped-query attention may put one token's heads on the sequence axis. The sign: they share one row of the mask.
    len(q) = 4 AND q[2] = k[2] AND q[3] <= 16 AND q[3] < k[3] AND list_contains(inputs[4:], [q[1], 1, 1, k[3]])
      AND samples AS is_folded,
    CASE WHEN is_packed OR is_folded THEN q[1] WHEN len(q) IN (3, 4) THEN q[1] * q[sequence_axis] END AS tokens,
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
-- In speculative decoding, only the target model's kernels give the phase and size, so the draft model's are dropped.
target_kernels AS (
  SELECT capture, device, unit, signature, calls
  FROM step_kernels ANTI JOIN (FROM pass_roles WHERE drafts_from IS NOT NULL) USING (capture, device, unit)
  UNION ALL
  SELECT capture, device, unit, signature, count(*)
  FROM (SELECT capture, device, step AS unit, signature, position FROM work) JOIN pass_roles USING (capture, device, unit)
  WHERE position < drafts_from
  GROUP BY ALL
),
sampled AS (
  SELECT capture, device, unit, bool_or(verifies) AS verifies, max(calls) FILTER (is_argmax) AS samplings,
    max(own_rows) FILTER (is_argmax) AS sampled_rows,
    -- A verification samples a row for each request, and then one for each draft token.
    sum(own_rows * calls) FILTER (is_argmax) AS logit_rows
  FROM target_kernels JOIN (
    SELECT capture, signature, verifies, contains(lower(op_type), 'argmax') AS is_argmax,
      CASE WHEN len(inputs[1]) = 2 THEN inputs[1][1] END AS own_rows
    FROM shaped WHERE landmark = 'closes'
  ) USING (capture, signature)
  GROUP BY ALL
),
-- A model with latent attention calls it once for the prefills of a pass, and once for the decodes.
by_phase AS (
  SELECT capture, device, unit, phase, bool_or(is_serving) AS is_serving, max(tokens) AS tokens,
    max(requests) AS requests, max(cached) AS cached
  FROM target_kernels JOIN attention USING (capture, signature)
  GROUP BY ALL
),
by_attention AS (
  SELECT capture, device, unit, has_passes, count(*) AS phases,
    CASE WHEN count(DISTINCT phase) > 1 THEN 'mixed' ELSE min(phase) END AS phase,
    sum(tokens)::BIGINT AS tokens, max(cached) AS cached, bool_or(is_serving) AS is_serving,
    CASE WHEN count(requests) = count(*) THEN sum(requests) ELSE any_value(sampled_rows) END::BIGINT AS requests,
    bool_or(verifies) AS verifies, any_value(logit_rows) AS logit_rows
  FROM by_phase JOIN lanes USING (capture, device) LEFT JOIN sampled USING (capture, device, unit)
  WHERE has_steps AND unit IS NOT NULL
  GROUP BY capture, device, unit, has_passes
  -- A profiler's step may hold many passes.
  HAVING has_passes OR (count(*) = 1 AND coalesce(any_value(samplings), 0) <= 1)
),
drafted AS (
  SELECT *, coalesce(verifies, false) OR drafts_from IS NOT NULL AS speculates,
    -- The tokens of each request, if all requests have the same number. Ascend's attention verifies at most 16.
    CASE WHEN phases = 1 AND phase = 'mixed' AND (speculates OR may_be_dummy) AND tokens % requests = 0
      AND tokens <= 16 * requests THEN tokens // requests END AS width
  FROM by_attention FULL JOIN pass_roles USING (capture, device, unit)
),
verified AS (
  SELECT * REPLACE (
    CASE WHEN width = mode(width) OVER (PARTITION BY capture, device) OR (verifies AND phases = 1 AND tokens <= logit_rows)
      THEN 'decode' ELSE phase END AS phase
  )
  FROM drafted
),
by_shapes AS (
  SELECT *,
    coalesce(may_be_dummy AND coalesce(phase, 'decode') = 'decode'
      -- If a prompt has no sampler either, the device is an early stage of a pipeline and is not idle.
      AND NOT bool_or(coalesce(may_be_dummy AND phase <> 'decode', false)) OVER (PARTITION BY capture, device), false) AS is_idle
  FROM verified
),
by_ranges AS (
  SELECT capture, device, step AS unit, min(phase) AS phase, min(tokens) AS tokens, min(requests) AS requests,
    min(cached) AS cached, bool_or(speculates) AS speculates
  FROM served JOIN (SELECT DISTINCT capture, device, start_ns, step FROM work SEMI JOIN served USING (capture, device, start_ns))
    USING (capture, device, start_ns)
  WHERE step IS NOT NULL
  GROUP BY ALL
  HAVING count(*) = 1
),
found AS (
  -- SGLang's range of a verification gives no tokens.
  SELECT * EXCLUDE (most) REPLACE (coalesce(tokens, CASE WHEN speculates AND phase = 'decode' THEN most END) AS tokens)
  FROM by_ranges
  LEFT JOIN (SELECT capture, device, unit, max(tokens) AS most FROM by_phase GROUP BY ALL) USING (capture, device, unit)
  UNION ALL BY NAME
  SELECT capture, device, unit, tokens, requests, cached, speculates,
    CASE WHEN is_idle THEN 'idle'
      WHEN bool_or(is_serving OR phase = 'decode') OVER (PARTITION BY capture, device) THEN phase END AS phase
  FROM by_shapes AS s ANTI JOIN served USING (capture, device)
  QUALIFY has_passes OR is_idle OR bool_or(is_serving OR s.phase = 'decode') OVER (PARTITION BY capture, device)
)
SELECT capture, device, unit, phase, speculates,
  CASE WHEN phase IS DISTINCT FROM 'idle' THEN COLUMNS('^(tokens|requests|cached)$') END AS '\1'
FROM found
