from __future__ import annotations

import functools
import math
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tracepipe.cli.options import Command, output_options, store_option
from tracepipe.errors import TracepipeError

if TYPE_CHECKING:
    from tracepipe.analysis.score.batches import Naming
    from tracepipe.analysis.score.reference import Reference
    from tracepipe.analysis.score.results import ReferenceScore, Score
    from tracepipe.store.catalog import Catalog

_FILE = click.Path(dir_okay=False, path_type=Path)
_ONLY_WITH = {
    "baseline": ("cases", "eval_report", "batch", "batch_steps", "chip", "rules"),
    "reference": ("mean_threshold", "case_threshold", "thresholds", "iterations"),
}


def _case_ids(_ctx: click.Context, _param: click.Parameter, text: str | None) -> tuple[str, ...]:
    ids: list[int] = []
    for item in text.split(",") if text is not None else ():
        span = re.fullmatch(r"([0-9]{1,4})(?:-([0-9]{1,4}))?", item.strip())
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise click.BadParameter("write case ids in the order in which they ran, as in 1-5,7")
        ids += range(int(span[1]), int(span[2] or span[1]) + 1)
    if len(set(ids)) < len(ids):
        raise click.BadParameter("name each case once")
    return tuple(map(str, ids))


def _batch_steps(_ctx: click.Context, _param: click.Parameter, text: str) -> tuple[int, int]:
    if not (counts := re.fullmatch(r"([0-9]{1,6}), ?([1-9][0-9]{0,5})", text)):
        raise click.BadParameter("write the warm-up steps and the measured steps, as in 3,5")
    return int(counts[1]), int(counts[2])


def _iterations(_ctx: click.Context, _param: click.Parameter, text: str | None) -> tuple[int | None, ...]:
    if text is None:
        return None, None
    if not (counts := re.fullmatch(r"([1-9][0-9]{0,8})(?:, ?([1-9][0-9]{0,8}))?", text)):
        raise click.BadParameter("write the NPU's count, or NPU,GPU as in 10,100")
    return int(counts[1]), int(counts[2]) if counts[2] else None


