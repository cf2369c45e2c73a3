"""The page of a gate: the checks, worst first, then the cases and the kernels to blame."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import structs
from msgspec.structs import replace

from tracepipe.analysis.compare.comparison import (
    CaseComparison,
    Setting,
)
from tracepipe.analysis.gate.checks import CHECKS
from tracepipe.analysis.gate.policy_file import POLICY_FILE
from tracepipe.analysis.gate.result import OBJECTIONS, WORST_FIRST, CaseRow, Check, Gate, Remark
from tracepipe.analysis.stats.verdict import Judged
from tracepipe.phrases import listing
from tracepipe.problems import Input
from tracepipe.render import common, sentences
from tracepipe.render.compare import case_entries
from tracepipe.render.compare.case import case_labels
from tracepipe.render.compare.summary import cause
from tracepipe.render.document import (
    Block,
    Cell,
    Document,
    Entries,
    Notes,
    Row,
    Section,
    Table,
    Tile,
    Tiles,
    Verbatim,
    cells,
)
from tracepipe.render.document.cells import Content
from tracepipe.render.figures import count, shorten
from tracepipe.render.language import Translator

MOST_FINDINGS = 12
MOST_ADVICE = 3
_LOOKS = {
    "fail": ("bad", "×"),
    "inconclusive": ("warn", "?"),
    "warning": ("warn", "!"),
    "pass": ("good", "✓"),
}
_SUBJECTS = {rule.name: rule.subject for rule in CHECKS}
_KEY = re.compile(r"(?<![\w/.=-])[a-z_]+(?![\w/.=-])", re.ASCII)
# Facts that say where files lie or who filed them; a description is public and has no use for them.
_PRIVATE = ("label", "commit", "host", "command", "cwd")


def document(result: Gate, _: Translator) -> Document:
    blocks = [block for section in SECTIONS for block in section(result, _)]
    top = list(_opening(result, _))
    status = [_badge(result.result, _)]
    if result.comparison:
        status += case_labels(result.comparison.cases, _)
    return Document(_("Gate"), blocks, headline(result, _), top, status[0].tone, status)


def _opening(result: Gate, _: Translator) -> Iterator[Block]:
    """The checks that decided the result, each with what it found and what to do. The checklist has the others."""
    if result.result == "pass":
        yield Tiles(list(_tally(result, _)))
    said: set[str] = set()
    for check in _deciding(result):
        own = [finding for finding in check.findings if finding.result == check.result]
        lines = finding_lines(replace(check, findings=tuple(own)), _, MOST_FINDINGS)
        lines = [_worded(line, check, result, _) for line in lines]
        if check.name == "kernel_time" and check.result == "fail":
            lines[1:1] = _cause(own[0], result, _)
        lines += _unsaid(advice_lines(own, _, MOST_ADVICE), said) or [_("What to do: the same as above.")]
        waivers = _unsaid([finding.to_waive for finding in own if finding.to_waive], said)
        blocks: list[Block] = [Notes(lines, whole=True)]
        if waivers:
            blocks += [how_to_waive(result, _), Verbatim("\n\n".join(waivers[:MOST_ADVICE]))]
        if len(waivers) > MOST_ADVICE:
            blocks.append(_("{count} more; see --format json.", count=len(waivers) - MOST_ADVICE))
        subject = _(_SUBJECTS[check.name])
        yield Section(subject[0].upper() + subject[1:], blocks)


def _deciding(result: Gate) -> list[Check]:
    return [check for check in result.checks if check.result == result.result != "pass"]


def _cause(finding: Remark, result: Gate, _: Translator) -> Iterator[str]:
    """Yields the cause of a slower case, unless the finding's message already gives it."""
    metric = result.comparison.settings.metric if result.comparison else "kernel"
    for case in result.regressions:
        if case.case == finding.subject and (why := cause(case, metric, _)) not in _(finding.message):
            yield why


def _unsaid(lines: Sequence[str], said: set[str]) -> list[str]:
    new = [line for line in dict.fromkeys(lines) if line not in said]
    said.update(new)
    return new


