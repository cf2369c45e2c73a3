"""Which calls end up in which step, with a recorder that only takes notes. A letter is one call."""

import ast
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracepipe.capture import hook
from tracepipe.capture.hook import window
from tracepipe.capture.hook.journal import Journal, Settings
from tracepipe.capture.hook.steps import Election
from tracepipe.capture.selection import best_recordings

SOURCES = {"l": "layer", "a": "module", "b": "module", "c": "compiled", "o": "optimizer", "p": "optimizer"}


class Owner:
    pass


class NoteTaker:
    def __init__(self, settings, journal, recording):
        self.recording, self.started, self.step_id = recording, False, 0
        recording.calls = [""]

    def prepare(self):
        pass

    def start(self):
        self.started = True

    def next_step(self):
        self.recording.steps += 1
        self.recording.calls.append("")

    def stop(self, keep):
        pass


def record(calls, warmup, steps):
    """The kind of recording that is stored, and its calls with `|` at the end of each step."""
    settings = Settings("torch", "unused", "", warmup, steps, "auto", False, 1, None, False, False, [], [])
    journal = Journal("no-such-folder/journal", 1, 0, "job", "python")
    owners, election = {letter: Owner() for letter in calls}, Election()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(window, "TorchRecorder", NoteTaker)
        profile = window.Window(settings, journal, "torch", "cpu")
        profile.begin()
        for letter in calls:
            if profile.live and profile.live.started:
                profile.live.recording.calls[-1] += letter
            leader = election.count(owners[letter], SOURCES[letter], letter, settled=profile.full)
            if leader:
                profile.step_ended(leader, leader.calls)
        profile.close()
    (recording,) = best_recordings(journal)
    return recording.kind, "|".join(recording.calls)


@pytest.mark.parametrize(
    ("calls", "warmup", "stored"),
    [
        ("ab" * 6, 2, ("window", "ba|ba|")),
        ("a" + "b" * 6, 2, ("window", "b|b|")),
        ("lllal" * 6, 2, ("window", "lllla|lllla|")),
        ("aobp" * 6, 2, ("window", "bpao|bpao|")),
        ("a" * 9 + "c" * 9, 2, ("window", "c|c|")),
        ("a" * 9 + "c", 2, ("window", "a|a|")),
        ("a" * 4 + "b" * 9, 2, ("window", "a|a|")),
        ("aaab", 2, ("window", "a|b")),
        ("aaa", 0, ("window", "a|a|")),
        ("aaa", 3, ("whole", "aa")),
        ("ab", 3, ("whole", "ab")),
    ],
)
def test_steps(calls, warmup, stored):
    assert record(calls, warmup, steps=2) == stored


@given(st.permutations("lllabo"), st.integers(1, 4), st.integers(1, 4))
def test_each_step_of_a_loop_holds_one_whole_iteration(body, warmup, steps):
    kind, calls = record("".join(body) * (warmup + steps), warmup, steps)

    assert kind == "window"
    assert [sorted(step) for step in calls.split("|")] == [sorted(body)] * steps + [[]]


@pytest.mark.parametrize("file", sorted(Path(hook.__file__).parent.glob("*.py")), ids=lambda file: file.name)
def test_hook_needs_only_the_standard_library_of_python_3_8(file):
    nodes = list(ast.walk(ast.parse(file.read_text(encoding="utf-8"), feature_version=(3, 8))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]

    assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names
