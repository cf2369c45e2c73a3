-- Purpose: each device's transfer by the group in which it ran.
-- Rows: a type of collective in a group, on a device.
-- Columns: capture_id, device, op_type; group_key, as in `run/exchanges`; transfer_us, microseconds in one step.
-- Needs: step/matched
SELECT kind_id, capture_id, device, op_type,
  coalesce(group_id, nullif(regexp_extract(name, '__([0-9]+)_[0-9]+', 1), '')) AS group_key,
  round(sum(transfer_us), 6) AS transfer_us
FROM matched
WHERE transfer_us > 0
GROUP BY ALL
ORDER BY transfer_us DESC, capture_id, device, op_type, group_key
