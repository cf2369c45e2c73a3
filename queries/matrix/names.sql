-- Purpose: the distinct kernels of all runs, to be classified as fused or not.
-- Rows: a kernel name without its counters, with its type and members.
-- Columns: kernel (its key), name (one raw spelling), op_type, members (from fusion_op). No units.
SELECT hash(name_key, op_type, members) AS kernel, min(name) AS name, op_type, members
FROM signatures
WHERE kind = 'kernel' AND excluded_by IS NULL
GROUP BY name_key, op_type, members
