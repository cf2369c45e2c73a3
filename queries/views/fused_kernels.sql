-- Purpose: which kernels are fused. The profiler's own list of members counts first, then what a compiler wrote into
--   the name, then the list of library operators that do the work of several.
-- Rows: a row of `kernel_names` that is fused.
-- Columns: those of `kernel_names`; source, what fused it; evidence (declared, name or library); members;
--   members_complete, false where there may be more.
-- Needs: name_readings
WITH named AS (
  SELECT *, [member FOR member IN string_split(coalesce(declared, ''), ';') IF member <> ''] AS listed,
    len(listed) > 1 AS is_listed
  FROM kernel_names LEFT JOIN name_readings USING (name, op_type)
)
SELECT
  run_id, name_key, name, op_type, declared, calls, time_us,
  coalesce(compiler, CASE WHEN is_listed THEN 'GE buffer fusion' ELSE 'library' END) AS source,
  CASE WHEN is_listed THEN 'declared' WHEN coalesce(compiler, 'library') = 'library' THEN 'library'
    WHEN is_fused_type THEN 'declared' ELSE 'name' END AS evidence,
  CASE WHEN is_listed THEN listed ELSE named_members END AS members,
  is_listed OR (evidence <> 'library' AND names_every_member) AS members_complete
FROM named
WHERE name IS NOT NULL AND (is_listed OR CASE WHEN compiler IS NULL THEN is_fused_in_library ELSE names_several END)
