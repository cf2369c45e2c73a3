-- Purpose: tie each of gloo's collectives on a CPU to the c10d:: call that enqueued it. The trace has no id for that.
-- Rows: those of `launch_points` that are gloo's. One whose call was not recorded keeps its own start.
-- Columns: thread, at_ns, launch_thread and launch_ns become the call's. Times in nanoseconds.
-- gloo runs a reduce-scatter as all-reduces.
CREATE MACRO family_of(name) AS replace(regexp_extract(
  replace(name, '_', ''), 'monitored|reducescatter|allreduce|allgather|alltoall|broadcast|barrier|gather|scatter|reduce'
), 'reducescatter', 'allreduce');

UPDATE launch_points
SET thread = call_thread, at_ns = call_ns, launch_thread = call_thread, launch_ns = call_ns
FROM (
  WITH calls AS MATERIALIZED (
    SELECT thread AS call_thread, start_ns AS call_ns, family_of(name) AS family,
      row_number() OVER (PARTITION BY family_of(name) ORDER BY start_ns, position) AS turn
    FROM host_rows WHERE starts_with(name, 'c10d::')
  ),
  ranges AS MATERIALIZED (
    SELECT event, thread, start_ns, family_of(name) AS family, is_gloo_p2p(name) AS is_p2p,
      row_number() OVER (PARTITION BY family_of(name) ORDER BY start_ns, event) AS place
    FROM device_events WHERE starts_with(name, 'gloo:')
  ),
  -- Workers take calls in order, possibly much later. So each range gets the next call, unless that was made after it
  -- began.
  queued AS (
    SELECT event, r.family,
      place + least(0, min(coalesce(c.turn, 0) - place) OVER (PARTITION BY r.family ORDER BY place)) AS turn
    FROM ranges AS r ASOF LEFT JOIN calls AS c ON c.family = r.family AND r.start_ns >= c.call_ns
    WHERE NOT is_p2p
  )
  SELECT event, call_thread, call_ns FROM queued JOIN calls USING (family, turn)
  UNION ALL
  SELECT event, call_thread, call_ns
  FROM ranges AS r ASOF JOIN calls AS c ON c.call_thread = r.thread AND r.start_ns >= c.call_ns
  WHERE is_p2p
) AS enqueued
WHERE enqueued.event = launch_points.event;
