-- Purpose: what happens inside the kernels of each run.
-- Rows: a kernel of a run, the costliest first: up to 50 that msprof op measured, and 12 of a kernel table.
-- Columns: its description; calls; call_us, a launch; blocks; mhz and rated_mhz; `cores`, with the figures of
--   `summary/insides` as means over the run's captures. Times in microseconds.
-- Needs: summary/insides, summary/signatures
WITH merged AS (
  SELECT
    run_id, likeness, name, is_alone, CASE WHEN is_alone THEN blocks END AS split, kind, block, sub_block,
    max(blocks) AS most_blocks, sum(calls)::BIGINT AS launches, round(sum(us) / sum(calls), 6) AS time_us,
    [round(sum(pipes[1] * calls) / sum(calls), 6), round(sum(pipes[2] * calls) / sum(calls), 6),
      round(sum(pipes[3] * calls) / sum(calls), 6), round(sum(pipes[4] * calls) / sum(calls), 6),
      round(sum(pipes[5] * calls) / sum(calls), 6), round(sum(pipes[6] * calls) / sum(calls), 6),
      round(sum(pipes[7] * calls) / sum(calls), 6)] AS busy,
    round(avg(COLUMNS('^(conflict_us|hit_rate|loads|read_bytes|written_bytes|mhz|rated_mhz)$')), 6)
  FROM insides JOIN captures USING (capture)
  GROUP BY ALL
),
kernels_with_cores AS (
  SELECT
    run_id, likeness, name, is_alone, split, max(most_blocks) AS blocks, max(mhz) AS mhz, max(rated_mhz) AS rated_mhz,
    max(launches) FILTER (kind IS NULL) AS calls, max(time_us) FILTER (kind IS NULL) AS call_us,
    coalesce(list({
      kind: kind, block: block, sub_block: sub_block, time_us: time_us, conflict_us: conflict_us, hit_rate: hit_rate,
      pipes: CASE WHEN list_max(busy) > 0 THEN [greatest(us, 0) FOR us IN busy] ELSE [] END,
      loads: loads, read_bytes: read_bytes, written_bytes: written_bytes
    } ORDER BY kind, block, sub_block) FILTER (kind IS NOT NULL AND time_us > 0), []) AS cores
  FROM merged
  GROUP BY ALL
)
SELECT * EXCLUDE (split)
FROM kernels_with_cores
JOIN (SELECT DISTINCT likeness, name_key, op_type, core, input_shapes, input_dtypes FROM signatures) USING (likeness)
WHERE is_alone OR list_bool_or([
  len(c.pipes) > 0 OR coalesce(c.conflict_us, c.read_bytes) IS NOT NULL FOR c IN cores
])
QUALIFY row_number() OVER (PARTITION BY run_id, is_alone ORDER BY calls * call_us DESC, name, likeness)
  <= CASE WHEN is_alone THEN 50 ELSE 12 END
ORDER BY calls * call_us DESC, name, likeness
