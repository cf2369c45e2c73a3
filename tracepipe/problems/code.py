"""A problem is data: a code, a severity and a message, stored with its run and shown by every output."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict, replace

from tracepipe.phrases import Phrase, dumped, loaded

Severity = Literal["info", "warning", "error"]
_WORST_FIRST: tuple[Severity, ...] = ("error", "warning", "info")


class Effect(enum.Enum):
    """What a problem does to the results that it touches."""

    DATA_LOST = "error", "totals are too low, so nothing is judged or scored from them"
    UNLIKE_WORK = "error", "the sides are not comparable, so the verdict is withheld"
    WITHHOLDS = "error", "the verdict or the score is withheld"
    WEAKENS = "warning", "the verdict stands, and the gate warns that the sides may not be comparable"
    WARNS = "warning", "the verdict stands"
    LABELS = "info", "it informs, beside every result that the run enters"
    INFORMS = "info", "it informs"

    @property
    def severity(self) -> Severity:
        return self.value[0]


_EFFECTS: dict[str, Effect] = {}


class Code(str, enum.Enum):
    """A member is the code as JSON spells it, and its effect."""

    def __new__(cls, code: str, effect: Effect) -> Code:
        if _EFFECTS.setdefault(code, effect) is not effect:
            raise TypeError(f"the code {code} has two effects")
        member = str.__new__(cls, code)
        member._value_ = code
        return member

    def problem(self, message: str, *, harmless: bool = False) -> Problem:
        """Makes a problem of this code. Pass `harmless` if the result is known to be the same without the problem."""
        problem = Problem(self.value, _EFFECTS[self.value].severity, message)
        return problem.harmless() if harmless else problem


class Problem(Struct, frozen=True):
    code: str
    severity: Severity
    message: str

    @classmethod
    def load(cls, data: Mapping[str, Any]) -> Problem:
        return cls(data["code"], data["severity"], loaded(data) if "template" in data else data["message"])

    def dump(self) -> dict[str, Any]:
        """As it is stored: with its template, so that it can still be translated."""
        data = asdict(self)
        if isinstance(self.message, Phrase):
            data.update(dumped(self.message))
        return data

    @property
    def effect(self) -> Effect:
        """The effect of its code; or of its severity, if that was changed or the code is from a later release."""
        effect = _EFFECTS.get(self.code)
        if effect and effect.severity == self.severity:
            return effect
        return {"error": Effect.WITHHOLDS, "warning": Effect.WARNS, "info": Effect.INFORMS}[self.severity]

    @property
    def withholds(self) -> bool:
        return self.severity == "error"

    @property
    def warns(self) -> bool:
        return self.severity == "warning"

    @property
    def lacks_work(self) -> bool:
        """Whether a side lost kernels or ran other work, so that its counts of calls would mislead."""
        return self.effect in (Effect.DATA_LOST, Effect.UNLIKE_WORK)

    @property
    def is_notable(self) -> bool:
        return self.severity != "info"

    @property
    def is_passed_on(self) -> bool:
        """Whether a comparison, a matrix or a history repeats it."""
        return self.effect is not Effect.INFORMS

    def harmless(self) -> Problem:
        return replace(self, severity="warning" if self.withholds else "info")

    def withholding(self) -> Problem:
        """The problem as an error, for a result that needs the missing data even though others do not."""
        return replace(self, severity="error")


def worst_first(problem: Problem) -> int:
    return _WORST_FIRST.index(problem.severity)
