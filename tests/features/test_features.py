"""Each feature against a dense reading of its definition."""

import numpy as np
import polars as pl
import pytest
from helpers import dense
from planted import communities, grid, network_of
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

import kinwise as kw
from kinwise.features import diffusion, spectral_embedding
from kinwise.features.base import Observed
from kinwise.features.gaussian_mixture import GaussianMixture
from kinwise.features.query import NodeQuery
from kinwise.features.registry import FAMILIES, fit_features
from kinwise.features.regression import linear, ridge
from kinwise.features.shrinkage import best_strength
from kinwise.learning.targets import fit_target
from kinwise.storage.records import Decoder, Encoder


@pytest.fixture(scope="module")
def network():
    return kw.generate(200, 900, classes=3, shown=0.4, seed=1).network()


def read(network, kind):
    observed = Observed(network, network.labels)
    return {f.name: f.transform(f.build(observed), NodeQuery(network)) for f in fit_features(observed, [kind], False)}


def test_neighbours_labels_are_shrunk_shares_over_the_usual_ones(network):
    labels = network.labels
    counts = dense(network.relations[0]) @ labels.one_hot()
    usual = (counts.sum(axis=0) + 3 * labels.shares) / (counts.sum() + 3)
    expected = np.log((counts + usual) / (counts.sum(axis=1, keepdims=True) + 1) / usual)
    np.testing.assert_allclose(read(network, "neighbours' labels")["neighbours' labels: links"], expected, atol=1e-5)


def test_local_estimates_average_each_neighbours_shrunk_shares(network):
    labels, matrix = network.labels, dense(network.relations[0])
    averaged = read(network, "local estimates")["local estimates, averaged: links"]
    fitted = next(fit_features(Observed(network, labels), ["local estimates"], False)).prior
    counts, strength = matrix @ labels.one_hot(), fitted.strength
    usual = (counts.sum(axis=0) + 3 * labels.shares) / (counts.sum() + 3)
    lifts = []
    for code, own in zip(labels.codes, counts, strict=True):
        prior = usual * (1 if code < 0 else fitted.lift[code])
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
    slopes, penalty = ridge(x, np.eye(3)[codes], None)
    np.testing.assert_allclose(slopes, Ridge(penalty).fit(x, np.eye(3)[codes]).coef_.T, atol=1e-8)
    assert ridge(x, np.eye(3)[rng.permutation(codes)], None)[1] > 10 * penalty


@pytest.mark.parametrize("kinds_of_entity", [0, 1, 2])
@pytest.mark.parametrize("most_steps", [4, 5])
def test_diffusion_is_a_sum_over_walks(network, kinds_of_entity, most_steps):
    if kinds_of_entity:
        drawn = kw.generate(120, 0, memberships=300, seed=1)
        kinds = (np.arange(len(drawn.memberships)) % kinds_of_entity).astype(str)
        network = kw.Network(drawn.nodes, memberships=drawn.memberships.with_columns(kind=kinds))
    walk, observed = diffusion.RandomWalk(most_steps=most_steps), Observed(network, network.labels)
    matrix, nodes = dense(network.links.whole), len(network)
    degree = np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    step = walk.decay * matrix / degree
    seeds = np.pad(network.labels.one_hot(), [(0, len(matrix) - nodes), (0, 0)]) / np.sqrt(degree)
    walks = sum(np.linalg.matrix_power(step, length) for length in range(1, walk.steps(observed)))
    np.testing.assert_allclose(diffusion.spread(observed, walk)[1], (walks @ seeds)[:nodes], atol=1e-5)
    onward = np.linalg.matrix_power(matrix / degree, walk.steps(observed)) @ (walks @ seeds + seeds)
    np.testing.assert_allclose(diffusion.FarDiffusion(walk).build(observed)[0], onward, atol=1e-5)


def test_position_spans_the_leading_eigenvectors():
    network = kw.generate(300, 4000, group_size=60, inside=0.95, seed=1).network()
    matrix = dense(network.links.whole)
    scale = 1 / np.sqrt(matrix.sum(axis=1, keepdims=True) + matrix.sum(axis=1).mean() / 2)
    leading = np.linalg.eigh(scale * matrix * scale.T)[1][:, -3:]
    basis = spectral_embedding.eigenvectors(network, 16, 8, False) / scale
    np.testing.assert_allclose(np.linalg.norm(basis.T @ leading, axis=0), 1, atol=0.01)


def network_that_offers(kind):
    drawn = kw.generate(200, 600, memberships=200, attributes=2, shown=0.4, seed=2)
    if kind == "long range":
        return network_of(*grid(np.random.default_rng(0), 1, 200, 50, 10))
    if kind == "waiting time":
        late = pl.when(pl.col("id") % 3 > 0).then(50).otherwise(pl.col("id") % 20) + pl.col("id")
        return kw.Network(drawn.nodes.with_columns(time="id", label_time=late), drawn.links).until(199)
    label_type = {"residuals": "number", "overlaps": "set"}.get(kind, "class")
    nodes = drawn.nodes.with_columns(label="x0") if label_type == "number" else drawn.nodes
    return kw.Network(nodes, drawn.links, drawn.memberships, True, ["x0", "x1"], label_type=label_type)


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_few_nodes_read_as_they_do_among_all_also_from_saved_state(kind):
    network, nodes = network_that_offers(kind), np.arange(3, 200, 7)
    soft_labels = fit_target(network.labels).soft_labels(network.labels)
    found = list(fit_features(observed := Observed(network, soft_labels), [kind], False))
    assert found and len({feature.id for feature in found}) == len(found)
    for feature in found:
        state, encoder = feature.build(observed), Encoder()
        header = encoder.encode((feature, state))
        again, saved = Decoder(memoryview(encoder.data)).decode(header)
        expected = feature.transform(state, NodeQuery(network))[nodes]
        np.testing.assert_allclose(again.transform(saved, NodeQuery(network, nodes)), expected, atol=1e-4)


def test_with_every_label_the_mixture_is_linear_discriminant_analysis():
    network = network_of(*communities(np.random.default_rng(0), 3000, 15_000, 3, 1000, 0.5, 3000))
    mixture = GaussianMixture(dimensions=8, ridge=1e-6, between=1.0)
    x, codes = spectral_embedding.embedded(NodeQuery(network), 8, mixture.iterations), network.labels.codes
    expected = LinearDiscriminantAnalysis().fit(x, codes).decision_function(x)
    coefficients = mixture.build(Observed(network, network.labels))[0]
    np.testing.assert_allclose(linear(x, coefficients), expected - expected.mean(axis=1, keepdims=True), 0.05, 0.05)


def test_unlabelled_nodes_improve_the_mixture():
    network = network_of(*(drawn := communities(np.random.default_rng(0), 2000, 12_000, 5, 400, 0.6, 30)))
    observed, truth = Observed(network, network.labels), drawn[2][network.ids]

    def accuracy(mixture):
        scores = mixture.transform(mixture.build(observed), NodeQuery(network))
        return np.mean(network.nodes.classes.to_numpy()[scores.argmax(axis=1)] == truth)

    assert accuracy(GaussianMixture()) > accuracy(GaussianMixture(steps=1)) + 0.1
