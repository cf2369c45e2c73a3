-- Purpose: the kernels of one step in order, for each group of ranks that launch the same operators equally often, as
--   the ranks of one pipeline stage do.
-- Rows: such a group, up to the 16 with most kernel time. The lists come from the group's rank with most kernel time.
-- Columns: kind_id; rank and steps, of that rank; capture_ids and ranks, of the group; groups, how many the run has;
--   signatures, starts_ns, durations_ns, usual_ns, mean_ns and streams, lists with an item for each kernel (nanoseconds); alike,
--   the number of steps behind usual_ns and mean_ns.
-- Needs: summary/sequences, summary/steps, step/spent
WITH mixes AS (
  SELECT kind_id, capture, bit_xor(hash(op_type, calls)) FILTER (calls > 0) AS mix, sum(us) AS us
  FROM (SELECT kind_id, capture, op_type, round(sum(calls))::BIGINT AS calls, sum(us) AS us FROM spent WHERE size IS NULL GROUP BY ALL)
  GROUP BY ALL
),
-- Counts the warm-up steps too, since they launch the same kernels.
lengths AS (
  SELECT capture, hash(step_kind, NULL::UBIGINT) AS reading, max(steps)::BIGINT AS steps
  FROM (SELECT capture, device, step_kind, sum(repetitions) AS steps FROM steps GROUP BY ALL)
  GROUP BY ALL
),
grouped AS (
  SELECT
    kind_id,
    max({us: us, id: capture_id, capture: capture, reading: reading, rank: rank, steps: steps}) AS busiest,
    list(capture_id ORDER BY capture_id) AS capture_ids,
    coalesce(list(rank ORDER BY rank) FILTER (rank IS NOT NULL), []) AS ranks,
    count(*) OVER (PARTITION BY kind_id) AS groups
  FROM mixes JOIN kind_captures USING (kind_id, capture) JOIN lengths USING (capture, reading)
  WHERE is_kind
  GROUP BY kind_id, mix
  QUALIFY row_number() OVER (PARTITION BY kind_id ORDER BY busiest DESC) <= 16
)
SELECT kind_id, busiest.rank, busiest.steps, capture_ids, ranks, groups,
  [task.k FOR task IN tasks] AS signatures, [task.s FOR task IN tasks] AS starts_ns,
  [task.d FOR task IN tasks] AS durations_ns, [task.q FOR task IN tasks] AS streams,
  [task.u FOR task IN tasks] AS usual_ns, [task.a FOR task IN tasks] AS mean_ns, alike
FROM grouped JOIN sequences ON sequences.capture = busiest.capture AND sequences.reading = busiest.reading
ORDER BY busiest DESC
