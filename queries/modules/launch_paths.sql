-- Purpose: the place in the model from which each kernel was launched: its phase, the modules and user ranges around
--   the launch, and the outermost operator. A backward kernel takes the place of its forward operator.
-- Rows: a launch that the host's events cover.
-- Columns: capture_id, start_ns and name, which identify the kernel; phase (forward, backward or optimizer); frames, a
--   list of {kind, step}, where kind is module, range or operator and the steps spell the path after the phase; path.
-- Moments are numbered in time order on each thread, so a span covers a stretch of numbers and the join stays linear.
WITH roles AS MATERIALIZED (
  SELECT kind, name, regexp_replace(name, '^nn\.Module: ', '') AS label, CASE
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
spans AS MATERIALIZED (
  SELECT capture_id, thread, start_ns, start_ns + duration_ns AS end_ns, sequence, role,
    CASE role WHEN 'replay' THEN '(graph replay)' ELSE label END AS label
  FROM stored_host_events JOIN roles USING (kind, name)
  WHERE role IS NOT NULL AND (role <> 'framework' OR sequence IS NOT NULL)
    -- Ranges name a module by its attribute, and so say more than Python's frames, which name its class.
    AND NOT (kind = 'frame' AND capture_id IN (
      SELECT capture_id FROM stored_host_events WHERE kind <> 'frame' AND starts_with(name, 'nn.Module: ')
    ))
),
-- The engine's span around a node may lack the node's sequence number. Of the forward operators that share a number,
-- the last made the node.
nodes AS MATERIALIZED (
  SELECT n.capture_id, n.thread, n.start_ns, n.end_ns, f.thread AS forward_thread, f.start_ns AS forward_ns,
    -- A C++ function has no event in the forward pass: the last with its number is the operator before it.
    nullif(regexp_extract(n.label, 'CppNode<([\w:]+)', 1), '') AS label
  FROM (
    SELECT o.capture_id, o.thread, o.start_ns, o.end_ns, o.label,
      CASE WHEN i.start_ns < o.end_ns THEN i.sequence END AS sequence
    FROM (FROM spans WHERE role = 'backward') AS o
    ASOF LEFT JOIN (FROM spans WHERE role = 'backward' AND sequence IS NOT NULL) AS i
      ON i.capture_id = o.capture_id AND i.thread = o.thread AND o.start_ns <= i.start_ns
  ) AS n
  ASOF LEFT JOIN (FROM spans WHERE role <> 'backward' AND sequence IS NOT NULL) AS f
    ON f.capture_id = n.capture_id AND f.sequence = n.sequence AND n.start_ns > f.start_ns
),
moments AS MATERIALIZED (
  SELECT *, row_number() OVER (ORDER BY capture_id, thread, at_ns) AS number
  FROM (
    SELECT capture_id, issue_thread AS thread, issue_ns AS at_ns FROM stored_launches
    UNION
    SELECT capture_id, forward_thread, forward_ns FROM nodes
  )
  WHERE thread IS NOT NULL AND at_ns IS NOT NULL
),
covering AS (
  SELECT s.* EXCLUDE (capture_id, thread, first_number), unnest(range(first_number, b.number + 1)) AS number
  FROM (
    SELECT s.*, a.number AS first_number
    FROM (
      SELECT * EXCLUDE (sequence) FROM spans WHERE role NOT IN ('backward', 'framework')
      UNION ALL BY NAME
      SELECT *, 'backward' AS role FROM nodes
    ) AS s
    ASOF JOIN moments AS a ON a.capture_id = s.capture_id AND a.thread = s.thread AND s.start_ns <= a.at_ns
    WHERE a.at_ns < s.end_ns
  ) AS s
  ASOF JOIN moments AS b ON b.capture_id = s.capture_id AND b.thread = s.thread AND s.end_ns > b.at_ns
),
-- What an operator opens inside itself is not the user's. What lies more than 64 levels deep counts to the 64th.
stacks AS MATERIALIZED (
  SELECT capture_id, thread, at_ns, s.* EXCLUDE (number, opened),
    list_position([span.role IN ('operator', 'replay') FOR span IN opened], true) AS operator_at,
    [{'kind': span.role, 'label': span.label} FOR span IN opened[:least(operator_at - 1, 64)]] AS around,
    opened[operator_at].label AS operator
  FROM (
    SELECT number,
      list_sort(list({'from': start_ns, 'until': -end_ns, 'role': role, 'label': label})
        FILTER (role NOT IN ('backward', 'optimizer'))) AS opened,
      CASE WHEN bool_or(role = 'optimizer') THEN 'optimizer' ELSE 'forward' END AS phase,
      bool_or(role = 'backward') AS is_backward,
      arg_max(forward_thread, start_ns) AS forward_thread,
      arg_max(forward_ns, start_ns) AS forward_ns,
      arg_max_null(label, start_ns) FILTER (role = 'backward') AS function_name
    FROM covering
    GROUP BY number
  ) AS s
  JOIN moments USING (number)
),
launched AS MATERIALIZED (
  SELECT l.capture_id, l.start_ns, l.name,
    CASE WHEN own.is_backward THEN 'backward' ELSE own.phase END AS phase,
    coalesce(made.around, own.around, []) AS around,
    coalesce(own.function_name, made.operator, own.operator) AS operator
  FROM stored_launches AS l
  JOIN stacks AS own ON own.capture_id = l.capture_id AND own.thread = l.issue_thread AND own.at_ns = l.issue_ns
  LEFT JOIN stacks AS made
    ON made.capture_id = own.capture_id AND made.thread = own.forward_thread AND made.at_ns = own.forward_ns
),
-- `layers.3.attn` inside `layers.3` adds the step `.attn`.
paths AS (
  SELECT *, phase || array_to_string([frame.step FOR frame IN frames], '') AS path
  FROM (
    SELECT *, [
      {'kind': around[i].kind, 'step': CASE WHEN i > 1 AND starts_with(around[i].label, around[i - 1].label || '.')
        THEN around[i].label[length(around[i - 1].label) + 1:] ELSE '/' || around[i].label END}
      FOR i IN range(1, len(around) + 1)
    ] || CASE WHEN operator IS NULL THEN [] ELSE [{'kind': 'operator', 'step': '/' || operator}] END AS frames
    FROM (SELECT DISTINCT phase, around, operator FROM launched)
  )
)
SELECT capture_id, start_ns, name, l.phase, frames, path, l.operator,
  [frame.label FOR frame IN l.around IF frame.kind = 'module'][-1] AS module
FROM launched AS l
JOIN paths AS p ON p.phase = l.phase AND p.around = l.around AND p.operator IS NOT DISTINCT FROM l.operator
