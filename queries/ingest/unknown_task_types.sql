-- Purpose: task types of a timeline that are known neither as kernels nor as anything else. The vendor's list is open.
-- Rows: a type.
-- Columns: runtime_type.
SELECT DISTINCT runtime_type
FROM device_events
WHERE NOT is_task AND name <> runtime_type AND name <> upper(name) AND NOT regexp_matches(
  runtime_type, '(?i)MEM(CPY|SET)|DMA|EVENT|NOTIFY|WRITE.VALUE|REDUCE_ASYNC|PROFILING|PLACE_HOLDER|HCCL|COMMUNICATION|^KERNEL_'
)
ORDER BY ALL
