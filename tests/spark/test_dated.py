"""Dated tables whose rows stay on the executors get a local run's features and probabilities."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import run
from polars.testing import assert_frame_equal
from spark.agreeing import as_frames, assert_same_prediction

import kinwise as kw
from tests.history.test_random_schemas import drawn

pytestmark = pytest.mark.spark

OPTIONS = {
    **{"id": "order_id", "label": "is_fraud", "time": "ts", "label_time": "chargeback_ts", "label_delay": "45d"},
    **{"shared": ["card", "email", "device", "ip", "address"], "attributes": ["amount", "category"]},
}
FLAGS = [f"--{key.replace('_', '-')}={one if isinstance(one, str) else ','.join(one)}" for key, one in OPTIONS.items()]


@pytest.fixture(scope="module")
def orders():
    """A third of them share one ip, and many share their time."""
    return kw.generate_orders(5000, fraud=0.08, hub=0.33, seed=1).orders.with_columns(pl.col("ts").dt.truncate("3h"))


@pytest.fixture(scope="module")
def model(orders):
    return kw.Auto().fit(kw.Network(orders, **OPTIONS))


def test_a_wide_table_is_fitted_and_scored_as_on_one_machine(spark, orders, model):
    network = kw.Network(*as_frames(spark, orders), **OPTIONS)
    prediction, local = kw.classify(network), model.predict(kw.Network(orders, **OPTIONS))
    assert_same_prediction(prediction, local)
    assert prediction.figures()["expected_score"] == pytest.approx(local.figures()["expected_score"], abs=1e-4)
    assert prediction.to_spark().columns == local.to_polars().columns
    assert "parts" not in vars(network)  # no row came to the driver but the sample
    with pytest.warns(UserWarning, match="reads all the rows onto the driver"):
        assert len(network) == len(orders)


def test_a_replay_as_of_a_date_stays_on_the_executors(spark, orders, model, tmp_path, capsys):
    network, local = kw.Network(*as_frames(spark, orders), **OPTIONS), kw.Network(orders, **OPTIONS)
    early, local = network.as_of("2024-11-15"), local.as_of("2024-11-15")
    assert_same_prediction(model.predict(early), model.predict(local))
    assert model.predict(early.as_of("2024-12-01")).figures()["nodes"] == len(local) < len(orders)
    with pytest.raises(kw.InputError, match="has seen what followed"):
        model.predict(early).replayed_from("2024-10-01")
    with pytest.raises(kw.InputError, match="nothing to replay"):
        model.predict(early).replayed_from("2024-11-16")
    with pytest.raises(kw.InputError, match="No node existed"):
        model.predict(network.as_of("2020"))
    assert "parts" not in {*vars(network), *vars(early)}

    as_frames(spark, orders)[0].createOrReplaceTempView("orders")
    more = ["--spark", "local", "--as-of", "2024-11-15", "--replay-from", "2024-10-01", "-o", tmp_path / "out.parquet"]
    status, _, err = run(capsys, "classify", "catalog://orders", *FLAGS, *more)
    assert status == 0 and "Replayed" in err and "onto the driver" not in err, err
    expected = kw.classify(local, replay_from="2024-10-01").to_polars()
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), expected, check_dtypes=False, abs_tol=1e-4)
    with pytest.warns(UserWarning, match="onto the driver"):
        assert len(early) == len(local)


def test_a_sample_before_a_replay_takes_nothing_from_later_rows(spark, orders, monkeypatch):
    monkeypatch.setattr("kinwise.cluster.fitting.UNIFORM_ROWS", 1000)
    shorter = orders.filter(pl.col("ts") < pl.datetime(2024, 10, 15))
    whole, part = (
        kw.classify(kw.Network(*as_frames(spark, rows), **OPTIONS), replay_from="2024-10-01").to_polars()
        for rows in (orders, shorter)
    )
    assert_frame_equal(whole.join(part, "id", "semi", maintain_order="left"), part, abs_tol=1e-6)


def test_rows_that_cannot_fit_on_the_driver_are_refused_before_they_are_read(spark, orders, tmp_path, monkeypatch):
    monkeypatch.setattr("kinwise.graph.memory.SMALL_BYTES", 0)
    monkeypatch.setattr("kinwise.graph.memory._most_memory", lambda: 100_000)
    orders.write_parquet(tmp_path / "orders.parquet")
    for source in (*as_frames(spark, orders), tmp_path / "orders.parquet"):
        with pytest.raises(kw.InputError, match=r"all 5,000 rows onto the driver needs.*--precision"):
            kw.classify(kw.Network(source, spark=spark, **OPTIONS), precision=0.9)


def test_a_table_whose_labels_are_all_known_has_no_scores(spark, orders, model):
    known = orders.with_columns(pl.col("is_fraud").fill_null(0), chargeback_ts="ts")
    options = OPTIONS | {"label_delay": "0d"}
    table = model.predict(kw.Network(*as_frames(spark, known), **options)).to_polars()
    assert table.is_empty() and "p_1" in table


def test_a_model_that_is_fitted_on_a_sample_does_about_as_well(spark, orders, model, monkeypatch):
    monkeypatch.setattr("kinwise.cluster.fitting.UNIFORM_ROWS", 1000)
    monkeypatch.setattr("kinwise.cluster.fitting.LABELLED_ROWS", 2000)
    sampled = kw.Auto().fit(kw.Network(*as_frames(spark, orders), **OPTIONS))
    ours, theirs = (each.predict(kw.Network(orders, **OPTIONS)).to_polars()["p_1"] for each in (sampled, model))
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.3)  # the weights undo the sampling
    assert sampled.trust_.expected == pytest.approx(model.trust_.expected, abs=0.05)
    assert sampled.trust_.labels < model.trust_.labels


def shop(files):
    """Parents, dated children, undated children of the target, two keys in one space, and a category of many values."""
    rng, size = np.random.default_rng(0), 2500
    risk, payer, payee = rng.random(120) ** 3, rng.integers(120, size=size), rng.integers(120, size=size)
    loss = 10 * risk[payer] + rng.random(size)
    tables = {
        "loans": {
            "loan": range(size),
            "payer": payer,
            "payee": payee,
            "day": rng.integers(300, size=size),
            "loss": loss,
        }
        | {"desk": [f"d{desk}" for desk in rng.integers(30, size=size)]},
        "people": {"person": range(110), "town": rng.integers(8, size=110), "age": risk[:110]},
        "towns": {"town": range(8), "size": rng.random(8), "founded": range(0, 160, 20)},
        "visits": {
            "person": payee,
            "town": rng.integers(8, size=size),
            "day": rng.integers(300, size=size),
            "spent": loss,
            "sku": payer,
        },
        "items": {"loan": rng.integers(size + 50, size=size), "sku": rng.integers(400, size=size), "price": loss},
    }
    tables["visits"]["visit"] = range(size)
    tables["buys"] = {"visit": rng.integers(size + 50, size=size), "town": rng.integers(9, size=size), "sku": payee}
    target = {"id": "loan", "label": "loss", "label_type": "number", "time": "day", "label_delay": 20}
    sections = {
        "loans": target | {"refers": {"payer": "people", "payee": "people"}, "attributes": ["desk"]},
        "people": {"id": "person", "refers": {"town": "towns"}, "attributes": ["age"]},
        "towns": {"id": "town", "time": "founded", "attributes": ["size"]},
        "visits": {
            "id": "visit",
            "time": "day",
            "refers": {"person": "people", "town": "towns"},
            "attributes": ["spent"],
        }
        | {"shared": ["sku"]},
        "buys": {"refers": {"visit": "visits", "town": "towns"}, "shared": ["sku"]},
        "items": {"refers": {"loan": "loans"}, "shared": ["sku"], "attributes": ["price"]},
    }
    return {name: sections[name] | {"file": files(pl.DataFrame(columns))} for name, columns in tables.items()}


def test_a_schema_has_every_feature_of_a_local_run_but_those_that_do_not_split(spark):
    from pyspark.sql import functions as sql

    from kinwise.cluster.features import features
    from kinwise.cluster.fitting import _packed
    from kinwise.cluster.tables import tables_of
    from kinwise.history.columns import columns

    local, network = (
        kw.Network.from_schema(shop(files)) for files in (lambda rows: rows, lambda rows: as_frames(spark, rows)[0])
    )
    model = kw.Auto().fit(local)
    history = model.predict(local).scoring.history
    plan = replace(history.plan, readings=[reading for reading in history.plan.readings if not reading.through])
    assert {tie.kind for tie in plan.ties} == {"latest", "pair", "category"} and len(plan.ids) < len(history.plan.ids)
    assert {lookup.key for lookup in plan.layouts["visits"].lookups} == {"person", "town"}
    assert plan.layouts["buys"].dated_by == ["town", "visit"] and plan.layouts["people"].dated_by == ["town"]
    found = features(tables_of(network), plan, ["value"], sql.lit(True), _packed, "key long, x array<float>")
    x = np.array(pl.DataFrame(found.toArrow()).sort("key")["x"].to_list(), np.float32)
    np.testing.assert_allclose(
        x, columns(history.under(plan), np.arange(len(history.rows.times))), rtol=1e-5, atol=1e-5
    )
    assert_same_prediction(model.predict(network), model.predict(local))  # this model needs the rows on the driver


def test_a_schema_with_many_hops_has_one_window_for_each(spark):
    from pyspark.sql import functions as sql

    from kinwise.cluster.features import _with_latest_ties, features
    from kinwise.cluster.fitting import _packed
    from kinwise.cluster.tables import tables_of
    from kinwise.history.columns import columns
    from kinwise.history.fitting import planned

    schema = drawn(29)
    local = kw.Network.from_schema(schema).as_of(70)
    on_spark = {name: section | {"file": as_frames(spark, section["file"])[0]} for name, section in schema.items()}
    tables, history = tables_of(kw.Network.from_schema(on_spark).as_of(70)), planned(local, local.labels, 1)
    plan = replace(history.plan, readings=[reading for reading in history.plan.readings if not reading.through])
    query = str(_with_latest_ties(tables, plan, tables.frames)._jdf.queryExecution().analyzed().toString())
    assert query.count("Window [") == sum(tie.kind == "latest" for tie in plan.ties) == 10
    found = features(tables, plan, ["False", "True"], sql.lit(True), _packed, "key long, x array<float>")
    x = np.array(pl.DataFrame(found.toArrow()).sort("key")["x"].to_list(), np.float32)
    np.testing.assert_allclose(x, columns(history.under(plan), np.arange(len(local))), rtol=1e-4, atol=1e-4)


def test_the_command_reads_a_catalog_table_and_writes_a_folder(spark, orders, model, tmp_path, capsys):
    as_frames(spark, orders)[0].createOrReplaceTempView("orders")
    model.save(tmp_path / "model")
    (tmp_path / "scores").mkdir()
    more = ["--spark", "local", "--use-model", tmp_path / "model", "-o", tmp_path / "scores", "--json"]
    status, out, err = run(capsys, "classify", "catalog://orders", *FLAGS, *more)
    assert status == 0 and "on Spark" in err, err
    expected = model.predict(kw.Network(orders, **OPTIONS)).to_polars()
    assert json.loads(out)["predicted"] == len(expected)
    assert_frame_equal(
        pl.read_parquet(tmp_path / "scores"), expected, check_row_order=False, check_dtypes=False, abs_tol=1e-4
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [(pl.col("order_id").first(), "is repeated"), (pl.lit(None, pl.Datetime).alias("ts"), "has no ts")],
)
def test_a_fault_after_the_first_rows_is_named(spark, orders, model, monkeypatch, fault, message):
    monkeypatch.setattr("kinwise.cluster.tables.HEAD_ROWS", 100)
    faulty = pl.concat([orders[:200], orders[200:202].with_columns(fault)], how="vertical_relaxed")
    with pytest.raises(kw.InputError, match=message):
        model.predict(kw.Network(*as_frames(spark, faulty), **OPTIONS))


def test_a_killed_executor_changes_no_result(spark, orders, model):
    from benchmarks.spark_tables import losing_an_executor

    if not spark.sparkContext.master.startswith("local-cluster"):
        pytest.skip("needs executors in processes of their own")
    with losing_an_executor("assemble"):
        prediction = model.predict(kw.Network(*as_frames(spark, orders), **OPTIONS))
        assert_same_prediction(prediction, model.predict(kw.Network(orders, **OPTIONS)))


def test_the_command_works_through_spark_connect(installed, orders, model, tmp_path):
    pytest.importorskip("grpc")
    from benchmarks.spark_tables import connect_server

    orders.write_parquet(tmp_path / "orders.parquet")
    with connect_server("local[1]") as address:
        command = ["classify", "orders.parquet", *FLAGS, "--spark", address, "-o", "scores.parquet"]
        done = subprocess.run([sys.executable, "-m", "kinwise", *command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "on Spark." in done.stderr, done.stderr[-3000:]
    expected = model.predict(kw.Network(orders, **OPTIONS)).to_polars()
    assert_frame_equal(pl.read_parquet(tmp_path / "scores.parquet"), expected, rel_tol=0, abs_tol=1e-4)
