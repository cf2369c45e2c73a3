-- Purpose: the second pass over the stored rows. It reduces each to a few numbers, from which the other summaries are
--   made.
-- Rows: `interpreted`, a distinct description (`spelling`) with its meaning; `work`, a stored row or a copy.
-- Columns: (times in nanoseconds; a missing device is -1)
--   signature    equal, across captures too, for the same kernel on the same inputs from the same place; NULL for a copy
--   is_kept      a kernel that no exclusion matches
--   position     numbers kept kernels in start order, and other rows take that of the kernel before them; NULL where
--                no iterations are looked for
--   gap_ns       the time before the row in which no work ran. This is the one definition of a gap
-- The rest say how much the row adds to a union of intervals, so that their sums count overlapping work once:
--   busy_ns      all kernels
--   own_ns       kept kernels, or collectives, whichever the row is
--   counted_ns   kept kernels and collectives
--   covered_ns   all kernels and collectives
--   occupied_ns  all work, copies included
-- Needs: summary/spellings, views/meanings
CREATE TYPE role AS ENUM ('kept', 'excluded', 'communication', 'copy', 'other');

-- The cause of idle time that a host event can be. NULL for a range or a frame that only encloses other events.
CREATE MACRO host_cause(kind, name) AS CASE
  WHEN kind = 'gc' OR name = 'Python GC' THEN 'gc'
  WHEN regexp_matches(name, '^enumerate\(Data(Loader|Pipe)\)|dataloader\.py\(\d+\): __next__$') THEN 'data_loader'
  WHEN regexp_matches(name, '^(aclopCompile|cuModuleLoad|cuLibraryLoad|hipModuleLoad\b|nvrtc)|\(dynamo_timed\)$')
    THEN 'jit_compile'
  WHEN regexp_matches(name, '^(aclrtSynchronize|(cuda|hip)(Device|Stream|Event)Synchronize|(aclrt|cuda|hip)Memcpy(2d|WithStream)?$)')
    THEN 'sync'
  WHEN regexp_matches(name, '^(aclrt(Malloc|Free|(Un)?[mM]apMem)|(cuda|hip)(Malloc|Free))')
    AND NOT contains(name, 'Host') THEN 'allocation'  -- Pinned memory is the host's, so getting it is a call.
  WHEN kind IN ('runtime', 'queue') OR (kind <> 'frame' AND (is_operator(name) OR is_compiled_kernel(name))) THEN 'call'
END;

-- A collective's type from its name: hcom_allReduce_ for hcom_allReduce__103_7_1. Any other name is kept whole.
CREATE MACRO collective_type(name) AS regexp_extract(name, '^hcom_[A-Za-z]*_|^.*');

CREATE TABLE interpreted AS
WITH tidied AS (
  SELECT
    * EXCLUDE (capture_id, only_device, has_host_events) REPLACE (
      replace(input_dtypes, 'DT_', '') AS input_dtypes, replace(input_formats, 'FORMAT_', '') AS input_formats
    )
  FROM meanings JOIN batch USING (capture_id)
),
excluded AS (
  SELECT spelling, min(rule) AS excluded_by
  FROM tidied, exclusions
  WHERE kind = 'kernel'
    AND (any_pattern IS NULL OR name = any_pattern OR name GLOB any_pattern OR name_key GLOB any_pattern
      OR best_type GLOB any_pattern)
    AND (name_pattern IS NULL OR name = name_pattern OR name GLOB name_pattern OR name_key GLOB name_pattern)
    AND (type_pattern IS NULL OR best_type GLOB type_pattern)
    AND (shape_pattern IS NULL OR input_shapes GLOB shape_pattern
      OR list_contains(string_split(input_shapes, ';'), shape_pattern))
    AND (range_pattern IS NULL OR user_range GLOB range_pattern)
  GROUP BY spelling
)
SELECT
  *,
  hash(
    name_key, best_type, best_core, input_shapes, input_dtypes, input_formats, output_shapes, launch_op, user_range,
    source_line, excluded_by, kind
  ) AS signature,
  hash(kind, best_type) AS operator,
  CASE WHEN excluded_by IS NOT NULL THEN 'excluded' WHEN kind = 'kernel' THEN 'kept'
    WHEN kind = 'communication' THEN kind ELSE 'other' END::role AS role
FROM tidied LEFT JOIN excluded USING (spelling);

