"""The Python interface: capture a block, open a store, ingest, compare, and run SQL."""

from __future__ import annotations

import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracepipe import arguments as checked
from tracepipe.analysis.compare.compare import compare
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.gate.decide import gate
from tracepipe.analysis.gate.policy_file import load_policy
from tracepipe.analysis.roofline.chips import named_chip
from tracepipe.analysis.run.describe import describe
from tracepipe.analysis.run.findings_table import finding_rows
from tracepipe.analysis.run.listing import list_runs
from tracepipe.analysis.whatif.whatif import Question, whatif
from tracepipe.digest.query import run_query
from tracepipe.errors import InputError, TracepipeError
from tracepipe.ingest.ingest import IngestOptions, ingest, ingest_named
from tracepipe.readers.capture import ReadOptions
from tracepipe.records import Filing, plain
from tracepipe.render.result import Result
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection, select_all

if TYPE_CHECKING:
    import pandas
    import pyarrow

    from tracepipe.capture.block import Block, BlockOptions

PathLike = str | os.PathLike[str]
Iterations = int | tuple[int, int] | Mapping[str, int]

# A notebook keeps every page that it shows, so these have fewer timelines than the command line's.
_TIMELINES = 3
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    **dict.fromkeys(("metric", "unit", "module", "step_kind"), checked.text),
    **dict.fromkeys(("threshold", "margin", "noise"), checked.fraction),
    **dict.fromkeys(("keep_markers", "strict"), checked.switch),
    "iterations": checked.counts_of_sides,
    "skip_steps": checked.count,
    "exclude": checked.texts,
    "fusion_patterns": checked.paths,
    "min_repeats": functools.partial(checked.count, least=1),
}


def open_store(location: PathLike | None = None, *, lang: str = "en") -> Store:
    """Opens a folder or `s3://bucket/prefix`; by default `$TRACEPIPE_STORE`, else `.tracepipe`. It writes nothing."""
    return Store(location, lang=lang)


