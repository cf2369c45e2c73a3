-- Purpose: turn the events of a Chrome trace into the relations that the other ingest queries read.
-- Rows: device_events, a device task; host_rows, a host span; launch_points, a task's launch; and the samples.
-- Columns: as the stored tables of the same meaning; `is_task` marks kernels and collectives. Times in nanoseconds.
CREATE TABLE processes AS
SELECT
  pid,
  min(label) FILTER (name = 'process_name') AS process,
  min(TRY_CAST(regexp_extract(label, '^NPU (\d+)$', 1) AS BIGINT)) AS device
FROM events
WHERE role = 'lane'
GROUP BY pid;

CREATE VIEW host_rows AS
SELECT
  position, thread, role AS kind, name, start_ns + base_ns() AS start_ns, duration_ns, id_or_null(sequence) AS sequence,
  id_or_null(link) AS correlation, label AS level, nullif(source_line, '') AS source_line, input_shapes, input_dtypes
FROM events
WHERE role IN ('operator', 'range', 'frame', 'runtime', 'queue', 'gc')
  AND name IS NOT NULL AND start_ns IS NOT NULL AND duration_ns IS NOT NULL;

CREATE TABLE device_events AS
WITH typed AS MATERIALIZED (
  SELECT
    position, pid, thread, name, duration_ns,
    -- A task that the profiler could not time has 0 for both, and keeps that.
    start_ns + CASE WHEN start_ns = 0 AND duration_ns = 0 THEN 0 ELSE base_ns() END AS start_ns,
    coalesce(CASE role WHEN 'gpu' THEN id_or_null(e.device) ELSE device_in_path(position) END, p.device) AS device,
    CASE WHEN role <> 'bar' THEN id_or_null(stream) END AS stream,
    CASE WHEN role <> 'bar' THEN id_or_null(task_id) END AS task_id,
    id_or_null(model_id) AS model_id, id_or_null(context_id) AS context_id, id_or_null(link) AS correlation,
    CASE role
      WHEN 'gpu' THEN CASE label WHEN 'kernel' THEN 'GPU' ELSE upper(replace(label, 'gpu_', '')) END
      -- Timelines of 2024 call vector kernels, and control tasks too, "Other".
      WHEN 'npu' THEN CASE WHEN label = 'Other' AND name = upper(name) THEN name ELSE storable(label) END
    END AS runtime_type,
    role = 'bar' AS is_collective
  FROM events AS e
  LEFT JOIN processes AS p USING (pid)
  LEFT JOIN (
    SELECT DISTINCT pid, thread, true AS is_communication
    FROM events WHERE role = 'lane' AND name = 'thread_name' AND label LIKE '%Communication'
  ) USING (pid, thread)
  WHERE role IN ('gpu', 'npu', 'bar')
    AND name IS NOT NULL AND start_ns IS NOT NULL AND duration_ns IS NOT NULL AND label IS NOT NULL
    AND (role <> 'bar' OR p.process IN ('HCCL', 'Communication') AND (starts_with(lower(name), 'hcom_') OR is_communication))
),
on_device AS (
  SELECT
    * EXCLUDE (is_collective),
    -- A task named after its type has no description, and the vendor's tables leave it out.
    is_collective OR (name NOT IN (runtime_type, 'N/A')
      AND NOT regexp_full_match(name, 'KERNEL_(AI|MIX|SIMT)[A-Z_]*') AND regexp_full_match(
      runtime_type, 'GPU|Other|KERNEL_.*|AI_CORE|AI_VECTOR_CORE|MIX_AI[CV]|AI_CPU|DSA(_SQE)?|STARS_COMMON|AIV_SQE|DVPP|FUSION'
    )) AS is_task,
    CASE
      WHEN is_collective THEN 'COMMUNICATION'
      WHEN runtime_type IN ('GPU', 'AI_VECTOR_CORE', 'MIX_AIC', 'MIX_AIV', 'AI_CPU', 'DSA_SQE', 'DVPP') THEN runtime_type
      -- Older timelines call vector kernels AI_CORE too.
      WHEN runtime_type = 'AI_CORE' AND EXISTS (FROM typed WHERE runtime_type = 'AI_VECTOR_CORE') THEN runtime_type
    END AS core
  FROM typed
),
-- With no device, the work is the operators and compiled kernels that no other one contains.
outermost AS (
  SELECT position, thread, start_ns, duration_ns, name, input_shapes, input_dtypes
  FROM host_rows
  WHERE is_cpu_only() AND kind IN ('operator', 'range') AND (is_operator(name) OR is_compiled_kernel(name)
    -- What a worker thread runs inside a collective is a part of it.
    OR has_gloo() AND starts_with(name, 'gloo:') AND thread NOT IN (SELECT thread FROM host_rows WHERE starts_with(name, 'c10d::')))
  QUALIFY coalesce(start_ns + duration_ns // 2 >= max(start_ns + duration_ns) OVER (
    PARTITION BY thread ORDER BY start_ns, duration_ns DESC, position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), true)
),
-- A c10d:: call only enqueues. The collective is gloo's range, which also covers the wait for the other ranks.
on_host AS (
  -- Sends and receives are on the caller's thread, which may compute meanwhile, so they get streams of their own.
  SELECT position, thread, start_ns, duration_ns, name, tensors(input_shapes) AS input_shapes,
    tensors(input_dtypes) AS input_dtypes, true AS is_task, 'CPU' AS core,
    dense_rank() OVER (ORDER BY is_p2p NULLS FIRST, thread, CASE WHEN is_p2p THEN name END) AS stream
  FROM (
    FROM outermost WHERE NOT (has_gloo() AND regexp_matches(name, '^(gloo:|_?c10d(_functional\w*)?::)'))
    UNION ALL BY NAME
    SELECT *, is_gloo_p2p(name) AS is_p2p FROM host_rows WHERE has_gloo() AND kind = 'range' AND starts_with(name, 'gloo:')
  )
)
SELECT position AS event, * EXCLUDE (position)
FROM (FROM on_device UNION ALL BY NAME FROM on_host);