-- As constants, these let the planner drop each running total that is of no use.
SET VARIABLE present = (
  SELECT {
    excluded: 'excluded' IN (SELECT role FROM interpreted),
    communication: 'communication' IN (SELECT role FROM interpreted),
    copy: EXISTS (FROM stored_runtime_tasks),
    loops: ignore_steps OR EXISTS (FROM interpreted WHERE role = 'kept' AND lacks_steps)
  }
  FROM scope
);

-- The length of a union of intervals is the sum of how far each extends beyond all that started before it.
CREATE TABLE work AS
WITH narrow AS (
  SELECT
    k.capture,
    coalesce(s.device, -1)::INTEGER AS device,
    s.source_row::INTEGER AS source_row,
    s.step,
    s.stream,
    spelling,
    k.signature,
    k.role,
    s.start_ns,
    s.duration_ns,
    s.calls
  FROM spelled AS s JOIN interpreted AS k USING (spelling)
  UNION ALL BY NAME
  SELECT capture, coalesce(only_device, device, -1)::INTEGER AS device, 'copy'::role AS role, start_ns, duration_ns
  FROM stored_runtime_tasks JOIN batch USING (capture_id)
  WHERE is_copy(runtime_type) AND start_ns > 0
),
reaches AS (
  SELECT
    *,
    start_ns + duration_ns AS end_ns,
    CASE WHEN getvariable('present').loops
      THEN count(CASE WHEN role = 'kept'::role THEN 1 END) OVER earlier END AS kept_before,
    max(CASE WHEN role = 'kept'::role THEN start_ns + duration_ns END) OVER earlier AS kept_until_ns,
    CASE WHEN getvariable('present').excluded
      THEN max(CASE WHEN role = 'excluded'::role THEN start_ns + duration_ns END) OVER earlier END AS excluded_until_ns,
    CASE WHEN getvariable('present').communication
      THEN max(CASE WHEN role = 'communication'::role THEN start_ns + duration_ns END) OVER earlier END AS communicating_until_ns,
    CASE WHEN getvariable('present').copy
      THEN max(CASE WHEN role = 'copy'::role THEN start_ns + duration_ns END) OVER earlier END AS copying_until_ns
  FROM narrow
  WINDOW earlier AS (
    PARTITION BY capture, device ORDER BY start_ns, stream ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  )
)
SELECT
  capture, device, source_row, step, stream, spelling, signature, start_ns, duration_ns, calls,
  role <= 'excluded'::role AS is_kernel,
  role = 'kept'::role AS is_kept,
  role = 'communication'::role AS is_communication,
  false AS is_twin,
  (kept_before - 1 + is_kept::INTEGER)::INTEGER AS position,
  CASE WHEN is_kernel THEN greatest(0, end_ns - greatest(start_ns, kept_until_ns, excluded_until_ns)) END AS busy_ns,
  CASE WHEN role < 'copy'::role THEN greatest(0, end_ns - greatest(start_ns, CASE WHEN is_kept THEN kept_until_ns END,
    CASE WHEN is_communication THEN communicating_until_ns END)) END AS own_ns,
  CASE WHEN is_kept OR is_communication THEN
    greatest(0, end_ns - greatest(start_ns, kept_until_ns, communicating_until_ns)) END AS counted_ns,
  CASE WHEN role < 'copy'::role THEN
    greatest(0, end_ns - greatest(start_ns, kept_until_ns, excluded_until_ns, communicating_until_ns)) END AS covered_ns,
  CASE WHEN role < 'other'::role THEN greatest(0, end_ns - greatest(start_ns, working_until_ns)) END AS occupied_ns,
  CASE WHEN role < 'other'::role THEN greatest(0, start_ns - working_until_ns) END AS gap_ns,
  role = 'excluded'::role OR coalesce(excluded_until_ns = working_until_ns, false) AS adjoins_excluded
FROM (
  SELECT *, greatest(kept_until_ns, excluded_until_ns, communicating_until_ns, copying_until_ns) AS working_until_ns
  FROM reaches
);

CREATE VIEW communication_rows AS
SELECT capture, source_row, device, start_ns, duration_ns,
  stream IS NOT NULL OR signature IN (SELECT signature FROM interpreted WHERE ends_with(name, 'AivKernel')) AS is_on_stream
FROM work
WHERE is_communication;
