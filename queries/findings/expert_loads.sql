-- Purpose: each rank's time in the experts' matmuls, against the other ranks' in the same layer of the same step.
-- Rows: a device.
-- Columns: capture_id, rank, device, op_types; own_us, mean_us, longest_us and heavy_us, as in `step/paired`.
-- Needs: step/paired
SELECT kind_id, capture_id, rank, device, list_sort(list(op_type)) AS op_types, sum(COLUMNS('^(own|mean|longest|heavy)_us$'))
FROM paired
WHERE is_kind AND is_expert
GROUP BY kind_id, capture_id, rank, device
ORDER BY rank, device
