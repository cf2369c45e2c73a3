"""The options of commands that compare runs."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any

import click

from tracepipe.cli.options import COUNT, Command

# As many as a page shows in full.
TIMELINES_ON_A_PAGE = 12

expect_option = click.option(
    "--expect",
    metavar="KERNELS",
    help="Check the kernels of one iteration, as in 'Muls×2 + Add×1' (or x for ×).",
)
step_kind_option = click.option(
    "--step-kind",
    metavar="NAME",
    help="Look only at the steps of one kind, such as prefill or decode. `tracepipe show` lists a run's kinds.",
)
module_option = click.option(
    "--module",
    metavar="PATTERN",
    help="Count only the kernels of this part of the model, as in layers.3, 'layers.*.mlp' or backward.",
)
fusion_patterns_option = click.option(
    "--fusion-patterns",
    multiple=True,
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="TOML file of further kernel names: fused kernels, and the blocks of a model.",
)


class Fraction(click.ParamType):  # type: ignore[type-arg]
    """`2%` or `0.02`. A bare 2 could be either, so it is refused."""

    name = "PERCENT"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip()
        try:
            fraction = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            self.fail(f"{text!r} is not a number. Write 2% or 0.02.", param, ctx)
        if not 0 <= fraction < (100 if text.endswith("%") else 1):
            self.fail(
                f"{text!r} is not a fraction. For a percentage, write {text.lstrip('-').rstrip('%')}%.",
                param,
                ctx,
            )
        return fraction


_COUNT = r"[1-9]\d{0,9}"


def _iterations(
    _ctx: click.Context, _param: click.Parameter, text: str | None
) -> tuple[int, int] | dict[str, int] | None:
    if text is None:
        return None
    if counts := re.fullmatch(rf"({_COUNT})(?:[,:] ?({_COUNT}))?", text):
        return int(counts[1]), int(counts[2] or counts[1])
    named = [re.fullmatch(rf"(.+)=({_COUNT})", part.strip()) for part in text.split(",")]
    by_name = {part[1]: int(part[2]) for part in named if part}
    if len(by_name) < len(named):
        raise click.BadParameter(
            "write a count for both sides, or BASE,HEAD as in 10,8, or one for each backend as in torch=700,ascendc=700"
        )
    return by_name


_OPTIONS = (
    click.option(
        "--metric",
        type=click.Choice(["kernel", "busy", "span", "step"]),
        help="kernel: the sum of kernel times. busy: time with a kernel running. span: first start to last end. "
        "step: the step time.  [default: kernel]",
    ),
    click.option(
        "--unit",
        type=click.Choice(["auto", "step", "iteration", "run"]),
        help="Compare the time of one step, one iteration or the whole run.  [default: auto]",
    ),
    click.option(
        "--iterations",
        metavar="COUNTS",
        callback=_iterations,
        help="How often each profile called the code, where it does not show that: N, or BASE,HEAD, or BACKEND=N,...",
    ),
    click.option(
        "--skip-steps",
        type=COUNT,
        metavar="N",
        help="Leave out the first N steps or iterations that were recorded.",
    ),
    click.option(
        "--exclude",
        multiple=True,
        metavar="PATTERN",
        help="Leave out kernels by name or type (* is a wildcard), or by name=, type=, shape= and range=.",
    ),
    module_option,
    step_kind_option,
    click.option("--keep-markers", is_flag=True, help="Count CANN-Bench's marker kernels too."),
    click.option(
        "--threshold", type=Fraction(), help="Smallest change that is called slower or faster.  [default: 2%]"
    ),
    click.option(
        "--margin",
        type=Fraction(),
        help="A change this large must be ruled out to say unchanged.  [default: 5%]",
    ),
    click.option("--noise", type=Fraction(), help="Noise assumed where a side has one run.  [default: 3%]"),
    fusion_patterns_option,
)
_THRESHOLDS = ("threshold", "margin", "noise")
_OTHERS = (
    "metric",
    "unit",
    "iterations",
    "skip_steps",
    "exclude",
    "module",
    "step_kind",
    "keep_markers",
    "fusion_patterns",
)


def comparison_options(command: Command) -> Command:
    """Passes `chosen`: the options that were given, as keywords for `Settings.with_options`."""

    @functools.wraps(command)
    def wrapper(**options: Any) -> Any:
        given = {name: options.pop(name) for name in (*_THRESHOLDS, *_OTHERS)}
        return command(
            chosen={k: v for k, v in given.items() if v is not None and v is not False and v != ()}, **options
        )

    for option in reversed(_OPTIONS):
        wrapper = option(wrapper)
    return wrapper
