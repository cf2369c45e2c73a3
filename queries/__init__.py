"""Every aggregation, as SQL files.

A file's head lists, after `-- Needs:`, the files whose tables it reads. On a small capture a query takes longer to
plan than to run, so one with `-- Only with:` runs only if something named there is present: rows in a stored table,
rows in another file's table, or a feature that `summary/traits` found. When it is skipped, an empty table with the
columns after `-- Else:` takes its place. If it has no such line, the queries that need it are skipped too.

Words that many queries share, most of them also column names:

capture     One profiler output, usually one rank's. A run has one or more.
lane        One device of one capture. In a timeline, one row of bars.
spelling    A task's description exactly as the profiler wrote it: name, type, core, shapes and launching site.
signature   A distinct kernel: the same description without counters in the name, so it is equal across runs.
likeness    A signature without the launching site, which only some repeats may have recorded.
kept        Not matched by any of the user's exclusions.
twin        A row whose time another row already counts, such as a collective that is listed twice.
unit        A step, or what serves as one where none was recorded: a detected pass or iteration, or the whole run.
pass        One forward pass of a language model, such as a prefill or a decode.
landmark    A kernel that helps to find passes: attention, an embedding or a sampler.
turn        A step's time, from its first work to the next step's first work.
open        Said of a step that no other follows directly. It is given the usual gap between steps, `lent_ns`.
kind, size  Steps that do the same work are of one kind, such as decode. Within it, size follows the number of tokens.
reading     A group of steps that figures are averaged over: a kind, one size of a kind, or the whole run.
site        A place in the model from which kernels are launched, such as forward/Net/layers.3.mlp/aten::linear.
"""

import functools
import re
from pathlib import Path

_FOLDER = Path(__file__).parent


@functools.cache
def query_text(name: str) -> str:
    return (_FOLDER / f"{name}.sql").read_text("utf-8")


def queries_in(folder: str) -> list[str]:
    """The names of the queries in a folder. Those in the top folder, "", are the ones that users can run by name."""
    return sorted(f"{folder}/{file.stem}".lstrip("/") for file in (_FOLDER / folder).glob("*.sql"))


def needs_of(sql: str) -> list[str]:
    listed = re.search(r"^-- Needs: (.*)", sql, re.M)
    return listed[1].split(", ") if listed else []


def conditions_of(sql: str) -> list[list[str]]:
    return [line.split(", ") for line in re.findall(r"^-- Only with: (.*)", sql, re.M)]


def stand_in_of(sql: str) -> dict[str, str]:
    listed = re.search(r"^-- Else: (.*)", sql, re.M)
    return dict(column.split() for column in listed[1].split(", ")) if listed else {}
