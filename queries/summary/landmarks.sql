-- Purpose: recognise the kernels that show where a model's forward passes begin and end, and how large they are.
-- Rows: a distinct kernel (`signature`) of a capture, unless it is excluded.
-- Columns: operator, by which steps are told apart (on a GPU the call, since its kernels change with the shapes);
--   op_type, user_range, input_shapes; landmark: attention, opens (an embedding), closes (a sampler) or NULL;
--   is_serving, for attention that only inference uses; is_backward; verifies, for a sampler that judges draft tokens;
--   routes, for a kernel that sends tokens to experts, once a layer.
-- Needs: summary/work
WITH kept AS MATERIALIZED (
  SELECT DISTINCT capture, signature, best_type AS op_type, best_core AS core, launch_op, user_range, input_shapes
  FROM interpreted
  WHERE role = 'kept'
),
-- Materialised, so that the patterns are tried on each type and not on each shape.
types AS MATERIALIZED (
  SELECT op_type, launch_op,
    regexp_matches(concat(op_type, launch_op), 'Grad$|Grad[A-Z]|(?i:backward|bwd)') AS is_backward,
    regexp_matches(op_type, '(?i)rejection_|verify_?tree|speculative_?sampling') AS verifies,
    regexp_matches(op_type, '(?i)^Moe(Gating|InitRouting|DistributeDispatch)|dispatch_?ffn') AS routes,
    CASE
      WHEN is_backward THEN NULL
      -- The second kernel of a split attention only joins the parts.
      WHEN regexp_matches(op_type, '(?i)attention|attn|fmha|flash_fwd|sdpa|mla_?(decode|prefill)')
        THEN CASE WHEN NOT regexp_matches(op_type, '(?i)combine|reduce|merge|metadata|update') THEN 'attention' END
      WHEN regexp_matches(op_type, '(?i)softmax') AND NOT regexp_matches(op_type, '(?i)log|moe|topk') THEN 'softmax'
      WHEN regexp_matches(op_type, '^Gather(V\d)?$|(^|::)[Ee]mbedding|indexSelect|gather_kernel|slot_mapping')
        THEN 'opens'
      WHEN regexp_matches(op_type, '(?i)argmax|multinomial|top_?k_?top_?p|exponential') OR verifies THEN 'closes'
    END AS landmark,
    regexp_matches(op_type, '(?i)infer|paged|incre|prompt|unpad|unified|decode|prefill') AS is_serving
  FROM (SELECT DISTINCT op_type, launch_op FROM kept)
)
SELECT capture, signature, k.op_type, user_range, input_shapes, k.launch_op, is_backward, is_serving, verifies, routes,
  CASE WHEN core = 'GPU' THEN coalesce(k.launch_op, k.op_type) ELSE k.op_type END AS operator,
  CASE
    WHEN landmark IS DISTINCT FROM 'softmax' THEN landmark
    -- Attention written out by hand shows as a softmax over four axes.
    WHEN NOT bool_or(landmark = 'attention') OVER (PARTITION BY capture)
      AND regexp_matches(input_shapes, '^\d+(,\d+){3}(;|$)') THEN 'attention'
  END AS landmark
FROM kept AS k JOIN types AS t ON t.op_type = k.op_type AND t.launch_op IS NOT DISTINCT FROM k.launch_op
