"""The options that `ab` and `bisect` share."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tracepipe.capture.options import Options
from tracepipe.cli import capture
from tracepipe.cli.options import POSITIVE, Command, Within, filing_options, repo_option
from tracepipe.errors import TracepipeError

if TYPE_CHECKING:
    from tracepipe.records import Filing

_CAPTURES = set(Options.__struct_fields__) - {"command", "repeat", "repos"}


class Experiment(click.Command):
    """Takes capture's options too. What follows `--` is the user's command, passed as `words`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [param for param in capture.command.params if param.name in _CAPTURES]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["words"] = tuple(args[split + 1 :])
        return rest


_OPTIONS = (
    click.option(
        "--build", metavar="COMMAND", help="Shell command that builds a revision, run once in its checkout."
    ),
    click.option(
        "--max-repeats",
        type=POSITIVE,
        metavar="N",
        help="Give up on a comparison after N runs of each side.  [default: 12]",
    ),
    click.option(
        "--repeat", type=POSITIVE, metavar="N", help="Run each side at least N times.  [default: 3]"
    ),
    click.option(
        "--timeout",
        type=Within(click.FloatRange(0, 10**6, min_open=True)),
        metavar="SECONDS",
        help="Time limit for each build and each run.",
    ),
    click.option(
        "--fresh", is_flag=True, help="Start again, and do not resume an interrupted run of this command."
    ),
)


def experiment_options(command: Command) -> Command:
    """Passes `request` and `repeats`."""

    @filing_options()
    @repo_option
    @functools.wraps(command)
    def wrapper(
        words: tuple[str, ...],
        build: str | None,
        max_repeats: int | None,
        repeat: int | None,
        timeout: float | None,
        fresh: bool,
        filing: Filing,
        **options: Any,
    ) -> Any:
        from tracepipe.experiment.rounds import Repeats
        from tracepipe.experiment.variants import Request, is_bench

        if repeat and max_repeats and repeat > max_repeats:
            raise click.UsageError("--repeat is the least number of runs, so it cannot exceed --max-repeats.")
        if filing.commit and words:
            raise click.UsageError("Leave out --commit: each revision's runs are stored under its own.")
        repeats = Repeats(repeat or Repeats().least, max_repeats or max(Repeats().most, repeat or 0))
        if click.get_current_context().params.get("module"):
            options["module_ranges"] = True
        capturing = Options(words, repeat=1, **{name: options.pop(name) for name in (*_CAPTURES, "repos")})
        # Now, not after hours of builds and runs.
        capturing.check(
            "msprof" if capturing.msprof_flags and capturing.profiler == "auto" else capturing.profiler
        )
        _check_output(options["output"])
        if any(
            is_bench(command) for command in (words, [options.get("base") or ""], [options.get("head") or ""])
        ):
            _refuse_captures_options()
        request = Request(capturing, filing, build, timeout, fresh, options["output"])
        return command(request=request, repeats=repeats, **options)

    for option in reversed(_OPTIONS):
        wrapper = option(wrapper)
    return wrapper


def _check_output(output: str | None) -> None:
    if output in (None, "-"):
        return
    file = Path(output).absolute()
    nearest = next(filter(Path.exists, (file, *file.parents)))
    if nearest.is_dir() == (nearest == file) or not os.access(nearest, os.W_OK):
        raise TracepipeError(f"{output}: cannot write there. Name another file with -o.")


def _refuse_captures_options() -> None:
    context = click.get_current_context()
    for param in context.command.params:
        is_given = context.get_parameter_source(param.name or "") == ParameterSource.COMMANDLINE
        if is_given and param.name in _CAPTURES | {"backend", "case"}:
            raise click.UsageError(
                f"{param.opts[0]} does not reach `tracepipe bench`, which does its own profiling. "
                "Put bench's own options after the word bench."
            )
