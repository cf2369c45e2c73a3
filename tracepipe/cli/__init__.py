"""The `tracepipe` command. Each subcommand is a module that is imported only when it runs."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from tracepipe import __version__
from tracepipe.errors import CacheWarning, TracepipeError
from tracepipe.lean import collect_less_garbage, keep_out_heavy_imports

BAD_INPUT = 2
# EX_SOFTWARE of sysexits.h. Python's own 1 would read as a failed gate.
CRASHED = 70
INTERRUPTED = 130
PIPE_CLOSED = 141

COMMANDS = {
    "capture": "Profile a script, or a running vLLM or SGLang server.",
    "ingest": "Store profiles that already exist.",
    "show": "Print what to fix first in a run, and what each fix gains.",
    "whatif": "Predict the step after a fix, and what then limits it.",
    "report": "Write a page: a run, a comparison, backends or a history.",
    "ab": "Run two revisions in turn, and say whether one is slower.",
    "gate": "Decide whether a change may merge; the exit status says.",
    "bisect": "Find the commit that made it slower.",
    "bench": "Time a workload under each compile backend.",
    "score": "Score operators against a CANN-Bench baseline or a GPU.",
    "baseline": "Write a CANN-Bench baseline file from stored runs.",
    "runs": "List stored runs.",
    "query": "Run SQL, or a named query, over stored runs.",
    "rm": "Remove runs, or what an interrupted ingest left behind.",
    "doctor": "Check what capture needs on this machine.",
}
_REPORTS = {"compare": "--compare BASE HEAD", "matrix": "--matrix", "history": "--history"}


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """A failed cache write is told once, and without Python's file name and line of source."""
    show_others, is_told = warnings.showwarning, False

    def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
        nonlocal is_told
        if category is not CacheWarning:
            show_others(message, category, *place)
        elif not is_told:
            from tracepipe.cli.options import say

            say(f"Warning: {message}")
            is_told = True

    with warnings.catch_warnings():
        warnings.simplefilter("always", CacheWarning)
        warnings.showwarning = show  # type: ignore[assignment]
        yield


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"tracepipe.cli.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _REPORTS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Use: tracepipe report {_REPORTS[args[0]]}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        # Caught here because click would exit with 1, which means "the gate failed".
        try:
            with _plain_warnings():
                return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(PIPE_CLOSED)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except (TracepipeError, OSError) as error:
            from tracepipe.cli.options import say

            say(f"Error: {error}")
            ctx.exit(BAD_INPUT)
        except EOFError as error:
            # click would take it for Ctrl-D at a prompt.
            raise RuntimeError("unexpected end of data") from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.option("--store", metavar="DIR", help="Where runs are kept; every command also takes it.")
@click.version_option(__version__, prog_name="tracepipe")
def main(store: str | None) -> None:
    """Did it get slower, why, and what is worth fixing first?

    Answers from the profiles of msprof and torch_npu, for a training job, a server or one kernel.

    \b
    Example:
      tracepipe capture --label today -- python train.py
      tracepipe show today                    # what to fix first, and the plan
      tracepipe whatif today --fix 1          # the step after that fix
      tracepipe report --compare old/ new/    # two folders of profiles
    """


def run() -> None:
    """The console script."""
    keep_out_heavy_imports()
    collect_less_garbage()
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        main(prog_name="tracepipe")
    except Exception:
        import traceback

        from tracepipe.cli.options import say

        say(
            f"{traceback.format_exc()}\n"
            f"tracepipe {__version__} crashed. This is a bug in tracepipe, and says nothing about your code. "
            "Stored runs are intact. Please report it, with the command you ran and the lines above."
        )
        sys.exit(CRASHED)
