"""Describes each run of a selection: where its time went."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import asdict, replace

from tracepipe.analysis.blocks.of_run import blocks_of
from tracepipe.analysis.figures.curves import curve
from tracepipe.analysis.figures.pipes import busiest_pipe
from tracepipe.analysis.figures.problems import CANNOT_TELL
from tracepipe.analysis.figures.timeline import check_ranks, load_timelines, ranks_of
from tracepipe.analysis.figures.units import is_host_bound, time_of, unknown_kind
from tracepipe.analysis.findings.bubble import bubble_of
from tracepipe.analysis.findings.diagnose import diagnose
from tracepipe.analysis.findings.subject import Subject
from tracepipe.analysis.fusion import check_expectation, parse_expectation
from tracepipe.analysis.fusion.ranks import merged
from tracepipe.analysis.inside.kernel import kernels_of
from tracepipe.analysis.modules.of_run import listed
from tracepipe.analysis.modules.places import only_a_part, sites_of, why_no_modules, why_no_places
from tracepipe.analysis.modules.tree import grow
from tracepipe.analysis.replay.assumptions import assumptions
from tracepipe.analysis.replay.changes import Change
from tracepipe.analysis.replay.path import critical_path, path_line
from tracepipe.analysis.roofline.chips import named_chip
from tracepipe.analysis.roofline.floor import decode_floor
from tracepipe.analysis.roofline.report import rates_by_type, roofline
from tracepipe.analysis.run import description as d
from tracepipe.analysis.run import problems
from tracepipe.digest.loading import load_digests
from tracepipe.digest.model import Digest
from tracepipe.digest.scope import Scope
from tracepipe.phrases import natural
from tracepipe.problems import Input
from tracepipe.records import Run
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection

# The other checks look at a whole step, which a part of the model does not have.
_CHECKS_OF_KERNELS = ("all", "ai_cpu", "below_roofline", "fusible_chain")


def describe(
    store: Catalog,
    selection: Selection,
    *,
    expect: str | None = None,
    fusion_patterns: Sequence[Path] = (),
    chip: str | None = None,
    module: str | None = None,
    step_kind: str | None = None,
    timelines: int = 0,
    ranks: Sequence[int] = (),
) -> d.Description:
    """Describes each run. The first `timelines` runs also get timelines, which include at least `ranks`."""
    check_ranks(ranks, selection.runs)
    expected = None if expect is None else parse_expectation(expect)
    if chip:
        named_chip(chip)
    scope = Scope(module=module, fusion_patterns=tuple(fusion_patterns))
    digests = load_digests(store, selection.runs, scope, for_a_page=bool(timelines))
    known = [kind.name for digest in digests.values() for kind in digest.kinds]
    if step_kind and step_kind.casefold() not in map(str.casefold, known):
        raise unknown_kind(step_kind, known)
    runs = []
    for run in selection.runs:
        described = describe_run(run, digests.get(run.run_id), scope, chip, expected, step_kind)
        runs.append(
            replace(described, problems=(*described.problems, *problems.read_by_an_older_release(run, store)))
        )
    preferred = {run.run_id: ranks_of(run.findings) for run in runs}
    leading = {run.run_id: run.step_kinds[0].name for run in runs if run.step_kinds}
    lines = {run.run_id: run.path_line for run in runs if run.path_line}
    drawn = load_timelines(
        store,
        scope,
        digests,
        sorted(selection.runs, key=_as_listed)[:timelines],
        preferred,
        leading,
        ranks,
        lines,
    )
    return d.Description(selection.name, tuple(replace(run, timeline=drawn.get(run.run_id)) for run in runs))


def describe_run(
    run: Run,
    digest: Digest | None,
    scope: Scope,
    chip: str | None = None,
    expected: Mapping[str, int] | None = None,
    step_kind: str | None = None,
) -> d.RunDescription:
    filing = run.filing
    sources = tuple(d.Source(c.rank, c.source, c.source_file, c.path) for c in run.captures)
    named = (run.run_id, filing.label, filing.commit, filing.backend, run.case, filing.tags)
    described = d.RunDescription(
        *named, sources, run.all_problems, run.environment, run.measurement, missing_ranks=run.missing_ranks
    )
    if digest and digest.totals:
        kinds = [
            kind for kind in digest.kinds if not step_kind or kind.name.casefold() == step_kind.casefold()
        ]
        subjects = [Subject(run, digest, kind, chip, scope.fusion_patterns) for kind in kinds or digest.kinds]
        totals = _with_totals(described, subjects[0])
        each = [
            _with_modules(_with_path(_with_step(totals, subject), subject), subject) for subject in subjects
        ]
        step_kinds = tuple(
            _kind(s, own) for s, own in zip(subjects, each, strict=True) if s.kind.cost.figures
        )
        described = replace(each[0], step_kinds=step_kinds)
        if expected is not None:
            described = replace(
                described, expectation=check_expectation(expected, _unit_launches(subjects[0]))
            )
    if scope.module:
        said = (only_a_part(scope.module), *described.problems)
        unchecked = tuple(item for item in described.not_checked if item.code in _CHECKS_OF_KERNELS)
        return replace(
            described, problems=said, not_checked=unchecked, peak_memory_bytes=None, host=None, memory=None
        )
    return described


def _kind(subject: Subject, own: d.RunDescription) -> d.KindDescription:
    kind = subject.kind
    assert kind.cost.figures
    return d.KindDescription(
        *(kind.name, kind.steps, kind.cost.figures.kernel_time_us, own.step_us, kind.tokens, kind.requests),
        share=time_of(kind) / (sum(map(time_of, subject.digest.kinds)) or 1),
        budget=own.budget,
        findings=own.findings,
        modules=own.modules,
        floor=decode_floor(subject.digest, kind, subject.chip, subject.step_us),
        blocks=own.blocks,
        detail=own,
        pace=kind.pace,
        curve=curve([kind]),
    )


def _as_listed(run: Run) -> list[str | int]:
    return natural(" / ".join(filter(None, run.filing.key)))


def _with_totals(run: d.RunDescription, subject: Subject) -> d.RunDescription:
    digest, rates = subject.digest, rates_by_type(subject.operations)
    totals = {key: value for key, value in asdict(digest.totals[0]).items() if key not in ("rank", "device")}
    if any(problem.code == Input.TOTALS_ONLY for problem in run.problems):
        # op_statistic leaves collectives out, so it cannot say that there were none.
        totals |= {"communication_count": None, "communication_time_us": None}
    operators = [
        d.RatedOperator(**asdict(row), bound=busiest_pipe([row]), rates=rates.get(row.op_type))
        for row in digest.operators
    ]
    calls, time_us = sum(row.count for row in digest.cores), sum(row.time_us for row in digest.cores)
    return replace(
        run,
        **totals,
        steps=sum(row.step is not None for row in digest.steps),
        unit=digest.units and digest.units.unit_kind,
        units=digest.units and digest.units.units,
        cores={row.core: row for row in digest.cores},
        operators=tuple(row for row in operators if row.kind == "kernel"),
        collectives=tuple(row for row in operators if row.kind != "kernel"),
        by_step=digest.steps,
        heat=digest.heat,
        inside=tuple(kernels_of(digest)),
        by_rank=digest.totals[1:],
        ai_cpu=digest.ai_cpu,
        ai_cpu_unknown=CANNOT_TELL if any(row.core == "UNKNOWN" for row in digest.cores) else None,
        host=digest.host_work,
        peak_memory_bytes=digest.host_work.peak_memory_bytes,
        memory=digest.memory,
        fusion=d.FusionSummary(
            fused_count_share=sum(kernel.calls for kernel in digest.fused) / calls if calls else None,
            fused_time_share=sum(kernel.time_us for kernel in digest.fused) / time_us if time_us else None,
            kernels=digest.fused,
            candidates=tuple(chain for chain, _ in merged(subject.searches)),
            passes=subject.run.captures[0].fusion_passes,
        ),
        reconciliation=digest.reconciliation,
        problems=(*run.problems, *problems.figure_problems(digest)),
    )


def _with_step(run: d.RunDescription, subject: Subject) -> d.RunDescription:
    diagnosis, uncaptured = diagnose(subject), _uncaptured_ranks(subject.run, subject.digest)
    step_us = subject.step_us if subject.budgets else None
    request_wait_us = subject.kind.pace.request_wait_us if subject.kind.pace else 0
    return replace(
        run,
        step_us=step_us,
        budget=subject.budgets,
        looped=next(
            (row for row in run.operators if any(k.op_type == row.op_type for k in subject.looped)), None
        ),
        host_bound=None if subject.run.has_module_ranges else is_host_bound(subject.budgets, request_wait_us),
        longest_gaps=tuple(gap for gap in subject.kind.gaps if gap.is_longest),
        findings=diagnosis.findings,
        minor_findings=diagnosis.minor,
        not_checked=diagnosis.unchecked,
        plan=diagnosis.plan,
        roofline=roofline(subject.operations, subject.chip, step_us if subject.knows_cube_work else None),
        uncaptured_ranks=uncaptured,
        problems=(*run.problems, *problems.uncaptured([r for r in uncaptured if r not in run.missing_ranks])),
    )


def _with_path(run: d.RunDescription, subject: Subject) -> d.RunDescription:
    if not subject.kind.recordings or subject.digest.overlong or not (replay := subject.replay).is_recorded:
        return run
    return replace(
        run,
        critical_path=critical_path(replay, replay.unchanged, subject.step_us, subject.digest),
        path_line=path_line(replay),
        assumptions=assumptions(replay, Change(is_shared=True)),
        bubble=bubble_of(subject),
    )


def _with_modules(run: d.RunDescription, subject: Subject) -> d.RunDescription:
    blocks, layers, is_ordered = blocks_of(subject.digest, subject.kind, subject.patterns)
    run = replace(run, blocks=blocks, layers=layers, blocks_by_name=not is_ordered)
    if not (sites := sites_of([(subject.digest, subject.kind.cost, 1)])):
        return replace(run, modules_unknown=why_no_places([subject.run]))
    modules = listed(tree := grow(sites))
    unknown = None if any(module.kind == "module" for module in modules) else why_no_modules()
    return replace(run, modules=modules, module_tree=tree, modules_unknown=unknown)


def _uncaptured_ranks(run: Run, digest: Digest) -> tuple[int, ...]:
    """Returns the ranks known to exist but not captured. Any group of N ranks shows that ranks 0 to N - 1 exist."""
    captured = {capture.rank for capture in run.all_captures}
    members = digest.largest_group.members if digest.largest_group and None not in captured else 0
    return tuple(sorted({*run.missing_ranks, *range(members)} - captured))


def _unit_launches(subject: Subject) -> Mapping[str, float]:
    """Returns the launches of each operator type in one unit, on the average device."""
    digest = subject.digest
    devices = digest.units.devices if digest.units else 1
    calls = {spent.signature: spent.calls for spent in subject.kind.cost.kernels}
    launches: dict[str, float] = defaultdict(float)
    for kernel in digest.signatures:
        launches[kernel.op_type] += calls.get(kernel.signature, 0) / devices
    return {op_type: round(count, 3) for op_type, count in launches.items() if count}
