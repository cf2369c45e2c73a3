-- Purpose: the small rules that traces and databases share.
-- Rows: none.
-- Columns: none; each macro takes one value.
CREATE MACRO id_or_null(value) AS CASE WHEN value >= 0 AND value <> 4294967295 THEN value END;

CREATE MACRO storable(text) AS
  CASE WHEN strlen(text) > 65536 OR contains(text, chr(0)) THEN replace(left(text, 65536), chr(0), chr(65533)) ELSE text END;

-- Kineto's `[[8,64],[]]` and torch_npu's text, both as the kernel table writes them: `8,64;`.
CREATE MACRO tensors(value) AS storable(CASE
  WHEN starts_with(value, '[') AND json_valid(value)
    THEN regexp_replace(array_to_string(json_extract_string(value, '$[*]'), ';'), '[\[\]" ]', '', 'g')
  ELSE replace(value, chr(13) || chr(10), '')
END);

-- The innermost frame of a `;`-separated stack that is neither torch's nor Python's own.
CREATE MACRO user_frame(stack) AS trim(split_part(regexp_replace(
  stack,
  '^(?:\s*(?:(?:(?:[^;]*/)?torch(?:_npu)?/|<|nn\.Module|[^;]*/lib/python[\d.]+/(?:[^-;/]*[/(]))[^;]*)?(?:;|$))*\s*',
  ''
), ';', 1));

-- torch_npu gives all host ranges one category, so they are told apart by name.
CREATE MACRO is_operator(name) AS
  regexp_matches(name, '^\w+::\w') AND NOT regexp_matches(name, '^(autograd|torch|profiler)::');

CREATE MACRO is_compiled_kernel(name) AS regexp_matches(name, '^(graph_\d+_)?(cpp_(fused|packed)|triton_)');

-- Ranges that the framework opens by itself, which say nothing of the user's code.
CREATE MACRO is_framework_range(name) AS regexp_matches(
  name, '^(ProfilerStep#|autograd::|torch::|aclnn|## Call |Torch-Compiled |TorchDynamo |CompiledFunction|nn\.Module: )'
    || '|Backward\d*$'
);

-- A bare SDMA is a part of a collective.
CREATE MACRO is_copy(runtime_type) AS regexp_matches(runtime_type, '^(MEMCPY|SDMA_SQE|PCIE_DMA|UBDMA|ASYNCDMA)');

CREATE MACRO is_gloo_p2p(name) AS regexp_matches(name, '^gloo:(send|recv)');

CREATE MACRO is_graph_launch(name) AS regexp_matches(name, 'GraphLaunch|^aclmdl(RI)?Execute');

-- One launch that runs all the experts that a rank holds in a layer.
CREATE MACRO is_expert_matmul(name) AS regexp_matches(name, '(?i)grouped_?(matmul|gemm)|^fused_moe_kernel');
