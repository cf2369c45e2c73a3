-- Purpose: what the signatures in the chosen captures' sequences stand for.
-- Rows: a signature of a capture in `chosen`.
-- Columns: capture_id, signature, kind, and the kernel's description.
SELECT capture_id, signature, likeness, kind, name, name_key, op_type, name_type, core, input_shapes, output_shapes,
  members, launch_op
FROM signatures SEMI JOIN chosen USING (capture_id)
