from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from tables.reading import links, nodes, refusal, settings, utc

from kinwise import tables

BIG = {"Source": [9007199254740993, 2], "target": [9007199254740992, 3], "weight": [0.5, 2.0]}
ROWS = list(zip(*BIG.values(), strict=True))


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table])
def test_every_kind_of_frame(make):
    assert links(make(BIG)) == ROWS
    assert tables.read_links(make(BIG), *settings({})).id_dtypes == {"source": pl.Int64, "target": pl.Int64}


def test_what_is_not_a_table():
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
    for module in ("frames", "raw"):
        monkeypatch.setattr(f"kinwise.tables.{module}.BATCH_ROWS", 2)
    ends = {"source": range(5), "target": range(5)}
    assert "row 5: the weight -1" in refusal(links, make(ends | {"weight": [1, 1, 1, 1, -1]}))
    assert "row 5: the kind 'A'" in refusal(links, make(ends | {"kind": list("aaaaA")}))


@pytest.mark.parametrize("role", ["source", "weight", "kind", "time"])
def test_a_column_of_lists_is_refused(role):
    assert "List" in refusal(links, pl.DataFrame({"source": [1], "target": [2]} | {role: [[1]]}))


def test_a_lazy_scan_that_stops_short_is_refused(tmp_path, monkeypatch):
    """polars does so, without raising, on some damaged page headers."""
    pl.DataFrame(BIG).write_parquet(path := tmp_path / "links.parquet")
    whole = pl.LazyFrame.collect_batches
    monkeypatch.setattr(pl.LazyFrame, "collect_batches", lambda frame, **given: whole(frame.head(1), **given))
    assert f"gave 1 of its {len(ROWS)} rows" in refusal(links, pl.scan_parquet(path).slice(0, 9))


def test_ids_in_an_index_or_a_series():
    labels = pd.Series({"a": "x", "b": None}, name="label")
    assert nodes(labels) == nodes(labels.to_frame()) == [("a", "x"), ("b", None)]
    assert nodes(labels.to_frame().assign(Node=[1, 2])) == [(1, "x"), (2, None)]
    assert "a pandas index counts once it has a name" in refusal(nodes, labels.reset_index(drop=True))
    counts = pd.DataFrame({"source": [1, 1], "target": [2, 2]}).groupby(["source", "target"]).size()
    assert links(counts.rename("weight")) == [(1, 2, 2)]


def test_categorical_attributes_are_categories_even_if_they_look_like_numbers():
    frame = pd.DataFrame({"id": [1, 2], "label": [0, 1], "zip": [10, None], "code": ["07", "7"]}, dtype=object)
    assert nodes(frame.astype("category"), ["zip", "code"]) == [(1, 0, "10", "07"), (2, 1, None, "7")]


def test_values_of_several_types_in_one_column():
    assert nodes(pd.DataFrame({"id": [1.0, "b", 3], "label": [True, 0, 1]})) == [("1", 1), ("b", 0), ("3", 1)]


def test_decimal_ids_are_whole_numbers():
    ends = pl.DataFrame({"source": [Decimal(100)], "target": [Decimal("0.5")]}).cast(pl.Decimal(38, 2))
    assert links(ends) == [("100", "0.50")]


@pytest.mark.parametrize("through", [pd.DataFrame, pa.table, "parquet"])
def test_a_time_zone_that_is_only_an_offset(through, tmp_path):
    moment = datetime(2024, 1, 1, 5, 30, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    frame = pd.DataFrame({"source": [1], "target": [2], "time": [moment]})
    frame.to_parquet(path := tmp_path / "links.parquet")
    assert links(path if through == "parquet" else through(frame)) == [(1, 2, utc(2024, 1, 1))]


@pytest.mark.parametrize(
    "times", [pd.PeriodIndex(["2024-02"], freq="M"), pd.array([date(2024, 2, 1)], pd.ArrowDtype(pa.date32()))]
)
def test_other_pandas_dates(times):
    assert links(pd.DataFrame({"source": [1], "target": [2], "time": times})) == [(1, 2, utc(2024, 2, 1))]


@pytest.mark.parametrize("role", ["id", "label"])
@pytest.mark.parametrize("values", [pa.array([bytes(15)]), pa.array([timedelta(1)])])
def test_values_without_a_text_are_refused(role, values):
    assert f"the {role} column holds" in refusal(nodes, pa.table({"id": [1], "label": ["x"]} | {role: values}))
