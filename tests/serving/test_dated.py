"""A scorer of dated rows gives each the probability that a full run gives it, however the rows arrive."""

import datetime
import json
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kinwise as kw
from kinwise.serving.networks import layout_of
from kinwise.serving.reading import Reader

LABEL = ["order_id", "is_fraud", "chargeback_ts"]


def assert_close(found, expected):
    assert np.ptp(expected) > 0.1
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


def test_a_replay_row_by_row_with_a_save_halfway(shop, tmp_path):
    scorer, found = shop.scorer(), []
    for number, row in enumerate(shop.later.iter_rows(named=True)):
        if number == 200:
            scorer.save(tmp_path / "live")
            scorer = kw.load(tmp_path / "live")
        found.append(scorer.score(row)["p_1"])
        scorer.add(row)
    assert_close(found, shop.full_run(shop.orders))


def test_a_table_in_any_order_sees_its_earlier_rows_and_changes_nothing(shop):
    scorer, rows = shop.scorer(), shop.later.sample(fraction=1, shuffle=True, seed=0)
    alone = scorer.score(shop.later.row(-1, named=True))
    scores = scorer.score(rows)
    assert scores.columns == ["id", "predicted", "p_0", "p_1", "has_evidence"]
    assert scores["id"].equals(rows["order_id"], check_dtypes=True, check_names=False)
    assert_close(scores["p_1"], shop.full_run(shop.orders, rows))
    assert scorer.score(shop.later.row(-1, named=True)) == alone


def test_a_retried_feed_changes_nothing(shop):
    scorer = shop.scorer()
    expected = scorer.score(shop.later)
    assert scorer.add(pl.concat([shop.later[:200], shop.later[:50]]))["added"] == 200
    assert scorer.add(shop.orders[3000:3900]) == {"added": 100, "labelled": 0, "replaced": 0, "unchanged": 800}
    assert_frame_equal(scorer.score(shop.later), expected, abs_tol=1e-6)


def test_late_rows_and_late_labels_are_taken_in(shop):
    early = shop.history.gather_every(2)
    scorer = shop.model.scorer(shop.network(early))
    late = shop.history.gather_every(2, 1).reverse()
    scorer.add(late[20:].drop(LABEL[1:]))
    for row in late[:20].drop(LABEL[1:]).iter_rows(named=True):
        scorer.add(row)
    assert scorer.add(late.select(LABEL))["labelled"] == late["is_fraud"].count()
    assert_close(scorer.score(shop.later)["p_1"], shop.full_run(shop.orders))


def test_corrected_labels_and_replaced_rows(shop):
    scorer = shop.scorer()
    cleared = shop.history.with_columns(is_fraud=pl.col("is_fraud") * 0, chargeback_ts=pl.col("ts"))
    cleared = cleared.with_columns(
        pl.when(pl.col("is_fraud").is_not_null()).then("chargeback_ts").alias("chargeback_ts")
    )
    corrected = pl.concat([shop.history[:1000], cleared[1000:]])
    scorer.add(corrected.select(LABEL))
    expected = shop.full_run(pl.concat([corrected, shop.later]))
    assert np.abs(expected - shop.full_run(shop.orders)).max() > 0.05
    assert_close(scorer.score(shop.later)["p_1"], expected)

    scorer.add(shop.later.with_columns(pl.col("amount") * 100, device=pl.lit("broken")))
    with pytest.raises(kw.InputError, match=r"already holds the id .* with another device.*--replace"):
        scorer.add(shop.later)
    assert_close(scorer.predict(shop.later, replace=True).to_polars()["p_1"], expected)
    assert scorer.add(shop.later, replace=True)["replaced"] == len(shop.later)
    assert_close(scorer.score(shop.later.select("order_id"))["p_1"], expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ts": None}, "has no ts"),
        ({"amount": "lots"}, "not a number"),
        ({"is_fraud": 7}, "not fitted on the class 7"),
        ({"is_fraud": 1, "chargeback_ts": datetime.datetime(2020, 1, 1)}, "before its row"),
        ({"order_id": " "}, "blank id"),
        ({"order_id": None}, "id is missing"),
    ],
)
def test_a_bad_row_is_refused_with_its_whole_batch(shop, change, message):
    scorer, (good, bad) = shop.scorer(), shop.later[:2].rows(named=True)
    for rows in (bad | change, [good, bad | change]):
        with pytest.raises(kw.InputError, match=message):
            scorer.add(rows)
    assert scorer.add([good, bad])["added"] == 2


