-- Purpose: the time of each step, and how it was spent. A step's time (its turn) runs from the start of its first work
--   to the start of the next step's. A step that no other follows directly is open, and ends with its own last work.
-- Rows: a step (`unit`) of a device that has a timeline.
-- Columns: from_ns, until_ns; gaps, their number; step_ns, the sum of compute_ns (a kernel runs), communication_ns (only a collective
--   runs), copy_ns (only a copy runs) and idle_ns; pause_ns, idle time that may be a benchmark's and not the program's;
--   longest_gap_ns; closing_gap_ns, the gap before the next unit; span_ns, to the end of its own work. Time in which
--   only excluded kernels ran is in none of the parts. Times in nanoseconds.
-- Needs: summary/units
WITH starts AS (
  SELECT capture, device, unit, unit_kind, repetitions, kept_first_ns AS from_ns, kept_last_ns,
    lead(kept_first_ns) OVER lane AS next_ns,
    -- Where step ids jump, steps that were not recorded lie between.
    (lead(unit) OVER lane = unit + 1) IS NOT TRUE AS is_open
  FROM units
  WHERE unit IS NOT NULL AND busy_ns IS NOT NULL AND kept_first_ns IS NOT NULL
  WINDOW lane AS (PARTITION BY capture, device ORDER BY kept_first_ns, unit)
),
bounds AS (
  SELECT *, CASE WHEN is_open THEN least(kept_last_ns, next_ns) ELSE next_ns END AS until_ns,
    false AS is_between
  FROM starts
),
-- Every row starts in exactly one stretch: a step, the time before the first step, or the time after an open one.
stretches AS (
  FROM bounds WHERE until_ns > from_ns
  UNION ALL BY NAME
  SELECT capture, device, until_ns AS from_ns, next_ns AS until_ns, true AS is_between
  FROM bounds WHERE is_open AND until_ns IS DISTINCT FROM next_ns
  UNION ALL BY NAME
  SELECT capture, device, -1 AS from_ns, min(from_ns) AS until_ns, true AS is_between FROM bounds GROUP BY ALL
),
-- Most rows start inside their own step. Merging those into one row just after the step's start avoids sorting them.
moments AS (
  SELECT
    capture, device,
    CASE WHEN start_ns > from_ns AND start_ns < until_ns THEN from_ns + 1 ELSE start_ns END AS at_ns,
    sum(CASE WHEN is_kept THEN own_ns ELSE 0 END) AS kept_ns,
    max(CASE WHEN is_kept THEN start_ns + duration_ns END) AS kept_until_ns,
    sum(counted_ns) AS counted_ns,
    max(CASE WHEN is_kept OR is_communication THEN start_ns + duration_ns END) AS counted_until_ns,
    sum(covered_ns) AS covered_ns,
    max(CASE WHEN is_kernel OR is_communication THEN start_ns + duration_ns END) AS covered_until_ns,
    sum(occupied_ns) AS occupied_ns,
    max(start_ns + duration_ns) AS occupied_until_ns,
    count(CASE WHEN gap_ns > 0 THEN 1 END) AS gaps,
    max(gap_ns) AS gap_ns,
    sum(CASE WHEN adjoins_excluded THEN gap_ns ELSE 0 END) AS excluded_gaps_ns
  FROM placed LEFT JOIN (SELECT capture, device, unit, from_ns, until_ns FROM bounds) USING (capture, device, unit)
  WHERE occupied_ns IS NOT NULL AND start_ns IS NOT NULL
  GROUP BY ALL
),
sums AS (
  SELECT
    s.capture, s.device, s.from_ns,
    sum(COLUMNS('^(kept|counted|covered|occupied)_ns$|^gaps$')),
    max(COLUMNS('_until_ns$')),
    -- The gap that ends as a stretch begins is the last of the stretch before.
    max(CASE WHEN at_ns > s.from_ns THEN gap_ns ELSE 0 END) AS longest_gap_ns,
    max(CASE WHEN at_ns = s.from_ns THEN gap_ns ELSE 0 END) AS opening_gap_ns,
    sum(CASE WHEN at_ns > s.from_ns THEN excluded_gaps_ns ELSE 0 END) AS excluded_gaps_ns,
    sum(CASE WHEN at_ns = s.from_ns THEN excluded_gaps_ns ELSE 0 END) AS opening_excluded_ns
  FROM moments AS m
  ASOF JOIN stretches AS s ON s.capture = m.capture AND s.device = m.device AND m.at_ns >= s.from_ns
  GROUP BY ALL
),
-- The time covered in a stretch is that of its rows, plus earlier work that runs into it, less work that runs past its
-- end.
covers AS (
  SELECT
    capture, device, unit, unit_kind, repetitions, is_open, is_between, from_ns, until_ns, kept_last_ns,
    gaps::BIGINT AS gaps,
    CASE WHEN NOT is_open THEN lead(opening_gap_ns) OVER so_far END AS closing_gap_ns,
    coalesce(kept_ns, 0) + greatest(0, max(kept_until_ns) OVER earlier - from_ns)
      - greatest(0, max(kept_until_ns) OVER so_far - until_ns) AS kept_ns,
    coalesce(counted_ns, 0) + greatest(0, max(counted_until_ns) OVER earlier - from_ns)
      - greatest(0, max(counted_until_ns) OVER so_far - until_ns) AS counted_ns,
    coalesce(covered_ns, 0) + greatest(0, max(covered_until_ns) OVER earlier - from_ns)
      - greatest(0, max(covered_until_ns) OVER so_far - until_ns) AS covered_ns,
    coalesce(occupied_ns, 0) + greatest(0, max(occupied_until_ns) OVER earlier - from_ns)
      - greatest(0, max(occupied_until_ns) OVER so_far - until_ns) AS occupied_ns,
    greatest(longest_gap_ns, closing_gap_ns) AS longest_gap_ns,
    excluded_gaps_ns + CASE WHEN is_open THEN 0 ELSE coalesce(lead(opening_excluded_ns) OVER so_far, 0) END
      AS excluded_gaps_ns
  FROM stretches LEFT JOIN sums USING (capture, device, from_ns)
  WINDOW so_far AS (PARTITION BY capture, device ORDER BY from_ns),
    earlier AS (PARTITION BY capture, device ORDER BY from_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
spent AS (
  SELECT
    capture, device, unit, is_open, from_ns, until_ns, gaps, longest_gap_ns, closing_gap_ns, kept_last_ns - from_ns AS span_ns,
    (until_ns - from_ns - covered_ns + counted_ns)::BIGINT AS step_ns,
    kept_ns::BIGINT AS compute_ns,
    (counted_ns - kept_ns)::BIGINT AS communication_ns,
    (occupied_ns - covered_ns)::BIGINT AS copy_ns,
    (until_ns - from_ns - occupied_ns)::BIGINT AS idle_ns,
    -- Without step ids, a gap may lie between a benchmark's iterations instead of inside the program.
    least(idle_ns, CASE unit_kind WHEN 'step' THEN excluded_gaps_ns
      WHEN 'iteration' THEN excluded_gaps_ns + longest_gap_ns * repetitions ELSE idle_ns END)::BIGINT AS pause_ns
  FROM covers
  WHERE NOT is_between
)
FROM spent
