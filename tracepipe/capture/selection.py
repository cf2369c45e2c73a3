"""Which of the recordings that a command's processes made are its runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from tracepipe.capture.hook.journal import PREFILL, Journal, Recording


class Part(Struct, frozen=True):
    """One rank's share of a run."""

    journal: Journal
    recording: Recording

    @property
    def recordings(self) -> list[Recording]:
        """The main recording and the chosen ones of rare kinds of step, in the order they were made."""
        chosen = [self.recording, *_warmest_rare(self.journal, self.recording)]
        return [recording for recording in self.journal.recordings if recording in chosen] or chosen


def best_recordings(journal: Journal) -> list[Recording]:
    """The script's own profiles; else the last window with a complete step; else the whole run."""
    worked = [recording for recording in journal.recordings if not recording.empty]
    own = [recording for recording in worked if recording.kind == "own"]
    windows = [recording for recording in worked if recording.kind == "window" and recording.steps]
    early = [recording for recording in worked if recording.kind == "early"]
    prefills = [recording for recording in worked if recording.kind == "rare" and PREFILL in recording.rare]
    return own or windows[-1:] or early[-1:] or prefills[-1:] or worked[:1]


def rare_seen(journal: Journal) -> dict[str, int]:
    """How often each rare kind of step was seen. Without any decode, prefills are ordinary steps and are left out."""
    return {kind: count for kind, count in journal.rare_seen.items() if kind != PREFILL or journal.decoded}


def _warmest_rare(journal: Journal, main: Recording) -> list[Recording]:
    """Chooses the recordings of each rare kind: those after the warm-up; else all but the first; else the first."""
    chosen = []
    for kind, count in rare_seen(journal).items() if has_steps(main) else ():
        held = [r for r in journal.recordings if kind in r.rare and (r is main or r.kind == "rare")]
        held = [r for r in held if r.rare[kind][0] < count and not (r.empty and r.device != "cpu")]
        latest = max((r.rare[kind][-1] for r in held), default=0)
        least = journal.warmup if latest >= journal.warmup else min(latest, 1)
        chosen += [r for r in held if r.rare[kind][0] >= least]
    return chosen


def has_steps(recording: Recording) -> bool:
    return recording.kind in ("window", "early", "rare") and recording.steps > 0


def select(journals: Sequence[Journal]) -> tuple[list[list[Part]], list[Journal]]:
    """The runs, each a list of ranks, and the helper processes that were left out.

    A helper has no steps where another process of its rank has, or has neither steps nor rank in a job that
    has ranks. Processes that remain with the same rank ran different things, so they are different runs.
    """
    parts = [Part(journal, recording) for journal in journals for recording in best_recordings(journal)]
    stepping = {part.journal.rank for part in parts if _is_workload(part)}
    ranked = any(part.journal.rank is not None for part in parts)
    runs: dict[int, list[Part]] = defaultdict(list)
    seen: Counter[int | None] = Counter()
    helpers = []
    for part in parts:
        rank = part.journal.rank
        if not _is_workload(part) and (rank in stepping or (ranked and rank is None)):
            helpers.append(part.journal)
            continue
        runs[seen[rank]].append(part)
        seen[rank] += 1
    return [sorted(run, key=_rank) for run in runs.values()], helpers


def case_names(runs: Sequence[Sequence[Part]], given: str | None) -> list[str | None]:
    """Several runs of one command are named after their scripts, so that they are never taken for repeats."""
    if len(runs) == 1:
        return [given]
    seen: Counter[str] = Counter()
    names: list[str | None] = []
    for run in runs:
        script = run[0].journal.script
        seen[script] += 1
        name = script if seen[script] == 1 else f"{script}-{seen[script]}"
        names.append(f"{given}/{name}" if given else name)
    return names


def _is_workload(part: Part) -> bool:
    return part.recording.kind == "own" or part.journal.steps_seen > 0 or has_steps(part.recording)


def _rank(part: Part) -> int:
    return -1 if part.journal.rank is None else part.journal.rank
