"""Numbers and sets of labels, from tables to saved models."""

import numpy as np
import polars as pl
import pytest
from helpers import dense
from sklearn.metrics import r2_score, roc_auc_score

import kinwise as kw
from kinwise.features.attributes import fit_space
from kinwise.features.base import Observed
from kinwise.features.kriging import Kriging
from kinwise.features.query import NodeQuery
from kinwise.features.regression import radial_basis
from kinwise.learning.targets import fit_target

SIDE = 30


def on_a_grid(type, shown=0.5, seed=0):
    """A label that depends on a smooth field and on an attribute."""
    rng, at = np.random.default_rng(seed), np.arange(SIDE**2).reshape(SIDE, SIDE)
    links = pl.DataFrame({"source": np.r_[at[:, :-1].flat, at[:-1].flat], "target": np.r_[at[:, 1:].flat, at[1:].flat]})
    field, (x, noise) = (np.sin(at // SIDE / 4) + np.cos(at % SIDE / 3)).ravel(), rng.normal(size=(2, at.size))
    value = 100 + 10 * (field + x + noise / 3)
    sets = [["high"] * int(v > 105) + ["east"] * int(f > 0) for v, f in zip(value, field, strict=True)]
    truth = pl.DataFrame({"id": at.ravel(), "x": x, "label": value if type == "number" else sets})
    return truth, truth.with_columns(label=pl.when(pl.Series(rng.random(at.size) < shown)).then("label")), links


def predicted(nodes, links, type, model="auto"):
    return kw.classify(kw.Network(nodes, links, attributes=["x"], label_type=type), model)


def test_a_number_comes_with_a_true_interval_and_score():
    truth, nodes, links = on_a_grid("number")
    prediction = predicted(nodes, links, "number")
    rows, figures = prediction.to_polars().join(truth, "id"), prediction.figures()
    score = r2_score(rows["label"], rows["predicted"])
    assert score > 0.9 and figures["expected_low"] <= score <= figures["expected_high"]
    assert rows["label"].is_between(rows["low"], rows["high"]).mean() == pytest.approx(0.9, abs=0.05)
    error = (rows["label"] - rows["predicted"]).abs().mean()
    assert figures["expected_mean_absolute_error"] == pytest.approx(error, rel=0.2)
    explained = prediction.explain(rows["id"][0]).to_polars()
    assert explained["contribution"].sum() == pytest.approx(rows["predicted"][0])
    assert explained.filter(name="x")["contribution"].sum() == pytest.approx(10 * rows["x"][0], abs=4)


def test_each_label_of_a_set_has_its_own_probability():
    truth, nodes, links = on_a_grid("set")
    rows = predicted(nodes, links, "set").to_polars().join(truth, "id")
    for name in ("high", "east"):
        has = rows["label"].list.contains(name)
        assert roc_auc_score(has, rows[f"p_{name}"]) > 0.95
        assert rows[f"p_{name}"].sum() == pytest.approx(has.sum(), rel=0.15)


@pytest.mark.parametrize("type", ["number", "set"])
def test_row_order_and_saving_change_nothing(type, tmp_path):
    _, nodes, links = on_a_grid(type, shown=0.3)
    first, second = predicted(nodes, links, type), predicted(nodes.reverse(), links.reverse(), type)
    second.model.save(tmp_path / "model")
    np.testing.assert_array_equal(
        kw.load(tmp_path / "model").predict(second.network).probabilities, first.probabilities
    )


@pytest.mark.parametrize("type", ["number", "set"])
def test_a_nodes_own_label_does_not_reach_its_evidence(type):
    _, nodes, links = on_a_grid(type, shown=0.3)
    node = nodes["label"].is_not_null().arg_true()[0]
    other = pl.when(pl.col("id") == node).then(1e6 if type == "number" else pl.lit(["high", "east"])).otherwise("label")
    tables = (
        nodes.with_columns(
            label=pl.when(pl.col("id") != node).then("label").otherwise(pl.col("label").drop_nulls().last())
        ),
        nodes.with_columns(label=other),
    )
    before, after = (kw.evidence(kw.Network(table, links, label_type=type), folds=2, lean=True) for table in tables)
    assert before.row(node) == after.row(node) and not before.equals(after)


def test_kriging_is_a_gaussian_process():
    _, nodes, links = on_a_grid("number", shown=0.2)
    network = kw.Network(nodes, links, attributes=["x"], label_type="number")
    labels, everyone = fit_target(network.labels).soft_labels(network.labels), NodeQuery(network)
    feature = Kriging(fit_space(network), noise=0.5, centres=5, steps=300)
    state, known = feature.build(Observed(network, labels)), labels.known

    x, centres, links = feature._attributes(everyone).astype(float), state[0], dense(network.links.whole)
    scale, local = links.sum(axis=1) ** -0.5, np.c_[np.ones(len(x)), x[:, 0] * 0.5**0.5]
    along_links = np.linalg.inv(np.eye(len(x)) - 0.99 * scale[:, None] * links * scale) / 3 * (local @ local.T)
    curves, lines = (part - part[known].mean(axis=0) for part in (radial_basis(x, centres, 6), x / 2**0.5))
    covariance = (
        along_links + curves @ np.linalg.solve(radial_basis(centres, centres, 6), curves.T) + 2 * lines @ lines.T
    )
    y = labels.rows(known)[:, 1]
    expected = covariance[:, known] @ np.linalg.solve(covariance[np.ix_(known, known)] + np.eye(len(y)), y - y.mean())
    unknown = labels.codes < 0
    np.testing.assert_allclose(feature.transform(state, everyone)[unknown, 1], expected[unknown], atol=1e-3)


def test_odd_labels_give_a_result_or_name_the_cause():
    _, nodes, links = on_a_grid("number", shown=0.1)
    with pytest.raises(kw.InputError, match="Every known label is 7"):
        predicted(nodes.with_columns(pl.col("label") * 0 + 7), links, "number")
    with pytest.raises(kw.InputError, match="lgm model cannot predict a number"):
        predicted(nodes, links, "number", "lgm")
    few = pl.DataFrame({"id": [0, 1, 2], "x": 1.0, "label": [1.0, 2.0, 4.0]})
    assert predicted(few, links, "number").to_polars()["predicted"].is_between(1, 4).all()
    once = on_a_grid("set", shown=0.1)[1].with_columns(label=pl.when(id=0).then(pl.lit(["rare"])).otherwise("label"))
    assert predicted(once, links, "set").to_polars()["p_rare"].mean() < 0.05
