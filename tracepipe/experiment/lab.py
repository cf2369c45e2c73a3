"""Makes the runs of an experiment, or finds them in the store. A side is checked out and built when first needed."""

from __future__ import annotations

import contextlib
import os
import platform
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from statistics import fmean

from msgspec.structs import replace

from tracepipe.capture.bench.jobs import CACHE_VARIABLES
from tracepipe.capture.folders import RawFolder, default_parent
from tracepipe.capture.logs import tail
from tracepipe.capture.provenance import head_commit
from tracepipe.capture.runfile import write_run_file
from tracepipe.errors import InputError, TracepipeError
from tracepipe.experiment.inputs import Stamps, files_at, stamps, variables
from tracepipe.experiment.journal import TURN_TAG, Journal
from tracepipe.experiment.own_code import OwnCode, loaded_files
from tracepipe.experiment.turn import Turn
from tracepipe.experiment.variants import Request, Variant, is_bench, is_script
from tracepipe.experiment.workspace import Workspace
from tracepipe.git import GitError
from tracepipe.ingest.ingest import ingest
from tracepipe.phrases import phrase
from tracepipe.problems import Problem
from tracepipe.processes import Janitor, janitor_on_duty, run_apart, shell_status
from tracepipe.readers.runfile import read_run_file
from tracepipe.records import RUN_FILE, Filing, short_hash
from tracepipe.scratch import remove_abandoned
from tracepipe.secrets import public_command
from tracepipe.store.catalog import Catalog
from tracepipe.store.removal import remove_runs

Say = Callable[[str], None]
_LOG_LINES = 15


class VariantFailed(TracepipeError):
    """`reason` is one sentence. The message adds the end of the log."""

    def __init__(self, side: Variant, reason: str, details: str) -> None:
        super().__init__(f"{side}: {reason}\n{details}")
        self.side, self.reason = side, reason


