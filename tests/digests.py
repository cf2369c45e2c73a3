"""Synthetic runs and their digests, made from literals with no store and no SQL.

No other test builds a digest. tests/analysis/test_literal_digests.py holds these against a real ingest.
"""

import itertools
import zlib
from collections import defaultdict
from typing import NamedTuple

from tests.support import EPOCH_NS
from tracepipe.analysis.compare.compare import compare_digests
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.findings.diagnose import diagnose
from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.gate.decide import decide
from tracepipe.analysis.gate.policy import Policy
from tracepipe.analysis.history.order import order_runs
from tracepipe.analysis.history.report import history_of
from tracepipe.analysis.matrix.cells import arrange
from tracepipe.analysis.matrix.report import matrix_of
from tracepipe.digest import model as m
from tracepipe.digest.clues import Clues, OnRank, Timed
from tracepipe.records import Capture, Filing, Run, plain
from tracepipe.store.selectors import Selection

_SERIAL = itertools.count()
_COLUMNS = {
    "input_shapes": "shapes",
    "input_dtypes": "dtypes",
    "input_formats": "formats",
    "output_shapes": "outputs",
    "output_dtypes": "Output Data Types",
}


class Built(NamedTuple):
    run: Run
    digest: m.Digest


def built(step, *, steps=3, scale=1, pause_us=1, at_s=0, environment=None, measurement=None, **filing):
    """A run on one device that repeats `step`, a list of `support.kernel` rows. `filing` is label, case and so on.

    Kernels are 1 us apart, and steps `pause_us`. Names are taken as they are: no counter is cut, and none is fused.
    Of the clues for findings it has only the kernels' order and `operations`.
    """
    name, count = f"{next(_SERIAL):016x}", len(step)
    keys, ns = [_key(row) for row in step], [round(row["us"] * scale * 1000) for row in step]
    rows, times = dict(zip(keys, step, strict=True)), defaultdict(list)
    for key, duration in zip(keys, ns, strict=True):
        times[key].append(duration / 1000)
    span_us = sum(ns) / 1000 + count - 1
    whole_us = (span_us + pause_us) * steps - pause_us

    def cost(repeats, span_us, step_us):
        us, operators = repeats * sum(ns) / 1000, defaultdict(float)
        for key, own in times.items():
            operators[rows[key]["type"]] += repeats * sum(own)
        idle_us = round(step_us - us, 3)
        figures = m.UnitFigures(
            kernel_count=repeats * count, kernel_time_us=us, busy_time_us=us, span_us=span_us, idle_us=span_us - us,
            overlapped_us=0, exposed_us=0, step_us=step_us,
        )  # fmt: skip
        budget = m.Budget(
            rank=None, device=None, capture_id=name, unit_kind="step", step_us=step_us,
            compute_us=us, communication_us=0, waiting_us=0, copy_us=0, idle_us=idle_us, gaps=repeats * count - 1,
            idle_causes=(m.IdleCause(m.UNKNOWN, None, idle_us),),
        )  # fmt: skip
        kernels = tuple(m.Spent(key, repeats * len(own), repeats * sum(own)) for key, own in times.items())
        ranks = (m.RankCost(name, None, dict(operators)),)
        return m.Cost(figures=figures, kernels=kernels, ranks=ranks, budgets=(budget,))

    order = m.KernelOrder(
        rank=None, steps=steps, capture_ids=(name,), ranks=(), groups=1, signatures=keys, durations_ns=ns,
        starts_ns=[sum(ns[:at]) + 1000 * at for at in range(count)], streams=[None] * count,
        usual_ns=ns, mean_ns=ns, alike=min(steps, 5),
    )  # fmt: skip
    clues = Clues(
        operations=tuple(_timed(row, times[k], steps) for k, row in rows.items() if "shapes" in row)
    )
    digest = m.Digest(
        whole=cost(steps, whole_us, whole_us),
        kinds=(m.StepKind(cost=cost(1, span_us, span_us + pause_us), steps=steps, orders=(order,), clues=clues),),
        units=m.RunUnits(
            unit_kind="step", units=steps, most_units=steps, devices=1,
            total_ns=steps * sum(ns), first_ns=sum(ns), later_ns=sum(ns),
        ),
        signatures=tuple(_signature(row, times[key] * steps) for key, row in rows.items()),
    )  # fmt: skip
    environment = environment or {}
    capture = Capture(
        name, f"/synthetic/repeat{at_s // 60}", "kernel table", "kernel_details.csv", steps * count, steps * sum(ns),
        tables={}, start_ns=EPOCH_NS + at_s * 10**9, environment=environment,
    )  # fmt: skip
    created = "2026-01-01T00:00:00+00:00"
    return Built(
        Run(name, created, Filing(**filing), (capture,), environment, measurement=measurement), digest
    )


def repeated(step, scales=(1.0, 1.004, 0.997), **options):
    return [built(step, scale=scale, at_s=60 * index, **options) for index, scale in enumerate(scales)]


def _inputs(row):
    return {field: row[key].replace("DT_", "") if key in row else None for field, key in _COLUMNS.items()}


def _key(row):
    return zlib.crc32(repr((row["name"], row["type"], row["core"], _inputs(row))).encode())


def _signature(row, times):
    return m.Signature(
        signature=_key(row), likeness=_key(row), name=row["name"], name_key=row["name"], name_type=row["name"],
        op_type=row["type"], core=row["core"], calls=len(times), total_us=sum(times), max_us=max(times), **_inputs(row),
    )  # fmt: skip


def _timed(row, times, steps):
    return Timed(
        operator=row["type"], op_type=row["type"], is_traced=False, calls=len(times) * steps, ranks=(), **_inputs(row),
        time_us=sum(times) * steps, step_calls=len(times), quickest_us=min(times),
        worst=OnRank(None, len(times), sum(times)),
    )  # fmt: skip


def _digests(runs):
    return {run.run_id: digest for run, digest in runs}


def _selection(name, runs):
    return Selection(name, tuple(run for run, _ in runs))


def comparison_of(base, head, settings):
    sides = _selection("base", base), _selection("head", head)
    return compare_digests(_digests([*base, *head]), *sides, settings), *sides


def comparison(base, head, **options):
    """Each side is a list of built runs. Keywords, here and below, are the command's flags."""
    return plain(comparison_of(base, head, Settings().with_options(**options))[0])


def compared(base, head, **options):
    (case,) = comparison(base, head, **options)["cases"]
    return case


def gated(base, head, policy=None, **options):
    policy = (policy or Policy()).with_options(**options)
    return plain(decide(*comparison_of(base, head, policy.settings), policy))


def matrix(runs, baseline=None, **options):
    grid = arrange(_selection("all runs", runs), baseline)
    return plain(matrix_of(_digests(runs), "all runs", grid, Settings().with_options(**options)))


def history_result(runs):
    stored = [run for run, _ in runs]
    return history_of(_digests(runs), "all runs", stored, order_runs(stored, None), Settings())


def history(runs):
    return plain(history_result(runs))


def diagnosed(step, **options):
    """The `findings` of `show`, and as `unchecked` its `not_checked`."""
    run, digest = built(step, **options)
    return plain(diagnose(Subject(run, digest, digest.kinds[0])))
