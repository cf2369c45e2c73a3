-- Purpose: weaker signs of where a pass begins, for a device whose kernels have no embedding and no sampler, as on the
--   middle stage of a pipeline.
-- Rows: a sort of sign (`cue`) on a device that has no steps.
-- Columns: cue: range (the first kernel in each of the user's outermost ranges of one name), graph (in each replay),
--   exchange (after a send or a receive) or pause (after an unusually long gap); positions, in order.
-- Needs: summary/lanes, summary/boundaries
WITH unplaced AS MATERIALIZED (FROM work SEMI JOIN (FROM lanes WHERE needs_loop) USING (capture, device)),
cues AS (
  SELECT capture, device, 'range' AS cue, range_name AS variety, position FROM boundaries WHERE mark = 'opens a range'
  UNION ALL
  SELECT capture, device, 'graph', NULL, position - 1 FROM boundaries WHERE mark = 'replayed'
  QUALIFY lag(position) OVER (PARTITION BY capture, device ORDER BY position) IS DISTINCT FROM position - 1
  UNION ALL
  SELECT capture, device, 'exchange', NULL, position + 1
  FROM unplaced SEMI JOIN (FROM interpreted WHERE regexp_matches(name_key, '(?i)send|rec(v|eive)')) USING (spelling)
  WHERE is_communication
  UNION ALL
  SELECT capture, device, 'pause', NULL, position + (NOT is_kept)::INTEGER
  FROM unplaced
  JOIN (SELECT capture, device, quantile_disc(gap_ns, 0.8) AS usual_ns FROM unplaced GROUP BY ALL) USING (capture, device)
  WHERE gap_ns > greatest(2.5 * usual_ns, 20000)
)
SELECT capture, device, cue, list_sort(list(DISTINCT position)) AS positions
FROM cues
GROUP BY capture, device, cue, variety
ORDER BY list_position(['exchange', 'range', 'graph', 'pause'], cue), len(positions) DESC, positions[1]