def advice_lines(findings: Sequence[Remark], _: Translator, most: int | None = None) -> list[str]:
    """Each piece of advice once. Where there are several, each names the subjects that it is for."""
    subjects: dict[str, list[str | None]] = {}
    for finding in findings:
        if finding.advice:
            subjects.setdefault(_(finding.advice), []).append(finding.subject)
    return [
        _("What to do for {subjects}: {advice}", subjects=listing(filter(None, own), 3), advice=advice)
        if len(subjects) > 1 and any(own)
        else _("What to do: {advice}", advice=advice)
        for advice, own in subjects.items()
    ][:most]


def how_to_waive(result: Gate, _: Translator) -> str:
    return _(
        "To accept it instead, add this to {file} with your reason:", file=result.policy_file or POLICY_FILE
    )


def _tally(result: Gate, _: Translator) -> Iterator[Tile]:
    """Yields a tile for each outcome with its count of checks. Those that object are listed by their policy names."""
    for outcome in WORST_FIRST:
        if names := [check.name for check in result.checks if check.result == outcome]:
            badge, note = _badge(outcome, _), ", ".join(names) if outcome in OBJECTIONS else ""
            yield Tile(badge.text.capitalize(), count(len(names)), note, badge.tone)


def environment(result: Gate, _: Translator) -> Iterator[Block]:
    base, head = (listing(side.commits, 3) or None for side in (result.base, result.head))
    facts = [Setting(_("Commit"), base, head, differs=False), *filter(_shown, result.environment)]
    table = common.settings_table([_("Parent"), _("PR")], facts, _)
    yield Section(_("Commits and environment"), [table], weight="detail")


def checks(result: Gate, _: Translator) -> Iterator[Block]:
    def not_made(shown: Sequence[Row]) -> str:
        names = _.listed(_(_SUBJECTS[check.name]) for check in ordered if check.result == "not checked")
        return _("Not checked: {checks}.", checks=names) if len(shown) < len(ordered) else ""

    def evidence(check: Check) -> str:
        if check in told:
            return _("See above.")
        said_now = _unsaid(advice_lines(check.findings[:1], _), said) if check.result in OBJECTIONS else []
        return " ".join([_worded(_(check.message), check, result, _), *said_now])

    def rest(check: Check) -> Check:
        """Returns the check without the findings that the top of the page already shows."""
        return replace(
            check, findings=tuple(f for f in check.findings if check not in told or f.result != check.result)
        )

    told = _deciding(result)
    said = {line for check in told for line in advice_lines(check.findings[:1], _)}
    ordered = sorted(result.checks, key=lambda check: WORST_FIRST.index(check.result))
    rows = [
        Row(
            [
                _badge(check.result, _, loud=True),
                Cell(_(check.title), extra=(cells.code(check.name),)),
                evidence(check),
            ],
            look="quiet" if check.result == "not checked" else "",
        )
        for check in ordered
    ]
    header = [_("Result"), _("Check"), _("Evidence")]
    table = Table(header, rows, not_made, whole=True, sortable=False, widest=None, prose=True)
    lists = [
        Section(
            _("More on {check}", check=_(_SUBJECTS[check.name])),
            [
                Notes(
                    [
                        _worded(line, check, result, _)
                        for line in finding_lines(rest(check), _, MOST_FINDINGS)
                    ],
                    whole=True,
                )
            ],
        )
        for check in ordered
        if check in told or _needs_a_list(check)
    ]
    yield Section(_("Checks"), [table, *notes(result, _), *lists], _("Worst first."), anchor="checks")


def waivers(result: Gate, _: Translator) -> Iterator[Block]:
    yield Section(_("Waivers"), [Notes(waiver_lines(result, _), whole=True)])


