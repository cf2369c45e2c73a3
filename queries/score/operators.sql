-- Purpose: what a run's kernel time is made of, to find its number of calls and to name its cores.
-- Rows: an operator type on a core type, of a run. CANN-Bench's markers are left out.
-- Columns: op_type, core; calls and time_us in the whole run; unit_calls and unit_us in a typical step or iteration;
--   flushes, the run's count of the marker that precedes each step. Microseconds.
WITH owned AS (FROM signatures JOIN captures USING (capture_id) WHERE kind = 'kernel'),
flushes AS (
  SELECT run_id, sum(calls)::BIGINT AS flushes FROM owned
  WHERE excluded_by IS NOT NULL AND (contains(op_type, 'CannBenchCacheClean') OR op_type = 'ReduceMax')
  GROUP BY run_id
),
operators AS (
  SELECT run_id, op_type, core, sum(calls)::BIGINT AS calls, sum(total_ns) / 1000 AS time_us,
    sum(unit_calls) AS unit_calls, sum(unit_ns) / 1000 AS unit_us
  FROM owned
  WHERE excluded_by IS NULL
  GROUP BY ALL
)
FROM operators LEFT JOIN flushes USING (run_id)
ORDER BY time_us DESC, op_type, core
