-- Purpose: which ranks launch the same kernels, so that fusion detection aligns one of each kind.
-- Rows: a capture of a run that is compared.
-- Columns: capture_id; mix, a hash of its operators and their launches.
SELECT capture_id, bit_xor(hash(operator, launches)) AS mix
FROM (
  SELECT capture_id, operator, round(sum(unit_calls), 1) AS launches
  FROM (SELECT DISTINCT capture_id, signature, operator, unit_calls FROM portions WHERE excluded_by IS NULL)
  GROUP BY ALL
)
GROUP BY capture_id
