-- Purpose: how long the calls of each kernel took, in bins 1% wide. Unlike medians, bins add up across ranks.
-- Rows: a distinct kernel (`signature`) of a capture.
-- Columns: signature; bins, a list of b (the logarithm, to the base 1.01, of the nanoseconds) and n (calls).
SELECT capture, signature, list({b: bin, n: calls}) AS bins
FROM (
  SELECT capture, signature, round(ln(greatest(duration_ns, 1)) / ln(1.01))::SMALLINT AS bin, count(*) AS calls
  FROM work
  WHERE calls IS NULL AND NOT is_twin AND signature IS NOT NULL
  GROUP BY ALL
)
GROUP BY capture, signature
