"""The cases that every model must pass."""

import numpy as np
import polars as pl
import pytest
from helpers import by_id, probabilities, sketch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.graph import blocks
from kinwise.models.registry import MODELS, model_class

pytestmark = pytest.mark.parametrize("model", MODELS)

CALIBRATED = ("auto", "shrinkage")


@pytest.fixture(scope="module")
def drawn():
    return kw.generate(240, 700, classes=2, memberships=200, shown=0.4, seed=3)


def test_nodes_out_of_reach_get_the_prior(model):
    rows = by_id(kw.classify(sketch("a-b c-d x-y z a=F c=d=ok"), model))
    assert {node: row["has_evidence"] for node, row in rows.items()} == {"b": True, "x": False, "y": False, "z": False}
    assert all(row["p_F"] + row["p_ok"] == pytest.approx(1, abs=1e-6) for row in rows.values())
    assert all(rows[node]["p_F"] == pytest.approx(1 / 3, abs=0.1) for node in "xyz")


def test_row_order_blocks_and_threads_change_nothing(model, drawn, monkeypatch):
    links = drawn.links.with_columns(weight=np.random.default_rng(0).random(len(drawn.links)))
    monkeypatch.setenv("KINWISE_THREADS", "1")
    expected = probabilities(kw.classify(kw.Network(drawn.nodes, links, drawn.memberships), model))
    monkeypatch.setenv("KINWISE_THREADS", "3")
    monkeypatch.setattr(blocks, "LINKS_PER_BLOCK", 800)
    links = links.rename({"source": "target", "target": "source"}).with_columns(pl.col("weight") * 37.3)
    shuffled = [table.sample(fraction=1, shuffle=True, seed=1) for table in (drawn.nodes, links, drawn.memberships)]
    np.testing.assert_allclose(probabilities(kw.classify(kw.Network(*shuffled), model)), expected, atol=1e-6)


def test_class_names_change_nothing(model, drawn):
    network = drawn.network()
    expected = kw.classify(network, model).to_polars()
    for first, second in [(1, 0), (1, 2), ("-1", "+1"), (12, 0)]:
        renamed = drawn.nodes.with_columns(pl.col("label").replace_strict({"c0": first, "c1": second}))
        rows = kw.classify(network.with_labels(renamed), model).to_polars()
        np.testing.assert_allclose(rows[f"p_{first}"], expected["p_c0"], atol=1e-6)
        assert rows["predicted"].to_list() == [first if name == "c0" else second for name in expected["predicted"]]


def test_hidden_labels_change_nothing(model, drawn):
    hidden = drawn.nodes["label"].is_null()
    flipped = drawn.truth.with_columns(label=pl.when(hidden).then(pl.lit("another")).otherwise("label"))
    results = []
    for nodes in (drawn.truth, flipped):
        network = kw.Network(nodes, drawn.links)
        results.append(probabilities(kw.classify(network.hiding(network.locate(nodes["id"].filter(hidden))), model)))
    np.testing.assert_array_equal(*results)


def test_random_labels_score_as_chance(model):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.3
    links = pl.DataFrame(np.c_[rng.integers(3000, size=(2, 9000)), [range(3000)] * 2].T, ["source", "target"])
    nodes = pl.DataFrame({"id": range(1500), "label": truth[:1500].astype(int)})
    rows = kw.classify(kw.Network(nodes, links), model).to_polars()
    assert roc_auc_score(truth[rows["id"]], rows["p_1"]) == pytest.approx(0.5, abs=0.05)
    if model in CALIBRATED:
        assert (rows["p_1"] - 0.3).abs().mean() < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["hub", "address"])
def test_a_hundred_thousand_neighbours(model, shape):
    ids = np.arange(100_001)
    nodes = pl.DataFrame({"id": ids[1:], "label": np.where(ids[1:] % 10, "ok", "fraud")})
    if shape == "hub":
        network = kw.Network(nodes, pl.DataFrame({"source": 0, "target": ids[1:]}))
    else:
        network = kw.Network(nodes, memberships=pl.DataFrame({"id": ids, "entity": "1 Main Street"}))
    (row,) = by_id(kw.classify(network, model)).values()
    assert row["p_ok"] + row["p_fraud"] == pytest.approx(1, abs=1e-6) and row["predicted"] == "ok"


def test_rare_and_unlinked_classes_keep_their_columns(model):
    rows = kw.classify(sketch("a-b b-c c-u u-r a=b=c=A r=rare y=z=apart"), model).to_polars()
    assert rows.columns == ["id", "predicted", "p_A", "p_apart", "p_rare", "has_evidence"]
    assert rows.select("^p_.*$").to_numpy().sum() == pytest.approx(1, abs=1e-6)


def test_no_links_and_nothing_to_predict(model):
    assert by_id(kw.classify(sketch("a=b=c=A d=B u"), model))["u"]["predicted"] == "A"
    assert kw.classify(sketch("a-b a=A b=B"), model).to_polars().shape == (0, 5)


def test_a_date_equals_deleting_the_later_rows(model, drawn):
    rng = np.random.default_rng(0)

    def dated(table, column="time"):
        return table.with_columns(pl.Series(column, rng.integers(2020, 2025, len(table))))

    nodes = dated(drawn.nodes.drop_nulls(), "label_time")
    links = dated(pl.concat([drawn.links] * 2)).with_columns(weight=rng.random(2 * len(drawn.links)))
    shared, early = dated(drawn.memberships), pl.col("time") <= 2022
    known = nodes.with_columns(label=pl.when(pl.col("label_time") <= 2022).then("label"))
    cut = kw.classify(kw.Network(nodes, links, shared).as_of(2022), model)
    deleted = kw.classify(kw.Network(known, links.filter(early), shared.filter(early)), model)
    np.testing.assert_allclose(probabilities(cut), probabilities(deleted), atol=1e-6)


def test_fitting_needs_two_classes(model):
    with pytest.raises(kw.InputError, match="No node has a label"):
        kw.classify(sketch("a-b"), model)
    with pytest.raises(kw.InputError, match="--positive F"):
        kw.classify(sketch("a-b a=F"), model)


def test_a_fitted_model_predicts_another_network_by_class_name(model, drawn):
    fitted = clone(model_class(model)()).fit(drawn.network())
    other = kw.generate(300, 1500, memberships=100, variance="none", shown=0.4, seed=8)
    rows = fitted.predict(other.network()).to_polars().join(other.truth, on="id")
    assert roc_auc_score(rows["label"] == "c1", rows["p_c1"]) > 0.55
    with pytest.raises(kw.InputError, match="not fitted on the class 'c9'"):
        fitted.predict(other.network().with_labels({0: "c9"}))
