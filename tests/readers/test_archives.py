import io
import os
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.readers.synthetic import OUTPUT, THREE, read
from tests.support import kernel_csv, profile, repeats, write
from tracepipe.errors import InputError
from tracepipe.readers import limits
from tracepipe.readers.archives import unpack
from tracepipe.store.catalog import Catalog

TABLE = kernel_csv(THREE)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("format", ["zip", "gztar", "tar", "xztar"])
def test_an_archive_reads_as_its_folder(cli, format):
    repeats("out/mlp", THREE, scales=(1, 2))
    archive = shutil.make_archive("artifact", format, ".", "out")
    assert read(archive) == [(3, 60), (3, 120)]
    assert [(run.case, run.captures[0].path) for run in Catalog.open().runs()] == [
        ("mlp", f"{archive}/out/mlp/repeat{number}_ascend_pt") for number in (0, 1)
    ]


def test_an_archive_beside_its_unpacked_copy(cli):
    profile("out/w_ascend_pt", THREE)
    for name in ("out/w_ascend_pt", "out/upload"):
        shutil.make_archive(name, "zip", "out", "w_ascend_pt")
    assert read("out") == [(3, 60)]


def test_names_from_chinese_windows_and_litter_from_macos(cli):
    members = {f"top/XXXX/w/{OUTPUT}/kernel_details.csv": TABLE, "__MACOSX/top/._kernel_details.csv": "x"}
    write("a.zip", Path(zipped("a.zip", members)).read_bytes().replace(b"XXXX", "测试".encode("gbk")))
    assert cli.show("a.zip")["case"] == "测试"


def test_hard_links_in_a_tar(cli):
    write("out/a/kernel_details.csv", TABLE)
    os.mkdir("out/b")
    os.link("out/a/kernel_details.csv", "out/b/kernel_details.csv")
    assert read(shutil.make_archive("x", "tar", ".", "out")) == [(3, 60)] * 2


@pytest.mark.parametrize("name", ["../escaped.csv", "..\\escaped.csv", "{}/escaped.csv"])
def test_a_member_outside_the_archive_is_refused(cli, tmp_path, monkeypatch, name):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    assert "points outside" in cli("ingest", zipped("a.zip", {name.format(tmp_path): TABLE}), status=2).stderr
    assert not list(tmp_path.rglob("*escaped*"))


def test_a_link_in_an_archive_is_not_followed(cli, tmp_path):
    (tmp_path / "outside").mkdir()
    link, file = tarfile.TarInfo("link"), tarfile.TarInfo("link/kernel_details.csv")
    link.type, link.linkname, file.size = tarfile.SYMTYPE, str(tmp_path / "outside"), len(TABLE)
    with tarfile.open("a.tar", "w") as tar:
        tar.addfile(link)
        tar.addfile(file, io.BytesIO(TABLE.encode()))
    cli("ingest", "a.tar")
    assert not list((tmp_path / "outside").iterdir())


def test_a_tar_cut_between_two_members_is_not_taken_for_whole(cli):
    repeats("out", THREE)
    archive = Path(shutil.make_archive("x", "tar", ".", "out"))
    with tarfile.open(archive) as tar:
        end = tar.getmember("out/repeat2_ascend_pt").offset
    assert "cut short" in cli("ingest", write("cut.tar", archive.read_bytes()[:end]), status=2).stderr


@pytest.mark.parametrize("format", ["zip", "gztar"])
def test_a_cut_archive(cli, format):
    archive = Path(shutil.make_archive("x", format, ".", str(repeats("out", THREE))))
    write(archive, archive.read_bytes()[:-30])
    assert "Copy it again" in cli("ingest", archive, status=2).stderr


def test_limits_of_archives(cli):
    assert (
        "expands more than" in cli("ingest", zipped("big.zip", {"a.csv": bytes(2**26 + 1)}), status=2).stderr
    )
    content = TABLE
    for name in ("k.csv", "1.zip", "2.zip"):
        content = Path(zipped("nested.zip", {name: content})).read_bytes()
    assert "nested too deeply" in cli("ingest", "nested.zip", status=2).stderr


def test_a_zip_of_too_many_members_is_refused_before_any_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 3)
    archive = zipped(tmp_path / "many.zip", dict.fromkeys("abcd", ""))
    with pytest.raises(InputError, match="more than 3 files and folders, which is the limit"):
        unpack(archive, tmp_path / "unpacked")
    assert not list((tmp_path / "unpacked").iterdir())
