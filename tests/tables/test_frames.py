import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables.reading import links, nodes, refusal, settings

from kinwise import tables
from kinwise.tables import frames

BIG = {"Source": [9007199254740993, 2], "target": [9007199254740992, 3], "weight": [0.5, 2.0]}
ROWS = list(zip(*BIG.values(), strict=True))


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table])
def test_every_kind_of_frame(make):
    assert links(make(BIG)) == ROWS
    assert tables.read_links(make(BIG), *settings({})).id_dtypes == {"source": pl.Int64, "target": pl.Int64}


def test_parquet_files_and_folders(tmp_path):
    folder = tmp_path / "kind=outer" / "links[1]"
    for kind in ("calls", "pays"):
        (folder / f"kind={kind}").mkdir(parents=True)
        pl.DataFrame(BIG).write_parquet(folder / f"kind={kind}" / "part-0.parquet")
    (folder / "_SUCCESS").touch()
    (folder / "kind=pays" / ".part-0.parquet.crc").write_text("checksum")
    assert links(folder / "kind=pays" / "part-0.parquet") == ROWS
    assert links(folder / "kind=pays") == ROWS
    assert links(folder) == [(*row, kind) for kind in ("calls", "pays") for row in ROWS]


def test_what_is_not_parquet(file, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "empty" in refusal(links, tmp_path / "empty")
    assert "links.parquet" in refusal(links, file("source,target\n", "links.parquet"))
    assert "not list" in refusal(links, [("a", "b")])


def test_float_ids():
    assert list(map(repr, links(pd.DataFrame({"source": [7.0], "target": ["8"]}))[0])) == ["7", "'8'"]
    for value, problem in [(2.0**53, "too large"), (1.5, "not a whole number"), (float("nan"), "missing")]:
        message = refusal(links, pl.DataFrame({"source": [1.0, value], "target": [2, 3]}))
        assert "the links table, row 2" in message and problem in message
    assert "too large" in refusal(nodes, pl.DataFrame({"id": pl.Series([2.0**24], dtype=pl.Float32)}))


def test_pandas_habits():
    frame = pd.DataFrame({"id": ["a", 2, "c"], "label": pd.Categorical([1, None, 0]), 5: [{}, [], ()]}).set_index("id")
    before = frame.copy()
    assert nodes(frame) == [("a", 1), ("2", None), ("c", 0)]
    assert frame.equals(before)
    assert nodes(pd.DataFrame({"id": [1, 2], "label": pd.array(["x", pd.NA])})) == [(1, "x"), (2, None)]


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame])
def test_rows_are_counted_across_batches(make, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_ROWS", 2)
    ends = {"source": range(5), "target": range(5)}
    assert "row 5: the weight -1" in refusal(links, make(ends | {"weight": [1, 1, 1, 1, -1]}))
    assert "row 5: the kind 'A'" in refusal(links, make(ends | {"kind": list("aaaaA")}))


@pytest.mark.parametrize("role", ["source", "weight", "kind", "time"])
def test_a_column_of_lists_is_refused(role):
    assert "List" in refusal(links, pl.DataFrame({"source": [1], "target": [2]} | {role: [[1]]}))


def test_parquet_that_stops_short_is_refused(tmp_path, monkeypatch):
    """polars does so, without raising, on some damaged page headers."""
    pl.DataFrame(BIG).write_parquet(path := tmp_path / "links.parquet")
    whole = pl.LazyFrame.collect_batches
    monkeypatch.setattr(pl.LazyFrame, "collect_batches", lambda frame, **given: whole(frame.head(1), **given))
    for source in (path, pl.scan_parquet(path).slice(0, 9)):
        assert f"gave 1 of its {len(ROWS)} rows" in refusal(links, source)