def test_rows_that_cannot_be_placed_are_refused(shop):
    scorer, row = shop.scorer(), shop.later.row(0, named=True)
    with pytest.raises(kw.InputError, match="'nobody' is new, but its row has no column 'ts'"):
        scorer.add({"order_id": "nobody", "is_fraud": 1})
    with pytest.raises(kw.InputError, match="given twice, with another card"):
        scorer.add([row, row | {"card": "other"}])
    with pytest.raises(kw.InputError, match="time cannot change"):
        scorer.add(shop.history.row(0, named=True) | {"ts": row["ts"]}, replace=True)
    with pytest.raises(kw.InputError, match="no column 'amount', which the model needs"):
        scorer.score(shop.later.drop("amount"))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (
            "card",
            [7, "7", "007", " 7 ", 7.0, "7.0", "NA", "", None, float("nan"), "é", "e\u0301", np.int32(7), "gone", True],
        ),
        ("amount", [1, 1.5, "1.5", "$1.50", True, None, float("nan"), np.float32(0.1), -999, -999.0]),
        ("category", ["toys", " toys", 3, 3.0, "NA", None, True]),
        ("ts", [1_700_000_000, 1_700_000_000.25, 1_700_000_000_123, 2024, 20240131, "2024-01-31", "31 Jan 2024"]),
        (
            "ts",
            ["2024-01-31T09:30:00.123456+05:30", "2024-01-31 09:30", "2024-01-31T09:30:01Z", "1969-12-31 23:59:59.5"],
        ),
        ("ts", [datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 9, 30, 1, 123456)]),
        ("is_fraud", [1, "1", 1.0, None, "unknown"]),
        ("Is Fraud", [1]),
    ],
)
def test_a_dict_is_read_as_a_table_of_that_row_is(shop, column, values):
    for missing in (None, {"card": "gone", "amount": -999}):
        reader = Reader(layout_of(shop.network(shop.history[:50], missing=missing)), ["0", "1"])
        for value in values:
            row = {"order_id": "a", column: value}
            quick, slow = (reader.read("rows", given, {}) for given in (row, [row]))
            quick, slow = (
                {name: cell for name, (cell,) in rows.items() if cell is not None and cell == cell}
                for rows in (quick, slow)
            )
            assert quick == slow, value


def test_a_dicts_answer_is_json_and_may_have_reasons(shop):
    scorer = shop.scorer()
    scores = scorer.score(shop.later, reasons=True, positive=1)
    at = scores["p_1"].arg_max()
    scorer.add(shop.later[:at])
    answer = scorer.score(shop.later.row(at, named=True))
    assert json.loads(json.dumps(answer)) == pytest.approx(scores.drop("reasons").row(at, named=True), abs=1e-6)
    reasons = scorer.score(shop.later.row(at, named=True), reasons=True, positive=1)["reasons"]
    assert reasons == scores["reasons"][at]
    assert any(str(value) in reasons for value in shop.later.select("card", "email", "device", "ip", "address").row(at))


def test_rows_from_pandas_and_no_rows_at_all(shop):
    scorer, frame = shop.scorer(), shop.later[:3].to_pandas()
    expected = scorer.score(shop.later.row(0, named=True))
    assert scorer.score(frame.iloc[0]) == scorer.score(frame.convert_dtypes().iloc[0].to_dict()) == expected
    assert scorer.score(frame).iloc[0].to_dict() == pytest.approx(expected)
    assert scorer.score([]).columns == list(expected) and not any(scorer.add([]).values())


