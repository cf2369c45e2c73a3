-- Purpose: each run's totals beside the vendor's own.
-- Rows: a figure of a run, over the captures that have the vendor's file.
-- Columns: vendor_file, figure, ours, vendor (a count, or microseconds), agrees (in every capture, within rounding).
-- Needs: summary/reconciliation
-- Only with: summary/reconciliation
SELECT
  run_id,
  vendor_file,
  figure,
  sum(ours) / CASE WHEN figure = 'kernel count' THEN 1 ELSE 1000 END AS ours,
  sum(vendor) / CASE WHEN figure = 'kernel count' THEN 1 ELSE 1000 END AS vendor,
  bool_and(abs(r.ours - r.vendor) <= allowance) AS agrees
FROM reconciliation AS r JOIN captures USING (capture)
GROUP BY run_id, vendor_file, figure
ORDER BY vendor_file, figure
