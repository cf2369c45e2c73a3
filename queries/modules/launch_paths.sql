-- Purpose: the place in the model from which each kernel was launched: its phase, the modules and user ranges around
--   the launch, and the outermost operator. A backward kernel takes the place of its forward operator.
-- Rows: a launch that the host's events cover.
-- Columns: capture_id, start_ns and name, which identify the kernel; phase (forward, backward or optimizer); path;
--   frames, its pieces after the phase, a list of {kind, step} where kind is module, range or operator and step is the
--   text.
WITH roles AS MATERIALIZED (
  SELECT row_number() OVER () AS meaning, kind, name, regexp_replace(name, '^nn\.Module: ', '') AS label, CASE
    WHEN starts_with(name, 'nn.Module: ') THEN 'module'
    WHEN kind = 'runtime' THEN CASE WHEN is_graph_launch(name) THEN 'replay' END
    WHEN kind NOT IN ('operator', 'range') THEN NULL
    WHEN regexp_matches(name, '^(autograd::engine::|torch::autograd::)|Backward\d*$') AND name NOT LIKE 'aclnn%' THEN 'backward'
    WHEN regexp_matches(name, '^Optimizer\.(step|zero_grad)#') THEN 'optimizer'
    WHEN is_operator(name) OR is_compiled_kernel(name) THEN 'operator'
    WHEN is_framework_range(name) OR regexp_matches(name,
      '^((Distributed)?DataParallel\.forward|Python GC|enumerate\(Data|(nccl|gloo|hccl):|torch\.distributed\.)') THEN 'framework'
    ELSE 'range'
  END AS role
  FROM (SELECT DISTINCT kind, name FROM stored_host_events)
),
-- There are many spans, so they are stored and sorted without their strings. A lane is one thread of one capture.
spans AS MATERIALIZED (
  SELECT hash(capture_id) AS capture, hash(capture_id, thread) AS lane, start_ns, start_ns + duration_ns AS end_ns,
    sequence, meaning, role = 'backward' AS is_backward, role = 'framework' AS is_framework
  FROM stored_host_events JOIN roles USING (kind, name)
  WHERE role IS NOT NULL AND (role <> 'framework' OR sequence IS NOT NULL)
    -- Ranges name a module by its attribute, and so say more than Python's frames, which name its class.
    AND NOT (kind = 'frame' AND capture_id IN (
      SELECT capture_id FROM stored_host_events WHERE kind <> 'frame' AND starts_with(name, 'nn.Module: ')
    ))
),
-- Links each autograd node to its forward operator by sequence number. The engine's span around a node may lack the
-- number, which is then taken from a span inside it. Of the forward operators that share a number, the last made the
-- node.
nodes AS MATERIALIZED (
  SELECT row_number() OVER () AS node, n.lane, n.start_ns, n.end_ns, f.lane AS forward_lane, f.start_ns AS forward_ns,
    -- A C++ autograd function has no forward event (its number finds the operator before it), so keep its own name.
    nullif(regexp_extract(label, 'CppNode<([\w:]+)', 1), '') AS label
  FROM (
    SELECT o.capture, o.lane, o.start_ns, o.end_ns, o.meaning, CASE WHEN i.start_ns < o.end_ns THEN i.sequence END AS sequence
    FROM (FROM spans WHERE is_backward) AS o
    ASOF LEFT JOIN (FROM spans WHERE is_backward AND sequence IS NOT NULL) AS i ON i.lane = o.lane AND o.start_ns <= i.start_ns
  ) AS n
  ASOF LEFT JOIN (FROM spans WHERE NOT is_backward AND sequence IS NOT NULL) AS f
    ON f.capture = n.capture AND f.sequence = n.sequence AND n.start_ns > f.start_ns
  JOIN roles AS r ON r.meaning = n.meaning
),
moments AS MATERIALIZED (
  SELECT *, row_number() OVER (ORDER BY lane, at_ns) AS number
  FROM (
    SELECT hash(capture_id, issue_thread) AS lane, issue_ns AS at_ns FROM stored_launches WHERE issue_thread IS NOT NULL
    UNION
    SELECT forward_lane, forward_ns FROM nodes
  )
  WHERE at_ns IS NOT NULL
),
-- Moments are numbered in time order on each thread. Each span and node gets the range of numbers that it covers, which
-- keeps the join linear.
stretches AS (
  SELECT s.*, b.number AS last_number
  FROM (
    SELECT s.*, a.number AS first_number
    FROM (
      SELECT lane, start_ns, end_ns, meaning, NULL::BIGINT AS node FROM spans WHERE NOT is_backward AND NOT is_framework
      UNION ALL
      SELECT lane, start_ns, end_ns, NULL, node FROM nodes
    ) AS s
    ASOF JOIN moments AS a ON a.lane = s.lane AND s.start_ns <= a.at_ns
    WHERE a.at_ns < s.end_ns
  ) AS s
  ASOF JOIN moments AS b ON b.lane = s.lane AND s.end_ns > b.at_ns
),
covering AS (
  SELECT s.start_ns, s.end_ns, coalesce(role, 'backward') AS role, forward_lane, forward_ns,
    CASE role WHEN 'replay' THEN '(graph replay)' ELSE coalesce(r.label, n.label) END AS label,
    unnest(range(first_number, last_number + 1)) AS number
  FROM stretches AS s LEFT JOIN roles AS r USING (meaning) LEFT JOIN nodes AS n USING (node)
),
-- Ranges opened inside an operator are not the user's, and are dropped. Paths are cut at 64 levels.
stacks AS MATERIALIZED (
  SELECT lane, at_ns, s.* EXCLUDE (number, opened),
    list_position([span.role IN ('operator', 'replay') FOR span IN opened], true) AS operator_at,
    [{'kind': span.role, 'label': span.label} FOR span IN opened[:least(operator_at - 1, 64)]] AS around,
    opened[operator_at].label AS operator
  FROM (
    SELECT number,
      list_sort(list({'from': start_ns, 'until': -end_ns, 'role': role, 'label': label})
        FILTER (role NOT IN ('backward', 'optimizer'))) AS opened,
      CASE WHEN bool_or(role = 'optimizer') THEN 'optimizer' ELSE 'forward' END AS phase,
      bool_or(role = 'backward') AS is_backward,
      arg_max(forward_lane, start_ns) AS forward_lane,
      arg_max(forward_ns, start_ns) AS forward_ns,
      arg_max_null(label, start_ns) FILTER (role = 'backward') AS function_name
    FROM covering
    GROUP BY number
  ) AS s
  JOIN moments USING (number)
),
-- Many launches share a path, so they are grouped and each path's text is built once.
places AS (
  SELECT own.lane, own.at_ns,
    CASE WHEN own.is_backward THEN 'backward' ELSE own.phase END AS phase,
    coalesce(made.around, own.around, []) AS around,
    coalesce(own.function_name, made.operator, own.operator) AS operator
  FROM stacks AS own
  LEFT JOIN stacks AS made ON made.lane = own.forward_lane AND made.at_ns = own.forward_ns
),
-- `layers.3.attn` inside `layers.3` adds the step `.attn`.
paths AS MATERIALIZED (
  SELECT *, row_number() OVER () AS path_id, phase || array_to_string([frame.step FOR frame IN frames], '') AS path,
    [frame.label FOR frame IN around IF frame.kind = 'module'][-1] AS module
  FROM (
    SELECT *, [
      {'kind': around[i].kind, 'step': CASE WHEN i > 1 AND starts_with(around[i].label, around[i - 1].label || '.')
        THEN around[i].label[length(around[i - 1].label) + 1:] ELSE '/' || around[i].label END}
      FOR i IN range(1, len(around) + 1)
    ] || CASE WHEN operator IS NULL THEN [] ELSE [{'kind': 'operator', 'step': '/' || operator}] END AS frames
    FROM (SELECT phase, around, operator, list({'lane': lane, 'at_ns': at_ns}) AS moments FROM places GROUP BY ALL)
  )
)
SELECT capture_id, start_ns, name, phase, frames, path, operator, module
FROM stored_launches AS l
JOIN (SELECT path_id, unnest(moments, recursive := true) FROM paths) AS m
  ON m.lane = hash(l.capture_id, l.issue_thread) AND m.at_ns = l.issue_ns
JOIN paths USING (path_id)
