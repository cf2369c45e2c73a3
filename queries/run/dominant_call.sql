-- Purpose: operators in which a single call takes much of the run, as a first call that compiles does.
-- Rows: the worst such kernel of a run. Collectives are left out: a long one is waiting, which the findings explain.
-- Columns: run_id, op_type, max_us, median_us (microseconds), share of the run's time of that kind.
-- Needs: summary/signatures
WITH shares AS (
  SELECT *, max_ns / sum(total_ns) OVER (PARTITION BY capture, kind) AS share
  FROM signatures
  WHERE kind = 'kernel' AND excluded_by IS NULL
)
SELECT run_id, op_type, max_ns / 1000 AS max_us, median_ns / 1000 AS median_us, share
FROM shares JOIN captures USING (capture)
WHERE calls >= 3 AND share > 0.25 AND max_ns > 10 * median_ns AND run_ns >= max_ns
QUALIFY row_number() OVER (PARTITION BY run_id, kind ORDER BY max_ns DESC, signature) = 1
