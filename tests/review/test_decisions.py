from dataclasses import replace
from itertools import permutations

import numpy as np
import polars as pl
import pytest

import kinwise as kw
from kinwise.learning.classes import sigmoid
from kinwise.learning.decisions import review_curve
from kinwise.learning.recalibration import Recalibration
from kinwise.learning.top_ranks import top_ranks_of
from kinwise.models.base_rate import at_base_rate


def test_the_curve_is_the_mean_over_all_orders_of_tied_nodes():
    scores, outcomes = np.array([2, 1, 1, 1, 0]), np.array([1, 0, 1, 0, 1])
    losses, orders = np.array([5, 7, 11, 13, 17]), [[0, *middle, 4] for middle in permutations([1, 2, 3])]
    curve, reviewed = review_curve(scores, outcomes, None, 2, losses), np.arange(1, 6)
    hits, found = (np.mean([np.cumsum(x[order]) for order in orders], axis=0) for x in (outcomes, outcomes * losses))
    np.testing.assert_allclose(curve, np.column_stack([reviewed, hits / reviewed, hits / 3, found - 2 * reviewed]))


@pytest.mark.parametrize("kept", [1, 0.05])
@pytest.mark.parametrize("error", [0, 1])
def test_recalibration_finds_the_true_chances_even_from_a_twentieth_of_the_negatives(error, kept):
    rng = np.random.default_rng(0)
    truth = rng.normal(-3, 2, 200_000)
    is_hit = rng.random(len(truth)) < sigmoid(truth)
    rows = is_hit | (rng.random(len(truth)) < kept)
    ranks = top_ranks_of(truth[rows] + error, is_hit[rows], np.where(is_hit[rows], 1, 1 / kept))
    probes = np.array([-4.0, -2, -1, 0])
    np.testing.assert_allclose(Recalibration.fit(ranks, True).chances(probes + error), sigmoid(probes), rtol=0.15)


def test_few_labels_promise_no_certainty():
    ranks = top_ranks_of(np.repeat([12.0, -12.0], 10), np.arange(20) < 10, np.ones(20))
    assert Recalibration.fit(ranks, True).longest_list(np.full(500, 12.0), 0.999) == 0


@pytest.mark.parametrize("model", ["shrinkage", "wvrn"])
def test_a_queue_is_cut_where_the_precision_holds(model):
    drawn = kw.generate(6000, types=[[0.97, 0.03]] * 6 + [[0.05, 0.95], [0.5, 0.5]], shown=0.4, seed=1)
    prediction, lengths = kw.classify(drawn.network(), model), []
    for precision in (0.5, 0.8):
        queue = kw.queue(prediction, "c1", precision=precision)
        lengths.append(len(queue.table))
        assert precision <= queue.hits.expected / lengths[-1] < precision + 0.01
        assert (drawn.truth["label"][queue.table["id"]] == "c1").mean() == pytest.approx(precision, abs=0.06)
    assert lengths[0] > lengths[1] > 100 and len(kw.queue(prediction, "c1", 30, precision=0.8).table) == 30
    assert "There is no list" in kw.queue(prediction, "c1", precision=0.9999).summary()


def test_reviews_are_ranked_by_saving_and_stop_where_they_no_longer_pay(drawn, prediction):
    amounts = np.random.default_rng(0).lognormal(3, 1, 800)
    nodes = drawn.nodes.with_columns(amount=pl.Series(amounts).scatter(prediction.to_polars()["id"][0], None))
    priced = replace(prediction, network=kw.Network(nodes, drawn.links, drawn.memberships))
    queue = kw.queue(priced, "c1", review_cost=5, loss="amount")
    due = priced.to_polars().join(nodes.with_columns(pl.col("amount").fill_null(strategy="mean")), "id")
    due = due.with_columns(saving=pl.col("p_c1") * pl.col("amount") - 5)
    due = due.filter(pl.col("saving") > 0).sort("saving", descending=True)
    assert 10 < len(due) < len(priced.rows) and queue.table["id"].equals(due["id"])
    assert queue.figures()["saving_expected"] == pytest.approx(due["saving"].sum())
    assert "stands in for 1 empty cell" in queue.summary()
    assert kw.queue(priced, "c1", review_cost=5, loss=10).table["p_c1"].min() > 0.5
    assert "No review is expected to save" in kw.queue(priced, "c1", review_cost=5, loss=4).summary()


def test_a_common_class_cannot_cover_for_a_rare_one():
    drawn = kw.generate(6000, types=[[0.995, 0.005]] * 12 + [[0.35, 0.65]], shown=0.5, seed=2)
    table = kw.classify(drawn.network(), "shrinkage", precision=0.9).to_polars()
    table = table.with_columns(right=drawn.truth["label"][table["id"]] == table["predicted"])
    assert table["right"].mean() > 0.9 > table.filter(predicted="c1")["right"].mean()
    assert table.filter(predicted="c0")["accepted"].all() and table.filter(predicted="c1")["accepted"].mean() < 0.1


def test_no_hits_are_expected_where_no_score_is_stated(drawn):
    model = kw.Shrinkage().fit(network := drawn.network())
    model.trust_ = model.trust_.withholding("No label is like these nodes.")
    prediction = model.predict(network)
    assert kw.queue(prediction, "c1").figures()["hits_expected"] is None
    assert not prediction.accepting(0.6).to_polars()["accepted"].any()
    with pytest.raises(kw.InputError, match="No score can be stated"):
        kw.queue(prediction, "c1", precision=0.5)


@pytest.fixture(scope="module")
def sampled():
    """Half of the positives are labelled, and a twentieth as many of the negatives."""
    drawn = kw.generate(20_000, types=[[0.98, 0.02]] * 9 + [[0.5, 0.5]], shown=0.5, seed=1)
    is_kept = pl.Series(np.random.default_rng(0).random(20_000) < 0.05) | (drawn.nodes["label"] == "c1")
    return drawn, drawn.nodes.with_columns(pl.when(is_kept).then("label"))


def test_a_base_rate_weights_the_labels_to_the_share_among_the_unlabelled(sampled):
    drawn, nodes = sampled
    is_positive, network = drawn.truth["label"] == "c1", kw.Network(nodes, drawn.links)
    labels = at_base_rate(network, "c1", is_positive.mean()).labels
    share = np.average(labels.codes[labels.known] == 1, weights=labels.weights[labels.known])
    assert share == pytest.approx(is_positive.filter(nodes["label"].is_null()).mean())


@pytest.mark.parametrize("way", ["base rate", "sample weight"])
def test_sampled_negatives_promise_no_more_hits_than_come(sampled, way):
    drawn, nodes = sampled
    is_positive = drawn.truth["label"] == "c1"
    nodes = nodes.with_columns(stands_for=pl.when(label="c1").then(1).otherwise(39))
    network = kw.Network(nodes, drawn.links, sample_weight="stands_for" if way == "sample weight" else None)
    queue = kw.queue(
        network, "c1", 300, model="shrinkage", base_rate=is_positive.mean() if way == "base rate" else None
    )
    hits = is_positive[queue.table["id"]].sum()
    assert queue.hits.low <= hits <= queue.hits.high < 240
    assert "weighted sample" in queue.target.prediction.summary()
    assert kw.queue(kw.Network(nodes, drawn.links), "c1", 300, model="shrinkage").hits.low > hits
