-- Purpose: each rank's copies that are no multiple of 512 B.
-- Rows: a capture whose copies have exact sizes, the costliest first.
-- Columns: rank; op_types, with such copies; the rest are those of `summary/alignment`, over all types.
-- Needs: summary/alignment, step/kind_captures
SELECT kind_id, rank, coalesce(list(op_type ORDER BY excess_us DESC, op_type) FILTER (copies > 0), []) AS op_types,
  sum(collectives) AS collectives, sum(copies) AS copies, arg_max(example_bytes, (copy_us, op_type)) AS example_bytes,
  arg_max(example_name, (copy_us, op_type)) AS example_name, sum(copy_us) AS copy_us, sum(excess_us) AS excess_us
FROM alignment JOIN kind_captures USING (capture, reading)
WHERE is_kind
GROUP BY kind_id, capture, rank
ORDER BY sum(excess_us) DESC, sum(copy_us) DESC, rank
