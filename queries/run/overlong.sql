-- Purpose: the kernels of a run whose recorded duration cannot be true.
-- Rows: a run that has any.
-- Columns: run_id; count; op_type and max_us (microseconds), of the longest.
-- Needs: summary/overlong, summary/signatures
-- Only with: summary/overlong
SELECT run_id, sum(o.calls)::BIGINT AS count, arg_max(op_type, (o.max_ns, op_type)) AS op_type, max(o.max_ns) / 1000 AS max_us
FROM overlong AS o JOIN signatures USING (capture, signature) JOIN captures USING (capture)
-- On a CPU, operators nest. An excluded kernel enters no figure.
WHERE core <> 'CPU' AND excluded_by IS NULL
GROUP BY run_id
