"""Spark reads by the same rules, and with the same errors, as one machine."""

import datetime
import decimal
import gzip
import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from spark.agreeing import as_frames, assert_same_error, assert_same_network, rich_tables

import kinwise as kw
from kinwise.tables import Columns, ReadOptions, read_links
from kinwise.tables.raw import BATCH_ROWS

pytestmark = pytest.mark.spark


def assert_same_as_local(spark, *sources, **options):
    ours, local = kw.Network(*sources, spark=spark, **options), kw.Network(*sources, **options)
    assert_same_network(ours, local)
    np.testing.assert_array_equal(ours.nodes.arrival, local.nodes.arrival)


def test_spark_frames_bring_their_session(spark):
    nodes, links, shared = rich_tables()
    ours, local = kw.Network(*as_frames(spark, nodes, links, shared)), kw.Network(nodes, links, shared)
    assert_same_network(ours, local)
    np.testing.assert_array_equal(ours.nodes.arrival, local.nodes.arrival)


def test_text_is_read_by_kinwises_rules_and_not_by_sparks(spark, tmp_path):
    text = (
        'Export of May\n\nFrom;To;Weight\n# a comment\n007;7;1,5\n" a\nb";nil;2\n"say ""hi""";a\\;1.000,5\n 7 ;NB;3\n'
    )
    (tmp_path / "links.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    assert_same_as_local(spark, None, tmp_path / "links.csv.gz")


def test_a_fault_in_a_file_names_its_row(spark, tmp_path):
    (path := tmp_path / "links.csv").write_text("source,target,weight\na,b,1\nb,c,-2\n")
    assert_same_error(partial(kw.Network, None, path, spark=spark), partial(kw.Network, None, path), "row 3")


@pytest.mark.parametrize("directed", [False, True])
def test_a_parquet_folder_with_partition_columns(spark, tmp_path, directed):
    nodes, links, shared = rich_tables()
    as_frames(spark, links)[0].write.partitionBy("kind").parquet(str(tmp_path / "links"))
    shared.lazy().sink_parquet(tmp_path / "shared.parquet")
    assert_same_as_local(
        spark, nodes, tmp_path / "links", pl.scan_parquet(tmp_path / "shared.parquet"), directed=directed
    )


def test_a_damaged_file_in_a_folder(spark, tmp_path):
    kw.generate(50).links.write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_text("cut short")
    assert_same_error(partial(kw.Network, None, tmp_path, spark=spark), partial(kw.Network, None, tmp_path), "Cannot")


def test_a_url_goes_to_sparks_own_reader(spark, tmp_path):
    drawn = kw.generate(50, seed=1)
    drawn.write(tmp_path, "parquet")
    urls = [(tmp_path / f"{name}.parquet").as_uri() for name in ("nodes", "links")]
    assert_same_network(
        kw.Network(*urls, spark=spark), kw.Network(tmp_path / "nodes.parquet", tmp_path / "links.parquet")
    )
    with pytest.raises(kw.InputError, match=r"Cannot read .*absent"):
        kw.Network(links=(tmp_path / "absent").as_uri(), spark=spark)


@pytest.mark.parametrize(
    ("mark", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/a.commit", "Hudi"), ("metadata/1.metadata.json", "Iceberg")],
)
def test_a_url_into_a_versioned_table_is_refused(spark, tmp_path, mark, name):
    root = tmp_path / "a table"
    for path in (root / mark, part := root / "data" / "day=1" / "part.parquet"):
        path.parent.mkdir(parents=True)
    (root / mark).write_text("{}")
    pl.DataFrame(ENDS).write_parquet(part)
    for path in (part, part.parent, root / "data", root / "data" / "*"):
        with pytest.raises(kw.InputError, match=f"{name} table .*a table, whose files hold deleted rows"):
            kw.Network(links=f"file://{path}", spark=spark)


@pytest.mark.parametrize("undated", ["a", "b"])  # Spark would take the columns from whichever part is first
def test_a_url_whose_part_lacks_the_time_is_refused(spark, tmp_path, undated):
    links = pl.DataFrame(ENDS | {"time": [2020, 2021, 2022]})
    for name in "ab":
        links.drop(["time"] * (name == undated)).write_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(kw.InputError, match=f"{undated}.parquet lacks the column 'time'"):
        kw.Network(links=tmp_path.as_uri(), spark=spark)


@pytest.mark.parametrize("sources", [["007", "7", "1.50"], ["7", "8"], ["a%2Fb", "a b"]])
def test_a_urls_partition_values_keep_their_spelling(spark, tmp_path, sources):
    for source in sources:
        (folder := tmp_path / f"source={source}").mkdir()
        pl.DataFrame({"target": [100]}).write_parquet(folder / "part.parquet")
    ours = kw.Network(links=f"file://{tmp_path}", spark=spark)
    assert len(ours) == len(sources) + 1
    assert_same_network(ours, kw.Network(links=tmp_path))


@pytest.mark.parametrize("zone", ["+05:30", "PST"])
def test_the_sessions_time_zone_changes_no_time(spark, zone):
    times = [datetime.datetime(2024, 1, 1, hour, tzinfo=datetime.UTC) for hour in (0, 12, 23)]
    nodes, links = pl.DataFrame({"id": ENDS["source"], "time": times}), pl.DataFrame(ENDS | {"time": times})
    spark.conf.set("spark.sql.session.timeZone", zone)
    try:
        ours = kw.Network(*as_frames(spark, nodes, links))
    finally:
        spark.conf.unset("spark.sql.session.timeZone")
    local = kw.Network(nodes, links)
    assert ours.links.layers[0].period == local.links.layers[0].period
    np.testing.assert_array_equal(ours.nodes.times, local.nodes.times)


@pytest.mark.parametrize("prefix", ["", "an id that is far longer than a view of text can hold " * 4])
def test_a_frame_in_memory_is_cut_into_small_tasks(prefix, monkeypatch):
    spreading = pytest.importorskip("kinwise.spark.spreading")
    monkeypatch.setattr(spreading, "MEMORY_BYTES_PER_TASK", 2**18)
    ids = pl.select(prefix + pl.int_range(40_001).cast(pl.String)).to_series()
    table = read_links(pl.DataFrame({"source": ids[1:], "target": ids[:-1]}), Columns(), ReadOptions())
    tasks = spreading._from_memory(SimpleNamespace(parallelize=lambda tasks, _count: tasks), table).readings
    assert max(len(pickle.dumps(task)) for task in tasks) < 1.1 * 2**18
    assert pl.concat(batch for task in tasks for batch in task().batches()).equals(pl.concat(table.batches()))


@pytest.mark.parametrize("partitions", [1, 7])
def test_partitions_and_row_order_leave_no_trace(spark, partitions):
    drawn = kw.generate(100, seed=2)
    ours = kw.Network(*as_frames(spark, drawn.nodes, drawn.links, partitions=partitions))
    assert_same_network(ours, drawn.network())


def test_sparks_types_and_odd_headings(spark):
    nodes = pl.DataFrame({"id": [1, 2, 3], "label": [True, False, None], "a.b `c`": [0.5, None, 2.0]})
    links = pl.DataFrame(
        {
            "source": pl.Series([1, 2], dtype=pl.Int32),
            "to.whom": [2.0, 3.0],
            "weight": [decimal.Decimal("1.50"), decimal.Decimal("2.25")],
            "time": [datetime.date(2020, 1, 2), datetime.date(2021, 1, 2)],
            "unused": [[1], [2]],
        }
    )
    ours, local = (
        kw.Network(*as_frames(spark, nodes, links), target="to.whom"),
        kw.Network(nodes, links, target="to.whom"),
    )
    assert_same_network(ours.as_of(2020), local.as_of(2020))
    assert ours.classes == [False, True] and ours.column("a.b `c`").equals(local.column("a.b `c`"))
    assert ours.with_labels(*as_frames(spark, pl.DataFrame({"id": [3], "label": ["x"]}))).classes == ["x"]


def test_a_date_order_shown_in_one_partition_holds_for_the_others(spark):
    links = pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "time": ["01/02/2024", "25/03/2024"]})
    ours = kw.Network(None, *as_frames(spark, links, partitions=2))
    assert ours.links.layers[0].period == kw.Network(None, links).links.layers[0].period


