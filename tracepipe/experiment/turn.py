"""One capture of one side, in a process of its own, since it needs that side's folder and variables."""

from __future__ import annotations

import os
import pickle
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from tracepipe.capture import hooking
from tracepipe.capture.options import Options
from tracepipe.capture.provenance import machine_environment
from tracepipe.capture.repeat import Repeat
from tracepipe.errors import TracepipeError
from tracepipe.records import Filing

# It imports what its parent does, and nothing from the current folder.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"


class Turn(Struct, frozen=True):
    """Leaves profiles in `folder`, for the parent to check and store. `shown` is the command as it is recorded."""

    options: Options
    filing: Filing
    shown: str
    cwd: Path
    variables: Mapping[str, str]
    folder: Path

    def command(self, file: Path) -> list[str]:
        file.write_bytes(pickle.dumps(self))
        return [sys.executable, "-c", _PROGRAM, str(file), *map(os.path.abspath, sys.path)]

    def execute(self) -> int:
        os.chdir(self.cwd)
        os.environ.clear()
        os.environ.update(self.variables)
        profiler = hooking.choose_profiler(self.options).profiler
        environment = machine_environment(self.options.repos) | {"command": self.shown}
        outcome = Repeat(self.options, profiler, self.filing, environment, self.folder, print).execute()
        # A command may take a signal as a request to finish early, and succeed.
        return outcome.status or int(outcome.interrupted)


def main(file: str) -> None:
    """Runs the pickled turn. It deletes `file` if the capture itself failed, as any exit status could be the
    command's.
    """
    # In the experiment's folder, which is removed even after a kill.
    tempfile.tempdir = os.path.dirname(file)
    try:
        sys.exit(pickle.loads(Path(file).read_bytes()).execute())
    except TracepipeError as error:
        os.remove(file)
        sys.exit(str(error))