CREATE TABLE launch_points AS
-- A flow's id may be its kernel's start time, which two streams can share. The first launch is then used for both.
WITH flows AS (
  SELECT
    t.pid, t.thread AS lane, t.start_ns,
    arg_min(f.thread, f.start_ns) FILTER (t.label = 'async_npu') AS operator_thread,
    min(f.start_ns) FILTER (t.label = 'async_npu') AS operator_ns,
    arg_min(f.thread, f.start_ns) FILTER (t.label = 'hosttodevice') AS runtime_thread,
    min(f.start_ns) FILTER (t.label = 'hosttodevice') AS runtime_ns
  FROM events AS t
  JOIN (
    SELECT link, arg_min(thread, start_ns) AS thread, min(start_ns) AS start_ns FROM events WHERE role = 'from' GROUP BY link
  ) AS f USING (link)
  WHERE t.role = 'to'
  GROUP BY ALL
),
calls AS (
  SELECT correlation, arg_min(thread, start_ns) AS thread, min(start_ns) AS at_ns
  FROM host_rows WHERE kind = 'runtime' GROUP BY ALL
)
SELECT
  e.event,
  CASE core WHEN 'CPU' THEN e.thread WHEN 'GPU' THEN c.thread ELSE operator_thread END AS thread,
  CASE core WHEN 'CPU' THEN e.start_ns WHEN 'GPU' THEN c.at_ns ELSE operator_ns END AS at_ns,
  coalesce(runtime_thread, c.thread) AS launch_thread,
  coalesce(runtime_ns, c.at_ns) AS launch_ns
FROM device_events AS e
LEFT JOIN flows AS f ON f.pid = e.pid AND f.lane = e.thread AND f.start_ns = e.start_ns
LEFT JOIN calls AS c USING (correlation)
WHERE is_task;

CREATE VIEW step_ranges AS
SELECT TRY_CAST(name[14:] AS BIGINT) AS step, start_ns, start_ns + duration_ns AS end_ns
FROM host_rows WHERE name LIKE 'ProfilerStep#%';

CREATE VIEW core_clocks AS
SELECT coalesce(device_in_path(position), p.device) AS device, start_ns, amount AS mhz
FROM events LEFT JOIN processes AS p USING (pid)
WHERE role = 'clock' AND start_ns IS NOT NULL AND amount >= 0
ORDER BY ALL;

CREATE VIEW event_rows AS
SELECT event, is_task, device, stream, task_id, model_id, context_id, name, core, runtime_type, start_ns, duration_ns,
  input_shapes, input_dtypes
FROM device_events;

-- gloo's ranges name no group, which is then known only if there is one.
CREATE VIEW group_calls AS
SELECT event, is_gloo_p2p(name) AS is_p2p, only_group() AS group_id, NULL::BIGINT AS size_bytes
FROM device_events WHERE core = 'CPU' AND starts_with(name, 'gloo:')
UNION ALL
SELECT position, collective IN ('send', 'recv'), storable(group_name),
  CASE WHEN amount BETWEEN 0 AND 1e15 THEN amount END * CASE
    WHEN input_dtypes IN ('Double', 'Long', 'ComplexFloat') THEN 8
    WHEN input_dtypes IN ('Float', 'Int') THEN 4
    WHEN input_dtypes IN ('Half', 'BFloat16', 'Short') THEN 2
    WHEN input_dtypes IN ('Byte', 'Char', 'Bool') OR starts_with(input_dtypes, 'Float8') THEN 1
  END
FROM events WHERE role = 'gpu' AND group_name IS NOT NULL;

-- Kineto times the host's calls, and only a wait says on which stream its event was recorded.
CREATE VIEW called_events AS
WITH waits AS (SELECT * FROM events WHERE role = 'wait' AND link > 0 AND id_or_null(stream) IS NOT NULL)
SELECT id_or_null(device) AS device, stream, 'wait' AS kind, start_ns + base_ns() AS start_ns, duration_ns,
  link AS correlation, id_or_null(awaited_link) AS record_correlation
FROM waits
UNION ALL
SELECT DISTINCT id_or_null(w.device), awaited_stream, 'record', c.start_ns, c.duration_ns, awaited_link, NULL
FROM waits AS w LEFT JOIN host_rows AS c ON c.kind = 'runtime' AND c.correlation = awaited_link AND contains(c.name, 'EventRecord')
WHERE awaited_link > 0 AND id_or_null(awaited_stream) IS NOT NULL;
