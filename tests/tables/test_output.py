import io
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from tables.reading import refusal

from kinwise import tables
from kinwise.tables import write

FRAME = pl.DataFrame({"id": ["007", "=1+1", "a, b"], "p": np.array([1 / 3, 1e-30, 0.1], np.float32)})
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.mark.parametrize("name", ["out.csv", "OUT.TSV", "out.csv.gz", "out.tsv.gz"])
def test_text_keeps_ids_and_every_digit(tmp_path, name):
    tables.write_table(FRAME, tmp_path / name)
    separator = "\t" if "tsv" in name.lower() else ","
    assert pl.read_csv(tmp_path / name, schema=FRAME.schema, separator=separator).equals(FRAME)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_standard_output(capsys):
    tables.write_table(FRAME, None)
    tables.write_table(FRAME.clear(), None)
    assert capsys.readouterr().out == 'id,p\n007,0.33333334\n=1+1,1e-30\n"a, b",0.1\nid,p\n'


def test_text_stays_text_in_a_workbook(tmp_path):
    texts = ["=1+1", "{=A1}", "007", "http://example.com", "<script>"]
    frame = pl.DataFrame({"=name": texts, "id": [2**53 + 1, 1, 2, 3, 4], "p": np.full(5, 0.1, np.float32)})
    tables.write_table(frame, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [
        (text, "s", None) for text in ["=name", *texts]
    ]
    assert (sheet["B2"].value, sheet["C2"].value) == ("9007199254740993", 0.1)
    assert "1,048,575 rows" in refusal(tables.write_table, pl.DataFrame({"id": range(2**20)}), tmp_path / "out.xlsx")


def test_a_folder_of_parquet_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "PART_ROWS", 2)
    tables.write_table(FRAME, f"{tmp_path}/out/")
    assert pl.read_parquet(tmp_path / "out").equals(FRAME)
    tables.write_table(FRAME.head(1), tmp_path / "out")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["out", "part-00000.parquet"]
    (tmp_path / "out" / "mine.txt").touch()
    assert "other files" in refusal(tables.write_table, FRAME, tmp_path / "out")


def test_bad_targets_are_refused_early(tmp_path):
    assert "does not exist" in refusal(tables.check_output, tmp_path / "missing" / "out.csv")
    assert ".parquet" in refusal(tables.check_output, tmp_path / "out.doc")
    assert "is a folder" in refusal(tables.check_output, tmp_path, suffixes=None)


def test_an_interruption_leaves_the_earlier_file(file, tmp_path):
    path = file("earlier")
    with pytest.raises(KeyboardInterrupt), tables.atomic_path(path) as draft:
        draft.write_text("half")
        assert path.read_text() == "earlier", "so it is there if the process is killed now"
        raise KeyboardInterrupt
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["earlier"]


@posix
def test_a_full_disk_leaves_the_earlier_file(file, tmp_path):
    paths = [file("earlier", f"out.{suffix}") for suffix in ("csv", "parquet", "csv.gz", "xlsx")]
    script = """
import resource, sys, polars as pl
from kinwise import errors, tables
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
for path in sys.argv[1:]:
    try:
        tables.write_table(pl.DataFrame({"id": range(2000)}), path)
    except errors.InputError as error:
        print(error)
"""
    run = subprocess.run([sys.executable, "-B", "-c", script, *paths], capture_output=True, text=True, check=True)
    assert [line.partition(": ")[0] for line in run.stdout.splitlines()] == [f"Cannot write {path}" for path in paths]
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["earlier"] * 4


@posix
def test_links_and_permissions_survive(file, tmp_path):
    real = file("earlier", "kept/real.csv")
    real.chmod(0o640)
    (link := tmp_path / "link.csv").symlink_to(real)
    tables.write_table(FRAME, link)
    assert link.is_symlink() and real.read_text().startswith("id,p") and stat.S_IMODE(real.stat().st_mode) == 0o640
    tables.write_table(FRAME, tmp_path / "new.csv")
    assert (tmp_path / "new.csv").stat().st_mode == file("", "plain").stat().st_mode


@posix
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        tables.write_table(FRAME, pipe)
        assert reader.read().startswith(b"id,p\n007")
    assert pipe.is_fifo()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_is_a_message(monkeypatch):
    with Path("/dev/full").open("wb", buffering=0) as full:
        monkeypatch.setattr("sys.stdout", io.TextIOWrapper(full))
        assert "standard output: No space left" in refusal(tables.write_table, pl.DataFrame({"id": [1]}), None)
