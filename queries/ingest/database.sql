-- Purpose: turn the tables of a SQLite export into the relations that the other ingest queries read.
-- Rows: device_events, a device task; host_rows, a host span; launch_points, a task's launch; and the samples.
-- Columns: as the stored tables of the same meaning; `is_task` marks kernels and collectives. Times in nanoseconds.
CREATE TABLE strings AS
SELECT id, any_value(CASE WHEN value NOT IN ('N/A', 'NULL') THEN replace(value, chr(0), '') END) AS value FROM STRING_IDS GROUP BY id;

CREATE MACRO string_of(string_id) AS (SELECT s.value FROM strings AS s WHERE s.id = string_id);

CREATE TABLE device_events AS
WITH descriptions AS (
  SELECT
    i.globalTaskId,
    string_of(i.name) AS name,
    string_of(i.opType) AS op_type,
    regexp_replace(string_of(i.taskType), '^HCCL$', 'COMMUNICATION') AS core,
    trim(string_of(i.inputShapes), '"') AS input_shapes,
    string_of(i.inputDataTypes) AS input_dtypes,
    string_of(i.inputFormats) AS input_formats,
    trim(string_of(i.outputShapes), '"') AS output_shapes,
    string_of(i.outputDataTypes) AS output_dtypes,
    string_of(i.outputFormats) AS output_formats,
    string_of(i.opState) AS op_state,
    string_of(i.hf32Eligible) AS hf32_eligible,
    CASE WHEN has_block_num() THEN i.blockNum ELSE i.blockDim END AS block_num,
    CASE WHEN has_block_num() THEN i.mixBlockNum ELSE i.mixBlockDim END AS mix_block_num
  FROM (FROM COMPUTE_TASK_INFO UNION ALL BY NAME FROM COMMUNICATION_SCHEDULE_TASK_INFO) AS i
  -- A replayed graph repeats its ids. Joining every copy would multiply the kernels.
  QUALIFY row_number() OVER (PARTITION BY i.globalTaskId ORDER BY i.position) = 1
),
tasks AS (
  SELECT
    t.globalTaskId,
    row_number() OVER (PARTITION BY t.globalTaskId ORDER BY t.startNs, t.position) AS replay,
    t.connectionId, id_or_null(t.connectionId) AS correlation, t.deviceId AS device, t.streamId AS stream, t.taskId AS task_id,
    id_or_null(t.modelId) AS model_id, id_or_null(t.contextId) AS context_id,
    string_of(t.taskType) AS runtime_type, t.startNs AS start_ns, t.endNs - t.startNs AS duration_ns,
    d.* EXCLUDE (globalTaskId),
    d.globalTaskId IS NOT NULL
      AND coalesce(d.core, '') NOT IN ('WRITE_BACK', 'INVALID', 'HCCL_AI_CPU')
      AND (d.core IS DISTINCT FROM 'COMMUNICATION' OR d.name LIKE '%AivKernel') AS is_task
  FROM TASK AS t LEFT JOIN descriptions AS d USING (globalTaskId)
),
collectives AS (
  SELECT
    c.connectionId, id_or_null(c.connectionId) AS correlation, c.groupName,
    -- Exports without the column have one device.
    coalesce(c.deviceId, (SELECT min(deviceId) FROM TASK)) AS device,
    string_of(c.opName) AS name, string_of(c.opType) AS op_type, 'COMMUNICATION' AS core,
    c.startNs AS start_ns, c.endNs - c.startNs AS duration_ns, true AS is_task
  FROM COMMUNICATION_OP AS c
)
SELECT row_number() OVER () AS event, *
FROM (FROM tasks UNION ALL BY NAME FROM collectives)
WHERE duration_ns BETWEEN 0 AND longest_ns() AND start_ns BETWEEN 0 AND latest_ns();

CREATE VIEW event_rows AS
WITH readings AS (
  SELECT *, row_number() OVER (PARTITION BY globalTaskId, name ORDER BY position) AS replay FROM TASK_PMU_INFO
),
counters AS (
  SELECT globalTaskId, replay, unnest(counters_of(name, value)) FROM readings GROUP BY globalTaskId, replay
)
SELECT * EXCLUDE (globalTaskId, replay, connectionId, correlation, groupName, counter_rows)
FROM device_events LEFT JOIN counters USING (globalTaskId, replay);

CREATE VIEW group_calls AS
SELECT event, regexp_matches(name, '(?i)^hcom_(send|receive|batchsendrecv)') AS is_p2p, group_id, NULL::BIGINT AS size_bytes
FROM device_events LEFT JOIN group_ids USING (groupName)
WHERE globalTaskId IS NULL AND core = 'COMMUNICATION';

