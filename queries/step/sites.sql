-- Purpose: what the kernels of one step cost at each place in the model, over all ranks.
-- Rows: a distinct kernel (`signature`) at a place in the model (`site`), in a kind of step. Site NULL holds the
--   kernels that no host event covers.
-- Columns: kind_id, site, signature, calls, us (microseconds).
-- Needs: modules/site_times, step/spent
WITH sited AS (
  SELECT kind_id, site, signature, calls * scale AS calls, us * scale AS us
  FROM site_times JOIN kind_captures USING (capture, reading)
)
SELECT kind_id, site, signature, sum(calls) AS calls, sum(us) AS us
FROM (
  FROM sited
  UNION ALL BY NAME
  SELECT kind_id, signature, calls, us FROM spent ANTI JOIN site_times USING (capture)
  WHERE is_kept AND kind_id IN (SELECT kind_id FROM sited)
)
WHERE calls > 0
GROUP BY ALL
ORDER BY site, signature
