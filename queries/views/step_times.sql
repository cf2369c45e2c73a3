-- Purpose: every step, with its kind and its size.
-- Rows: a step of a device. Where a run has no steps, an iteration, or else the whole run.
-- Columns: run_id, rank, device, step, kind; start_ns; step_ns, until the next step begins (for the last, until its work
--   ends); kernel_ns; tokens, requests; is_warm_up. Nanoseconds. CANN-Bench's markers are left out.
-- Needs: summarised_steps
SELECT run_id, rank, nullif(device, -1) AS device, unit AS step, step_kind AS kind, from_ns AS start_ns, step_ns,
  kept_ns AS kernel_ns, tokens, requests, is_warm_up
FROM summarised_steps JOIN all_captures USING (capture_id)