def _threshold(_ctx: click.Context, _param: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise click.BadParameter("write a ratio of GPU time to NPU time, as in 0.486")
    return value


def naming_options(command: Command) -> Command:
    """Passes `naming`, `chip` and `rules`: what the files do not say of themselves."""

    @click.option(
        "--operator", metavar="NAME", help="Their operator, such as level1/exp, if no folder names it."
    )
    @click.option(
        "--batch",
        metavar="IDS",
        callback=_case_ids,
        help="The cases that share one profile, in order: 1-5,7.",
    )
    @click.option(
        "--batch-steps",
        metavar="W,R",
        default="3,5",
        show_default=True,
        callback=_batch_steps,
        help="Warm-up and measured steps of each case in a batched profile.",
    )
    @click.option("--chip", metavar="NAME", help="The chip that ran, such as Ascend910B2.")
    @click.option(
        "--rules",
        type=click.Choice(["1", "2"]),
        help="Use the rules of CANN-Bench's tasks 1.x or 2.x.  [default: by the baseline's metadata/VERSION, else 1]",
    )
    @functools.wraps(command)
    def wrapper(
        operator: str | None, batch: tuple[str, ...], batch_steps: tuple[int, int], **options: Any
    ) -> Any:
        from tracepipe.analysis.score.batches import Naming

        return command(naming=Naming(operator and operator.strip("/"), batch, batch_steps), **options)

    return wrapper


@click.command()
@click.argument("selector")
@click.option(
    "--baseline",
    type=_FILE,
    metavar="FILE",
    help="Baseline times: CANN-Bench's metadata JSON, or a file from `tracepipe baseline`.",
)
@click.option(
    "--cases",
    type=_FILE,
    multiple=True,
    metavar="FILE",
    help="A cases.csv, for its baseline_kernels.  [default: beside the metadata folder]",
)
@click.option("--eval-report", type=_FILE, metavar="FILE", help="CANN-Bench's eval_*.json, for correctness.")
@naming_options
@click.option(
    "--reference", metavar="GPU", help="A selector, a GPU trace, a CSV of times, or one time: 3.144us."
)
@click.option(
    "--mean-threshold",
    type=float,
    metavar="RATIO",
    callback=_threshold,
    help="Lowest passing mean of GPU time over NPU time.",
)
@click.option(
    "--case-threshold",
    type=float,
    metavar="RATIO",
    callback=_threshold,
    help="Lowest passing GPU time over NPU time of each case.",
)
@click.option("--thresholds", type=_FILE, metavar="FILE", help="A CSV of thresholds, case by case.")
@click.option(
    "--iterations",
    metavar="NPU[,GPU]",
    callback=_iterations,
    help="Iterations (calls) that each profile holds, where it does not show them. One count is the NPU's.",
)
@output_options("text", "json", "markdown", "html")
@store_option
def command(
    selector: str,
    naming: Naming,
    format: str | None,
    output: str | None,
    lang: str,
    store: Catalog,
    **options: Any,
) -> None:
    """Score operators by device time, against a CANN-Bench baseline or against a GPU.

    \b
    Example:
      tracepipe score reports/prof_data --baseline tasks/metadata/910b2.json
      tracepipe score op_statistic.csv --reference gpu_trace.json --mean-threshold 0.486
    """
    from tracepipe.cli.output import emit
    from tracepipe.render.score import names

    result: Score | ReferenceScore
    if _mode(options) == "baseline":
        result = _against_baseline(store, selector, naming, options)
        is_scored = result.failed or any(case.elapsed_us and case.baseline_case for case in result.cases)
    else:
        result = _against_reference(store, selector, naming, options)
        is_scored = result.mean_ratio is not None
    emit(result, format, output, lang)
    if not is_scored:
        errors = [(f.message, c.case) for c in result.cases for f in c.flags if f.withholds]
        causes = [f"{names(c for m, c in errors if m == message)}: {message}" for message in dict(errors)]
        raise TracepipeError("\n  ".join([f"No case of {selector!r} could be scored.", *causes[:3]]))
    if result.failed:
        click.get_current_context().exit(1)


def _mode(options: dict[str, Any]) -> str:
    modes = [mode for mode in _ONLY_WITH if options[mode] is not None]
    if len(modes) != 1:
        raise click.UsageError("Give either --baseline FILE or --reference GPU.")
    source = click.get_current_context().get_parameter_source
    for mode, names in _ONLY_WITH.items():
        for name in names:
            if mode not in modes and source(name) is not click.core.ParameterSource.DEFAULT:
                raise click.UsageError(f"--{name.replace('_', '-')} goes with --{mode}.")
    return modes[0]


def _against_baseline(store: Catalog, selector: str, naming: Naming, options: dict[str, Any]) -> Score:
    from tracepipe.analysis.score.scoring import score
    from tracepipe.cli.selecting import select
    from tracepipe.readers.cann_bench import read_baseline

    baseline = read_baseline(options["baseline"])
    (selection,) = select(store, selector)
    evidence = {"case_lists": options["cases"], "evaluation": options["eval_report"]}
    return score(
        store, selection, baseline, naming=naming, chip=options["chip"], version=options["rules"], **evidence
    )


def _against_reference(
    store: Catalog, selector: str, naming: Naming, options: dict[str, Any]
) -> ReferenceScore:
    from tracepipe.analysis.score.reference import Thresholds, score_against
    from tracepipe.cli.selecting import select
    from tracepipe.readers.cann_bench_tables import read_thresholds

    table = options["thresholds"] and read_thresholds(options["thresholds"])
    thresholds = Thresholds(options["mean_threshold"], options["case_threshold"], table)
    reference = _given_times(store, options["reference"])
    if reference is None:
        selection, reference = select(store, selector, options["reference"])
    else:
        (selection,) = select(store, selector)
    return score_against(
        store, selection, reference, thresholds, operator=naming.operator, iterations=options["iterations"]
    )


def _given_times(store: Catalog, text: str) -> Reference | None:
    """A table of times or one time; None for a selector."""
    from tracepipe.readers.cann_bench_tables import MICROSECONDS, is_times_table, read_times
    from tracepipe.store.selectors import select_all

    if os.path.exists(text):
        return read_times(Path(text)) if is_times_table(Path(text)) else None
    time = re.fullmatch(r"([0-9]{0,12}\.?[0-9]{1,12}) ?([nuµμm]?s)?", text)
    if not time or not float(time[1]):
        return None
    try:
        select_all(store, [text])
    except TracepipeError:
        # Digits alone are as likely a commit that was never ingested.
        if time[2] or "." in text:
            return float(time[1]) * MICROSECONDS[re.sub("[µμ]", "u", time[2] or "us")]
        raise TracepipeError(
            f"No one run matches {text!r}. If it is a time, add its unit: {text}us."
        ) from None
    return None
