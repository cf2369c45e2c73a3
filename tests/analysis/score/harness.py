"""Synthetic profiles and files as CANN-Bench leaves them."""

import json

from tests.support import kernel, write

FLUSH = kernel("_Z19CannBenchCacheCleanIDhEvPhS0_llj", 150)


def marked(*steps):
    """A flush, then each step's kernels as (name, microseconds) pairs."""
    return [row for step in steps for row in (FLUSH, *(kernel(name, us) for name, us in step))]


def constant(us, name="Exp"):
    return marked(*[[(name, us)]] * 5)


def baseline(path, cases, hardware="910b2"):
    """`cases` maps a key such as level1/exp/1 to its baseline and its bound."""
    document = {"_metadata": {"hardware": hardware}}
    for key, (time, bound) in cases.items():
        node = document
        for part in key.split("/"):
            node = node.setdefault(part, {})
        node.update(baseline_perf_us=time, t_hw_us=bound)
    return write(path, json.dumps(document, indent=2))


def report(*statuses, **points):
    cases = [{"case_id": f"level1/exp_{n}", "status": status} for n, status in enumerate(statuses, 1)]
    return write(
        "eval.json", json.dumps({"operators": [{"rel_path": "level1/exp", "cases": cases, **points}]})
    )


def op_statistic(path, *rows):
    """Rows of type, core, count and total microseconds."""
    lines = [f"0,{op},{core},{calls},{us},1,{us / calls},1,100" for op, core, calls, us in rows]
    header = (
        "Device_id,OP Type,Core Type,Count,Total Time(us),Min Time(us),Avg Time(us),Max Time(us),Ratio(%)"
    )
    return write(path, "\n".join([header, *lines]) + "\n")


def kineto(path, us, *, calls=10, calls_a_step=None):
    """A GPU trace of one kernel a call."""
    events = []
    for call in range(calls):
        at, ids = 1000 * call + 10, {"correlation": call + 1, "External id": call + 1}
        if calls_a_step and call % calls_a_step == 0:
            name = f"ProfilerStep#{call // calls_a_step}"
            events.append(_event("user_annotation", name, at - 5, 1000 * calls_a_step - 1, {}))
        events.append(_event("cpu_op", "aten::exp", at, 50, {"External id": call + 1}))
        events.append(_event("cuda_runtime", "cudaLaunchKernel", at + 1, 5, ids))
        launch = _event("kernel", "exp_kernel", at + 20, us, {**ids, "device": 0, "stream": 7})
        events.append({**launch, "pid": 0, "tid": 7})
    trace = {
        "schemaVersion": 1,
        "deviceProperties": [{"id": 0, "name": "Synthetic GPU"}],
        "traceEvents": events,
    }
    return write(path, json.dumps(trace))


def _event(category, name, at, us, args):
    return {"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": at, "dur": us, "args": args}


def by_case(result):
    return {case["case"]: case for case in result["cases"]}
