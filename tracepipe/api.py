"""The Python interface: open a store, ingest, compare, and run SQL."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracepipe import arguments as checked
from tracepipe.analysis.compare.compare import compare
from tracepipe.analysis.figures.settings import Settings
from tracepipe.analysis.roofline.chips import named_chip
from tracepipe.analysis.run.describe import describe
from tracepipe.analysis.run.listing import list_runs
from tracepipe.analysis.whatif.whatif import Question, whatif
from tracepipe.digest.query import run_query
from tracepipe.errors import InputError, TracepipeError
from tracepipe.ingest.ingest import IngestOptions, ingest, ingest_named
from tracepipe.readers.capture import ReadOptions
from tracepipe.records import Filing, plain
from tracepipe.store.catalog import Catalog
from tracepipe.store.selectors import Selection, select_all

if TYPE_CHECKING:
    import pandas
    import pyarrow

PathLike = str | os.PathLike[str]


def open_store(location: PathLike | None = None) -> Store:
    """A folder or `s3://bucket/prefix`; by default `$TRACEPIPE_STORE`, else `.tracepipe`. Opening writes nothing."""
    return Store(location)


class Store:
    """Results are the dictionaries that `--format json` prints. Bad input raises `TracepipeError`."""

    def __init__(self, location: PathLike | None = None) -> None:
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
        named = {"label": label, "commit": commit, "backend": backend, "case": case}
        filing = Filing(
            tags=checked.tags("tags", tags),
            **{name: checked.optional_text(name, value) for name, value in named.items()},
        )
        options = IngestOptions(
            filing, checked.optional_text("pattern", pattern), ReadOptions(checked.switch("lenient", lenient))
        )
        result = ingest(self._catalog, [Path(checked.path("each path", path)) for path in paths], options)
        for note in result.notes():
            warnings.warn(note, stacklevel=2)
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
    ) -> dict[str, Any]:
        """The keywords are the flags of `tracepipe show`, as in `module="layers.3"` and `chip="910B3"`."""
        module = checked.optional_text("module", module)
        if chip := checked.optional_text("chip", chip):
            named_chip(chip)
        return dict(
            plain(
                describe(
                    self._catalog,
                    self._select(selector)[0],
                    module=module,
                    chip=chip,
                    step_kind=checked.optional_text("step_kind", step_kind),
                )
            )
        )

    def whatif(
        self,
        selector: PathLike,
        *,
        speed_up: Mapping[str, float] | Sequence[tuple[str, float]] | None = None,
        balance: bool = False,
        fix: int | Sequence[int] = (),
        step_kind: str | None = None,
        chip: str | None = None,
    ) -> dict[str, Any]:
        """The keywords are the flags of `tracepipe whatif`, as in `speed_up={"MatMul*": 2}` and `fix=[1, 2]`."""
        question = Question(
            checked.speed_ups("speed_up", speed_up),
            checked.switch("balance", balance),
            [checked.count("fix", each, 1) for each in (fix if isinstance(fix, (list, tuple)) else [fix])],
            checked.optional_text("step_kind", step_kind),
            checked.optional_text("chip", chip),
        )
        return dict(plain(whatif(self._catalog, self._select(selector)[0], question)))

    def compare(
        self,
        base: PathLike,
        head: PathLike,
        *,
        metric: str = "kernel",
        unit: str = "auto",
        iterations: int | tuple[int, int] | None = None,
        skip_steps: int = 0,
        exclude: Sequence[str] = (),
        module: str | None = None,
        step_kind: str | None = None,
        keep_markers: bool = False,
        threshold: float | str = 0.02,
        margin: float | str = 0.05,
        noise: float | str = 0.03,
    ) -> dict[str, Any]:
        """The keywords are the flags of `tracepipe report --compare`. Write 2% as `0.02` or `"2%"`."""
        settings = Settings().with_options(
            metric=checked.text("metric", metric),
            unit=checked.text("unit", unit),
            iterations=checked.counts_of_sides("iterations", iterations),
            skip_steps=checked.count("skip_steps", skip_steps),
            exclude=checked.texts("exclude", exclude),
            module=checked.optional_text("module", module),
            step_kind=checked.optional_text("step_kind", step_kind),
            keep_markers=checked.switch("keep_markers", keep_markers),
            threshold=checked.fraction("threshold", threshold),
            margin=checked.fraction("margin", margin),
            noise=checked.fraction("noise", noise),
        )
        left, right = self._select(checked.path("base", base), checked.path("head", head))
        return dict(plain(compare(self._catalog, left, right, settings)))

    def query(self, sql: str, selector: PathLike | None = None) -> pandas.DataFrame:
        """SQL or a query's name. Whole numbers with gaps stay exact, so nanosecond times survive."""
        import pandas
        import pyarrow

        return self.query_arrow(sql, selector).to_pandas(
            types_mapper={pyarrow.int64(): pandas.Int64Dtype()}.get
        )

    def query_arrow(self, sql: str, selector: PathLike | None = None) -> pyarrow.Table:
        sql = checked.text("sql", sql)
        with run_query(self._catalog, self._select(selector)[0].runs, sql) as result:
            # DuckDB renamed this method in 1.5, and from 2.0 warns that it copies the rows.
            fetch = getattr(result, "to_arrow_table", None) or result.fetch_arrow_table  # type: ignore[attr-defined]
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Arrow output on a DB-API result")
                return fetch()

    def _select(self, *selectors: PathLike | None) -> list[Selection]:
        return select_all(
            self._catalog,
            [checked.optional_path("selector", selector) for selector in selectors],
            lambda paths: ingest_named(
                self._catalog, paths, IngestOptions(for_a_page=False), warn=warnings.warn
            ),
            warnings.warn,
        )
