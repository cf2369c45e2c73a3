"""What happens to a row that cannot be read."""

from __future__ import annotations

from pathlib import Path

from tracepipe.errors import InputError
from tracepipe.phrases import phrase
from tracepipe.problems import Input, Problem
from tracepipe.readers import limits


class NoKernels(InputError):
    """A source that is intact but holds no kernel. Another source of the capture may."""

    advice = "Capture again, and check that the code runs on the device inside the profiled window."


class UnknownLayout(NoKernels):
    """The kernels may well be there, in a form that is not read."""

    advice = "Ingest the op_summary or kernel_details table of the same run, or profile with a newer release."


class Damage:
    """Refuses the file at the first bad row or, when lenient, counts what it drops."""

    def __init__(self, lenient: bool = False, *, advice: str = "") -> None:
        self.lenient = lenient
        self.dropped = 0
        self._empty_rows = 0
        self._first = ""
        self._advice = advice or "Export the profile again, or keep the good rows with --lenient."

    def bad_row(self, path: Path, place: str, cause: str, rows: int = 1) -> None:
        if not self.lenient:
            raise InputError(f"{path}, {place}: {cause}. {self._advice}")
        self._first = self._first or f"{path.name}, {place}: {cause}"
        self.dropped += rows

    def empty_rows(self, path: Path, rows: int) -> None:
        self._empty_rows += rows
        if self._empty_rows > limits.EMPTY_ROWS:
            raise InputError(
                f"{path}: more than {limits.EMPTY_ROWS:,} lines hold no data, which is the limit. Remove them."
            )

    def problems(self) -> list[Problem]:
        if not self.dropped:
            return []
        message = phrase(
            "{count} damaged row(s) were dropped, so the totals are too low. The first: {first}.",
            count=self.dropped,
            first=self._first,
        )
        return [Input.DROPPED_ROWS.problem(message)]
