"""A table without times, such as the items of orders, is dated by its parents."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.history.columns import columns
from kinwise.history.fitting import history_of, planned

SIZE = 900
RANDOM = np.random.default_rng(0)
SELLS, ASKED = RANDOM.random(SIZE) < 0.3, RANDOM.integers(10, 300, SIZE)


def schema(lag, shape="items"):
    """Each product is asked about once. Those that sell have three more orders, `lag` days after the question."""
    product = np.r_[np.arange(SIZE), np.repeat(np.flatnonzero(SELLS), 3)]
    order, day = np.arange(len(product)), ASKED[product] + np.where(np.arange(len(product)) < SIZE, -5, lag)
    questions = pl.DataFrame({"id": range(SIZE), "product": range(SIZE), "day": ASKED, "sells": SELLS})
    target = {"file": questions, "id": "id", "label": "sells", "time": "day", "label_delay": 5}
    items = {"file": pl.DataFrame({"id": order, "order": order, "product": product}), "id": "id"}
    tables = {
        "questions": target | {"shared": ["product"]},
        "orders": {"file": pl.DataFrame({"id": order, "day": day}), "id": "id", "time": "day"},
        "items": items | {"refers": {"order": "orders"}, "shared": ["product"]},
    }
    if shape == "two steps":
        tables["boxes"] = items | {"refers": {"order": "orders"}}
        tables["items"]["refers"] = {"order": "boxes"}
    if shape == "circle":
        tables["boxes"] = items | {"refers": {"order": "orders", "product": "items"}}
        tables["items"]["refers"] = {"order": "boxes"}
    if shape == "parent":
        tables["questions"] = target | {"refers": {"product": "items"}}
    if shape == "orders left out":
        tables["orders"]["file"] = tables["orders"]["file"].filter((order < SIZE) | (lag < 0))
    return tables


SHAPES = ["items", "two steps", "circle", "parent", "orders left out"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("lag", "low", "high"), [(-1, 0.99, 1), (0, 0.35, 0.65), (2, 0.35, 0.65)])
def test_only_the_items_of_earlier_orders_are_read(shape, lag, low, high):
    found = kw.classify(kw.Network.from_schema(schema(lag, shape)), replay_from=220).to_polars()
    assert low <= roc_auc_score(SELLS[found["id"]], found["p_True"]) <= high


@pytest.mark.parametrize("shape", SHAPES)
def test_cutting_at_a_date_changes_no_earlier_row(shape):
    whole = kw.Network.from_schema(schema(2, shape))
    history, early = planned(whole, whole.labels, 1), whole.as_of(150)
    wanted = columns(history, whole.locate(early.ids))
    np.testing.assert_array_equal(columns(history_of(early, early.labels, history.plan), np.arange(len(early))), wanted)
    is_left_out = shape == "orders left out"
    assert early.database.tables["items"].size == early.database.tables["orders"].size + is_left_out * 3 * SELLS.sum()


def test_a_scorer_dates_items_as_their_orders_arrive():
    tables = schema(-1)
    whole, (questions, orders, items) = kw.Network.from_schema(tables), (one["file"] for one in tables.values())
    model, last = kw.Auto().fit(whole), int(np.flatnonzero(SELLS)[-1])
    for name, rows in (("questions", questions.remove(id=last)), ("orders", orders[:-3]), ("items", items[:-3])):
        tables[name]["file"] = rows
    scorer, row = model.scorer(kw.Network.from_schema(tables)), questions.drop("sells").row(last, named=True)
    before = scorer.score(row)["p_True"]
    for item in items[-3:].iter_rows(named=True):
        scorer.add(items=item)
    assert scorer.score(row)["p_True"] == before < 0.5
    for order in orders[-3:].iter_rows(named=True):
        scorer.add(orders=order)
    wanted = model.predict(whole.with_labels(questions.select("id", label="sells").remove(id=last))).to_polars()
    wanted = wanted.filter(id=last)["p_True"].item()
    assert scorer.score(row)["p_True"] == pytest.approx(wanted) and wanted > 0.5
