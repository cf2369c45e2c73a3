"""A Python environment for each side, laid over the user's, so that `pip install` in a build changes only its own."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from tracepipe.errors import TracepipeError
from tracepipe.processes import ask

# A .pth file gives the new environment the packages of the old: as paths, which pip's isolated builds know to
# leave out, and then with their own .pth files.
_CREATE = """\
import glob, os, sys
shared = [p for p in sys.path if os.path.basename(p) in ("site-packages", "dist-packages")]
sys.path.remove("")
import venv
venv.create(sys.argv[1], symlinks=True)
(own,) = glob.glob(glob.escape(sys.argv[1]) + "/lib/*/site-packages")
with open(own + "/zz-shared.pth", "w") as file:
    file.write("".join("%s\\nimport site; site.addsitedir(%a)\\n" % (p, p) for p in shared))
print(sys.prefix)
"""


def lay_over(command: Sequence[str], folder: Path) -> dict[str, str]:
    """Makes a virtual environment on top of the command's Python, and returns the variables that activate it."""
    named = [word for word in command if re.fullmatch(r"python[\d.]*t?", os.path.basename(word))]
    python = next(filter(None, map(shutil.which, [*named, "python", "python3"])), None)
    if python is None:
        return {}
    variables = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONSAFEPATH")
    }
    done = ask([python, "-c", _CREATE, folder], None, variables)
    if done is None or done.returncode:
        raise TracepipeError(
            f"{python} cannot make a virtual environment, which keeps each side's build apart. "
            f"Check `{python} -m venv --without-pip FOLDER`.\n{os.fsdecode(done.stderr).strip() if done else ''}"
        )
    for name in ("pip", "pip3"):
        script = folder / "bin" / name
        script.write_bytes(
            os.fsencode(f'#!/bin/sh\nexec {shlex.quote(f"{folder}/bin/python")} -m pip "$@"\n')
        )
        script.chmod(0o755)
    return {
        "VIRTUAL_ENV": str(folder),
        "PATH": os.pathsep.join([str(folder / "bin"), os.environ.get("PATH", os.defpath)]),
        "TRACEPIPE_SHARED_PYTHON": os.fsdecode(done.stdout).splitlines()[-1],
    }
