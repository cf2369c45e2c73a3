from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tracepipe.capture.options import COUNTER_GROUPS, DEFAULT_COUNTERS, DEFAULT_STEPS, DEFAULT_WARMUP, Options
from tracepipe.capture.server.options import DEFAULT_WAIT_S, KEY_VARIABLE, ServerOptions
from tracepipe.cli.options import COUNT, POSITIVE, Within, filing_options, repo_option, say, store_option

if TYPE_CHECKING:
    from tracepipe.records import Filing
    from tracepipe.store.catalog import Catalog

_SECONDS = Within(click.FloatRange(0, 10**6, min_open=True))
_OF_SCRIPTS, _OF_SERVERS = set(Options.__struct_fields__), set(ServerOptions.__struct_fields__)


@click.command(context_settings={"allow_interspersed_args": False, "show_default": True})
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND...")
@click.option(
    "--profiler",
    type=click.Choice(["auto", "torch_npu", "msprof", "msprof-op", "torch"]),
    default="auto",
    help="auto picks torch_npu, torch or msprof by what the command uses. msprof-op looks inside each kernel.",
)
@click.option("--repeat", type=POSITIVE, default=1, metavar="N", help="Run the command N times.")
@filing_options()
@click.option(
    "--warmup",
    type=COUNT,
    metavar="N",
    help=f"Steps to run before those that are measured.  [default: {DEFAULT_WARMUP}]",
)
@click.option("--steps", type=POSITIVE, metavar="N", help=f"Steps to measure.  [default: {DEFAULT_STEPS}]")
@click.option(
    "--step-on",
    type=click.Choice(["auto", "script", "optimizer", "module", "none"]),
    default="auto",
    help="What ends a step. script is tracepipe.step(); none records the whole run.",
)
@click.option("--stop", is_flag=True, help="End the command once its steps are recorded.")
@click.option(
    "--level", type=Within(click.IntRange(0, 2)), default=1, metavar="0|1|2", help="Ascend profiler level."
)
@click.option(
    "--counters",
    type=click.Choice([*COUNTER_GROUPS, "none"]),
    metavar="GROUP",
    help=f"AI Core counters: {', '.join(COUNTER_GROUPS)} or none.  [default: {DEFAULT_COUNTERS}]",
)
@click.option("--stacks", is_flag=True, help="Record Python stacks.")
@click.option(
    "--module-ranges/--no-module-ranges",
    default=False,
    help="Record which nn.Module launched each kernel. It slows the host, so idle time is then not judged.",
)
@click.option("--memory", is_flag=True, help="Record memory use.")
@click.option(
    "--msprof-flag", "msprof_flags", multiple=True, metavar="--NAME=VALUE", help="Pass on to msprof."
)
@repo_option
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where each repeat's raw output gets a folder.  [default: raw/ in the store]",
)
@click.option(
    "--parse-timeout",
    "parse_timeout_s",
    type=_SECONDS,
    default=1800,
    metavar="SECONDS",
    help="Time limit for the vendor's parser.",
)
@click.option(
    "--server",
    "url",
    metavar="URL",
    help=f"Profile this running vLLM or SGLang server, with COMMAND as its load. Its key is read from ${KEY_VARIABLE}.",
)
@click.option(
    "--profile-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder where the server writes its profiles.",
)
@click.option(
    "--seconds", type=_SECONDS, metavar="N", help="Profile the server for N seconds, with no COMMAND."
)
@click.option(
    "--ranks",
    type=POSITIVE,
    metavar="N",
    help="How many of the server's ranks write to that folder.  [default: all]",
)
@click.option(
    "--wait",
    "wait_s",
    type=_SECONDS,
    default=DEFAULT_WAIT_S,
    metavar="SECONDS",
    help="Give up on the server's files once they have not changed for this long.",
)
@click.option(
    "--python",
    metavar="PATH",
    help="A Python with torch_npu, to parse what the server left raw.  [default: this one, else python]",
)
@store_option
def command(store: Catalog, filing: Filing, **options: Any) -> None:
    """Run an unmodified command under a profiler, or profile a server, and store the result.

    \b
    Example:
      tracepipe capture --label pr --repeat 3 -- python train.py
      tracepipe capture --server http://localhost:8000 --profile-dir /data/prof --seconds 5
    """
    context = click.get_current_context()
    if options["url"] is None:
        from tracepipe.capture.command import capture

        if flags := _given(context, _OF_SERVERS - _OF_SCRIPTS):
            context.fail(f"Add --server URL, or leave out {flags}.")
        if not options["command"]:
            context.fail("Missing argument '-- COMMAND...'. Or profile a running server with --server URL.")
        context.exit(capture(store, Options(**{name: options[name] for name in _OF_SCRIPTS}), filing, say))
    from tracepipe.capture.server.command import capture_server

    if flags := _given(context, _OF_SCRIPTS - _OF_SERVERS):
        context.fail(f"A server's profiler has its own settings, so --server cannot honour {flags}.")
    if options["profile_dir"] is None:
        context.fail("--server needs --profile-dir DIR: the folder where the server writes its profiles.")
    if bool(options["command"]) == (options["seconds"] is not None):
        context.fail("--server needs either --seconds N or a load after --, and not both.")
    asked = ServerOptions(**{name: options[name] for name in _OF_SERVERS})
    context.exit(capture_server(store, asked, filing, say))


def _given(context: click.Context, names: set[str]) -> str:
    return ", ".join(
        param.opts[0]
        for param in context.command.params
        if param.name in names and context.get_parameter_source(param.name) == ParameterSource.COMMANDLINE
    )
