-- Purpose: rules that the run and comparison queries share.
-- Rows: none.
-- Columns: is_layout(op_type), a boolean; busiest_pipe(...), an aggregate over `signatures` that gives {share, pipe}.
CREATE OR REPLACE MACRO is_layout(op_type) AS op_type IN (
  'Cast', 'TransData', 'Transpose', 'TransposeD', 'TensorMove', 'ViewCopy', 'AsStrided', 'Contiguous',
  'aten::to', 'aten::_to_copy', 'aten::copy_', 'aten::contiguous', 'aten::clone'
) OR contains(op_type, 'direct_copy') OR contains(op_type, 'nchwToNhwc') OR contains(op_type, 'nhwcToNchw');

CREATE OR REPLACE MACRO busiest_pipe(counted, mac, vec, scalar, mte1, mte2, mte3, fixpipe) AS
CASE WHEN sum(counted) > 0 THEN greatest(
  {share: coalesce(sum(mac), 0) / sum(counted), pipe: 'mac'},
  {share: coalesce(sum(vec), 0) / sum(counted), pipe: 'vec'},
  {share: coalesce(sum(scalar), 0) / sum(counted), pipe: 'scalar'},
  {share: coalesce(sum(mte1), 0) / sum(counted), pipe: 'mte1'},
  {share: coalesce(sum(mte2), 0) / sum(counted), pipe: 'mte2'},
  {share: coalesce(sum(mte3), 0) / sum(counted), pipe: 'mte3'},
  {share: coalesce(sum(fixpipe), 0) / sum(counted), pipe: 'fixpipe'}
) END;
