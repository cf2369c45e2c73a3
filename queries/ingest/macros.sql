-- Purpose: tell host ranges apart by name, since torch_npu gives them all one category.
-- Rows: none.
-- Columns: each macro takes a range's name and returns a boolean.
CREATE MACRO is_operator(name) AS
  regexp_matches(name, '^\w+::\w') AND NOT regexp_matches(name, '^(autograd|torch|profiler)::');

CREATE MACRO is_compiled_kernel(name) AS regexp_matches(name, '^(graph_\d+_)?(cpp_(fused|packed)|triton_)');

-- Ranges that the framework opens by itself, which say nothing of the user's code.
CREATE MACRO is_framework_range(name) AS regexp_matches(
  name, '^(ProfilerStep#|autograd::|torch::|aclnn|## Call |Torch-Compiled |TorchDynamo |CompiledFunction)|Backward\d*$'
);
