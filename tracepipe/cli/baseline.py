from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from tracepipe.cli.options import say, store_option
from tracepipe.cli.score import naming_options
from tracepipe.errors import TracepipeError

if TYPE_CHECKING:
    from tracepipe.analysis.score.batches import Naming
    from tracepipe.store.catalog import Catalog


@click.command()
@click.argument("selector")
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The JSON file to write, or to merge into.",
)
@click.option("--skip-existing", is_flag=True, help="Keep the times that the file already has.")
@click.option(
    "--force",
    is_flag=True,
    help="Write even if a case has no reliable time, or the file is for another chip.",
)
@naming_options
@store_option
def command(
    selector: str,
    output: Path,
    skip_existing: bool,
    force: bool,
    naming: Naming,
    chip: str | None,
    rules: str | None,
    store: Catalog,
) -> None:
    """Write the device times of stored runs as a CANN-Bench baseline, keeping all else that FILE holds.

    \b
    Example:
      tracepipe baseline reports/prof_data -o tasks/metadata/910b2.json --skip-existing
    """
    from tracepipe.analysis.score.collect import collect
    from tracepipe.cli.selecting import select
    from tracepipe.phrases import listing
    from tracepipe.readers.cann_bench import parse_baseline
    from tracepipe.readers.text import read_text
    from tracepipe.render.escape import printable

    (selection,) = select(store, selector)
    target = Path(os.path.realpath(output))
    if target.exists() and not target.is_file():
        raise TracepipeError(f"{output}: not a regular file. Name another with -o.")
    with _one_writer(target.parent):
        before = read_text(output) if target.exists() else ""
        existing = parse_baseline(output, before if before.strip() else "{}\n")
        done = collect(
            store,
            selection,
            existing,
            naming=naming,
            chip=chip,
            version=rules,
            skip_existing=skip_existing,
            force=force,
        )
        if done.added or done.replaced:
            _replace(target, done.text)
    for warning in done.warnings:
        say(f"Warning: {warning}")
    outcomes = {"added": done.added, "replaced": done.replaced, "kept": done.kept}
    for outcome, keys in outcomes.items():
        if keys:
            click.echo(printable(f"{output}: {len(keys)} {outcome}: {listing(keys, 4)}"))


@contextmanager
def _one_writer(folder: Path) -> Iterator[None]:
    """Merges from several cards take turns, where the file system can lock."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _replace(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    draft = path.with_name(f".tracepipe-{os.urandom(6).hex()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(draft, "x", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        os.replace(draft, path)
    except OSError as error:
        raise TracepipeError(f"{path}: cannot write: {error.strerror}. Name another file with -o.") from None
    finally:
        with suppress(OSError):
            draft.unlink()
