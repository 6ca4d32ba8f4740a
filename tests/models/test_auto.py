"""The default model, on networks whose answer is known."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from helpers import SHARED_DATA, accuracy, by_id, needs_shared_data, probabilities, sketch
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_info

import kinwise as kw
from kinwise.features.base import Observed
from kinwise.features.registry import fit_features


def predicted(network, **settings):
    return {node: row["predicted"] for node, row in by_id(kw.classify(network, **settings)).items()}


def half_shown(truth, **columns):
    """Nodes 0, 1, ... with the first half of their labels."""
    labels = pl.Series(np.asarray(truth, int)).scatter(range(len(truth) // 2, len(truth)), None)
    return pl.DataFrame({"id": range(len(truth)), "label": labels, **columns}, nan_to_null=True)


def auc(prediction, truth):
    rows = prediction.to_polars()
    return roc_auc_score(truth[rows["id"]], rows["p_1"])


def links_of(rng, truth, count, agreeing):
    """Random links, of which this share join nodes of one class."""
    source, target = rng.integers(len(truth), size=(2, 8 * count))
    kept = rng.random(len(source)) < np.where(truth[source] == truth[target], agreeing, 1 - agreeing)
    return pl.DataFrame({"source": source[kept], "target": target[kept]}).head(count)


@pytest.mark.parametrize("model", ["auto", "shrinkage"])
@pytest.mark.parametrize("links", ["a-b c-d a-u c-v a=b=A c=d=B", "a>u b>v a=A b=B", "u>a v>b a=A b=B"])
def test_with_a_handful_of_labels_like_links_to_like(model, links):
    assert predicted(sketch(links), model=model) == {"u": "A", "v": "B"}


@pytest.mark.parametrize("model", ["auto", "shrinkage"])
def test_it_learns_that_unlike_links_to_unlike(model):
    links = " ".join(f"l{i}-r{j}" for i in range(20) for j in range(20))
    labels = " ".join(f"l{i}=l r{i}=r" for i in range(10))
    found = predicted(sketch(f"{links} {labels}"), model=model)
    assert len(found) == 20 and all(node[0] == label for node, label in found.items())


def test_a_small_clique_of_fraud_ranks_first():
    cliques = [itertools.combinations([f"{name}{i}" for i in range(size)], 2) for name, size in (("g", 20), ("f", 4))]
    links = " ".join(map("-".join, itertools.chain(*cliques)))
    rows = kw.classify(sketch(f"{links} g19-f0 f0=f1=fraud {' '.join(f'g{i}=ok' for i in range(19))}")).to_polars()
    assert set(rows.top_k(2, by="p_fraud")["id"]) == {"f2", "f3"}


@pytest.mark.parametrize("model", ["auto", "shrinkage"])
@pytest.mark.parametrize("clue", ["weight", "kind", "time"])
def test_telling_links_are_found_among_misleading_ones(model, clue):
    rng = np.random.default_rng(0)
    truth = rng.random(1200) < 0.5
    like, unlike = links_of(rng, truth, 3000, 0.9), links_of(rng, truth, 3000, 0.1)
    marks = {"weight": (20.0, 1.0), "kind": ("pays", "rates"), "time": (2024, 2004)}[clue]
    links = pl.concat(
        part.with_columns(pl.lit(mark).alias(clue)) for part, mark in zip((like, unlike), marks, strict=True)
    )
    with_clue, without = (kw.classify(kw.Network(half_shown(truth), t), model) for t in (links, links.drop(clue)))
    assert auc(with_clue, truth) > 0.85 > 0.65 > auc(without, truth)
    assert (with_clue.model.half_life_ is not None) == (clue == "time")


def test_dates_that_say_nothing_fade_no_link():
    rng = np.random.default_rng(1)
    truth = rng.random(1200) < 0.5
    links = links_of(rng, truth, 5000, 0.8).with_columns(time=rng.integers(2000, 2025, 5000))
    assert kw.Auto().fit(kw.Network(half_shown(truth), links)).half_life_ is None


def test_direction_alone_can_carry_the_signal():
    rng = np.random.default_rng(0)
    truth = rng.random(1000) < 0.5
    links = links_of(rng, truth, 3000, 0.5)
    backwards = truth[links["target"]] & ~truth[links["source"]]
    links = pl.concat([links.filter(~backwards), links.filter(backwards).select(source="target", target="source")])
    directed, plain = (kw.classify(kw.Network(half_shown(truth), links, directed=way)) for way in (True, False))
    assert auc(directed, truth) > 0.9 > 0.6 > auc(plain, truth)


def attribute_cases(rng, truth):
    size = len(truth)
    noise = rng.normal(size=size)
    words = scipy.sparse.random_array((size, 400), density=0.02, rng=rng).toarray() > 0
    return {
        "amount": {"x": np.exp(3 * (noise + 2 * truth))},
        "extremes": {"x": noise + 3 * truth * rng.choice([-1, 1], size)},
        "missing": {"x": np.where(rng.random(size) < np.where(truth, 0.9, 0.1), np.nan, noise)},
        "category": {"x": np.where(truth ^ (rng.random(size) < 0.1), "a", "b")},
        "many categories": {"x": [f"k{k}" for k in 2 * rng.integers(30, size=size) + truth]},
        "words": np.where(truth[:, None], words * (np.arange(400) % 4 > 0), words * (np.arange(400) % 4 < 3)),
        "number of words": words * (rng.random(words.shape) < np.where(truth, 1, 0.4)[:, None]),
    }


@pytest.mark.parametrize(
    "case", ["amount", "extremes", "missing", "category", "many categories", "words", "number of words"]
)
def test_each_sort_of_attribute_is_used(case):
    rng = np.random.default_rng(0)
    truth = rng.random(700) < 0.5
    given, links = attribute_cases(rng, truth)[case], links_of(rng, truth, 1500, 0.5)
    if isinstance(given, dict):
        network = kw.Network(half_shown(truth, **given), links, attributes=["x"])
    else:
        network = kw.Network(half_shown(truth), links, attributes=scipy.sparse.csr_array(given.astype(float)))
    prediction = kw.classify(network)
    assert auc(prediction, truth) > 0.83
    assert next(iter(prediction.model.trust_.evidence)) == "attributes"


def test_trees_find_what_no_single_attribute_says():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 6))
    truth = (x[:, 0] > 0) ^ (x[:, 1] > 0)
    network = kw.Network(half_shown(truth), links_of(rng, truth, 4000, 0.5), attributes=x)
    with_trees, without = (kw.classify(network, lean=True, trees=trees) for trees in (None, False))
    assert auc(with_trees, truth) > 0.95 > 0.6 > auc(without, truth)


def test_one_positive_in_a_thousand():
    rng = np.random.default_rng(0)
    truth = rng.random(40_000) < 0.001
    ring = rng.choice(np.flatnonzero(truth), (2, 100))
    links = pl.DataFrame(np.c_[rng.integers(40_000, size=(2, 80_000)), ring].T, ["source", "target"])
    prediction = kw.classify(kw.Network(half_shown(truth), links), lean=True)
    assert auc(prediction, truth) > 0.95
    assert prediction.to_polars()["p_1"].sum() == pytest.approx(truth[20_000:].sum(), rel=0.6)


@pytest.mark.slow
def test_two_hundred_classes():
    drawn = kw.generate(3000, 15_000, classes=200, group_size=15, variance="none", shown=0.3, seed=1)
    network = drawn.network()
    ours = accuracy(kw.classify(network, lean=True), drawn.truth)
    assert ours > accuracy(kw.classify(network, "wvrn"), drawn.truth) - 0.01 > 0.2


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.slow
def test_probabilities_are_calibrated_and_the_expected_score_holds(lean):
    """Whole groups are right or wrong together, so one network's gap varies from 0.01 to 0.045."""
    gaps, held = [], 0
    for seed in range(5):
        drawn = kw.generate(6000, 24_000, classes=3, shown=0.25, seed=seed)
        prediction = kw.classify(drawn.network(), lean=lean)
        rows, trust = prediction.to_polars().join(drawn.truth, on="id"), prediction.model.trust_
        rows = rows.select(said=pl.max_horizontal("^p_.*$"), right=pl.col("predicted") == pl.col("label")).sort("said")
        gaps += [abs(part["said"].mean() - part["right"].mean()) for part in rows.iter_slices(len(rows) // 3)]
        held += trust.guess < trust.low < rows["right"].mean() < trust.high < trust.low + 0.08
    assert np.mean(gaps) < 0.03 and held >= 4


def test_it_says_when_it_cannot_beat_guessing():
    rng = np.random.default_rng(0)
    truth = rng.random(1000) < 0.5
    prediction = kw.classify(kw.Network(half_shown(truth), links_of(rng, truth, 3000, 0.5)))
    assert "no better than guessing" in prediction.summary()
    assert "too few" in kw.classify(sketch("a-u b-v a=A b=B")).summary()


@pytest.mark.slow
def test_random_labels_are_seldom_said_to_beat_guessing():
    network, rng = kw.generate(5000, 50_000, seed=4).network(), np.random.default_rng(0)
    draws = (dict(zip(rng.permutation(5000)[:1000].tolist(), [0, 1] * 500, strict=True)) for _ in range(40))
    assert sum(kw.Auto().fit(network.with_labels(labels)).trust_.better_than_guessing for labels in draws) <= 4


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("alone", [15, 30])
def test_classes_with_a_single_label_are_predicted_and_not_said_to_fail(alone, lean):
    cliques = " ".join(f"{i}_{a}-{i}_{b}" for i in range(30) for a, b in itertools.combinations(range(6), 2))
    labels = " ".join(f"{i}_{a}=c{i}" for i in range(30) for a in range(1 if i < alone else 3))
    prediction = kw.classify(sketch(f"{cliques} {labels}"), lean=lean)
    assert all(row["predicted"] == f"c{node[:-2]}" for node, row in by_id(prediction).items())
    trust = prediction.model.trust_
    assert trust.low < 0.75 < trust.expected < 0.99 < trust.high if alone == 15 else "only one of their" in str(trust)


def test_a_perfect_score_on_a_few_labels_is_not_called_guessing():
    pairs = " ".join(f"{side}{i}-{side}{j}" for side in "ab" for i, j in itertools.combinations(range(7), 2))
    trust = kw.Auto().fit(sketch(f"{pairs} {' '.join(f'a{i}=A b{i}=B' for i in range(5))}")).trust_
    assert trust.expected > 0.9 and "too few to be sure" in str(trust) and "no better" not in str(trust)


def blas_threads():
    return {pool["filepath"]: pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def _classified(seed):
    return probabilities(kw.classify(kw.generate(1200, classes=3, shown=0.5, seed=seed).network(), trees=True))


@pytest.mark.slow
def test_trees_are_the_same_on_any_threads_and_for_callers_at_once(monkeypatch):
    monkeypatch.setenv("KINWISE_THREADS", "1")
    expected, pools = [_classified(seed) for seed in (1, 2)], blas_threads()
    monkeypatch.setenv("KINWISE_THREADS", "3")
    np.testing.assert_array_equal(_classified(1), expected[0])
    with ThreadPoolExecutor(2) as threads:
        np.testing.assert_array_equal(list(threads.map(_classified, (1, 2))), expected)
    assert blas_threads() == pools


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"without": ["difusion"]}, "diffusion"), ({"lean": "yes"}, "true or false"), ({"seed": -1}, "whole number")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(kw.InputError, match=message):
        kw.classify(sketch("a-u b-v a=A b=B"), **settings)


@needs_shared_data
def test_shrinkage_gets_most_of_cora_right():
    truth = pl.read_csv(SHARED_DATA / "cora" / "nodes.csv")
    nodes = truth.with_columns(
        label=pl.when(pl.Series(np.random.default_rng(0).random(len(truth)) < 0.5)).then("label")
    )
    assert accuracy(kw.classify(kw.Network(nodes, SHARED_DATA / "cora" / "edges.csv"), "shrinkage"), truth) >= 0.79


def test_learning_beside_one_fold_is_as_good_as_learning_from_all_labels():
    model = kw.Shrinkage(lean=True).fit(network := kw.generate(20_000, shown=0.9, seed=0).network())
    beside_one_fold, families = model.predict(network).probabilities, {f.family for f in model.ensemble_.features}
    afresh = fit_features(Observed(network, model.labels_of(network)), sorted(families), True)
    model.ensemble_ = replace(model.ensemble_, features=list(afresh))
    assert 0 < np.abs(model.predict(network).probabilities - beside_one_fold).max() < 0.02
