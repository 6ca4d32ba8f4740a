"""`auto` on networks of awkward shapes, beside the simpler choice that suits each."""

import numpy as np
import polars as pl
import pytest
from helpers import dense
from planted import accuracy, communities, grid, network_of

import kinwise as kw
from kinwise.features.base import Observed
from kinwise.features.harmonic import Harmonic
from kinwise.features.query import NodeQuery
from kinwise.features.ties import TieQuery, Ties
from kinwise.graph.tempering import MOST_TYPICAL
from kinwise.groups import LouvainSettings
from kinwise.stacking import weights
from kinwise.stacking.link_weights import reweighted


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("shape", [(1, 4000, 500, 30), (60, 60, 20, 25)])
def test_chains_and_grids_with_few_labels_are_predicted_as_well_as_by_grf(shape, lean):
    drawn = grid(np.random.default_rng(0), *shape)
    network = network_of(*drawn)
    ours, theirs = (accuracy(p, drawn[2]) for p in (kw.classify(network, lean=lean), kw.classify(network, "grf")))
    assert ours > theirs - 0.02 > 0.55


def test_multigrid_comes_close_to_the_exact_solution():
    network = network_of(*grid(np.random.default_rng(0), 1, 1500, 300, 12))
    labels, feature, matrix = network.labels, Harmonic(LouvainSettings()), dense(network.links.whole)
    anchor = feature.anchor * matrix.sum(axis=1) * (labels.codes >= 0)
    exact = np.linalg.solve(
        np.diag(matrix.sum(axis=1) + anchor) - matrix, anchor[:, None] * (labels.one_hot() - labels.shares)
    )
    assert np.abs(feature.build(Observed(network, labels))[0] - exact).mean() < 0.05 * np.abs(exact).mean()


def test_shortcuts_find_large_communities_from_few_labels():
    drawn = communities(np.random.default_rng(0), 10_000, 120_000, 5, 500, 0.45, 80)
    assert accuracy(kw.classify(network_of(*drawn), lean=True), drawn[2]) > 0.9


def test_shortcuts_give_way_where_more_work_pays(monkeypatch):
    drawn = communities(np.random.default_rng(0), 2400, 23_000, 30, 80, 0.25, 120)
    checked = accuracy(kw.classify(network_of(*drawn), lean=True), drawn[2])
    monkeypatch.setattr("kinwise.stacking.shortcuts.WORTH_MORE_WORK", np.inf)
    assert checked > accuracy(kw.classify(network_of(*drawn), lean=True), drawn[2]) + 0.05


@pytest.mark.parametrize("case", ["useless", "useful", "useful but for one"])
def test_weights_count_as_far_as_they_help(case):
    rng = np.random.default_rng(0)
    source, target, truth, _ = drawn = communities(rng, 2000, 10_000, 3, 50, 0.6 if case == "useless" else 0.1, 200)
    weight = rng.lognormal(0, 2, 10_000) if case == "useless" else rng.lognormal(2.0 * (truth[source] == truth[target]))
    weight[0] = 1e9 if "one" in case else 1
    weighted, plain = (kw.classify(network_of(*drawn, **given), lean=True) for given in ({"weight": weight}, {}))
    assert accuracy(weighted, truth) > accuracy(plain, truth) + (-0.02 if case == "useless" else 0.3)
    assert (weighted.model.ensemble_.powers["links"] == 0) == (case == "useless")


@pytest.mark.parametrize("power", [0, 0.5, 1])
@pytest.mark.parametrize("directed", [False, True])
def test_tempered_weights_follow_their_formula_in_sums_over_ties_too(directed, power):
    weight = np.array([1, 2, 4, 8, 1e9])
    links = pl.DataFrame({"source": range(5), "target": range(1, 6), "weight": weight})
    network = reweighted(kw.Network(links=links, directed=directed), None, {"outgoing " * directed + "links": power})
    whole, at = network.links.whole, network.locate(range(6))
    expected = np.minimum((weight / np.exp(np.log(weight).mean())) ** power, MOST_TYPICAL)
    np.testing.assert_allclose(dense(whole)[at[:-1], at[1:]], expected / expected.mean(), rtol=1e-5)
    ties, x = Ties.of(network, np.arange(6)), np.arange(1, 7, dtype=np.float32)[:, None]
    for relation in (whole, *network.relations, *network.links.pooled):
        by_tie = TieQuery(ties, ties.nodes, ties.totals).sum(relation, x)
        np.testing.assert_allclose(by_tie, NodeQuery(network).sum(relation, x), rtol=1e-5)


def test_among_many_kinds_of_link_the_telling_one_is_found_and_the_work_is_bounded(monkeypatch):
    rng, sizes, solve = np.random.default_rng(0), [], weights.posterior_mean
    source, target, truth, shown = communities(rng, 1000, 12_000, 2, 1, 0, 400)
    kind = np.where((truth[source] == truth[target]) & (rng.random(12_000) < 0.25), 0, rng.integers(1, 30, 12_000))
    monkeypatch.setattr(weights, "posterior_mean", lambda *given: sizes.append(len(given[1])) or solve(*given))
    prediction = kw.classify(network_of(source, target, truth, shown, kind=kind.astype(str)), "shrinkage", lean=True)
    assert accuracy(prediction, truth) > 0.9 and max(sizes) == weights.MOST_FEATURES
