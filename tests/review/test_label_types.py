import numpy as np
import polars as pl
import pytest

import kinwise as kw


@pytest.fixture(scope="module")
def amounts(drawn):
    """Skewed, and ten times as high in the rings."""
    truth = np.random.default_rng(0).lognormal(6, 0.4, 800) * np.where(drawn.truth["type"].rank("dense") == 5, 10, 1)
    nodes = drawn.nodes.select("id", spend=pl.when(pl.col("label").is_not_null()).then(truth))
    return kw.Network(nodes, drawn.links, drawn.memberships, label="spend", label_type="number"), truth


@pytest.fixture(scope="module")
def topics(drawn):
    group = drawn.truth["group"]
    sets = [["red"] * (g % 2) + ["tall"] * (g % 3 == 0) + ["plain"] * (g % 6 in (2, 4)) for g in group]
    nodes = drawn.nodes.select("id", label=pl.when(pl.col("label").is_not_null()).then(pl.Series(sets)))
    return kw.Network(nodes, drawn.links, drawn.memberships, label_type="set"), group.to_numpy() % 3 == 0


@pytest.mark.parametrize("model", ["auto", "grf"])
def test_a_queue_of_numbers_has_the_highest_first(amounts, model, tmp_path):
    network, truth = amounts
    prediction = kw.classify(network, model)
    table, queue = prediction.to_polars(), kw.queue(prediction, top=20)
    assert table.columns == ["id", "predicted", "low", "high", "has_evidence"]
    assert queue.table.columns == ["id", "rank", "score", "low", "high", "group", "reasons"]
    assert queue.table["score"].to_list() == table["predicted"].top_k(20).sort(descending=True).to_list()
    assert truth[queue.table["id"]].mean() > 2 * truth.mean() and queue.hits is None
    assert "above" in queue.table["reasons"][0] and len(kw.suggest(prediction, 10).table) == 10
    for result, words in [(prediction, "How wide the intervals are"), (queue, "90% interval")]:
        assert words in result._repr_html_()


def test_a_number_is_explained_in_its_own_units(amounts):
    prediction = kw.classify(amounts[0])
    explanation = prediction.explain(kw.queue(prediction, top=1).table["id"][0])
    assert explanation.table["contribution"].sum() == pytest.approx(prediction.to_polars()["predicted"].max())
    start = explanation.table.filter(source="base rate")["contribution"][0]
    assert 0 < start < 0.6 * explanation.score, "the ties, and not the starting point, must make it high"
    assert "has a predicted spend of" in explanation._repr_html_()


@pytest.mark.parametrize("options", [{"precision": 0.9}, {"loss": 5}, {"rings": True}, {"positive": "spend"}])
def test_a_number_has_no_class_to_look_for(amounts, options):
    with pytest.raises(kw.InputError, match=r"for a number|not a number"):
        kw.queue(amounts[0], model="grf", **options)


@pytest.mark.parametrize("model", ["auto", "grf"])
def test_one_label_of_a_set_is_sought_on_its_own(topics, model):
    network, is_tall = topics
    prediction = kw.classify(network, model)
    table, queue = prediction.to_polars(), kw.queue(prediction, "tall", 100)
    assert table.columns == ["id", "predicted", "p_plain", "p_red", "p_tall", "has_evidence"]
    assert (table["p_red"] + table["p_tall"]).max() > 1.3 and "red|tall" in table["predicted"]
    np.testing.assert_allclose(1 / (1 + np.exp(-queue.table["score"])), queue.table["p_tall"], atol=1e-5)
    assert is_tall[queue.table["id"]].sum() >= queue.hits.low > 60
    assert "Labels for each node" in prediction._repr_html_() and len(kw.suggest(prediction, 10).table) == 10


def test_a_label_of_a_set_is_explained(topics):
    prediction = kw.classify(topics[0])
    first = kw.queue(prediction, "tall", 1).table.row(0, named=True)
    explanation = prediction.explain(first["id"], "tall")
    assert explanation.table["contribution"].sum() == pytest.approx(first["score"])
    assert explanation.table.filter(source="base rate")["contribution"][0] < first["score"] / 2
    assert "Neighbourhood" in explanation._repr_html_()
