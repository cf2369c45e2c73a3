-- Purpose: the time of each distinct kernel at each place in the model.
-- Rows: a site and a signature of a capture. Site NULL holds the kernels that no host event covers.
-- Columns: site, a hash of the path; signature; run_* and unit_*, as in `summary/signatures`. Nanoseconds.
-- Needs: modules/launch_paths
SELECT
  p.capture, site, p.signature,
  sum(CASE WHEN p.is_skipped THEN 0 ELSE coalesce(calls, 1) END)::BIGINT AS run_calls,
  sum(CASE WHEN p.is_skipped THEN 0 ELSE duration_ns END)::BIGINT AS run_ns,
  coalesce(sum(coalesce(calls, 1) * u.weight), 0) AS unit_calls,
  coalesce(sum(duration_ns * u.weight), 0) AS unit_ns
FROM placed AS p
JOIN (SELECT spelling, name FROM interpreted) AS k USING (spelling)
LEFT JOIN (SELECT capture, start_ns, name, hash(path) AS site FROM launch_paths JOIN batch USING (capture_id)) AS l
  ON l.capture = p.capture AND l.start_ns = p.start_ns AND l.name = k.name
LEFT JOIN (FROM units WHERE weight > 0) AS u ON u.capture = p.capture AND u.device = p.device AND u.unit = p.unit
WHERE is_kept AND p.capture IN (SELECT capture FROM batch WHERE has_host_events)
GROUP BY ALL