def test_threads_score_while_one_adds(shop):
    """Each score must be that of some number of whole batches."""
    batches = list(shop.later[-61:-1].iter_slices(6))
    probe = shop.later.row(-1, named=True)
    batches = [batch.with_columns(device=pl.lit(probe["device"]), is_fraud=1, chargeback_ts="ts") for batch in batches]
    alone, allowed = shop.scorer(), []
    for batch in [None, *batches]:
        if batch is not None:
            alone.add(batch)
        allowed.append(alone.score(probe)["p_1"])
    assert len(set(allowed)) > 1
    scorer, done = shop.scorer(), threading.Event()

    def keep_scoring():
        found = [scorer.score(probe)["p_1"]]
        while not done.is_set():
            found.append(scorer.score(probe)["p_1"])
        return [*found, scorer.score(probe)["p_1"]]

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(keep_scoring) for _ in range(2)]
        try:
            for batch in batches:
                scorer.add(batch)
        finally:
            done.set()
    for found in (reader.result() for reader in readers):
        assert set(found) <= set(allowed) and found[-1] == allowed[-1]


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_scores_and_adds(shop, tmp_path):
    rows = shop.later[:60].rows(named=True)
    table = shop.later[60:]
    shop.scorer().save(tmp_path / "live")

    def work(scorer):
        found = [(scorer.score(row), scorer.add(row)) for row in rows]
        found += [scorer.score(table)["p_1"].to_list(), scorer.add(table), scorer.score(rows[-1], reasons=True)]
        scorer.save(tmp_path / "after")
        return found, kw.load(tmp_path / "after").score(rows[-1])

    expected, scorer = work(kw.load(tmp_path / "live")), kw.load(tmp_path / "live")
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(False)
    context.Process(target=lambda: sender.send(work(scorer)), daemon=True).start()
    sender.close()
    assert receiver.poll(600)
    assert receiver.recv() == expected


@pytest.mark.slow
def test_child_and_parent_tables_arrive_too(tmp_path):
    rng, days = np.random.default_rng(0), 400
    risk = rng.random(150) ** 2
    people = pl.DataFrame({"person": range(150), "region": rng.choice(["north", "south"], 150)})
    who, asked = rng.integers(150, size=6000), rng.integers(150, size=3000)
    visits = pl.DataFrame({"person": who, "day": rng.integers(days, size=6000), "spent": risk[who] + rng.random(6000)})
    loans = pl.DataFrame({"loan": range(3000), "person": asked, "day": np.sort(rng.integers(days, size=3000))})
    loans = loans.with_columns(loss=100 * risk[asked] + rng.normal(0, 5, 3000))

    def network(loans, visits, people):
        keys = {"time": "day", "refers": {"person": "people"}}
        target = {"id": "loan", "label": "loss", "label_type": "number", "label_delay": 10}
        return kw.Network.from_schema(
            {
                "loans": {"file": loans, **target, **keys},
                "visits": {"file": visits, **keys, "attributes": ["spent"]},
                "people": {"file": people, "id": "person", "attributes": ["region"]},
            }
        )

    is_old = pl.col("day") < 350
    before = network(loans.filter(is_old), visits.filter(is_old), people[:140])
    model, whole, new = kw.Auto().fit(before), network(loans, visits, people), loans.remove(is_old)
    expected = model.predict(whole).probabilities[whole.locate(new["loan"]), 0]
    scorer = model.scorer(before)
    scores = scorer.score(new, visits=visits.remove(is_old), people=people)
    np.testing.assert_allclose(scores["predicted"], expected, atol=1e-4)
    scorer.add(people=people, visits=visits)
    scorer.save(tmp_path / "live")
    for each in (scorer, kw.load(tmp_path / "live")):
        found = [(each.score(row)["predicted"], each.add(row))[0] for row in new.iter_rows(named=True)]
        np.testing.assert_allclose(found, expected, atol=1e-4)
