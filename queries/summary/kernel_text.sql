-- Purpose: each device's kernels as text, a letter for each, in which to look for the repeating iteration.
-- Rows: a device that has no steps.
-- Columns: capture, device, text; replayed, the positions that lie inside a graph's replay. Kernels have the same letter
--   if they have the same name, shapes and stream, and the same mark in `boundaries`.
-- Needs: summary/lanes, summary/boundaries
WITH rows AS (
  SELECT capture, device, position, hash(k.likeness, stream, mark) AS likeness
  FROM work
  LEFT JOIN boundaries USING (capture, device, position)
  JOIN lanes USING (capture, device)
  JOIN (SELECT DISTINCT signature, hash(name_key, input_shapes) AS likeness FROM interpreted) AS k USING (signature)
  WHERE needs_loop AND is_kept
),
letters AS (
  -- The million code points from U+10000 on are contiguous, with no surrogates among them.
  SELECT likeness, chr((65536 + row_number() OVER () % 1000000)::INTEGER) AS letter
  FROM (SELECT DISTINCT likeness FROM rows)
),
pieces AS (
  SELECT capture, device, position // 65536 AS piece, string_agg(letter, '' ORDER BY position) AS text
  FROM rows JOIN letters USING (likeness)
  GROUP BY ALL
)
SELECT capture, device, string_agg(text, '' ORDER BY piece) AS text,
  coalesce(any_value(replayed), []) AS replayed
FROM pieces
LEFT JOIN (
  SELECT capture, device, list(position) AS replayed FROM boundaries WHERE mark = 'replayed' GROUP BY ALL
) USING (capture, device)
GROUP BY capture, device
