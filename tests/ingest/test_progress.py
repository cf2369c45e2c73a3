"""How far an ingest has come, in bytes."""

import pickle
import threading

import pytest

from tests.readers.synthetic import device_task, timeline
from tests.support import kernel, profile, write
from tracepipe.cli import progress as display
from tracepipe.ingest.progress import Meter, Progress
from tracepipe.readers import delimited

pytestmark = pytest.mark.usefixtures("reading_only")


def test_a_table_and_its_timeline_are_counted_while_they_are_read(cli, tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(Meter, "__call__", lambda _, size: sizes.append(size))
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 1000)
    profile(tmp_path / "a", [kernel("Add", 1)] * 100)
    (table,) = tmp_path.rglob("kernel_details.csv")
    trace = write(table.with_name("trace_view.json"), timeline(device_task("Add", 0, 1)))
    cli("ingest", "a", "--jobs", "1")
    rows = table.read_bytes().partition(b"\n")[2]
    assert sum(sizes) == len(rows) + trace.stat().st_size
    assert max(sizes) < 1200


def test_a_capture_counts_as_its_worker_reads_it_and_whole_when_it_ends(tmp_path):
    progress = Progress([100, 200, 300], tmp_path)
    meter = pickle.loads(pickle.dumps(progress.meter(1)))
    seen = [progress.done_bytes]
    for step in (lambda: meter(50), lambda: meter(20), lambda: progress.end(2), lambda: meter(900)):
        step()
        seen.append(progress.done_bytes)
    assert (seen, progress.total_bytes) == ([0, 50, 70, 370, 500], 600)


@pytest.mark.parametrize(
    ("done", "elapsed_s", "text"),
    [
        (0, 5, "Read 0 bytes of 400.0 MB"),
        (10**8, 4, "Read 100.0 MB of 400.0 MB, about 12 s left"),
        (10**8, 60, "Read 100.0 MB of 400.0 MB, about 3 min left"),
        (4 * 10**8, 60, "Read 400.0 MB of 400.0 MB"),
    ],
)
def test_the_wording(done, elapsed_s, text):
    assert display.how_far(done, 4 * 10**8, elapsed_s) == text


def test_a_log_gets_a_line_while_the_ingest_lasts(tmp_path, monkeypatch):
    lines, said = [], threading.Event()
    monkeypatch.setattr(display, "_LOG_EVERY_S", 0.001)
    monkeypatch.setattr(display, "say", lambda line: (lines.append(line), said.set()))
    progress = Progress([2000, 2000], tmp_path)
    progress.end(0)
    with display.showing(progress):
        said.wait(60)
    assert lines[0].startswith("Read 2.0 kB of 4.0 kB, about")
