-- Purpose: number the kept kernels in start order, where iterations are looked for.
-- Rows: those of `work`. Any other row takes the position of the kernel before it, and so falls in its iteration.
-- Columns: sets `position`, from 0.
CREATE OR REPLACE TABLE work AS
SELECT w.* REPLACE (
  (sum(is_kept::INTEGER) OVER (
    PARTITION BY capture, device ORDER BY start_ns, stream, signature, duration_ns ROWS UNBOUNDED PRECEDING
  ) - 1)::INTEGER AS position
)
FROM work AS w;
