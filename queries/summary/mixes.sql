-- Purpose: the steps that call the same operators equally often, for `digest/kinds.py` to sort into kinds.
-- Rows: such a set of steps, on a device that has several. Steps with a phase are left out.
-- Columns: units; is_at_an_end, whether it is only the device's first or last step; operators, a list of {name, calls,
--   ns}, and ranges, a list of {name, ns} for the user's ranges, both in the average step. Nanoseconds.
-- Needs: summary/phases, summary/units, summary/landmarks
-- Only with: several_steps
WITH unsorted AS (
  SELECT capture, device, unit, unit IN (min(unit) OVER lane, max(unit) OVER lane) AS is_at_an_end
  FROM units ANTI JOIN (FROM phases WHERE phase IS NOT NULL) USING (capture, device, unit)
  WHERE is_compared AND unit_kind = 'step'
  WINDOW lane AS (PARTITION BY capture, device)
),
called AS NOT MATERIALIZED (
  SELECT capture, device, unit, operator, operator_hash, user_range, coalesce(calls, 1) AS calls, duration_ns AS ns
  FROM placed JOIN (SELECT *, hash(operator) AS operator_hash FROM landmarks) USING (capture, signature)
),
-- The sum of the hashes identifies the operators and their counts, whatever their order.
mixed AS MATERIALIZED (
  SELECT capture, device, unit, is_at_an_end, mix, count(*) OVER (PARTITION BY capture, device, mix) AS steps
  FROM (SELECT capture, device, unit, sum((operator_hash >> 1)::HUGEINT * calls) AS mix FROM called GROUP BY ALL)
  JOIN unsorted USING (capture, device, unit)
  QUALIFY min(mix) OVER (PARTITION BY capture, device) < max(mix) OVER (PARTITION BY capture, device)
)
SELECT capture, device, units, is_at_an_end, operators, coalesce(ranges, []) AS ranges
FROM (
  SELECT capture, device, mix, list_sort(list(unit)) AS units, count(*) = 1 AND bool_and(is_at_an_end) AS is_at_an_end
  FROM mixed GROUP BY ALL
)
JOIN (
  SELECT capture, device, mix, list({name: operator, calls: calls, ns: ns} ORDER BY operator) AS operators
  FROM (
    SELECT capture, device, mix, operator, sum(calls) / any_value(steps) AS calls, sum(ns) / any_value(steps) AS ns
    FROM called JOIN mixed USING (capture, device, unit) GROUP BY ALL
  )
  GROUP BY ALL
) USING (capture, device, mix)
LEFT JOIN (
  SELECT capture, device, mix, list({name: name, ns: ns} ORDER BY name) AS ranges
  FROM (
    SELECT capture, device, mix, regexp_replace(user_range, '[#_ ]*\d+', '', 'g') AS name, sum(ns) / count(DISTINCT unit) AS ns
    FROM called JOIN mixed USING (capture, device, unit) WHERE user_range IS NOT NULL GROUP BY ALL
  )
  GROUP BY ALL
) USING (capture, device, mix)
ORDER BY len(units) DESC, len(operators), units[1]
