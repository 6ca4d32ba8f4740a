"""Nothing that a split hides may change a prediction."""

from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import kinwise as kw
from kinwise.models.registry import MODELS

NAMES = [name for name, home in MODELS.items() if find_spec(f"kinwise.models.{home.split('.')[0]}")]
CHEAP = ["shrinkage-two-branch", "grf", "link"]
CUT = 2003


@pytest.fixture(scope="module")
def tables():
    generated, rng = kw.generate(240, memberships=400, attributes=1, shown=1), np.random.default_rng(0)

    def dated(table, *ends):
        """In the year of the later end, or the year after."""
        year = pl.max_horizontal(2000 + pl.col(end) // 40 for end in ends)
        return table.with_columns(time=year + pl.Series(rng.random(len(table)) < 0.2))

    nodes = generated.nodes.with_columns(time=2000 + pl.col("id") // 40, site=pl.col("id") % 3)
    nodes = nodes.with_columns(label_time=(pl.col("time") + rng.integers(3, size=240)).clip(None, 2005))
    return nodes, dated(generated.links, "source", "target"), dated(generated.memberships, "id")


def predictions(tables, models, split, **options):
    network = kw.Network(*tables, attributes=["x0"])
    result = kw.evaluate(network, models, keep_predictions=True, repeats=1, metrics="auc", test="plain", **options)
    rows = result.predictions.filter(split=split).drop("label").sort("model", "id")
    assert rows["p_c0"].n_unique() > len(models) + 1
    return rows


def flipped(nodes, where):
    return nodes.with_columns(
        label=pl.when(where).then(pl.col("label").replace({"c0": "c1", "c1": "c0"})).otherwise("label")
    )


@pytest.mark.parametrize(
    ("split", "models", "options"),
    [
        ("random", NAMES, {"known": 0.5}),
        ("1", CHEAP, {"by_column": "site"}),
        ("1", CHEAP, {"by_column": "site", "across": True}),
        ("snowball 2", CHEAP, {"by_snowball": 2, "known": 0.3}),
        ("2005", CHEAP, {"by_time": True, "periods": 1}),
        ("2005", CHEAP, {"by_time": "label_time", "periods": 1}),
    ],
)
def test_hidden_labels_change_no_prediction(tables, split, models, options):
    before = predictions(tables, models, split, **options)
    nodes = flipped(tables[0], pl.col("id").is_in(before["id"].implode()))
    assert_frame_equal(predictions((nodes, *tables[1:]), models, split, **options), before, check_exact=True)


def other_future(table, later, rng):
    """Half of the later rows go, and the rest point elsewhere."""
    table = table.filter(~later | pl.Series(rng.random(len(table)) < 0.5))
    end = "source" if "source" in table.columns else "id"
    return table.with_columns(
        pl.when(later).then(pl.Series(rng.integers(260, size=len(table)))).otherwise(end).alias(end)
    )


@pytest.mark.parametrize(
    ("dropped", "by_time", "models"),
    [
        ([], True, NAMES),
        (["label_time"], True, CHEAP),
        ([], "label_time", CHEAP),
        (["time", "label_time"], True, CHEAP),
    ],
)
def test_nothing_dated_after_the_split_changes_a_prediction(tables, dropped, by_time, models):
    nodes, links, memberships = tables
    nodes, rng = nodes.drop(dropped), np.random.default_rng(1)
    if models is NAMES:  # so that the cut is the last period scored, and each model runs once
        nodes = nodes.with_columns(label=pl.when(pl.col("time") <= CUT).then("label"))
    last_seen = CUT - (by_time == "label_time")
    later = pl.col("time") > last_seen
    changed = nodes
    if "time" in nodes.columns:
        changed = flipped(changed, later).with_columns(x0=pl.when(later).then(99).otherwise("x0"))
    if "label_time" in nodes.columns:
        changed = flipped(changed, pl.col("label_time") > last_seen)
    options = {"by_time": by_time, "periods": 1 if models is NAMES else 4}
    future = changed, other_future(links, later, rng), other_future(memberships, later, rng)
    before = predictions((nodes, links, memberships), models, str(CUT), **options)
    assert_frame_equal(predictions(future, models, str(CUT), **options), before, check_exact=True)


class Hoarder:
    def __init__(self):
        self.met = {}

    def fit(self, network):
        self.met.update(
            zip(network.ids.gather(network.labels.known), network.labels.codes[network.labels.known], strict=True)
        )

    def predict(self, network):
        second = np.array([self.met.get(node, 0.5) for node in network.ids])
        return kw.Prediction(network, network.classes, np.column_stack([1 - second, second]))


def test_a_model_cannot_carry_labels_from_one_split_to_the_next(tables):
    assert set(kw.evaluate(kw.Network(*tables), Hoarder(), known=0.5).scores["auc"]) == {0.5}


def test_an_earlier_copy_of_the_network_does_not_teach_the_scored_labels(tables):
    network, unrelated = kw.Network(*tables), kw.generate(240, shown=1, seed=5).network()
    assert set(kw.evaluate(network, Hoarder(), learn_from=network.as_of(2004), known=0.5).scores["auc"]) == {0.5}
    assert set(kw.evaluate(network, Hoarder(), learn_from=unrelated).scores["learned"]) == {240}
