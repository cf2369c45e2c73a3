-- Purpose: the time of the attention, embedding and sampler kernels in each step.
-- Rows: a distinct kernel (`signature`) of those sorts in a step of a device.
-- Columns: unit, signature, calls, ns (nanoseconds).
-- Needs: summary/placed, summary/landmarks
SELECT capture, device, unit, signature, sum(coalesce(calls, 1))::BIGINT AS calls, sum(duration_ns)::BIGINT AS ns
FROM placed SEMI JOIN (FROM landmarks WHERE landmark IS NOT NULL) USING (capture, signature)
GROUP BY ALL
