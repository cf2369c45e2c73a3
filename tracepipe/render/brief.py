"""`--format brief`: a result's JSON cut down to the answer. Keys and list items are dropped, but never changed."""

from __future__ import annotations

from typing import Any


class Keep:
    """Which keys of an object to keep. A list keeps only its `first` items.

    `Keep("a b", c=Keep("d"))` keeps `a` and `b` whole, and only `d` of `c`.
    """

    def __init__(self, whole: str, first: int | None = None, /, **parts: Keep) -> None:
        self.keys: dict[str, Keep | None] = {**dict.fromkeys(whole.split()), **parts}
        self.first = first

    def of(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.of(item) for item in value[: self.first]]
        if value is None:
            return None
        return {
            key: part.of(value[key]) if part else value[key]
            for key, part in self.keys.items()
            if key in value
        }


_JUDGED = "verdict provisional base_us head_us change interval"
_PROBLEMS = Keep("code severity message")
# Only lists that come largest first are cut short. A verdict or a doubt is never left out.
_CAUSES = {
    "operators": Keep("op_type delta_us cause base_us head_us", 5),
    "fallbacks": Keep("op_type delta_us advice"),
}
_CASE = Keep(
    f"case unit outcome {_JUDGED} reason repeats_needed fallbacks_unknown",
    clock=Keep(f"{_JUDGED} late", parts=Keep("part delta_us")),
    step_kinds=Keep("name verdict base_us head_us change clock_verdict clock_change decides"),
    **_CAUSES,
    fusions=Keep("direction before after saved_us confidence"),
    caveats=_PROBLEMS,
)
_RUN = Keep(
    "run_id label commit backend case unit units step_us host_bound expectation",
    step_kinds=Keep("name steps share step_us kernel_time_us tokens", findings=Keep("code saving_us")),
    findings=Keep("code title advice saving_us pause_us ranks op_types"),
    plan=Keep("code step_us gain_us"),
    not_checked=Keep("code reason"),
    problems=_PROBLEMS,
)
_STANDING = Keep("verdict provisional speedup interval slower_kinds faster_kinds")
_CELL = Keep("backend status message unit time_us notes", device=_STANDING, step=_STANDING, clock=_STANDING)
_SHIFTS = Keep(
    "revision after direction lasting before_us after_us change candidates untested step_cause",
    **_CAUSES,
    caveats=_PROBLEMS,
)
# By a result's VIEW.
BRIEFS = {
    "run": Keep("selector", runs=_RUN),
    "compare": Keep("outcome verdict clock_verdict base head repeats", cases=_CASE),
    "gate": Keep(
        "result repeats policy_file waivers",
        checks=Keep("name result message"),
        regressions=_CASE,
    ),
    "whatif": Keep(
        "run_id label case unit changes measured_us replayed_us predicted_us step_kinds assumptions",
        problems=_PROBLEMS,
    ),
    "matrix": Keep(
        "headline baseline",
        rows=Keep("case", cells=_CELL),
        caveats=_PROBLEMS,
        notes=Keep("number code severity message"),
    ),
    "history": Keep(
        "headline",
        series=Keep(
            "case backend step_kind metric summary",
            shifts=_SHIFTS,
            step=Keep("summary", shifts=_SHIFTS),
            caveats=_PROBLEMS,
        ),
        caveats=_PROBLEMS,
    ),
}
