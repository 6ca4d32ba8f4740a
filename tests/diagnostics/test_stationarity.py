"""Small runs of what benchmarks/stationarity.py measures at length."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import kinwise as kw
from benchmarks.stationarity import STATIONARY, UNEVEN, halves
from kinwise.diagnostics.overdispersion import LinkedPairs, Matching, overdispersion_tests, random_matching
from kinwise.diagnostics.paths import Walks
from kinwise.diagnostics.stationarity import stationarity


@pytest.mark.parametrize(
    ("setting", "most"),
    [("groups, unbalanced", 4), ("groups, heavy tail", 4), ("no groups, unbalanced", 4), ("smoothed, ring", 5)],
)
def test_stationary_networks_are_seldom_rejected(setting, most):
    p_values = np.array([stationarity(STATIONARY[setting](seed)).p_value for seed in range(20)])
    assert (p_values < 0.05).sum() <= most
    assert 0.1 < np.median(p_values) < 0.8


@pytest.mark.slow
def test_smooth_labels_along_a_ring_do_not_pass_for_groups_that_differ():
    assert sum(stationarity(STATIONARY["smoothed, ring, half labelled"](seed)).rejected for seed in range(80)) <= 4


def test_scattered_groups_that_differ_are_found_in_a_sparse_network():
    assert sum(stationarity(UNEVEN["scattered, sparse"](seed)).rejected for seed in range(20)) >= 14


def test_a_network_that_is_half_noise_is_rejected():
    assert all(stationarity(halves(seed, shown=0.5)).rejected for seed in range(10))


def test_the_regions_that_differ_are_the_two_halves():
    diagnosis = kw.diagnose(halves(0))
    flagged = diagnosis.to_polars().drop_nulls("differs")
    assert len(flagged) > 1000
    assert ((flagged["differs"] == "higher") == (flagged["id"] < 1000)).mean() > 0.9
    assert "not the same everywhere" in diagnosis.summary()


def test_p_values_are_uniform_for_independent_pairs_whose_classes_agree_at_their_own_rates():
    rng, region, none = np.random.default_rng(0), np.arange(600) % 40, np.empty(0, int)
    p_values = []
    for _ in range(400):
        usual = np.where(rng.random(600) < rng.random(40)[region], 0.9, 0.5)
        placed = LinkedPairs(region, np.ones(600, bool), rng.random(600) < usual, usual)
        mix = np.bincount(region, usual) / 15
        p_values.append(overdispersion_tests(placed, [Matching(np.arange(600), none, none, 1)], mix)[0].p_value)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_matched_pairs_share_no_node_and_leave_no_link_free():
    network, rng = kw.generate(300, tail=2.2, shown=0.8).network(), np.random.default_rng(0)
    linked = Walks(network.links.whole, network.labels).paths(1, rng)
    pairs = random_matching(linked, len(network), rng).pairs
    uses = np.bincount(np.concatenate([linked.first[pairs], linked.second[pairs]]), minlength=len(network))
    assert uses.max() == 1
    assert (uses[linked.first] + uses[linked.second]).min() == 1


def test_perfect_agreement_everywhere_is_stationary():
    network = kw.generate(400, 1200, types=np.eye(2), inside=1.0, shown=1.0).network()
    assert stationarity(network).p_value > 0.9


@pytest.mark.parametrize("seed", [68, 73, 104])
def test_one_odd_matching_does_not_outweigh_a_spread_of_zero(seed):
    test = stationarity(kw.generate(120, 340, variance="none", shown=0.45, seed=seed).network())
    assert test.spread == 0 and not test.rejected


def test_one_class_cannot_be_tested():
    network = kw.generate(400).network()
    test = stationarity(network.with_labels(pl.DataFrame({"id": network.ids, "label": "A"})))
    assert np.isnan(test.p_value)
    assert "only one class" in test.undefined
