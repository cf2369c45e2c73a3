-- Purpose: turn the spooled events of a Chrome trace into the four relations that the other ingest queries read.
-- Rows: device_events, a device task; host_ranges, a host range; launch_points, a task's launch; api_calls, a call.
-- Columns: as the stored tables of the same meaning; `is_task` marks kernels and collectives. Times in nanoseconds.
CREATE TABLE processes AS
SELECT
  pid,
  any_value(value) FILTER (attribute = 'process_name') AS process,
  any_value(TRY_CAST(regexp_extract(value, '^NPU (\d+)$', 1) AS BIGINT)) AS device
FROM lanes
GROUP BY pid;

CREATE VIEW host_ranges AS
SELECT
  hash(pid, tid) AS thread,
  start_ns + base_ns AS start_ns,
  start_ns + base_ns + duration_ns AS end_ns,
  name,
  category = 'python_function' AS is_frame,
  source_line,
  input_shapes,
  input_dtypes
FROM host_spans, trace;

CREATE TABLE device_events AS
WITH typed AS (
  SELECT
    s.* REPLACE (
      coalesce(s.device, p.device) AS device,
      s.start_ns + base_ns AS start_ns,
      -- Timelines of 2024 call vector kernels, and control tasks too, "Other".
      CASE WHEN runtime_type = 'Other' AND name = upper(name) THEN name ELSE runtime_type END AS runtime_type
    ),
    runtime_type IS NULL AS is_collective
  FROM device_spans AS s
  LEFT JOIN processes AS p USING (pid)
  CROSS JOIN trace
  WHERE runtime_type IS NOT NULL OR (
    p.process IN ('HCCL', 'Communication') AND (
      name ILIKE 'hcom\_%' ESCAPE '\'
      OR (s.pid, s.tid) IN (SELECT (pid, tid) FROM lanes WHERE attribute = 'thread_name' AND value LIKE '%Communication')
    )
  )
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
on_host AS (
  SELECT pid, tid, start_ns + base_ns AS start_ns, duration_ns, name, input_shapes, input_dtypes,
    true AS is_task, 'CPU' AS core, dense_rank() OVER (ORDER BY tid) AS stream
  FROM host_spans, trace
  WHERE is_cpu_only AND category <> 'python_function' AND (is_operator(name) OR is_compiled_kernel(name))
  QUALIFY coalesce(start_ns + duration_ns // 2 >= max(start_ns + duration_ns) OVER (
    PARTITION BY pid, tid ORDER BY start_ns, duration_ns DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
  ), true)
)
SELECT row_number() OVER () AS event, *
FROM (FROM on_device UNION ALL BY NAME FROM on_host);

CREATE TABLE launch_points AS
WITH ends AS MATERIALIZED (FROM flows),
found AS (
  -- A flow's id is its kernel's start, which two streams can share. The first launch then stands for both.
  SELECT event, hash(s.pid, s.tid) AS thread, s.at_ns
  FROM device_events AS e
  JOIN ends AS f ON f.phase = 'f' AND (f.pid, f.tid) = (e.pid, e.tid) AND f.at_ns = e.start_ns
  JOIN (FROM ends WHERE phase = 's' QUALIFY row_number() OVER (PARTITION BY flow ORDER BY at_ns) = 1) AS s USING (flow)
  WHERE is_task
  UNION ALL
  SELECT event, hash(a.pid, a.tid), a.start_ns + base_ns
  FROM device_events AS e JOIN api_spans AS a USING (correlation) CROSS JOIN trace
  WHERE is_task
  UNION ALL
  SELECT event, hash(pid, tid), start_ns FROM device_events WHERE core = 'CPU'
)
SELECT event, arg_min(thread, at_ns) AS thread, min(at_ns) AS at_ns FROM found GROUP BY event;

CREATE VIEW api_calls AS SELECT level, name, duration_ns FROM api_spans;

CREATE VIEW event_rows AS
SELECT event, is_task, device, stream, task_id, model_id, context_id, name, core, runtime_type, start_ns, duration_ns,
  input_shapes, input_dtypes
FROM device_events;
