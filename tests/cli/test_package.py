"""The built wheel, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

from tests.support import ROOT

SHIPPED = {"tracepipe": "tracepipe", "queries": "tracepipe/queries", "reports": "tracepipe/reports"}


def test_the_wheel_holds_everything_and_works_elsewhere(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "已安装 [1]"
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    expected = {
        f"{home}/{path.relative_to(source / folder)}"
        for folder, home in SHIPPED.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=source,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next((source / "dist").glob("*.whl"))) as wheel:
        assert expected - set(wheel.namelist()) == set()
        wheel.extractall(installed)
    code = "import tracepipe.cli, tracepipe.queries as q; print(q.__file__); tracepipe.cli.run()"
    profiles = ROOT / "fixtures/profiles"
    command = [
        sys.executable,
        "-c",
        code,
        "report",
        "--compare",
        profiles / "base",
        profiles / "pr",
        "-o",
        "page.html",
    ]
    variables = os.environ | {"PYTHONPATH": str(installed), "TRACEPIPE_STORE": "store"}
    printed = subprocess.run(
        command, cwd=tmp_path, env=variables, check=True, capture_output=True, encoding="utf-8"
    ).stdout
    assert printed.startswith(str(installed))
    assert "SLOWER" in printed
    assert "AI_CPU" in (tmp_path / "page.html").read_text("utf-8")
