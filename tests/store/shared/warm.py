"""warm.py FOLDER: writes FOLDER/tracepipe, which runs the command line in a fork of this process.

Importing is most of what a command costs here. A fork stays in this process's network.
"""

import gc
import importlib
import sys
from pathlib import Path

from tests.warm import CLIENT, become, serve
from tracepipe.cli import run
from tracepipe.lean import keep_out_heavy_imports

keep_out_heavy_imports()
for name in ("api", "cli.ingest", "cli.report", "cli.show", "render.outputs", "digest.query", "store.s3"):
    importlib.import_module(f"tracepipe.{name}")
for name in ("pyarrow.fs", "pyarrow.parquet"):
    importlib.import_module(name)
gc.freeze()

command, address = Path(sys.argv[1], "tracepipe"), f"{sys.argv[1]}/socket"
command.write_text(CLIENT.format(python=sys.executable, address=address), encoding="utf-8")
command.chmod(0o755)
sys.argv[1:] = become(serve(address))
run()
