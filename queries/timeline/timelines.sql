-- Purpose: the drawings of each device's timeline, ready for `reports/charts/timeline.js`.
-- Rows: a drawing, coarse or fine, of a row of `drawn_spans`.
-- Columns: detail, as in `drawn_bars`; unit, span_us, and what `drawn_spans` says of the unit;
--   tasks, how many kernels and collectives start in it;
--   is_merged, whether any bar is shared; gaps, the five longest, each with its main cause; drawing, JSON text. Its `kinds` describe the bars, and
--   its `lanes` list them column by column: `kind` is an index into `kinds`, and `wait` counts from the end of the bar
--   before. Its `causes` are pairs of a cause and a name, and `why` has a list for each idle bar: indexes into
--   `causes`, then the times of all but the first, which has the remainder. Times in the drawing are nanoseconds.
-- Needs: timeline/drawn_bars, timeline/drawn_causes
WITH used AS (
  SELECT capture, device, sheet, detail, kind, any_value(cause) AS cause, any_value(name) AS host_name,
    -- Where shapes never repeat, only the kinds that take most time keep their details.
    row_number() OVER (PARTITION BY capture, device, sheet, detail, any_value(cause) IS NULL ORDER BY sum(duration_ns) DESC, kind)
      <= detail // 5 AS is_detailed
  FROM drawn_bars
  WHERE kind IS NOT NULL
  GROUP BY capture, device, sheet, detail, kind
),
described AS MATERIALIZED (
  SELECT *, dense_rank() OVER (PARTITION BY capture, device, sheet, detail ORDER BY description) - 1 AS index
  FROM (
    SELECT u.capture, device, sheet, detail, u.kind, to_json({
      type: left(coalesce(op_type, CASE WHEN is_detailed THEN host_name END), 400),
      core: coalesce(cause, CASE WHEN s.kind = 'communication' THEN 'COMMUNICATION' ELSE left(core, 400) END),
      excluded: excluded_by IS NOT NULL,
      details: CASE WHEN is_detailed AND cause IS NULL THEN list_transform(
        [name_key, input_shapes, input_dtypes, output_shapes, launch_op, user_range, source_line],
        lambda text: left(text, 400)
      ) END
    })::VARCHAR AS description
    FROM used AS u LEFT JOIN signatures AS s ON s.capture = u.capture AND s.signature = u.kind
  )
),
kinds_listed AS (
  SELECT capture, device, sheet, detail, string_agg(description, ',' ORDER BY index) AS kinds
  FROM (SELECT DISTINCT capture, device, sheet, detail, index, description FROM described)
  GROUP BY capture, device, sheet, detail
),
in_order AS (
  SELECT * EXCLUDE (gaps), row_number() OVER in_lane AS position,
    start_ns - coalesce(lag(start_ns + duration_ns) OVER in_lane, 0) AS wait_ns
  FROM drawn_bars LEFT JOIN (SELECT * EXCLUDE (description) FROM described) USING (capture, device, sheet, detail, kind)
  WINDOW in_lane AS (PARTITION BY capture, device, sheet, detail, role, lane ORDER BY start_ns, duration_ns DESC, index)
),
by_lane AS (
  SELECT capture, device, sheet, detail, role, lane, min(place) AS place, max(items) > 1 AS is_merged,
    list_sort(list((position, coalesce(index, -1), wait_ns, duration_ns, items, empty_ns))) AS bars,
    sum(items) FILTER (role IN ('kernel', 'communication') AND start_ns >= 0) AS tasks
  FROM in_order
  GROUP BY capture, device, sheet, detail, role, lane
),
lanes_listed AS (
  SELECT capture, device, sheet, detail, sum(tasks)::BIGINT AS tasks, bool_or(is_merged) AS is_merged, string_agg(
    to_json({
      role: role, id: lane::VARCHAR, kind: [bar[2] FOR bar IN bars], wait: [bar[3] FOR bar IN bars],
      duration: [bar[4] FOR bar IN bars], items: [bar[5] FOR bar IN bars], empty: [bar[6] FOR bar IN bars]
    }), ','
    ORDER BY place, list_position(['range', 'host', 'queue', 'kernel', 'communication', 'copy', 'idle'], role), lane < 0, lane
  ) AS lanes
  FROM by_lane
  GROUP BY capture, device, sheet, detail
),
causes_listed AS (
  SELECT capture, device, sheet, detail, string_agg(to_json([cause, name]), ',' ORDER BY index) AS causes
  FROM (SELECT DISTINCT capture, device, sheet, detail, index, cause, name FROM drawn_causes)
  GROUP BY capture, device, sheet, detail
),
why_listed AS (
  SELECT capture, device, sheet, detail, string_agg(why, ',' ORDER BY start_ns) AS why
  FROM (
    SELECT capture, device, sheet, detail, start_ns, list_sort(list((place, index, duration_ns))) AS pieces,
      to_json([piece[2] FOR piece IN pieces] || [piece[3] FOR piece IN pieces[2:]]) AS why
    FROM drawn_causes
    GROUP BY capture, device, sheet, detail, start_ns
  )
  GROUP BY capture, device, sheet, detail
),
longest AS (
  SELECT capture, device, sheet, min_by(
    {start_us: start_ns / 1000, duration_us: i.duration_ns / 1000, cause: coalesce(c.cause, 'unknown'), name: c.name}, standing, 5
  ) AS gaps
  FROM drawn_items AS i
  LEFT JOIN (FROM drawn_causes WHERE place = 1 AND detail = 2000) AS c USING (capture, device, sheet, start_ns)
  WHERE family = 'gaps' AND standing <= 5
  GROUP BY capture, device, sheet
)
SELECT capture, nullif(device, -1) AS device, detail, sheet AS unit, unit_kind, number, step_kind, tokens, is_typical,
  is_stalled, is_open, (until_ns - from_ns) / 1000 AS span_us, tasks, is_merged,
  coalesce(gaps, []) AS gaps,
  concat('{"kinds":[', kinds, '],"lanes":[', lanes, '],"causes":[', causes, '],"why":[', why, ']}') AS drawing
FROM drawn_spans
JOIN lanes_listed USING (capture, device, sheet)
JOIN kinds_listed USING (capture, device, sheet, detail)
LEFT JOIN causes_listed USING (capture, device, sheet, detail)
LEFT JOIN why_listed USING (capture, device, sheet, detail)
LEFT JOIN longest USING (capture, device, sheet)