-- `globalTid` has the process in its upper half.
CREATE MACRO thread_of(global_tid) AS global_tid & 4294967295;

CREATE TABLE host_rows AS
WITH call_sites AS (
  SELECT c.id, arg_min(f.frame, c.stackDepth) AS source_line
  FROM PYTORCH_CALLCHAINS AS c
  JOIN (SELECT id, user_frame(value) AS frame FROM strings) AS f ON f.id = c.stack
  WHERE f.frame <> ''
  GROUP BY c.id
),
spans AS (
  SELECT
    CASE a.type WHEN 50002 THEN 'queue' WHEN 50003 THEN 'frame' WHEN 50004 THEN 'range' ELSE 'operator' END AS kind,
    a.position, globalTid, startNs, endNs, name, id_or_null(sequenceNumber) AS sequence, q.connectionId AS correlation, c.source_line
  FROM PYTORCH_API AS a
  LEFT JOIN call_sites AS c ON c.id = a.callchainId
  LEFT JOIN (SELECT id, min(connectionId) AS connectionId FROM CONNECTION_IDS GROUP BY id) AS q ON q.id = a.connectionId
  UNION ALL BY NAME
  SELECT 'runtime' AS kind, position + (1::BIGINT << 40) AS position, globalTid, startNs, endNs, name,
    CASE type WHEN 20000 THEN 'acl' WHEN 15000 THEN 'model' WHEN 10000 THEN 'node' WHEN 5500 THEN 'communication'
      WHEN 5000 THEN 'runtime' END AS level
  FROM CANN_API
  UNION ALL BY NAME
  SELECT 'range' AS kind, position + (2::BIGINT << 40) AS position, globalTid, startNs, endNs, message AS name FROM MSTX_EVENTS
  UNION ALL BY NAME
  SELECT 'gc' AS kind, position + (3::BIGINT << 40) AS position, globalTid, startNs, endNs FROM GC_RECORD
)
SELECT
  position, thread_of(globalTid) AS thread, kind, CASE kind WHEN 'gc' THEN 'GC' ELSE s.value END AS name,
  startNs AS start_ns, endNs - startNs AS duration_ns, sequence, correlation, level, source_line,
  NULL::VARCHAR AS input_shapes, NULL::VARCHAR AS input_dtypes
FROM spans LEFT JOIN strings AS s ON s.id = spans.name
WHERE CASE WHEN startNs BETWEEN 0 AND latest_ns() THEN endNs BETWEEN startNs AND startNs + longest_ns() END;

-- PYTORCH_API.connectionId is a key into CONNECTION_IDS, not TASK's column of the same name.
CREATE TABLE launch_points AS
WITH framework AS (
  SELECT c.connectionId, thread_of(arg_max(a.globalTid, a.startNs)) AS thread, max(a.startNs) AS at_ns
  FROM PYTORCH_API AS a JOIN CONNECTION_IDS AS c ON c.id = a.connectionId
  WHERE coalesce(a.type, 50001) = 50001
  GROUP BY c.connectionId
),
runtime AS (
  SELECT connectionId, thread_of(arg_min(globalTid, startNs)) AS launch_thread, min(startNs) AS launch_ns
  FROM CANN_API GROUP BY connectionId
)
SELECT event, thread, at_ns, launch_thread, launch_ns
FROM device_events LEFT JOIN framework USING (connectionId) LEFT JOIN runtime USING (connectionId)
WHERE is_task;

CREATE VIEW step_ranges AS
SELECT id AS step, startNs AS start_ns, endNs AS end_ns FROM STEP_TIME
UNION ALL
SELECT TRY_CAST(name[14:] AS BIGINT), start_ns, start_ns + duration_ns FROM host_rows WHERE name LIKE 'ProfilerStep#%';

CREATE VIEW core_clocks AS SELECT deviceId AS device, timestampNs AS start_ns, freq AS mhz FROM AICORE_FREQ ORDER BY ALL;

CREATE VIEW memory_records AS
SELECT deviceId AS device, string_of(component) AS component, "timestamp" AS start_ns,
  totalAllocated AS allocated_bytes, totalReserved AS reserved_bytes
FROM MEMORY_RECORD
ORDER BY position;

CREATE VIEW allocations AS
SELECT deviceId AS device, string_of(o.name) AS name, size AS size_bytes, allocationTime AS start_ns, releaseTime AS end_ns
FROM OP_MEMORY AS o
ORDER BY position;

-- Empty: in a database, event records and waits are device tasks, so they are in `device_events`.
CREATE TABLE called_events (
  device BIGINT, stream BIGINT, kind VARCHAR, start_ns BIGINT, duration_ns BIGINT, correlation BIGINT, record_correlation BIGINT
);
