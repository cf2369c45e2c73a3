-- Purpose: say what each event of a Chrome trace is, and keep the fields that matter.
-- Rows: events_of, an event of use; the others, such as hardware counters, are dropped.
-- Columns: position, the event's place in the trace; role; label, which is a task's type, a call's level, a lane's
--   name or else the category; link, the id that ties it to another event; and the rest by name. Times in
--   nanoseconds, from the trace's own base.
-- in_clause would turn each short IN list into a join, and filter_pushdown would compute each role twice.
SET disabled_optimizers = 'in_clause,filter_pushdown';

-- Casting to a wide DECIMAL is exact too, but in DuckDB 1.4 hundreds of times slower.
CREATE MACRO nanoseconds(us) AS
  coalesce(TRY_CAST(us || 'e3' AS BIGINT), TRY_CAST(TRY_CAST(us AS DECIMAL(22, 3)) * 1000 AS BIGINT));

-- Unless times are known to be `exact`, a time that may have been rounded to a double is an error.
CREATE MACRO events_of(files, first_position, exact) AS TABLE
WITH parsed AS (
  SELECT first_position::BIGINT + row_number() OVER () AS position, ph, name, pid, tid, ts, dur, id,
    lower(coalesce(cat, '')) AS category, args.* RENAME (name AS lane_name)
  FROM read_json(files, format = 'array', records = true, hive_partitioning = false, columns = {
    ph: 'VARCHAR', cat: 'VARCHAR', name: 'VARCHAR', pid: 'VARCHAR', tid: 'VARCHAR', ts: 'VARCHAR', dur: 'VARCHAR',
    id: 'VARCHAR',
    args: 'STRUCT(
      "Task Type" VARCHAR, "Physic Stream Id" VARCHAR, "Stream Id" VARCHAR, "Task Id" VARCHAR, "Model Id" VARCHAR,
      "Subtask Id" VARCHAR, connection_id VARCHAR, correlation_id VARCHAR, correlation VARCHAR, device VARCHAR,
      stream VARCHAR, level VARCHAR, "transport type" VARCHAR, event_type VARCHAR, "Call stack" VARCHAR,
      "Input Dims" VARCHAR, "Input type" VARCHAR, "Sequence number" VARCHAR, name VARCHAR, labels VARCHAR,
      "MHz" VARCHAR, "Total Allocated" VARCHAR, "Total Reserved" VARCHAR, "Device Type" VARCHAR, "Device Id" VARCHAR,
      "Addr" VARCHAR, "Bytes" VARCHAR,
      wait_on_stream VARCHAR, wait_on_cuda_event_record_corr_id VARCHAR, "Collective name" VARCHAR, dtype VARCHAR,
      "Process Group Name" VARCHAR, "Process Group Ranks" VARCHAR, "In msg nelems" VARCHAR
    )'
  })
),
sorted AS (
  SELECT *, CASE
    WHEN category IN ('kernel', 'gpu_memcpy', 'memcpy', 'gpu_memset', 'memset') THEN 'gpu'
    WHEN "Task Type" IS NOT NULL THEN 'npu'
    WHEN ph = 'X' THEN CASE
      WHEN category IN ('cpu_op', 'operator') THEN 'operator'
      WHEN category = 'python_function' THEN 'frame'
      WHEN category = 'user_annotation' OR event_type IS NOT NULL THEN 'range'
      WHEN category IN ('enqueue', 'dequeue') THEN 'queue'
      WHEN category = 'gc' THEN 'gc'
      WHEN category IN ('cuda_runtime', 'cuda_driver', 'runtime', 'xpu_runtime', 'privateuse1_runtime')
        OR level IS NOT NULL THEN 'runtime'
      -- A task that has lost its type. Marks on a stream have no type either, and a task id without a model.
      WHEN "Physic Stream Id" IS NOT NULL AND ("Task Id" IS NULL OR "Model Id" IS NOT NULL) THEN 'npu'
      -- A collective, if its lane turns out to be the communication one.
      WHEN category = '' THEN CASE WHEN "transport type" IS NULL THEN 'bar' END
      WHEN category = 'cuda_sync' AND name = 'Stream Wait Event' THEN 'wait'
      -- These lie over other work, or are the profiler's own.
      WHEN category NOT IN ('gpu_user_annotation', 'cuda_sync', 'cuda_event', 'cuda_profiler_range', 'trace', 'overhead')
        THEN 'unknown'
    END
    WHEN ph = 'C' THEN CASE WHEN name = 'AI Core Freq' THEN 'clock' END
    WHEN category IN ('async_npu', 'hosttodevice') THEN CASE ph WHEN 's' THEN 'from' WHEN 'f' THEN 'to' END
    WHEN ph = 'M' THEN 'lane'
    WHEN "Total Allocated" IS NOT NULL THEN 'memory'
    WHEN ph = 'end of piece' THEN 'end'
  END AS role
  FROM parsed
),
timed AS (
  SELECT *, nanoseconds(ts) AS start_ns, TRY_CAST(dur AS DOUBLE) AS duration_us
  FROM sorted
  WHERE role IS NOT NULL
)
SELECT
  position,
  role,
  hash(pid) AS pid,
  -- A thread id may be text, such as `stream 7`.
  coalesce(TRY_CAST(tid AS BIGINT), -(hash(tid) >> 12)::BIGINT) AS thread,
  CASE WHEN level IS NULL THEN storable(name) ELSE storable(regexp_replace(name, '^[^@]*@(.)', '\1')) END AS name,
  CASE
    -- From 2^43 microseconds on, a double is coarser than a nanosecond. It prints as 17 digits at most.
    WHEN NOT exact AND strlen(ts) < 19 AND start_ns > 8796093022208000 AND contains(ts, '.') THEN error('rounded')
    WHEN start_ns BETWEEN 0 AND latest_ns() THEN start_ns
  END AS start_ns,
  CASE WHEN ph = 'X' AND duration_us BETWEEN 0 AND longest_ns() / 1000 THEN floor(duration_us * 1000 + 0.5)::BIGINT END
    AS duration_ns,
  CASE role
    WHEN 'npu' THEN "Task Type"
    WHEN 'runtime' THEN coalesce(level, 'cuda')
    WHEN 'lane' THEN coalesce(lane_name, labels)
    WHEN 'memory' THEN "Device Type"
    ELSE category
  END AS label,
  CASE
    WHEN role IN ('from', 'to') THEN (hash(category, id) >> 1)::BIGINT
    ELSE TRY_CAST(coalesce(connection_id, correlation_id, correlation) AS BIGINT)
  END AS link,
  TRY_CAST(coalesce(device, "Device Id") AS BIGINT) AS device,
  TRY_CAST(coalesce("Physic Stream Id", "Stream Id", stream, CASE role WHEN 'npu' THEN tid END) AS BIGINT) AS stream,
  TRY_CAST("Task Id" AS BIGINT) AS task_id,
  TRY_CAST("Model Id" AS BIGINT) AS model_id,
  TRY_CAST("Subtask Id" AS BIGINT) AS context_id,
  TRY_CAST("Sequence number" AS BIGINT) AS sequence,
  user_frame("Call stack") AS source_line,
  "Input Dims" AS input_shapes,
  CASE role WHEN 'gpu' THEN dtype ELSE "Input type" END AS input_dtypes,
  TRY_CAST(coalesce("MHz", "Total Allocated", "In msg nelems") AS BIGINT) AS amount,
  TRY_CAST("Total Reserved" AS BIGINT) AS reserved,
  TRY_CAST("Addr" AS BIGINT) AS address,
  CASE WHEN TRY_CAST("Bytes" AS BIGINT) BETWEEN -1e15::BIGINT AND 1e15::BIGINT THEN TRY_CAST("Bytes" AS BIGINT) END AS size_bytes,
  TRY_CAST(wait_on_stream AS BIGINT) AS awaited_stream,
  TRY_CAST(wait_on_cuda_event_record_corr_id AS BIGINT) AS awaited_link,
  "Collective name" AS collective,
  "Process Group Name" AS group_name,
  "Process Group Ranks" AS group_ranks
FROM timed;