class Store:
    """Results are the dictionaries that `--format json` prints. Bad input raises `TracepipeError`.

    A result prints as its text, and a notebook shows its page. Both are in `lang`: "en" or "zh".
    """

    def __init__(self, location: PathLike | None = None, *, lang: str = "en") -> None:
        self._lang = checked.choice("lang", lang, ("en", "zh"))
        self._catalog = Catalog.open(checked.optional_path("location", location))

    def ingest(
        self,
        *paths: PathLike,
        label: str | None = None,
        commit: str | None = None,
        backend: str | None = None,
        case: str | None = None,
        tags: Mapping[str, str] | None = None,
        pattern: str | None = None,
        lenient: bool = False,
    ) -> list[str]:
        """Returns the ids of the runs. If a capture is refused, the others are stored and then it raises."""
        if not paths:
            raise TracepipeError("ingest needs the path of a profile.")
        filing = _filing(tags, label=label, commit=commit, backend=backend, case=case)
        options = IngestOptions(
            filing, checked.optional_text("pattern", pattern), ReadOptions(checked.switch("lenient", lenient))
        )
        return self._ingest([Path(checked.path("each path", path)) for path in paths], options)

    def _ingest(self, paths: Sequence[Path], options: IngestOptions) -> list[str]:
        result = ingest(self._catalog, paths, options)
        for note in result.notes():
            warnings.warn(note, stacklevel=3)
        if result.refused:
            raise InputError("\n".join(refusal.message for refusal in result.refused))
        return [run.run_id for run in result.runs]

    def runs(self, selector: PathLike | None = None) -> list[dict[str, Any]]:
        return list(plain(list_runs(self._select(selector)[0].runs).runs))

    def show(
        self,
        selector: PathLike,
        *,
        module: str | None = None,
        chip: str | None = None,
        step_kind: str | None = None,
    ) -> Result:
        """The keywords are the flags of `tracepipe show`, as in `module="layers.3"` and `chip="910B3"`."""
        module = checked.optional_text("module", module)
        if chip := checked.optional_text("chip", chip):
            named_chip(chip)
        step_kind = checked.optional_text("step_kind", step_kind)
        return self._result(describe, *self._select(selector), module=module, chip=chip, step_kind=step_kind)

    def whatif(
        self,
        selector: PathLike,
        *,
        speed_up: Mapping[str, float] | Sequence[tuple[str, float]] | None = None,
        balance: bool = False,
        fix: int | Sequence[int] = (),
        step_kind: str | None = None,
        chip: str | None = None,
    ) -> Result:
        """The keywords are the flags of `tracepipe whatif`, as in `speed_up={"MatMul*": 2}` and `fix=[1, 2]`."""
        question = Question(
            checked.speed_ups("speed_up", speed_up),
            checked.switch("balance", balance),
            [checked.count("fix", each, 1) for each in (fix if isinstance(fix, (list, tuple)) else [fix])],
            checked.optional_text("step_kind", step_kind),
            checked.optional_text("chip", chip),
        )
        return Result(whatif(self._catalog, self._select(selector)[0], question), self._lang)

    def compare(
        self,
        base: PathLike,
        head: PathLike,
        *,
        metric: str = "kernel",
        unit: str = "auto",
        iterations: Iterations | None = None,
        skip_steps: int = 0,
        exclude: Sequence[str] = (),
        module: str | None = None,
        step_kind: str | None = None,
        keep_markers: bool = False,
        threshold: float | str = 0.02,
        margin: float | str = 0.05,
        noise: float | str = 0.03,
        fusion_patterns: PathLike | Sequence[PathLike] = (),
    ) -> Result:
        """The keywords are the flags of `tracepipe report --compare`. Write 2% as `0.02` or `"2%"`."""
        settings = Settings().with_options(**_options(locals()))
        return self._result(compare, *self._sides(base, head), settings)

    def gate(
        self,
        base: PathLike,
        head: PathLike,
        *,
        policy: PathLike | None = None,
        min_repeats: int | None = None,
        strict: bool | None = None,
        metric: str | None = None,
        unit: str | None = None,
        iterations: Iterations | None = None,
        skip_steps: int | None = None,
        exclude: Sequence[str] | None = None,
        module: str | None = None,
        step_kind: str | None = None,
        keep_markers: bool | None = None,
        threshold: float | str | None = None,
        margin: float | str | None = None,
        noise: float | str | None = None,
        fusion_patterns: PathLike | Sequence[PathLike] | None = None,
    ) -> Result:
        """The keywords are the flags of `tracepipe gate`, and outrank `policy`, which is tracepipe.toml by default.

        A gate that fails raises nothing: its `["result"]` is "pass", "fail" or "inconclusive".
        """
        options = _options({name: value for name, value in locals().items() if value is not None})
        file = None if policy is None else Path(checked.path("policy", policy))
        rules = load_policy(file).with_options(**options)
        return self._result(gate, *self._sides(base, head), rules)

    def query(self, sql: str, selector: PathLike | None = None) -> pandas.DataFrame:
        """Runs SQL or a named query. Integer columns with NULLs stay integers, so nanosecond times remain exact."""
        import pandas
        import pyarrow

        return self.query_arrow(sql, selector).to_pandas(
            types_mapper={pyarrow.int64(): pandas.Int64Dtype()}.get
        )

    def query_arrow(self, sql: str, selector: PathLike | None = None) -> pyarrow.Table:
        sql = checked.text("sql", sql)
        (selection,) = self._select(selector)
        findings = functools.partial(finding_rows, self._catalog, selection)
        with run_query(self._catalog, selection.runs, sql, findings) as result:
            # DuckDB renamed this method in 1.5, and from 2.0 warns that it copies the rows.
            fetch = getattr(result, "to_arrow_table", None) or result.fetch_arrow_table  # type: ignore[attr-defined]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
                return fetch()

    def _result(self, make: Callable[..., Any], *args: Any, **options: Any) -> Result:
        ask = functools.partial(make, self._catalog, *args, **options)
        return Result(ask(), self._lang, functools.partial(ask, timelines=_TIMELINES))

    def _sides(self, base: PathLike, head: PathLike) -> list[Selection]:
        return self._select(checked.path("base", base), checked.path("head", head))

    def _select(self, *selectors: PathLike | None) -> list[Selection]:
        return select_all(
            self._catalog,
            [checked.optional_path("selector", selector) for selector in selectors],
            lambda paths: ingest_named(
                self._catalog, paths, IngestOptions(for_a_page=False), warn=warnings.warn
            ),
            warnings.warn,
        )


