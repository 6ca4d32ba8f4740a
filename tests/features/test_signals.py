"""Each kind of evidence against a dense reading of its definition."""

from importlib import import_module

import numpy as np
import pytest
from helpers import dense
from kinwise.features.signal import Seen
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

import kinwise as kw
from kinwise.features.query import NodeView
from kinwise.features.registry import EVIDENCE, signals
from kinwise.features.regression import ridge
from kinwise.features.shrinkage import best_strength


@pytest.fixture(scope="module")
def network():
    return kw.generate(200, 900, classes=3, shown=0.4, seed=1).network()


def read(network, kind):
    return {signal.name: signal.read(NodeView(network)) for _, signal in signals(Seen(network, network.labels), [kind])}


def test_neighbours_labels_are_shrunk_shares_over_the_usual_ones(network):
    labels = network.labels
    counts = dense(network.relations[0]) @ labels.one_hot()
    usual = (counts.sum(axis=0) + 3 * labels.shares) / (counts.sum() + 3)
    expected = np.log((counts + usual) / (counts.sum(axis=1, keepdims=True) + 1) / usual)
    np.testing.assert_allclose(read(network, "neighbours' labels")["neighbours' labels: links"], expected, atol=1e-5)


def test_local_estimates_average_each_neighbours_shrunk_shares(network):
    labels, seen, matrix = network.labels, Seen(network, network.labels), dense(network.relations[0])
    averaged, _ = (signal.read(NodeView(network)) for _, signal in signals(seen, ["local estimates"]))
    counts, strength = matrix @ labels.one_hot(), seen.learned["strength: links"]
    usual = (counts.sum(axis=0) + 3 * labels.shares) / (counts.sum() + 3)
    lifts = []
    for code, own in zip(labels.codes, counts, strict=True):
        prior = usual * (1 if code < 0 else seen.learned["global estimate: links"][code])
        lifts.append(np.log((own + strength * prior / prior.sum()) / (own.sum() + strength) / usual))
    np.testing.assert_allclose(averaged, matrix @ lifts / (matrix.sum(axis=1, keepdims=True) + 1), atol=1e-5)


@pytest.mark.parametrize("strength", [1, 4, 16])
def test_the_strength_of_shrinkage_is_recovered(strength):
    rng, prior = np.random.default_rng(0), np.array([0.5, 0.3, 0.2])
    counts = rng.multinomial(12, rng.dirichlet(strength * prior, 4000)).astype(np.float32)
    assert best_strength(counts, np.tile(prior, (4000, 1))) == pytest.approx(strength, rel=0.2)


def test_own_row_of_links_is_ridge_regression(network):
    labels, matrix = network.labels, dense(network.relations[0])
    rows = matrix / np.sqrt(matrix.sum(axis=1, keepdims=True) + matrix.sum(axis=1).mean() / 10)
    rows -= rows[labels.known].mean(axis=0)
    targets = labels.one_hot()[labels.known]
    expected = KernelRidge(alpha=1).fit(rows[labels.known], targets - targets.mean(axis=0)).predict(rows)
    np.testing.assert_allclose(read(network, "own row of links")["own row of links"], expected, atol=2e-3)


def test_ridge_agrees_with_scikit_learn_and_penalises_noise_more():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 10))
    x -= x.mean(axis=0)
    codes = x[:, :3].argmax(axis=1)
    slopes, penalty = ridge(x, codes, 3, None)
    np.testing.assert_allclose(slopes, Ridge(penalty).fit(x, np.eye(3)[codes]).coef_.T, atol=1e-8)
    assert ridge(x, rng.permutation(codes), 3, None)[1] > 10 * penalty


def test_diffusion_is_a_sum_over_walks(network):
    diffusion, seen = import_module("kinwise.features.diffusion"), Seen(network, network.labels)
    matrix = dense(network.links.whole)
    degree = np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    step, seeds = diffusion.DECAY * matrix / degree, network.labels.one_hot() / np.sqrt(degree)
    walks = sum(np.linalg.matrix_power(step, length) for length in range(1, diffusion._steps(seen)))
    np.testing.assert_allclose(diffusion.spread(seen).arrived, walks @ seeds, atol=1e-5)
    onward = np.linalg.matrix_power(matrix / degree, diffusion._steps(seen)) @ (walks @ seeds + seeds)
    np.testing.assert_allclose(diffusion._walk_on(seen).passed_on, onward, atol=1e-5)


def test_position_spans_the_leading_eigenvectors():
    whole = kw.generate(300, 4000, group_size=60, inside=0.95, seed=1).network().links.whole
    matrix = dense(whole)
    scale = 1 / np.sqrt(matrix.sum(axis=1, keepdims=True) + matrix.sum(axis=1).mean() / 2)
    leading = np.linalg.eigh(scale * matrix * scale.T)[1][:, -3:]
    basis = import_module("kinwise.features.spectral_embedding")._directions(whole, 8) / scale
    np.testing.assert_allclose(np.linalg.norm(basis.T @ leading, axis=0), 1, atol=0.01)


@pytest.mark.parametrize("kind", EVIDENCE)
def test_a_few_nodes_read_as_they_do_among_all(kind):
    network = kw.generate(200, 600, memberships=200, attributes=2, shown=0.4, seed=2)
    network, nodes = (
        kw.Network(network.nodes, network.links, network.memberships, True, ["x0", "x1"]),
        np.arange(3, 200, 7),
    )
    found = list(signals(Seen(network, network.labels), [kind]))
    assert found
    for _, signal in found:
        np.testing.assert_allclose(
            signal.read(NodeView(network, nodes)), signal.read(NodeView(network))[nodes], atol=1e-4
        )
