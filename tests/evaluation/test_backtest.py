"""Dated tables, scored at arrival."""

import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import run
from polars.testing import assert_frame_equal

import kinwise as kw
from kinwise.synthetic import generate_orders

SHOP = generate_orders(3000, fraud=0.1)
DELAY = timedelta(days=45)
OCTOBER = datetime(2024, 10, 1)


def backtest(orders=SHOP.orders, **options):
    network = type(SHOP)(orders, SHOP.truth).network()
    return kw.evaluate(network, period="month", periods=3, keep_predictions=True, **options)


@pytest.fixture(scope="module")
def result():
    return backtest()


def test_each_period_scores_its_settled_rows_and_learns_from_those_settled_before(result):
    assert (result.models, result.figures()["score_at"]) == (["auto", "guess"], "arrival")
    times = SHOP.orders["ts"]
    assert result.scores["split"].unique(maintain_order=True).to_list() == ["2024-09", "2024-10", "2024-11"]
    assert result.scores.filter(split="2024-10")["learned"].to_list() == [(times + DELAY < OCTOBER).sum()] * 2
    settled = SHOP.orders.filter(pl.col("ts") >= datetime(2024, 9, 1), pl.col("ts") + DELAY <= times.max())
    assert sorted(result.predictions.filter(model="auto")["id"]) == sorted(settled["order_id"])
    guessed = result.predictions.filter(model="guess", split="2024-10")["p_1"].unique().item()
    assert guessed == pytest.approx(SHOP.orders.filter(times + DELAY < OCTOBER)["is_fraud"].mean())
    assert "scored on its arrival" in result.summary()
    assert result.means.filter(model="auto", metric="auc")["mean"].item() > 0.7


@pytest.mark.slow
def test_nothing_after_a_row_changes_its_score(result):
    """Later orders get other ids and amounts, and each label that was not yet known is turned over."""
    cut = OCTOBER + timedelta(days=14)
    later, known_at = pl.col("ts") >= cut, pl.coalesce("chargeback_ts", pl.col("ts") + DELAY)
    changed = SHOP.orders.with_columns(
        *(pl.when(later).then(pl.col(name).reverse()).otherwise(name).alias(name) for name in ("card", "ip", "amount")),
        is_fraud=pl.when(known_at >= cut).then(1 - pl.col("is_fraud")).otherwise("is_fraud"),
    )
    earlier = pl.col("id").is_in(SHOP.orders.filter(~later)["order_id"].implode())
    before, after = (
        one.predictions.filter(earlier).select("model", "id", "p_1") for one in (result, backtest(changed))
    )
    assert_frame_equal(before, after, abs_tol=1e-7)


@pytest.mark.slow
def test_the_first_period_is_what_a_replay_gives(result):
    model = kw.Auto().fit(SHOP.network().as_of("2024-08-31"))
    rows = result.predictions.filter(model="auto", split="2024-09").head(3)
    for id_, score in rows.select("id", "p_1").rows():
        network = SHOP.network().until(SHOP.network().nodes.times[SHOP.network().locate([id_])[0]])
        assert model.predict(network).to_polars().filter(id=id_)["p_1"].item() == pytest.approx(score, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "grf"}, "grf model cannot score rows as of their arrival"),
        ({"known": 0.5}, "add --score-at now"),
        ({"by_column": "category"}, "add --score-at now"),
        ({"by_time": "label_time"}, "add --score-at now"),
        ({"period": "year"}, "at least two periods"),
    ],
)
def test_what_a_backtest_cannot_do_is_named(options, message):
    with pytest.raises(kw.InputError, match=message):
        kw.evaluate(SHOP.network(), **options)


def test_a_review_of_each_period_takes_any_model():
    result = kw.evaluate(SHOP.network(score_at="now"), "grf", periods=2)
    assert (result.by, result.figures()["score_at"]) == ("time", "now")
    assert "scored at the end of its period" in result.summary()


def test_a_label_from_later_in_the_period_helps_a_review_and_not_an_arrival(tmp_path, capsys):
    """Each new node links to an old one of its class, whose label comes a day after the new node."""
    pairs, rng = np.arange(600), np.random.default_rng(0)
    born = pl.Series([datetime(2024, 1 + pair % 6, 5) for pair in pairs])
    new = pl.DataFrame(
        {"id": pairs, "label": rng.integers(2, size=600), "time": born, "label_time": born + timedelta(days=9)}
    )
    old = new.with_columns(id=pairs + 600, time=datetime(2023, 1, 1), label_time=born + timedelta(days=1))
    pl.concat([new, old]).write_csv(tmp_path / "nodes.csv")
    pl.DataFrame({"source": pairs, "target": pairs + 600, "time": born}).write_csv(tmp_path / "links.csv")
    command = ["evaluate", tmp_path / "nodes.csv", "--links", tmp_path / "links.csv", "--by-time", "time", "--json"]
    command += ["--period", "month", "--periods", 2, "--metric", "auc"]
    review, arrival = (
        json.loads(run(capsys, *command, *options)[1]) for options in (["--model", "grf"], ["--score-at", "arrival"])
    )
    assert (review["score_at"], review["means"][0]["mean"]) == ("now", 1)
    assert (arrival["score_at"], arrival["means"][0]["mean"]) == ("arrival", pytest.approx(0.5, abs=0.1))


@pytest.mark.parametrize(("label_type", "metric", "least"), [("number", "r2", 0.5), ("set", "micro_f1", 0.8)])
def test_numbers_and_sets_are_backtested_too(label_type, metric, least):
    rng = np.random.default_rng(0)
    customer = rng.integers(60, size=1500)
    label = (
        customer + rng.normal(size=1500) if label_type == "number" else [f"a{one % 3}|b{one % 2}" for one in customer]
    )
    table = pl.DataFrame({"id": range(1500), "label": label, "customer": customer, "time": np.arange(1500) // 100})
    result = kw.evaluate(kw.Network(table, shared=["customer"], label_delay=1, label_type=label_type), periods=2)
    assert result.means.filter(model="auto", metric=metric)["mean"].item() > least
