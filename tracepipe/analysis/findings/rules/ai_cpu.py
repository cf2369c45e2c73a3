"""Operators that fell back to the AI CPU, usually for want of an AI Core kernel in their data type."""

from __future__ import annotations

from collections.abc import Iterator

from tracepipe.analysis.figures.problems import READ_FROM_NAME
from tracepipe.analysis.findings.finding import Finding, Place, Unchecked
from tracepipe.analysis.findings.subject import (
    Subject,
    launched_by,
    ranks_sharing,
)
from tracepipe.operators.patterns import stem
from tracepipe.phrases import duration, phrase

CODE = "ai_cpu"
_NO_CORES = phrase("The kernels' cores were not recorded. Capture at Level1.")
_ONLY_BY_NAME = phrase(
    "Only those whose kernel's name says AiCpu were found. Capture at Level1 for the rest."
)
# The likeliest cause first. An INT64 input is often only an index.
_BETTER_DTYPES = {
    "DOUBLE": "float32",
    "COMPLEX128": "complex64",
    "INT16": "int32",
    "UINT16": "int32",
    "UINT32": "int32",
    "UINT64": "int32",
    "INT64": "int32",
}


def find(subject: Subject) -> Iterator[Finding | Unchecked]:
    by_name = {kernel.op_type for kernel in subject.digest.signatures if kernel.core_from_name}
    for row in subject.clues.ai_cpu:
        if row.op_type is None:
            yield Unchecked(CODE, _ONLY_BY_NAME if by_name else _NO_CORES)
            continue
        if row.op_type.startswith("PYPTO_"):
            # PyPTO schedules its AI Core kernels from the AI CPU, which runs beside them.
            continue
        if row.op_type.endswith("AicpuKernel"):
            # It drives a transfer between devices, which no other core can do.
            continue
        title = phrase(
            "{op_type} runs on the AI CPU for {time} {per}.",
            per=subject.per,
            op_type=row.op_type,
            time=duration(row.step_us),
        )
        calls = f"{row.step_calls:,.0f} × {duration(row.step_us / row.step_calls)}"
        dtypes = " > ".join(filter(None, (row.input_dtypes, row.output_dtypes))).replace("DT_", "")
        calls += f" ({dtypes})." if dtypes else "."
        yield Finding(
            CODE,
            title,
            advice(row.op_type, row.input_dtypes, row.output_dtypes),
            row.step_us,
            ranks=ranks_sharing(row.by_rank),
            op_types=(row.op_type,),
            evidence=(
                calls,
                *[READ_FROM_NAME] * (row.op_type in by_name),
                *launched_by(row.launch_op, row.source_line),
            ),
            place=Place(row.rank, row.op_type),
        )


def advice(op_type: str, input_dtypes: str | None, output_dtypes: str | None) -> str:
    operator = stem(op_type)
    inputs, outputs = ((text or "").replace("DT_", "").split(";") for text in (input_dtypes, output_dtypes))
    # Beyond the first input of anything but a cast, INT64 is an index or a size.
    suspects = {inputs[0], *(outputs if operator == "Cast" else ()), *({*inputs, *outputs} - {"INT64"})}
    dtype = next((dtype for dtype in _BETTER_DTYPES if dtype in suspects), None)
    if dtype in (None, "INT64") and operator in _REWRITES:
        return _REWRITES[operator]
    if dtype:
        return phrase(
            "Its data type is the likely cause. Use {better} in place of {dtype}, if its range and "
            "precision are enough.",
            better=_BETTER_DTYPES[dtype],
            dtype={"DOUBLE": "float64"}.get(dtype, dtype.lower()),
        )
    return phrase(
        "Try it in another data type, such as float32 or float16, or write it with other operators."
    )


_REWRITES = {
    "Index": phrase(
        "Write x[indices] as torch.index_select(x, 0, indices), which runs on the AI Cores. The indices must be "
        "integers on one axis, none of them negative."
    ),
    "IndexPut": phrase(
        "If value is one number and the mask has the shape of x, write x[mask] = value as x.masked_fill_(mask, "
        "value) or x = torch.where(mask, value, x)."
    ),
    "NonZero": phrase(
        "Keep the tensor whole: with a mask of the same shape, x[mask].sum() is torch.where(mask, x, 0).sum()."
    ),
    "ArgMin": phrase("Upgrade CANN: from 7.0.RC1 on, ArgMin runs on the AI Cores."),
    "ViewCopy": phrase(
        "It writes into a strided view. Build the result with torch.cat, or write to a contiguous tensor."
    ),
}