def cases(result: Gate, _: Translator) -> Iterator[Block]:
    """Yields the table of cases: latency, speedup and correctness, then kernel time and step time."""
    metric = result.comparison.settings.metric if result.comparison else "kernel"
    is_checked = any(row.correct is not None for row in result.cases)
    correctness = {True: _("pass"), False: _("fail"), None: _("not checked") if is_checked else None}
    compared = {case.case: case for case in result.comparison.cases} if result.comparison else {}
    rows = []
    for row in result.cases:
        own = compared.get(row.case)
        of_kinds = list(_kind_rows(row, own, metric, _)) if own and not own.is_blocked else []
        figures: list[Content] = [
            common.case_link(row.case),
            *map(_milliseconds, (row.latency.base_us, row.latency.head_us)),
            *map(cells.ratio, (row.speedup.base_us, row.speedup.head_us)),
            correctness[row.correct],
        ]
        for judged in (row.kernel_time, None if metric == "step" else row.step_time):
            # Show only the verdict if the figures would seem to contradict it: they average several kinds of step, or
            # the sides cannot be compared.
            is_bare = judged and (of_kinds or (own and own.is_blocked))
            figures += ["", "", _judged(judged, _)[-1]] if is_bare else _judged(judged, _)
        rows.append(Row(figures, of_kinds))
    header = [_("Case"), _("Parent compiled ms"), _("PR compiled ms"), _("Parent speedup"), _("PR speedup")]
    header += [_("Correctness"), sentences.metric_name(metric, _).capitalize(), _("Change"), _("Verdict")]
    header += [_("Step time"), _("Step change"), _("Step verdict")]
    yield Section(_("Cases"), [Table(header, rows, whole=True, widest=None)], queries=["step/kinds"])


def _kind_rows(row: CaseRow, case: CaseComparison, metric: str, _: Translator) -> Iterator[Row]:
    def believed(
        own: Judged[Any] | None, whole: Judged[Any] | None, by_the_gate: Judged[Any] | None
    ) -> list[Content]:
        is_doubted = whole and by_the_gate and by_the_gate.verdict != whole.verdict
        return _judged(own.withheld(own.reason) if own and is_doubted else own, _)

    for name, own in case.deciding_kinds.items():
        step = believed(None if metric == "step" else own.step_time, case.step_time, row.step_time)
        yield Row([name, *[""] * 5, *believed(own, case, row.kernel_time), *step])


def regressions(result: Gate, _: Translator) -> Iterator[Block]:
    if result.comparison:
        entries = case_entries(result.regressions, result.comparison, _, all_news=True)
        hint = _("To see another in full: tracepipe report --compare BASE HEAD --case NAME")
        title = _("Kernels behind the regressions")
        yield Section(title, [structs.replace(entries, hint=hint)], weight="further")
        blamed = {case.case for case in result.regressions}
        others = sorted(
            (c for c in result.comparison.cases if c.case not in blamed), key=lambda c: common.natural(c.case)
        )
        briefly = [
            structs.replace(e, full=(), news=False, is_open=False)
            for e in case_entries(others, result.comparison, _).entries
        ]
        yield Section(_("Other cases"), [Entries(briefly, light=True)], weight="detail")


def shapes(result: Gate, _: Translator) -> Iterator[Block]:
    """Lists shapes that changed differently in cases that passed, where one's gain may hide another's loss."""
    told = {case.case for case in result.regressions}
    lines = [
        f"{case}, {shorten(row.op_type, 80)}: {sentences.by_shape(row, _)}"
        for case, rows in result.moved_by_shape.items()
        for row in rows
        if case not in told
    ]
    if lines:
        yield Section(_("Shapes that moved differently"), [Notes(lines, whole=True)])


SECTIONS = (environment, checks, waivers, cases, shapes, regressions)


def _badge(outcome: str, _: Translator, *, loud: bool = False) -> Cell:
    tone, sign = _LOOKS.get(outcome, ("plain", ""))
    word = outcome_word(outcome, _)
    return cells.badge(tone, word.upper() if loud and outcome in ("fail", "inconclusive") else word, sign)


def _milliseconds(us: float | None) -> Cell:
    return cells.number(us and us / 1000, ",.3f" if us and us >= 1000 else ".4f")


def _judged(figure: Judged[float | None] | None, _: Translator) -> list[Content]:
    if figure is None:
        return [None] * 3
    times = cells.join(cells.time(figure.base_us), cells.time(figure.head_us), by=" → ")
    return [times, cells.change(figure.change), common.verdict_badge(figure.verdict, _)]


def outcome_word(outcome: str, _: Translator) -> str:
    return {
        "pass": _("pass"),
        "fail": _("fail"),
        "inconclusive": _("inconclusive"),
        "warning": _("warning"),
        "waived": _("waived"),
        "not checked": _("not checked"),
    }[outcome]


