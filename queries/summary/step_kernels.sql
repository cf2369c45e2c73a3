-- Purpose: the time of each landmark in each unit.
-- Rows: a signature in a unit of a device, if it is attention, an embedding or a sampler.
-- Columns: unit, signature, calls, ns (nanoseconds).
-- Needs: summary/placed, summary/landmarks
SELECT capture, device, unit, signature, sum(coalesce(calls, 1))::BIGINT AS calls, sum(duration_ns)::BIGINT AS ns
FROM placed SEMI JOIN (FROM landmarks WHERE landmark IS NOT NULL) USING (capture, signature)
GROUP BY ALL