def test_empty_links(spark):
    nodes, links = pl.DataFrame({"id": ["a"]}), pl.DataFrame(schema={"source": pl.String, "target": pl.String})
    assert kw.Network(*as_frames(spark, nodes, links)).figures() == kw.Network(nodes, links).figures()


ENDS = {"source": ["a", "b", "c"], "target": ["b", "c", "d"]}


@pytest.mark.parametrize(
    ("role", "columns", "match"),
    [
        ("links", ENDS | {"target": ["b", "c", None]}, "row 3"),
        ("links", ENDS | {"target": ["b", "c", " "]}, "row 3.*blank"),
        ("links", ENDS | {"weight": [1.0, 2.0, float("inf")]}, "row 3"),
        ("links", ENDS | {"time": ["2020-01-01", "2020-01-02", "soon"]}, "row 3"),
        ("links", ENDS | {"kind": ["pays", "pays", "Pays"]}, "several ways"),
        ("links", {"source": ["a"], "tagret": ["b"]}, "Did you mean"),
        ("links", {"source": range(70), "target": range(1, 71), "kind": range(70)}, "limit"),
        ("memberships", {"id": ["a", "b"], "entity": ["x", ""]}, "row 2.*blank"),
        ("nodes", {"id": ["a", "b", "a"], "label": ["x", "y", "z"]}, "row 3"),
    ],
)
def test_the_same_errors_from_frames(spark, role, columns, match):
    table = pl.DataFrame(columns)
    assert_same_error(
        lambda: kw.Network(**{role: as_frames(spark, table)[0]}), lambda: kw.Network(**{role: table}), match
    )


