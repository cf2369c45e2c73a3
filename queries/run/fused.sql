-- Purpose: the fused kernels of each run.
-- Rows: a fused kernel of a run, longest first.
-- Columns: those of `views/fused_kernels`.
-- Needs: run/kernel_names, views/fused_kernels
FROM fused_kernels ORDER BY time_us DESC, name