class Lab:
    def __init__(
        self,
        store: Catalog,
        request: Request,
        journal: Journal,
        janitor: Janitor,
        own_code: OwnCode | None,
        say: Say,
    ) -> None:
        self.store, self.journal, self.say = store, journal, say
        self._request, self._janitor, self._own_code = request, janitor, own_code
        self._raw = (request.options.output_dir or default_parent(store.local_root)).absolute()
        self._log = janitor.folder / "log"
        self._workspaces: dict[Variant, Workspace] = {}
        self._made = 0
        self._named: Stamps = {}
        self._seconds: list[float] = []

    @property
    def seconds_a_run(self) -> float | None:
        return fmean(self._seconds) if self._seconds else None

    @property
    def caveats(self) -> tuple[Problem, ...]:
        """Warnings that the runs may never have executed the code in which the sides differ."""
        return self._own_code.caveats(built=bool(self._request.build)) if self._own_code else ()

    def prepare(self, side: Variant) -> Workspace:
        if side not in self._workspaces:
            self._made += 1
            repository = self._own_code.repository if self._own_code else None
            changed = self._own_code.changed if self._own_code else ()
            workspace = Workspace(side, self._janitor.folder / f"side{self._made}", repository, changed)
            self._workspaces[side] = workspace
            try:
                workspace.create(with_python=bool(self._request.build))
            except GitError as error:
                raise VariantFailed(side, phrase("It cannot be checked out."), str(error)) from None
            self._build(workspace)
        return self._workspaces[side]

    def keep_only(self, sides: Collection[Variant]) -> None:
        """Deletes the workspaces of all other sides, since a built tree may take gigabytes."""
        for side in self._workspaces.keys() - set(sides):
            shutil.rmtree(self._workspaces.pop(side).folder, ignore_errors=True)

    def run(self, side: Variant, turn: str) -> None:
        workspace = self.prepare(side)
        workspace.loaded.write_bytes(b"")
        self._named = stamps(files_at(workspace.named_paths())) if self._own_code else {}
        started = time.monotonic()
        tag = self.journal.begin(turn, is_atomic=not is_bench(side.command))
        given = self._request.filing
        commit = side.commit.hash if side.commit else given.commit or head_commit(self._repos(workspace)[0])
        filing = Filing(side.label, commit, tags={TURN_TAG: tag}).over(given)
        (self._bench if is_bench(side.command) else self._capture)(workspace, filing)
        if not self.journal.end(turn):
            raise self._failure(side, phrase("The command left no new run."))
        self._seconds.append(time.monotonic() - started)

    def _build(self, workspace: Workspace) -> None:
        if not (self._request.build and self._own_code):
            return
        self.say(f"Building {workspace.side}.")
        start = self._file_time()
        command = ["sh", "-c", workspace.own_paths(self._request.build, with_data=False)]
        status = self._execute(command, workspace.cwd, workspace.variables(building=True))
        self._own_code.builds.append((start, self._file_time()))
        if status is None:
            raise self._failure(workspace.side, phrase("The build ran past --timeout."))
        if status:
            reason = phrase("The build ended with status {status}.", status=status)
            raise self._failure(workspace.side, reason)

    def _execute(self, command: list[str], cwd: Path, variables: dict[str, str] | None = None) -> int | None:
        self._log.write_bytes(b"")
        code = run_apart(command, self._log, self._request.timeout_s, variables, cwd, self._janitor)
        return code and shell_status(code)

    def _file_time(self) -> int:
        """The current time by the file system's clock, which is coarser than that of `time`."""
        self._log.touch()
        return self._log.stat().st_ctime_ns

    def _capture(self, workspace: Workspace, filing: Filing) -> None:
        side, command = workspace.side, workspace.command()
        options = replace(self._request.options, command=command, repos=self._repos(workspace))
        raw = RawFolder.create(self._raw, side.label, ascend=options.profiler != "torch")
        shown = public_command(side.command, os.environ)
        turn = Turn(options, filing, shown, workspace.cwd, workspace.variables(), raw.work)
        orders = self._janitor.folder / "turn"
        try:
            status = self._execute(turn.command(orders), workspace.cwd)
            if not orders.exists():
                raise self._failure(side, phrase("It could not be profiled."))
            self._check(workspace, status)
        except BaseException:
            # Never to be ingested by mistake.
            shutil.rmtree(raw.work, ignore_errors=True)
            raise
        raw.bring_home()
        _forget_caches(raw.home)
        try:
            result = ingest(self.store, [raw.home])
        except InputError as error:
            raise VariantFailed(side, phrase("Its profile cannot be read."), str(error)) from None
        for refusal in result.refused:
            self.say(f"Warning: part of the capture was not stored. {refusal.message}")

    def _bench(self, workspace: Workspace, filing: Filing) -> None:
        """`bench` stores its own runs. Of an option that is given twice, it takes the last."""
        flags = {"repeat": "1", "store": self.store.location, "label": filing.label, "commit": filing.commit}
        words = [f"--{name}={value}" for name, value in flags.items() if value]
        words += [f"--tag={key}={value}" for key, value in filing.tags.items()]
        command = [*workspace.command(), *words]
        try:
            self._check(workspace, self._execute(command, workspace.cwd, workspace.variables()))
        except TracepipeError:
            remove_runs(self.store, [m for m in self.store.manifests() if m.filing.tags == filing.tags])
            raise

    def _check(self, workspace: Workspace, status: int | None) -> None:
        if status is None:
            raise self._failure(workspace.side, phrase("The command ran past --timeout."))
        if status:
            hint = (
                "\nIf it missed a file that git does not track, make that with --build or give its full path: "
                "each side runs in a fresh checkout."
            )
            reason = phrase("The command ended with status {status}.", status=status)
            raise self._failure(workspace.side, reason, hint if workspace.repository else "")
        if self._own_code:
            self._own_code.check(workspace, workspace.command())
            self._note_inputs(workspace)

    def _note_inputs(self, workspace: Workspace) -> None:
        """Records the files that the run loaded or its command names, except those that it changed, which are
        output.
        """
        unchanged = dict(self._named.items() & stamps(self._named).items())
        found = unchanged | stamps(file for _, file in loaded_files(workspace, workspace.command()))
        # A side links to the data in the checkout.
        real = {os.path.realpath(file): stamp for file, stamp in found.items()}
        ours = tuple(f"{os.path.realpath(folder)}{os.sep}" for folder in (self._janitor.folder, self._raw))
        self.journal.depend_on({file: stamp for file, stamp in real.items() if not file.startswith(ours)})

    def _repos(self, workspace: Workspace) -> tuple[Path, ...]:
        first, *others = (repo.absolute() for repo in self._request.options.repos or (Path.cwd(),))
        return (workspace.tree if workspace.repository else first, *others)

    def _failure(self, side: Variant, reason: str, hint: str = "") -> VariantFailed:
        self._raw.mkdir(parents=True, exist_ok=True)
        kept = shutil.copyfile(self._log, self._raw / f"failed-{os.urandom(4).hex()}.log")
        lines = "".join(f"  {line}\n" for line in tail(kept).splitlines()[-_LOG_LINES:])
        return VariantFailed(side, reason, f"{lines}All that it printed is in {kept}{hint}")


