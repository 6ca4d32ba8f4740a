"""Labels are held out the way the model will be used, so that the stated score is that of the nodes to predict."""

import numpy as np
import polars as pl
import pytest
from planted import accuracy, communities, network_of
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.features.registry import FAMILIES
from kinwise.graph.labels import Labels
from kinwise.learning.splits import group_k_fold
from kinwise.learning.targets import Classes, fit_target
from kinwise.learning.trust import Design, assess
from kinwise.stacking.hold_out import plan_hold_out


def plan_for(network):
    return plan_hold_out(network, network.labels, list(FAMILIES), 0, lean=False)


def test_fair_samples_are_held_out_at_random_even_class_by_class():
    for seed in range(12):
        drawn = kw.generate(1500, tail=2.3, shown=[0.03, 0.1, 0.5][seed % 3], attributes=3, seed=seed)
        assert plan_for(drawn.network(attributes=["x0", "x1", "x2"])).importance is None
    source, target, group, shown = communities(np.random.default_rng(0), 3000, 15_000, 20, 50, 0.8, 400)
    assert plan_for(network_of(source, target, 1 * (group == 0), np.r_[shown, np.flatnonzero(group == 0)])).at_random


def test_whole_communities_of_labels_promise_no_more_than_the_others_get():
    rng = np.random.default_rng(0)
    source, target, truth, _ = communities(rng, 3000, 15_000, 3, 30, 0.7, 1)
    shown = np.flatnonzero(np.isin(np.arange(3000) // 30, rng.choice(100, 30, replace=False)))
    prediction = kw.classify(network_of(source, target, truth, shown), lean=True)
    trust = prediction.model.trust_
    assert trust.low < accuracy(prediction, truth) < trust.high < 0.7 and "nearness to labels" in str(trust)
    assert prediction.to_polars().select(pl.max_horizontal("^p_.*$")).to_series().mean() < 0.5


def test_the_interval_for_other_regions_allows_for_another_mix_of_classes():
    """The labelled regions are mostly of one class, and only that class is predicted well."""
    codes, target = np.repeat([0, 1, 2], [2400, 300, 300]), Classes(np.array([0.8, 0.1, 0.1]))
    is_right = np.random.default_rng(0).random(3000) < np.where(codes == 0, 1, 0.6)
    given = target, np.eye(3)[codes * is_right], np.eye(3)[codes], np.ones(3000), 10_000, {}
    fair, by_region = assess(*given), assess(*given, design=Design(np.arange(3000) % 30))
    assert by_region.low == pytest.approx((1 + 0.6 + 0.6) / 3, abs=0.02)  # the accuracy if all were equally common
    assert by_region.low < by_region.expected < fair.low < fair.expected < by_region.high


def with_attribute(chance_of_label):
    """The attribute tells the class where it is high, and nothing where it is low."""
    rng = np.random.default_rng(0)
    ease, clue = rng.normal(size=(2, 4000))
    truth = np.where(ease > 0, np.digitize(clue, [-0.4, 0.4]), rng.integers(3, size=4000))
    label = pl.Series(truth).scatter(np.flatnonzero(rng.random(4000) > chance_of_label(ease)), None)
    nodes = pl.DataFrame({"id": range(4000), "label": label, "ease": ease, "clue": clue})
    links = pl.DataFrame(rng.integers(4000, size=(8000, 2)), ["source", "target"])
    return kw.classify(kw.Network(nodes, links, attributes=["ease", "clue"]), lean=True), truth


def test_labels_that_favour_easy_nodes_are_weighted_to_match_the_rest():
    prediction, truth = with_attribute(lambda ease: np.where(ease > 0, 0.5, 0.1))
    assert prediction.model.trust_.expected == pytest.approx(accuracy(prediction, truth), abs=0.08)
    assert prediction.model.trust_.high < 0.75  # the labelled nodes themselves score about 0.85


def test_no_score_is_stated_for_nodes_unlike_every_label():
    prediction, _ = with_attribute(lambda ease: 1.0 * (ease > 0.5))
    assert np.isnan(prediction.model.trust_.expected)
    assert "unlike every labelled node, most of all in their attributes" in prediction.summary()


def test_a_blocklist_of_devices_is_evidence_but_does_not_condemn_the_other_devices():
    rng = np.random.default_rng(0)
    device = rng.integers(600, size=3000)
    fraud = (rng.random(3000) < np.where(device < 60, 0.8, 0.02)).astype(int)
    orders = pl.DataFrame({"id": range(3000), "label": pl.Series(fraud).scatter(range(1500, 3000), None)})
    listed = pl.DataFrame({"id": range(3000, 3030), "label": 1}, orders.schema)
    links = pl.DataFrame({"source": np.tile(np.arange(3000), 2), "target": np.r_[device + 3000, device // 2 + 3600]})
    prediction = kw.classify(kw.Network(pl.concat([orders, listed]), links), lean=True)
    rows = prediction.to_polars()
    assert rows.filter(pl.col("id").is_between(3060, 3599))["p_1"].mean() < 0.15
    assert rows.filter(pl.col("id").is_in(np.flatnonzero(device < 30).tolist()))["p_1"].mean() > 0.5
    assert "blocklist" in prediction.summary()


def bursts(seed, **options):
    """Orders on devices that are each used for a few days, with frauds known within 20 days and the others after it."""
    rng = np.random.default_rng(seed)
    device = rng.integers(1000, size=6000)
    time = np.minimum(device // 5 + rng.exponential(4, 6000), 200).round(2)
    fraud = (rng.random(6000) < np.where(rng.random(1000) < 0.15, 0.8, 0.02)[device]).astype(int)
    known = time + np.where(fraud, rng.uniform(0, 20, 6000), 20)
    nodes = pl.DataFrame({"id": range(6000), "label": fraud, "time": time, "label_time": known})
    return kw.Network(nodes, memberships=pl.DataFrame({"id": range(6000), "entity": device}), **options), fraud


def test_a_forward_fold_sees_no_later_node_and_no_later_label():
    network = bursts(0)[0].until(190)
    plan, nodes = plan_for(network), network.nodes
    assert len(plan.folds) >= 3
    for number, (start, moment) in enumerate(plan.forward.periods):
        observed, scored = (
            plan.observed(network, network.labels, fit_target(network.labels), number),
            plan.folds[number].scored,
        )
        assert (nodes.label_times[observed.labels.known] <= moment).all() and (nodes.times[scored] > start).all()
        np.testing.assert_array_equal(observed.network.links.linked, nodes.times <= moment)
        assert (nodes.times[observed.labels.known] > start).any()  # early frauds are seen, as they are today


@pytest.mark.parametrize("options", [{}, {"label_delay": 20}])
def test_with_late_labels_the_score_holds_and_probabilities_sum_to_the_positives(options):
    network, fraud = bursts(1, **options)
    prediction = kw.classify(network.until(190), lean=True)
    rows, trust = prediction.to_polars(), prediction.model.trust_
    assert trust.low < roc_auc_score(fraud[rows["id"]], rows["p_1"]) < trust.high < trust.low + 0.35
    assert rows["p_1"].sum() == pytest.approx(fraud[rows["id"]].sum(), rel=0.35)
    assert "came after" in str(trust) and trust.evidence["waiting time"] > 0.01


def test_dates_alone_do_not_make_the_hold_out_forward():
    network = bursts(0)[0]
    assert plan_for(network.hiding(np.arange(0, 6000, 2))).forward is None


def test_group_folds_keep_groups_whole_and_are_even():
    rng = np.random.default_rng(0)
    group, labels = rng.integers(60, size=900), Labels(rng.integers(-1, 2, 900).astype(np.int16), 2)
    folds = group_k_fold(labels, np.arange(900, dtype=np.uint64), group, 5, 0)
    np.testing.assert_array_equal(np.sort(np.concatenate([fold.scored for fold in folds])), labels.known)
    assert sum(len(set(group[fold.scored])) for fold in folds) == 60
    assert np.ptp([len(fold.scored) for fold in folds]) < 10


def test_the_weighted_auc_equals_scikit_learns():
    rng = np.random.default_rng(0)
    positive, weights = rng.random(300) < 0.3, rng.exponential(size=300)
    said = np.round(rng.random(300) * 0.7 + 0.3 * positive, 1)
    found = Classes(np.array([0.7, 0.3])).estimate(np.c_[1 - said, said], np.c_[~positive, positive], weights, 1)
    assert found.score == pytest.approx(roc_auc_score(positive, said, sample_weight=weights))