@pytest.mark.parametrize("source", ["parquet", "frame", "csv"])
def test_a_table_that_several_tasks_share(spark, tmp_path, source, monkeypatch):
    """Ids, kinds and faults are each met in another task than the first."""
    monkeypatch.setattr("kinwise.spark.spreading.TEXT_BYTES_PER_TASK", 30_000_000)
    rows = (10 if source == "csv" else 2) * BATCH_ROWS + 10  # one task reads text, and hands it on in runs
    ends = np.random.default_rng(0).integers(300_000, size=(2, rows))
    links = pl.DataFrame({"source": ends[0], "target": ends[1], "kind": "pays"})

    def both(table, name):
        path = tmp_path / f"{name}.{'csv' if source == 'csv' else 'parquet'}"
        (table.write_csv if source == "csv" else table.write_parquet)(path)
        if source != "frame":
            return partial(kw.Network, None, path, spark=spark), partial(kw.Network, None, path)
        halves = [
            spark.read.parquet(str(path)).coalesce(1).offset(at).limit(size)
            for at, size in ((0, BATCH_ROWS), (BATCH_ROWS, rows))
        ]
        return partial(kw.Network, None, halves[0].union(halves[1])), partial(kw.Network, None, table)

    ours, local = (read() for read in both(links, "good"))
    assert_same_network(ours, local)
    np.testing.assert_array_equal(ours.nodes.arrival, local.nodes.arrival)
    row = pl.int_range(pl.len())
    gap = links.with_columns(target=pl.when(row != rows - 3).then("target"))
    assert_same_error(*both(gap, "gap"), f"row {rows - 2 + (source == 'csv')}")
    if source != "csv":
        respelt = links.with_columns(kind=pl.when(row < 2 * BATCH_ROWS).then("kind").otherwise(pl.lit("PAYS")))
        assert_same_error(*both(respelt, "respelt"), "several ways")


def test_more_nodes_than_the_driver_can_hold_are_refused(spark, monkeypatch):
    from kinwise.spark import limit

    monkeypatch.setattr(limit, "installed_memory", lambda: 10 * limit.DRIVER_BYTES_PER_NODE)
    with pytest.raises(kw.InputError, match=r"about 21 nodes .* the limit is 10"):
        kw.Network(links=pl.DataFrame({"source": range(20), "target": range(1, 21)}), spark=spark)