@contextlib.contextmanager
def open_lab(
    store: Catalog, request: Request, kind: str, ends: tuple[Variant, Variant], most_repeats: int, say: Say
) -> Iterator[Lab]:
    """Opens a lab. It resumes an unfinished experiment of this `kind` on the same work, if there is one."""
    base, head = ends
    own_code = None
    if base.commit and head.commit:
        repository = request.repository()
        changed = {*repository.changed(base.commit, head.commit), *base.uncommitted, *head.uncommitted}
        own_code = OwnCode(repository, changed)
    key = short_hash(ascii((kind, [_identity(request, side) for side in ends])))
    _hide_from_git(store)
    # Two commands may run any code from anywhere, so nothing shows that it is still the same.
    journal = Journal(store, key, fresh=request.fresh or not own_code, most_repeats=most_repeats)
    if journal.finished:
        say(f"Resuming. Runs already made: {journal.finished}. To start anew, add --fresh.")
    try:
        remove_abandoned()
        with janitor_on_duty() as janitor:
            yield Lab(store, request, journal, janitor, own_code, say)
    except KeyboardInterrupt:
        say(f"Finished runs are stored.{' The same command goes on from here.' if own_code else ''}")
        raise


def _hide_from_git(store: Catalog) -> None:
    """Gives a new store a .gitignore, since the default one is in the user's checkout."""
    if store.local_root and not store.local_root.exists():
        store.mark()
        (store.local_root / ".gitignore").write_text("*\n", encoding="ascii")


def _identity(request: Request, side: Variant) -> object:
    """What is known of a side before it runs. The journal checks the files that its runs went on to read."""
    if not side.commit:
        return side.command
    repository = request.repository()
    scripts = [Path(word).absolute() for text in side.command for word in text.split() if is_script(word)]
    files = [file for file in scripts if not repository.is_tracked(file)]
    files += [repository.top / name for name in side.uncommitted]
    machine = platform.node(), Path.cwd(), shutil.which(side.command[0]), variables()
    return side.commit.hash, request.label(side.command), request.filing, files, stamps(files), machine


def _forget_caches(folder: Path) -> None:
    """Removes the cache variables from the run files. They differ on purpose, and would be reported as a difference."""
    caches = {f"env.{name}" for name in CACHE_VARIABLES}
    for path in folder.rglob(RUN_FILE):
        run = read_run_file(path)
        environment = {key: value for key, value in run.environment.items() if key not in caches}
        write_run_file(path.parent, run.filing, environment, run.problems, run.measurement, run.failure)
