-- Purpose: collectives that take far longer than the rest, where nothing else says how much of them is waiting.
-- Rows: a type of collective of a device.
-- Columns: rank, op_type; name, of the longest; longest_us; usual_us, the median of the device's collectives of that
--   type, or of all types if there are under three; excess_us, the time above that in one step. Microseconds.
-- Needs: step/matched
WITH calls AS (
  SELECT *, CASE WHEN count(*) OVER same >= 3 THEN median(elapsed_ns) OVER same ELSE median(elapsed_ns) OVER lane END AS usual_ns
  FROM matched
  WINDOW lane AS (PARTITION BY kind_id, capture, device), same AS (PARTITION BY kind_id, capture, device, op_type)
)
SELECT kind_id, rank, op_type, arg_max(name, elapsed_ns) AS name, max(elapsed_ns) / 1000 AS longest_us,
  any_value(usual_ns) / 1000 AS usual_us, sum(elapsed_us * (1 - usual_ns / elapsed_ns)) AS excess_us
FROM calls
-- A large tensor takes long too, but not a hundred times as long.
WHERE transfer_us IS NULL AND elapsed_ns > 100 * usual_ns
GROUP BY kind_id, capture, device, rank, op_type
ORDER BY excess_us DESC
