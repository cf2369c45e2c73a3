"""One execution of the command: from an empty folder to profiles that `ingest` can read."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tracepipe import processes
from tracepipe.capture import account, hooking, joining, msprof, msprof_op, selection
from tracepipe.capture.analyse import analyse
from tracepipe.capture.hook.journal import Journal, Recording, Settings, append_log
from tracepipe.capture.options import LAUNCHERS, Options
from tracepipe.capture.runfile import write_run_file
from tracepipe.capture.target import source_cann
from tracepipe.errors import TracepipeError
from tracepipe.phrases import phrase
from tracepipe.problems import Capturing
from tracepipe.records import RUN_FILE, Filing

# How long a job may take to wind down after --stop, before it is sent SIGTERM.
WIND_DOWN_S = 20


class Repeat(Struct):
    options: Options
    profiler: str
    filing: Filing
    environment: Mapping[str, str]
    folder: Path
    say: Callable[[str], None]

    def execute(self) -> processes.Exit:
        """Runs the command, and marks the folder as failed unless it succeeds. Raises if there is nothing to ingest."""
        settings = hooking.hook_settings(self.options, self.profiler, self.folder)
        self._fail("The capture did not finish.")
        append_log(settings.log, f"command: {self.environment['command']}")
        # Apart from the raw output, which users pass around: journals hold variables that are not stored.
        with tempfile.TemporaryDirectory(prefix="tracepipe-", ignore_cleanup_errors=True) as scratch:
            notes = Path(scratch)
            settings.write(scratch)
            outcome = self._launch(notes)
            journals = Journal.read_all(scratch)
            if _all_stopped(journals) and not outcome.interrupted:
                self.say("The steps are recorded, so the command was stopped.")
                outcome = replace(outcome, status=0)
            append_log(settings.log, f"exit status: {outcome.status}")
            if outcome.status:
                self._gather([part for run in selection.select(journals)[0] for part in run], self.folder)
                self._fail(f"The command ended with status {outcome.status}.")
            elif self.profiler == "msprof":
                self._finish_msprof(journals, settings, outcome.overdue)
            elif self.profiler == "msprof-op":
                self._finish_msprof_op(journals, outcome.overdue)
            else:
                self._finish_hooked(journals, settings, notes)
        return outcome

    def _launch(self, notes: Path) -> processes.Exit:
        variables = hooking.hooked_variables(notes)
        if self.profiler in LAUNCHERS:
            launcher = msprof.launcher if self.profiler == "msprof" else msprof_op.launcher
            return msprof.launch(
                launcher(self.options, self.folder), self.options, self.folder, notes, variables
            )
        stopped = processes.after(
            WIND_DOWN_S, lambda: self.options.stop and _all_stopped(Journal.read_all(str(notes)))
        )
        return processes.run_attached(self.options.command, stopped, env=variables)

    def _finish_msprof(self, journals: Sequence[Journal], settings: Settings, overdue: bool) -> None:
        environment = {**self.environment, **account.profiler_environment("msprof", settings)}
        environment["msprof_flags"] = " ".join(msprof.flags(self.options))
        # The later flags decide what was collected.
        if any(flag.startswith("--task-time=") for flag in self.options.msprof_flags):
            del environment["profiler_level"]
        if any(flag.startswith(("--aic-metrics=", "--ai-core=")) for flag in self.options.msprof_flags):
            del environment["counters"]
        filing, seen = self._seen_by_the_hook(journals)
        environment |= seen
        timed = any(flag.startswith(("--delay=", "--duration=")) for flag in self.options.msprof_flags)
        message = phrase("msprof records the whole run, set-up, compilation and warm-up included.")
        problems = [] if timed else [Capturing.WHOLE_RUN.problem(message)]
        write_run_file(self.folder, filing, environment, problems)
        problems += msprof.export(self.folder, self.options, overdue)
        write_run_file(self.folder, filing, environment, problems)
        executions = msprof.executions(self.folder)
        if len(executions) > 1:  # Different programs, which must not be taken for repeats.
            for number, profiles in enumerate(executions, 1):
                folder = self.folder / f"program-{number}"
                folder.mkdir()
                for profile in profiles:
                    profile.rename(folder / profile.name)
                case = f"{filing.case}/{folder.name}" if filing.case else folder.name
                write_run_file(folder, replace(filing, case=case), environment, problems)
            (self.folder / RUN_FILE).unlink()

    def _finish_msprof_op(self, journals: Sequence[Journal], overdue: bool) -> None:
        problems = msprof_op.check(self.folder, self.options, overdue)
        filing, seen = self._seen_by_the_hook(journals)
        recorded = {"profiler": self.profiler, "msprof_flags": " ".join(msprof_op.flags(self.options))}
        write_run_file(self.folder, filing, {**self.environment, **recorded, **seen}, problems)

    def _seen_by_the_hook(self, journals: Sequence[Journal]) -> tuple[Filing, dict[str, str]]:
        used = [journal for journal in journals if journal.used_npu] or journals
        backend = account.backend([name for journal in used for name in journal.backends])
        seen = {**account.process_environment(used[0]), "compile_backend": backend or "none"} if used else {}
        return self.filing.over(Filing(backend=backend)), seen

    def _finish_hooked(self, journals: Sequence[Journal], settings: Settings, notes: Path) -> None:
        runs, helpers = selection.select(journals)
        broken = next((journal for journal in journals if journal.error), None)
        if broken or not runs:
            reason = hooking.why_nothing(notes, journals, settings)
            if broken:
                rival = hooking.rival_message(broken.variables)
                reason = rival or f"Profiling failed in {broken.script}: {broken.error}."
            self._fail(reason)
            raise TracepipeError(f"{reason}\nThe log is {settings.log}")
        shared = account.command_problems(journals, helpers)
        folders = [self.folder] if len(runs) == 1 else [self.folder / f"run{n}" for n in range(len(runs))]
        cases = selection.case_names(runs, self.filing.case)

        def describe() -> None:
            for run, folder, case in zip(runs, folders, cases, strict=True):
                backend = account.backend(run[0].recording.backends)
                filing = replace(self.filing, case=case).over(Filing(backend=backend))
                environment = {**self._outside_the_process(), **account.run_environment(run, settings)}
                write_run_file(folder, filing, environment, [*account.run_problems(run, settings), *shared])

        pieces = [
            part for run, folder in zip(runs, folders, strict=True) for part in self._gather(run, folder)
        ]
        describe()
        if len(runs) > 1:
            (self.folder / RUN_FILE).unlink()
        shutil.rmtree(settings.output, ignore_errors=True)
        try:
            for run, folder in zip(runs, folders, strict=True):
                self._parse(run[0], folder)
        except BaseException:
            # Parsed by hand later, a rank's other profiles would be taken for repeats.
            for part, profiles in zip((part for run in runs for part in run), pieces, strict=True):
                held = zip(part.recordings, profiles, strict=False)
                joining.set_aside([path for recording, path in held if recording is not part.recording])
                part.journal.recordings = [part.recording]
            describe()
            raise
        for profiles in pieces:
            if len(profiles) > 1:
                joining.join(profiles)

    def _outside_the_process(self) -> dict[str, str]:
        """The environment without its variables. The profiled process reports those, as a wrapper may have
        changed them.
        """
        own = ("env.", "visible_devices")
        return {key: value for key, value in self.environment.items() if not key.startswith(own)}

    def _gather(self, parts: Sequence[selection.Part], folder: Path) -> list[list[Path]]:
        """Moves the parts' profiles into `folder`, and returns each part's paths."""
        folder.mkdir(exist_ok=True)
        return [
            [path for recording in part.recordings for path in _move(recording, part.journal, folder)]
            for part in parts
        ]

    def _parse(self, part: selection.Part, folder: Path) -> None:
        used = part.recording.profiler
        if used != self.profiler:
            self.say(
                f"The profiler was {used} after all, going by what {part.journal.script} loaded and ran."
            )
        if used != "torch_npu":
            return
        variables = hooking.parser_variables(part.journal)
        if not shutil.which("msprof", path=variables.get("PATH")):
            raise TracepipeError(
                f"torch_npu parses with msprof, which is not on PATH. {source_cann()} The raw data is kept: "
                f"`tracepipe ingest {folder}` says how to parse it."
            )
        self.say(f"Parsing with torch_npu, for at most {self.options.parse_timeout_s:g} s.")
        analyse(folder, part.journal.python, self.options.parse_timeout_s, variables)

    def _fail(self, reason: str) -> None:
        write_run_file(self.folder, self.filing, self.environment, failure=reason)


def _move(recording: Recording, journal: Journal, folder: Path) -> list[Path]:
    source = Path(recording.folder)
    owner = f"pid{journal.pid}" if journal.rank is None else f"rank{journal.rank}"
    moved = [
        path.rename(folder / (path.name if path.is_dir() else f"{owner}-{source.name[:8]}-{path.name}"))
        for path in source.iterdir()
    ]
    with contextlib.suppress(OSError):
        source.rmdir()
        source.parent.rmdir()
    return moved


def _all_stopped(journals: Sequence[Journal]) -> bool:
    """Whether every process with steps or a rank has filled its window and been stopped."""
    stopped = {None} | {journal.rank for journal in journals if journal.stopped_job}
    working = [journal for journal in journals if journal.steps_seen or journal.rank not in stopped]
    return bool(working) and all(journal.stopped_job for journal in working)
