"""Queues, explanations and pages for a dated table and for several tables."""

import json

import numpy as np
import polars as pl
import pytest

import kinwise as kw
from kinwise.explanation.entity_history import histories
from kinwise.schema.graph import LazyLinks
from kinwise.synthetic import generate_orders

START = "2024-10-01"


@pytest.fixture(scope="module")
def shop():
    return generate_orders(5000, fraud=0.06, seed=2)


@pytest.fixture(scope="module")
def replay(shop):
    return kw.classify(shop.network(), replay_from=START, positive=1)


@pytest.fixture
def no_graph(monkeypatch):
    monkeypatch.setattr(LazyLinks, "built", property(lambda _: pytest.fail("the graph was built")))


def test_a_replay_has_every_later_row_and_learns_nothing_later(shop, replay):
    table, is_later = replay.to_polars(), pl.col("ts") >= pl.lit(START).str.to_date()
    assert table["id"].equals(shop.orders.filter(is_later)["order_id"], check_names=False)
    earlier = kw.Auto(positive=1).fit(shop.network().as_of("2024-09-30")).predict(shop.network())
    assert earlier.replayed_from(START).to_polars().equals(table)
    with pytest.raises(kw.InputError, match="has seen what followed"):
        earlier.replayed_from("2024-09-01")


def test_nothing_that_users_ask_of_a_dated_table_builds_its_graph(shop, replay, no_graph):
    queue = kw.queue(replay, rows_since="2024-12-01", review_cost=5, loss="amount")
    dates = queue.table.join(shop.orders, left_on="id", right_on="order_id")["ts"]
    assert len(dates) > 5 and dates.dt.month().min() == 12 and queue.hits.high > 0
    explanation = replay.explain(queue.table["id"][0])
    assert explanation.table["contribution"].sum() == pytest.approx(queue.table["score"][0])
    assert explanation.table.filter(pl.col("contribution") > 0)["reason"][0] in queue.table["reasons"][0]
    assert "'unknown'" in replay.summary() and replay.figures()["placeholders"]["device"][0] == "unknown"
    assert len(kw.suggest(replay, 5).table) == 5
    for result, words in [(replay.accepting(0.9), "The tables"), (queue, "came before"), (explanation, "came before")]:
        assert words in result._repr_html_() and json.dumps(result.figures())


def test_a_history_holds_what_was_known_when_the_row_arrived(shop, replay):
    for id_ in kw.queue(replay, top=10).table["id"]:
        explanation, row = replay.explain(id_), shop.orders.row(by_predicate=pl.col("order_id") == id_, named=True)
        for history in histories(explanation.target, explanation.node):
            column = history.entity.split()[0]
            earlier = shop.orders.filter(pl.col(column) == row[column], pl.col("ts") < row["ts"])
            assert len(history.times) == len(earlier) and row[column] != "unknown"
            assert (history.outcomes == 1).sum() == (earlier["chargeback_ts"] < row["ts"]).sum()


def test_a_row_that_has_long_gone_unreported_is_less_likely_to_be_fraud(shop, replay):
    prediction = replay.model.predict(shop.network())
    queue, now = kw.queue(prediction, top=5000), shop.orders["ts"].max()
    ages = (now - queue.table.join(shop.orders, left_on="id", right_on="order_id", maintain_order="left")["ts"]).dt
    settled = shop.orders.filter(now - pl.col("ts") >= pl.duration(days=45), is_fraud=1)
    lags = (settled["chargeback_ts"] - settled["ts"]).dt.total_seconds().to_numpy()
    unreported = (lags > ages.total_seconds().to_numpy()[:, None]).mean(axis=1)
    is_waiting = ages.total_days().is_between(20, 43).to_numpy()
    odds = np.exp(queue.target.waiting_odds(queue.nodes))
    np.testing.assert_allclose(odds[is_waiting], unreported[is_waiting], atol=0.01)
    assert odds.min() < 0.2 and not kw.queue(replay).target.waiting_odds(replay.rows).any()


@pytest.mark.slow
def test_a_dated_table_is_ranked_from_its_frauds_alone(no_graph):
    shop = generate_orders(20_000, fraud=0.06, seed=1)
    orders = shop.orders.with_columns(pl.when(is_fraud=1).then("is_fraud"))
    options = {"id": "order_id", "label": "is_fraud", "time": "ts", "label_time": "chargeback_ts", "label_delay": "45d"}
    network = kw.Network(orders, shared=["card", "email", "device", "address"], attributes=["amount"], **options)
    queue = kw.queue(network, 1, 20, rows_since="2024-11-17")
    assert queue.table.join(shop.truth, "id")["label"].mean() > 0.7
    why = queue.target.prediction.explain(queue.table["id"][0]).table
    assert why["contribution"].sum() == pytest.approx(queue.table["score"][0])


@pytest.mark.slow
def test_reasons_across_tables_name_both_paths_and_ties():
    rng = np.random.default_rng(0)
    town, is_costly = rng.integers(60, size=1500), rng.random(1500) < 0.3
    label = (is_costly | (town < 12)) ^ (rng.random(1500) < 0.03)
    clinics = pl.select(
        id=np.arange(1500), town=town, label=pl.when(pl.Series(rng.random(1500) < 0.7)).then(pl.Series(label))
    )
    of = rng.integers(1500, size=9000)
    claims = pl.DataFrame({"clinic": of, "days": rng.normal(5 + 4 * is_costly[of])})
    network = kw.Network.from_schema(
        {
            "clinics": {"file": clinics, "id": "id", "label": "label", "shared": ["town"]},
            "claims": {"file": claims, "refers": {"clinic": "clinics"}, "attributes": ["days"]},
        }
    )
    prediction = kw.classify(network)
    queue = kw.queue(prediction, True, 180).table
    by_claims = queue.filter(is_costly[queue["id"]] & (town[queue["id"]] >= 12))["reasons"]
    by_town = queue.filter(~is_costly[queue["id"]] & (town[queue["id"]] < 12))
    assert by_claims.str.contains("days").mean() > 0.9 and by_town["reasons"].str.contains("town").mean() > 0.9
    why = prediction.explain(by_town["id"][0], True).table
    assert why["contribution"].sum() == pytest.approx(by_town["score"][0]) and "network" not in why["source"]
    assert abs(why.filter(source="base rate")["contribution"][0]) < 1
    assert "The weight that each path earned" in prediction._repr_html_()
