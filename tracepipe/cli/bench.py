"""`tracepipe bench`."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.options import filing_options, output_options, repo_option, say, store_option

if TYPE_CHECKING:
    from tracepipe.records import Filing, Run
    from tracepipe.store.catalog import Catalog


@click.command("bench", context_settings={"show_default": True})
@click.argument("words", nargs=-1, required=True, metavar="FILE")
@click.option(
    "--backend",
    "backends",
    multiple=True,
    metavar="NAME...",
    help="eager, aot_eager, inductor, inductor-triton-experimental, inductor-mlir, inductor-dvm, "
    "inductor-ascendc, npugraphs, npugraph_ex, torchair-ge, cudagraphs, or all that this machine has.  "
    "[default: all]",
)
@click.option("--case", "cases", multiple=True, metavar="NAME", help="Run only this case of the file.")
@click.option("--backend-file", type=Path, metavar="TOML", help="A file that defines more backends.")
@click.option(
    "--device",
    type=click.Choice(["npu", "cuda", "cpu"]),
    help="Device to run on.  [default: the first one present]",
)
@click.option(
    "--warmup",
    default=5,
    metavar="N",
    help="Steps (calls) to run before those that are measured, after the one that compiles.",
)
@click.option("--steps", default=20, metavar="N", help="Steps (calls) to measure.")
@click.option("--repeat", default=3, metavar="N", help="Processes for each case and backend.")
@click.option(
    "--cache", type=click.Choice(["cold", "warm"]), default="cold", help="State of the compile caches."
)
@click.option(
    "--timeout", "timeout_s", default=3600, type=float, metavar="SECONDS", help="Limit for each process."
)
@click.option("--rtol", type=float, help="Relative tolerance against eager.  [default: by dtype]")
@click.option("--atol", type=float, help="Absolute tolerance against eager.  [default: by dtype]")
@repo_option
@filing_options(without=("backend", "case"))
@output_options("text", "json", "markdown", "html")
@store_option
def command(
    words: tuple[str, ...],
    backends: tuple[str, ...],
    cases: tuple[str, ...],
    backend_file: Path | None,
    repos: tuple[Path, ...],
    filing: Filing,
    store: Catalog,
    format: str | None,
    output: str | None,
    lang: str,
    **settings: Any,
) -> None:
    """Time FILE's `workload(device)` under each compile backend, check it against eager, and store the runs.

    `workload` returns `(callable, args)`. Further cases are functions named `workload_<case>`.

    \b
    Example:
      tracepipe bench examples/linear_gelu.py --backend eager aot_eager inductor
    """
    from tracepipe.analysis.matrix.bench import bench_result
    from tracepipe.capture.bench.messages import Settings, Source
    from tracepipe.capture.bench.plan import make_plan
    from tracepipe.capture.bench.scheduler import Scheduler
    from tracepipe.cli.output import emit

    file, names = _file_and_backends(words, backends)
    runs: list[Run] = []
    with _interruptible():
        files = [backend_file] if backend_file else []
        plan = make_plan(Source(file.absolute()), names, cases, files, Settings(**settings))
        try:
            for run in Scheduler(store, plan, filing, repos, say).runs():
                runs.append(run)
        except KeyboardInterrupt:
            if runs:
                say(f"Runs finished and stored: {len(runs)}.")
                emit(bench_result(store, runs), format, output, lang)
            raise
    emit(bench_result(store, runs), format, output, lang)


def _file_and_backends(words: tuple[str, ...], backends: tuple[str, ...]) -> tuple[Path, list[str]]:
    """click gives an option one word, so the rest of `--backend a b c` arrives beside FILE."""
    file = next((word for word in words if word.endswith(".py")), words[0])
    rest = [word for word in words if word != file]
    if rest and (not backends or any(word.endswith(".py") for word in rest)):
        raise click.UsageError(f"Unexpected {rest[0]!r}. Give one FILE, and name backends after --backend.")
    names = [name.strip() for word in [*backends, *rest] for name in word.split(",") if name.strip()]
    return Path(file), names if backends else ["all"]


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """A scheduler's SIGTERM ends a bench as Ctrl-C does: with its results shown and its caches removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
