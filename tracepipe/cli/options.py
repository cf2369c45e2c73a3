"""Options and output that several commands share, so that each has one spelling."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
# Where `--all` leaves its value in the context, for `emit`.
WHOLE_TEXT = "tracepipe.whole_text"


class Within(click.ParamType):  # type: ignore[type-arg]
    """A range that is checked, but that `--help` does not print."""

    name = "N"

    def __init__(self, limits: click.IntRange | click.FloatRange) -> None:
        self._limits = limits

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self._limits.convert(value, param, ctx)


COUNT = Within(click.IntRange(0, 10**9))
POSITIVE = Within(click.IntRange(1))

repo_option = click.option(
    "--repo",
    "repos",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Git repository of the code under test, to record its commit. The first gives --commit.  [default: .]",
)


def say(message: str) -> None:
    """Progress, warnings and errors go to standard error, with control characters made harmless."""
    from tracepipe.render.escape import printable

    click.echo(printable(message, keep="\n"), err=True)


def store_option(command: Command) -> Command:
    """Adds `--store`, and passes `store`: a `Catalog`. Opening one writes nothing."""

    @click.option(
        "--store",
        metavar="DIR",
        help="Folder or s3://bucket/prefix where runs are kept.  [default: $TRACEPIPE_STORE, else .tracepipe]",
    )
    @functools.wraps(command)
    def wrapper(store: str | None, **options: Any) -> Any:
        from tracepipe.store.catalog import Catalog

        location = store or click.get_current_context().find_root().params.get("store")
        return command(store=Catalog.open(location), **options)

    return wrapper


def _tags(_ctx: click.Context, _param: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair[1:]:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def filing_options(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Adds `--label`, `--commit`, `--backend`, `--case` and `--tag`, and passes `filing`."""
    helps = {
        "label": "Name to store the runs under.",
        "commit": "Commit of the code under test.",
        "backend": "Backend that ran, such as eager or inductor.",
        "case": "Workload that ran. Runs are compared case by case.",
    }
    names = [name for name in helps if name not in without]

    def decorate(command: Command) -> Command:
        @click.option(
            "--tag",
            multiple=True,
            metavar="KEY=VALUE",
            callback=_tags,
            help="An extra tag to select runs by.",
        )
        @functools.wraps(command)
        def wrapper(tag: dict[str, str], **options: Any) -> Any:
            from tracepipe.records import Filing

            filing = Filing(tags=tag, **{name: options.pop(name) for name in names})
            return command(filing=filing, **options)

        for name in reversed(names):
            wrapper = click.option(f"--{name}", help=helps[name])(wrapper)
        return wrapper

    return decorate


def output_options(*formats: str, lang: bool = True) -> Callable[[Command], Command]:
    """Adds `--format` (None unless given), `-o` and `--lang`. Pass the three on to `emit`.

    A command that has a page also gets `--all`.
    """

    def decorate(command: Command) -> Command:
        if lang:
            languages = click.Choice(["en", "zh"])
            command = click.option(
                "--lang", type=languages, default="en", show_default=True, help="Language of the output."
            )(command)
        if "html" in formats:
            command = click.option(
                "--all",
                is_flag=True,
                expose_value=False,
                callback=lambda ctx, _param, value: ctx.meta.update({WHOLE_TEXT: value}),
                help="Print every section and row, not only the answer.",
            )(command)
        command = click.option(
            "-o", "--output", metavar="FILE", help="Write to FILE, whose ending sets the default format."
        )(command)
        return click.option(
            "--format", type=click.Choice(formats), help=f"Form of the output.  [default: {formats[0]}]"
        )(command)

    return decorate
