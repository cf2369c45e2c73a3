-- Purpose: the positions of attention, embedding and sampler kernels (see `landmarks`) on a device that has no steps.
-- Rows: one type of such a kernel on such a device. All attention is one row.
-- Columns: mark, the landmark, or `served` for the first kernel of each of a server's ranges, `verifies` or
--   `experts`; positions, in order; kernels, how many the device ran; is_serving; has_backward.
-- Needs: summary/lanes, summary/landmarks, summary/served
WITH marked AS (
  SELECT capture, device, landmark AS mark, position, is_serving,
    CASE WHEN landmark <> 'attention' THEN concat(op_type, launch_op = 'aten::embedding') END AS variety
  FROM work JOIN (FROM landmarks WHERE landmark IS NOT NULL) USING (capture, signature)
  UNION ALL BY NAME
  SELECT capture, device, CASE WHEN verifies THEN 'verifies' ELSE 'experts' END AS mark, position,
    CASE WHEN routes THEN op_type END AS variety
  FROM work JOIN (FROM landmarks WHERE verifies OR routes) USING (capture, signature)
  UNION ALL BY NAME
  SELECT capture, device, unnest(CASE WHEN speculates AND phase = 'decode' THEN ['served', 'verifies'] ELSE ['served'] END) AS mark,
    position
  FROM served
)
SELECT capture, device, mark, list_sort(list(position)) AS positions, kernels, bool_or(is_serving) AS is_serving,
  capture IN (SELECT capture FROM landmarks WHERE is_backward) AS has_backward
FROM marked JOIN lanes USING (capture, device)
WHERE needs_loop
GROUP BY capture, device, mark, variety, kernels
