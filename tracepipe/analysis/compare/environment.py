"""Where the sides ran, and which differences could explain a change."""

from __future__ import annotations

from collections.abc import Sequence

from tracepipe.analysis.compare.comparison import Setting
from tracepipe.phrases import listing, phrase
from tracepipe.problems import Comparing, Problem
from tracepipe.records import Run

# The environment keys that affect timing, under the caveat that a difference raises. All `env.*` keys do too.
_TIMING = {
    Comparing.DIFFERENT_CHIP: ("chip", "chip_family", "ai_cores", "ai_core_mhz"),
    Comparing.DIFFERENT_CANN: ("cann",),
    Comparing.DIFFERENT_DRIVER: ("driver", "driver_build", "cuda"),
    Comparing.DIFFERENT_TORCH: ("torch", "torch_npu", "triton", "python"),
    Comparing.DIFFERENT_PROFILER_LEVEL: ("profiler_level",),
    Comparing.DIFFERENT_PROFILER: (
        "profiler",
        "counters",
        "stacks",
        "memory_profiling",
        "profiler_options",
        "msprof_flags",
        "module_ranges",
    ),
    Comparing.DIFFERENT_DEVICES: ("visible_devices",),
    Comparing.DIFFERENT_PROTOCOL: ("cache", "threads", "warmup", "step_source"),
}
_CODES = {key: code for code, keys in _TIMING.items() for key in keys}
PROFILER_SETTINGS = (*_TIMING[Comparing.DIFFERENT_PROFILER_LEVEL], *_TIMING[Comparing.DIFFERENT_PROFILER])
_UNSET = "(unset)"


def settings_of(base: Sequence[Run], head: Sequence[Run]) -> tuple[Setting, ...]:
    """Everything that either side recorded, differences first."""
    left, right = _facts(base), _facts(head)
    # Only a variable that is set is recorded, so one that is absent was unset, if both looked for the same ones.
    same_recorder = all(
        ("command" in left) == ("command" in right) and "profiler_level" in side for side in (left, right)
    )
    same_recorder |= "command" in left and "command" in right
    rows = []
    for key in dict.fromkeys([*left, *right]):
        absent = _UNSET if key.startswith("env.") and same_recorder else None
        a, b = left.get(key, absent), right.get(key, absent)
        rows.append(Setting(key, a, b, None not in (a, b) and a != b))
    return tuple(sorted(rows, key=lambda row: (not row.differs, row.key.count(".") > 0, row.key)))


def affects_timing(setting: Setting) -> bool:
    return setting.differs and (setting.key in _CODES or setting.key.startswith("env."))


def environment_caveats(differences: Sequence[Setting]) -> list[Problem]:
    return [
        _CODES.get(row.key, Comparing.DIFFERENT_VARIABLE).problem(
            phrase(
                "The sides differ in {what}: {base} against {head}.",
                what=row.key.removeprefix("env.")
                if "." in row.key or row.key == "torch_npu"
                else row.key.replace("_", " ").replace("cann", "CANN"),
                base=row.base,
                head=row.head,
            ),
        )
        for row in differences
    ]


def _facts(runs: Sequence[Run]) -> dict[str, str]:
    values: dict[str, set[str]] = {}
    for run in runs:
        filed = {"label": run.filing.label, "commit": run.filing.commit, "backend": run.filing.backend}
        for key, value in {**filed, **run.environment}.items():
            if value:
                values.setdefault(key, set()).add(value)
    return {key: listing(sorted(found), 4) for key, found in values.items()}
