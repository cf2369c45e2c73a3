-- Purpose: launches on a GPU whose kernels the profiler lost.
-- Rows: one.
-- Columns: launches, their total number, and lost, how many of them have no kernel.
WITH calls AS MATERIALIZED (
  SELECT name, link, start_ns FROM events
  WHERE role = 'runtime' AND label = 'cuda' AND regexp_matches(name, 'Launch|(Begin|End)Capture|DeviceSynchronize')
),
ran AS MATERIALIZED (SELECT link, start_ns + duration_ns AS end_ns FROM events WHERE role = 'gpu'),
launches AS MATERIALIZED (
  SELECT link, min(l.start_ns) AS start_ns, bool_or(contains(l.name, 'Graph')) AS is_graph,
    link IN (SELECT link FROM ran WHERE link IS NOT NULL) AS has_run
  FROM calls AS l
  ASOF LEFT JOIN (SELECT name, start_ns FROM calls WHERE contains(name, 'Capture')) AS c ON l.start_ns >= c.start_ns
  -- While a graph is being recorded, a launch runs nothing.
  WHERE regexp_matches(l.name, 'Launch(Cooperative)?Kernel|GraphLaunch') AND link > 0
    AND NOT contains(coalesce(c.name, ''), 'Begin')
  GROUP BY link
)
SELECT
  count(*) FILTER (
    NOT has_run
    -- Some profilers tie a graph's kernels to no launch.
    AND NOT (is_graph AND EXISTS (FROM ran WHERE coalesce(link, 0) = 0))
    -- The last launches may still have been waiting for the device when the recording stopped.
    AND (
      start_ns < (SELECT max(start_ns) FROM launches WHERE has_run)
      OR start_ns < (SELECT max(start_ns) FROM calls WHERE contains(name, 'Synchronize'))
      OR start_ns > (SELECT max(end_ns) + 100000 FROM ran)
    )
  ) AS lost,
  count(*) AS launches
FROM launches
