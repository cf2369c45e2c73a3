-- Purpose: copies and waits on the device, and calls in which the host waits for it.
-- Rows: a capture.
-- Columns: a count and nanoseconds of each, over the whole capture. NULL where no side file records them.
WITH on_device AS (
  SELECT
    capture_id,
    is_copy(runtime_type) AS is_copy,
    regexp_matches(runtime_type, '^(EVENT|NOTIFY)_WAIT') AS is_wait,
    duration_ns
  FROM stored_runtime_tasks
),
on_host AS (
  -- The runtime level lists the same calls again under other names.
  SELECT
    capture_id,
    regexp_matches(name, '^(aclrtSynchronize(Stream|Device|Event)|(cuda|hip)(Device|Stream|Event)Synchronize)')
      AS is_sync,
    name IN ('aclrtMemcpy', 'aclrtMemcpy2d', 'cudaMemcpy', 'hipMemcpy') AS is_copy,
    calls,
    duration_ns
  FROM stored_host_calls
)
SELECT * EXCLUDE (capture_id)
FROM (SELECT capture, capture_id FROM batch)
LEFT JOIN (
  SELECT capture_id,
    sum(is_copy::BIGINT)::BIGINT AS copies, sum(duration_ns * is_copy::BIGINT)::BIGINT AS copy_ns,
    sum(is_wait::BIGINT)::BIGINT AS waits, sum(duration_ns * is_wait::BIGINT)::BIGINT AS wait_ns
  FROM on_device GROUP BY capture_id
) USING (capture_id)
LEFT JOIN (
  SELECT capture_id,
    sum(calls * is_sync::BIGINT)::BIGINT AS syncs, sum(duration_ns * is_sync::BIGINT)::BIGINT AS sync_ns,
    sum(calls * is_copy::BIGINT)::BIGINT AS blocking_copies,
    sum(duration_ns * is_copy::BIGINT)::BIGINT AS blocking_copy_ns
  FROM on_host GROUP BY capture_id
) USING (capture_id)
