-- Purpose: our totals beside the vendor's own, from op_statistic and step_trace_time.
-- Rows: a figure of a capture that has the vendor's file.
-- Columns: vendor_file, figure, ours, vendor, allowance. Counts, or nanoseconds. The vendor sums before it rounds, so a
--   time may be off by a nanosecond a row.
-- Needs: summary/signatures, summary/units
-- Only with: stored_vendor_operators, stored_vendor_steps
-- Else: capture INTEGER, vendor_file VARCHAR, figure VARCHAR, ours BIGINT, vendor BIGINT, allowance BIGINT
WITH ours AS (
  -- op_statistic counts the AI CPU tasks that drive communication, and hides operators with no type.
  SELECT capture, sum(calls) AS calls, sum(total_ns) AS total_ns
  FROM signatures
  WHERE (kind = 'kernel' OR (kind = 'twin' AND core = 'AI_CPU')) AND type_source = 'profiler'
  GROUP BY capture
),
statistic AS (
  SELECT capture, sum(v.calls) AS vendor_calls, sum(v.duration_ns) AS vendor_ns
  FROM stored_vendor_operators AS v JOIN batch USING (capture_id)
  WHERE v.op_type IS NOT NULL
  GROUP BY capture
),
trace AS (
  SELECT capture, sum(computing_ns) AS computing_ns, sum(communication_ns) AS communication_ns,
    count(step) > 0 AS by_step
  FROM stored_vendor_steps JOIN batch USING (capture_id)
  GROUP BY capture
),
timeline AS (
  SELECT capture, any_value(computing_ns) AS computing_ns, any_value(t.communication_ns) AS vendor_communication_ns,
    sum(busy_ns) AS busy_ns, sum(communicating_ns) AS communicating_ns,
    sum(kernel_count + communication_count) AS row_count
  FROM units JOIN trace AS t USING (capture)
  WHERE unit IS NOT NULL OR unit_kind <> 'step' OR NOT by_step
  GROUP BY capture
)
SELECT capture, vendor_file, figure, ours::BIGINT AS ours, vendor::BIGINT AS vendor, allowance::BIGINT AS allowance
FROM (
  SELECT capture, 'op_statistic' AS vendor_file, 'kernel count' AS figure, calls AS ours, vendor_calls AS vendor,
    0 AS allowance
  FROM statistic JOIN ours USING (capture)
  UNION ALL
  SELECT capture, 'op_statistic', 'kernel time', total_ns, vendor_ns, calls FROM statistic JOIN ours USING (capture)
  UNION ALL
  SELECT capture, 'step_trace_time', 'busy time', busy_ns, computing_ns, row_count + coalesce(uncounted_ns, 0)
  FROM timeline LEFT JOIN (
    -- The vendor's `Computing` leaves out every kernel of such a name, whether or not it drives a collective.
    SELECT capture, sum(total_ns) AS uncounted_ns FROM signatures
    WHERE kind = 'kernel' AND ends_with(name, 'AicpuKernel') GROUP BY capture
  ) USING (capture)
  UNION ALL
  SELECT capture, 'step_trace_time', 'communication', communicating_ns, vendor_communication_ns, row_count FROM timeline
)
WHERE ours IS NOT NULL AND vendor IS NOT NULL AND ours + vendor > 0
