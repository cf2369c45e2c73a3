-- Purpose: which ranks send to and receive from each other. A name such as hcom_send__764_3_1 holds the last three
--   digits of its group's id.
-- Rows: a group in which a run sends or receives.
-- Columns: group_key, the id or those digits, NULL where neither is recorded; ranks, ascending (device ids if there are
--   no ranks); calls and first_us, lists with an item for each rank: its number of calls, and the mean time of the
--   lowest-numbered call of a step, in microseconds.
-- Needs: summary/collective_calls
-- Only with: several_devices
WITH in_steps AS (
  SELECT run_id, coalesce(group_id, nullif(regexp_extract(name, '__([0-9]+)_[0-9]+', 1), '')) AS group_key,
    coalesce(rank, device) AS who, step, count(*) AS calls, arg_min(elapsed_ns, (length(name), name, ordinal)) AS first_ns
  FROM collective_calls JOIN all_captures USING (capture)
  WHERE regexp_matches(op_type, '(?i)send|recv|receive')
  GROUP BY ALL
)
SELECT run_id, group_key, list(who ORDER BY who) AS ranks, list(calls ORDER BY who) AS calls,
  list(first_us ORDER BY who) AS first_us
FROM (
  SELECT run_id, group_key, who, sum(calls)::BIGINT AS calls, coalesce(avg(first_ns), 0) / 1000 AS first_us
  FROM in_steps GROUP BY ALL
)
GROUP BY run_id, group_key
ORDER BY group_key