def headline(result: Gate, _: Translator) -> str:
    names = dict(zip(("base", "head"), common.short_names(result.base.name, result.head.name), strict=True))
    deciding = _.listed(_(_SUBJECTS[check.name]) for check in result.checks if check.result == result.result)
    if result.result == "fail":
        return _("FAIL: {head} against {base} fails on {checks}.", checks=deciding, **names)
    if result.result == "inconclusive":
        return _("INCONCLUSIVE: {head} against {base} is undecided on {checks}.", checks=deciding, **names)
    unchecked = sum(check.result == "not checked" for check in result.checks)
    waived = [_(_SUBJECTS[c.name]) for c in result.checks if any(f.waiver for f in c.findings)]
    if waived:
        return _("PASS: {head} against {base}, with waivers for {checks}.", checks=_.listed(waived), **names)
    if unchecked:
        return _("PASS: {head} against {base}, with {count} check(s) not made.", count=unchecked, **names)
    return _("PASS: {head} against {base}.", **names)


def notes(result: Gate, _: Translator) -> list[str]:
    """Returns the notes under the checklist, such as the policy file and the metric."""
    lines = []
    if result.policy_file:
        lines.append(_("Policy: {file}.", file=result.policy_file))
    if result.strict:
        lines.append(_("Strict: any median that is worse than the parent's fails, whatever the noise."))
    if result.comparison and (metric := result.comparison.settings.metric) != "kernel":
        lines.append(
            _("In place of kernel time, {metric} was compared.", metric=sentences.metric_name(metric, _))
        )
    if unread := sorted({*result.base.not_read, *result.head.not_read}):
        lines.append(_("Kept but not read, as their format is unknown: {files}.", files=listing(unread)))
    if result.comparison:
        lines += [_(caveat.message) for caveat in result.comparison.caveats if caveat.code == Input.SYNTHETIC]
    return lines


def finding_lines(check: Check, _: Translator, most: int | None = None) -> list[str]:
    """Returns a line for each finding. If there are more than `most`, those with the same message share a line."""
    findings = check.findings
    if most is not None and len(findings) > most:
        subjects: dict[Remark, list[str]] = {}
        for finding in findings:
            subjects.setdefault(replace(finding, subject=None), []).append(finding.subject or "")
        findings = tuple(replace(f, subject=listing(filter(None, own), most)) for f, own in subjects.items())
    lines = [_finding_line(finding, check, _) for finding in findings[:most]]
    if rest := len(findings) - len(lines):
        lines.append(_("{count} more; see --format json.", count=rest))
    return lines


def waiver_lines(result: Gate, _: Translator) -> list[str]:
    return [
        _(
            "{check}, {subject}: {reason} ({count} finding(s) waived)",
            check=waiver.check,
            subject=waiver.subject or "*",
            reason=waiver.reason,
            count=waiver.used,
        )
        for waiver in result.waivers
    ]


def _worded(text: str, check: Check, result: Gate, _: Translator) -> str:
    """Makes a finding's subject readable: shortens a selector that is a path, and translates a setting's key."""
    if check.name == "traceable":
        names = result.base.name, result.head.name
        short = dict(zip(names, common.short_names(*names), strict=True))
        return re.sub("|".join(map(re.escape, sorted(names, key=len)[::-1])), lambda m: short[m[0]], text)
    return _KEY.sub(lambda key: _.term(key[0]), text) if check.name == "comparable" else text


def _needs_a_list(check: Check) -> bool:
    """Whether a check has more than its row can show: several messages, over three subjects, or a waiver's reason."""
    findings = check.findings
    if len({finding.message for finding in findings}) > 1 or any(finding.waiver for finding in findings):
        return True
    return len(findings) > 3 and check.result != "not checked"


def _shown(row: Setting) -> bool:
    return (
        row.key not in _PRIVATE
        and not row.key.startswith("path.")
        and (row.differs or not row.key.startswith("env."))
    )


def _finding_line(finding: Remark, check: Check, _: Translator) -> str:
    line = f"{finding.subject}: {_(finding.message)}" if finding.subject else _(finding.message)
    if finding.waiver:
        return f"{line} {_('Waived: {reason}', reason=finding.waiver)}"
    return line if finding.result == check.result else f"({outcome_word(finding.result, _)}) {line}"