def capture(
    label: str | None = None,
    *,
    commit: str | None = None,
    backend: str | None = None,
    case: str | None = None,
    tags: Mapping[str, str] | None = None,
    warmup: int = 0,
    steps: int | None = None,
    profiler: str = "auto",
    level: int = 1,
    counters: str | None = None,
    stacks: bool = False,
    memory: bool = False,
    repo: PathLike | Sequence[PathLike] = (),
    store: Store | PathLike | None = None,
) -> CapturedRun:
    """Profiles a `with` block in this process, and stores it. The keywords are the flags of `tracepipe capture`."""
    from tracepipe.capture.block import BlockOptions
    from tracepipe.capture.options import COUNTER_GROUPS, DEFAULT_COUNTERS
    from tracepipe.capture.provenance import checked_repos

    group = checked.choice("counters", counters, (*COUNTER_GROUPS, "none", None))
    if checked.choice("level", level, (0, 1, 2)) == 0 and group not in (None, "none"):
        raise TracepipeError("level=0 collects no counters. Leave out counters, or use level=1.")
    options = BlockOptions(
        checked.choice("profiler", profiler, ("auto", "torch_npu", "torch")),
        checked.count("warmup", warmup),
        None if steps is None else checked.count("steps", steps, least=1),
        int(level),
        None if level == 0 or group == "none" else group or DEFAULT_COUNTERS,
        checked.switch("stacks", stacks),
        checked.switch("memory", memory),
        checked_repos(checked.paths("repo", repo)),
    )
    filing = _filing(tags, label=label, commit=commit, backend=backend, case=case)
    return CapturedRun(store if isinstance(store, Store) else Store(store), options, filing)


class CapturedRun:
    """What `with tracepipe.capture()` yields. After the block it prints as text, and a notebook shows its page."""

    def __init__(self, store: Store, options: BlockOptions, filing: Filing) -> None:
        self._store, self._options, self._filing = store, options, filing
        self._block: Block | None = None
        self._run_id: str | None = None

    def __enter__(self) -> CapturedRun:
        from tracepipe.capture.block import Block
        from tracepipe.capture.folders import default_parent

        self._block = Block(self._options, self._filing, default_parent(self._store._catalog.local_root))
        self._run_id = None
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        block, self._block = self._block, None
        if block and raised:
            block.discard()
        elif block:
            self._run_id = self._store._ingest([block.finish()], IngestOptions())[0]

    def step(self) -> None:
        """Marks the end of a step. Without it, the block is measured as one piece."""
        if self._block is None:
            raise TracepipeError("step() belongs inside the block: `with tracepipe.capture() as run:`.")
        self._block.step()

    @property
    def run_id(self) -> str:
        if self._run_id is None:
            raise TracepipeError(
                "There is no run yet. It is stored when its `with` block ends without an error."
            )
        return self._run_id

    def show(
        self, *, module: str | None = None, chip: str | None = None, step_kind: str | None = None
    ) -> Result:
        """`Store.show` of this run."""
        return self._store.show(f"run={self.run_id}", module=module, chip=chip, step_kind=step_kind)

    def _repr_html_(self) -> str | None:
        return self.show()._repr_html_() if self._run_id else None

    def __repr__(self) -> str:
        return repr(self.show()) if self._run_id else "<tracepipe capture: nothing is stored yet>"


def _filing(tags: Any, **named: Any) -> Filing:
    texts = {name: checked.optional_text(name, value) for name, value in named.items()}
    return Filing(tags=checked.tags("tags", tags), **texts)


def _options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Picks out and checks the arguments that say how to compare."""
    given = {name: value for name, value in arguments.items() if name in _CHECKS}
    return {
        name: None if value is None and name in ("module", "step_kind") else _CHECKS[name](name, value)
        for name, value in given.items()
    }
