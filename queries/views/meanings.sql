-- Purpose: what a task is. Every rule that interprets a name, a type or a core is here.
-- Rows: a distinct combination of name, type and core (a row of `spellings`), so that the patterns run once for each.
-- Columns: those of `spellings`, and
--   kind         kernel; communication; twin (drives a collective that is counted elsewhere); other (placeholders, copies)
--   also_communicates  a kernel that computes and communicates at once; see store/collectives.toml
--   name_key     the name without counters and hashes, equal across runs
--   name_type    the operator type as read from the name
--   best_type    the vendor's type, else name_type; type_source says which
--   best_core    the vendor's core, else the one that the runtime's task type or the name implies, else UNKNOWN; core_source says which
WITH bare AS (
  SELECT
    *,
    core = 'GPU' AND regexp_matches(name, '[(<]') AS is_cpp_function,
    -- MindSpore and GE put a scope path first. A graph replay names the binary: Cast_<hash>_high_performance_1.
    regexp_replace(coalesce(name, '(unnamed)'), '^.*/|^graph_\d+_|-op\d+|_[0-9a-f]{32}.*$', '', 'g') AS own_name
  FROM spellings
),
keyed AS (
  SELECT
    *,
    CASE
      WHEN is_cpp_function OR contains(own_name, '::') THEN name
      WHEN starts_with(own_name, 'hcom_') THEN regexp_extract(own_name, '^hcom_[A-Za-z]*') || '_'
      WHEN starts_with(own_name, 'atomic_memset') THEN 'atomic_memset'
      WHEN starts_with(own_name, 'aclnn') THEN own_name
      WHEN starts_with(own_name, 'autofuse') OR starts_with(own_name, 'sk_') THEN regexp_replace(own_name, '_\d+(_|$)', '\1', 'g')
      -- ZerosLike46, Conv2D17 and GatherV2123 end in a counter; the digit after a V is the operator's own.
      WHEN regexp_full_match(own_name, '[A-Z][A-Za-z0-9]*(_MemSet)?') AND NOT starts_with(own_name, 'Expm1')
        THEN regexp_replace(own_name, '(V\d|[^\dV])\d+(_MemSet)?$', '\1\2')
      -- GE joins the names of fused nodes, counters and all: Mul_1Cast_8.
      ELSE regexp_replace(own_name, '(?:_\d+)+([A-Z]|$)', '\1', 'g')
    END AS name_key
  FROM bare
),
typed AS (
  SELECT
    *,
    CASE
      -- CUTLASS launches every kernel through one template, whose argument is the kernel's own name.
      WHEN is_cpp_function AND regexp_matches(name, 'cutlass::(Kernel\d*|device_kernel)<')
        THEN regexp_extract(name, 'cutlass::\w+<(?:\w+::)*(\w+)', 1)
      WHEN is_cpp_function THEN
        regexp_replace(regexp_replace(name, '^void |\(anonymous namespace\)::', '', 'g'), '^(?:\w+::)*([^(<]+).*', '\1')
        -- PyTorch's generic kernels differ only in the function that they apply.
        || coalesce(' ' || nullif(regexp_extract(
          regexp_replace(name, '(A|B)?(Unary|Binary)Functor|gpu_kernel_impl\w*', '', 'g'),
          '<.*?(\w*Functor\w*|\w+_kernel_(?:cuda|impl)|\w+Ops)', 1
        ), ''), '')
      WHEN name_key = 'atomic_memset' OR ends_with(name_key, '_MemSet') THEN 'MemSet'
      WHEN regexp_matches(name_key, '^(aclnn\w+|trans)_[A-Za-z0-9]+$') THEN regexp_extract(name_key, '[^_]+$')
      WHEN regexp_matches(name_key, '^[A-Z][A-Za-z0-9]+_N[DZ]_') THEN regexp_extract(name_key, '^[^_]+')
      ELSE name_key
    END AS name_type,
    CASE
      WHEN core IS NOT NULL THEN NULL
      WHEN runtime_type IN ('KERNEL_AIVEC', 'AIV_SQE', 'KERNEL_SIMT', 'AI_VECTOR_CORE') THEN 'AI_VECTOR_CORE'
      WHEN runtime_type IN ('KERNEL_AICPU', 'AI_CPU') THEN 'AI_CPU'
      WHEN runtime_type IN ('KERNEL_MIX_AIC', 'KERNEL_MIX_AIV', 'MIX_AIC', 'MIX_AIV') THEN right(runtime_type, 7)
      WHEN runtime_type IN ('STARS_COMMON', 'DSA_SQE') THEN 'DSA_SQE'
      -- The runtime also gives this type to the sub-tasks of mixed kernels.
      WHEN runtime_type = 'KERNEL_AICORE' AND NOT is_subtask THEN 'AI_CORE'
    END AS runtime_core,
    -- aclnn names a kernel <API>_<function that launched it>_<type>, and such a function after its core: IndexAiCpu.
    CASE
      WHEN regexp_full_match(own_name, 'aclnn[A-Za-z0-9]+_\w*(?i:aicpu)\w*_[A-Za-z0-9]+')
        AND NOT regexp_matches(own_name, 'Aicpu(Kernel)?$') THEN 'AI_CPU'
    END AS name_core
  FROM keyed
)
SELECT
  * EXCLUDE (is_cpp_function, own_name, runtime_core, name_core),
  CASE
    WHEN starts_with(own_name, 'hcom_') THEN 'communication'
    WHEN regexp_matches(name, '(?i:gather|reduce|all_?to_?all|scatter|broadcast|send|recv|receive|barrier|hccl).*AicpuKernel$')
      OR regexp_matches(name, '(?i:all_?(gather|reduce|to_?all)|reduce_?scatter).*Aicpu$')
      THEN 'twin'
    WHEN core = 'COMMUNICATION' OR ends_with(name, 'AivKernel')
      OR is_collective_name(regexp_replace(name, '^void |\(anonymous namespace\)::', '', 'g'))
      OR (core = 'CPU' AND regexp_matches(name, '^(c10d::|gloo:)'))
      THEN 'communication'
    WHEN (name IS NULL AND core IS NULL) OR regexp_matches(
      core, '^(WRITE_|INVALID|HCCL_AI_CPU|FFTS_PLUS|PLACE_HOLDER|PROFILING_|EVENT_|NOTIFY|MEMCPY|SDMA|PCIE_DMA|TASK_TIMEOUT|DEVICE_RING)'
    ) THEN 'other'
    ELSE 'kernel'
  END AS kind,
  coalesce(is_fused_collective_name(name) OR is_fused_collective_name(op_type), false) AS also_communicates,
  CASE
    -- A generated kernel's type is its name again, with the counter or hash that changes between runs.
    WHEN op_type IS NULL OR regexp_matches(op_type, '^(triton|mlir|dvm|catlass|autofused?)_.*\d$|_[0-9a-f]{32}|_N[DZ]_.*\d$')
      THEN CASE WHEN op_type IS NULL OR op_type = name THEN name_type ELSE regexp_replace(op_type, '_(\d+|[0-9a-f]{32}.*)$', '') END
    ELSE op_type
  END AS best_type,
  CASE WHEN op_type IS NULL THEN 'name' ELSE 'profiler' END AS type_source,
  coalesce(core, runtime_core, name_core, 'UNKNOWN') AS best_core,
  CASE
    WHEN core IS NOT NULL THEN 'profiler' WHEN runtime_core IS NOT NULL THEN 'task_time' WHEN name_core IS NOT NULL THEN 'name'
  END AS core_source
FROM typed
