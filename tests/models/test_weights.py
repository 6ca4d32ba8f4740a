"""The fit of the weights, and the trees on top, against general solvers."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from scipy.stats import bernoulli, binomtest
from sklearn.metrics import roc_auc_score

from kinwise.learning import trust
from kinwise.learning.targets import Classes, LabelSets, Numbers
from kinwise.stacking import residual_trees
from kinwise.stacking.weights import OFFSET_PRECISION, Prior, SharedRegression, posterior_mean, sparse_prior


def problem_with(classes, rows=300):
    rng = np.random.default_rng(classes)
    scores = rng.normal(size=(rows, classes, 4))
    y = np.eye(classes)[(scores @ [1.0, 0.4, 0.0, -0.6] + rng.gumbel(size=(rows, classes))).argmax(axis=1)]
    return SharedRegression(Classes(y.mean(axis=0)), scores, y, rng.uniform(0.5, 2, rows), 0.1, 15.0)


@pytest.mark.parametrize(
    ("target", "log_likelihood"),
    [
        *((Classes(np.full(k, 1 / k)), lambda m, y: y * log_softmax(m, axis=1)) for k in (2, 5)),
        (LabelSets(np.full(3, 0.3), 2), lambda m, y: bernoulli.logpmf(y, expit(m))),
        (Numbers(np.zeros(1), np.zeros(1)), lambda m, y: -((m - y) ** 2) / 2),
    ],
)
def test_the_mode_agrees_with_a_general_solver(target, log_likelihood):
    problem = problem_with(max(target.width, 2))
    problem = replace(problem, target=target, scores=problem.scores[:, : target.width], y=problem.y[:, : target.width])

    def loss(values):
        weights, offsets = values[:4], values[4:]
        misfit = -problem.row_weights @ log_likelihood(problem.scores @ weights + target.base + offsets, problem.y)
        return misfit.sum() + (15 * ((weights - 0.1) ** 2).sum() + OFFSET_PRECISION * offsets @ offsets) / 2

    best, fit = minimize(loss, np.zeros(4 + target.width)), problem.mode()
    np.testing.assert_allclose(np.r_[fit.weights, fit.offsets], best.x, atol=2e-3)
    assert fit.loss == pytest.approx(best.fun, abs=1e-3)


def drawn_from(prior, shape):
    rng = np.random.default_rng(0)
    return rng.choice(prior.spreads, shape, p=prior.shares / prior.shares.sum()) * np.abs(rng.normal(size=shape))


@pytest.mark.parametrize(("labels", "likeliest"), [(0, [0, 0, 0]), (20, [0.6, 0.3, -0.3]), (150, [0.1, 0.5, -0.2])])
def test_the_mean_weights_agree_with_sampling(labels, likeliest):
    prior = sparse_prior(np.array([500, 500]))
    curvature = labels * np.array([[1, 0.8, 0.1], [0.8, 1, 0.1], [0.1, 0.1, 1]])
    draws = drawn_from(prior, (500_000, 3))
    belief = softmax(-np.einsum("ij,jk,ik->i", draws - likeliest, curvature, draws - likeliest) / 2)
    np.testing.assert_allclose(posterior_mean(curvature, curvature @ likeliest, prior), belief @ draws, atol=0.03)


def test_the_mean_of_one_weight_is_exact():
    # Two equal halves are a normal prior, whose posterior mean has a closed form.
    normal = Prior(np.array([0.5, -0.5]), np.ones(2))
    assert posterior_mean(np.array([[6.0]]), np.array([-7.0]), normal) == pytest.approx([-7 / (6 + 4)], abs=1e-3)


def test_many_labels_overrule_the_prior():
    problem = problem_with(3, rows=30_000)
    np.testing.assert_allclose(problem.posterior(problem.mode()).weights, [1.0, 0.4, 0.0, -0.6], atol=0.03)


def test_a_folds_labels_do_not_reach_its_logits():
    problem, fold = problem_with(3), np.arange(300) % 5
    other = replace(problem, y=np.where(fold[:, None] == 0, np.roll(problem.y, 1, axis=1), problem.y))
    first, second = (p.out_of_fold(p.mode(), fold) for p in (problem, other))
    np.testing.assert_allclose(first[fold == 0], second[fold == 0], atol=5e-3)  # the solver's tolerance
    assert np.abs(first - second)[fold == 1].max() > 0.1


@pytest.mark.parametrize(("classes", "lean"), [(2, False), (3, True), (5, False)])
def test_trees_are_kept_only_when_they_help_and_their_shares_add_up(classes, lean):
    rng = np.random.default_rng(0)
    columns, scores = rng.normal(size=(1000, 2)), np.zeros((1000, classes, 0))
    target = Classes(np.full(classes, 1 / classes))
    weighed = SimpleNamespace(
        margins=np.tile(0.01 * np.arange(classes), (1000, 1)),
        fold=np.arange(1000) % 8,
    )
    plain = [SimpleNamespace(columns=[SimpleNamespace(id="a"), SimpleNamespace(id="b")])]

    def grow(codes):
        rows = {"scores": scores, "columns": columns, "truth": np.eye(classes)[codes], "weights": np.ones(1000)}
        held = SimpleNamespace(features=[], tree_features=plain, plan=SimpleNamespace(regions=None), **rows)
        return residual_trees.grow(held, target, weighed, 0, lean)

    assert grow(rng.integers(classes, size=1000))[0] is None
    forest, held_out = grow(codes := classes - 1 - np.digitize(np.abs(columns[:, 0]), [0.5, 1.1][: classes - 1]))
    assert np.mean(held_out.argmax(axis=1) == codes) > 0.9
    x = residual_trees.inputs(target, scores, weighed.margins, columns).flat()
    np.testing.assert_allclose(forest.contributions(x).sum(axis=1), forest.margins(x), atol=1e-5)


@pytest.mark.parametrize(("sharpness", "noise"), [(1, 0), (1.5, 0.2)])
def test_the_share_of_label_noise_is_recovered(sharpness, noise):
    rng, prior = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    said = 3 * rng.normal(size=(20_000, 3))
    truth = (1 - noise) * softmax(sharpness * said + np.log(prior), axis=1) + noise * prior
    fitted = Classes(prior).calibrated(said + np.log(prior), rng.multinomial(1, truth), np.ones(len(said)))
    assert [fitted.sharpness, fitted.noise] == pytest.approx([sharpness, noise], rel=0.1)
    np.testing.assert_allclose(fitted.outputs(said + np.log(prior)), truth, atol=0.04)


def test_the_expected_score_agrees_with_scipy_and_scikit_learn(monkeypatch):
    monkeypatch.setattr(trust, "DEPENDENCE", 1)
    for classes in (2, 4):
        problem = problem_with(classes)
        said = softmax(problem.scores[:, :, 0], axis=1)
        found = trust.assess(problem.target, said, problem.y, np.ones(300), 0, {})
        if classes == 2:
            assert found.expected == pytest.approx(roc_auc_score(problem.y.argmax(axis=1), said[:, 1]))
        else:
            interval = binomtest(np.sum(said.argmax(axis=1) == problem.y.argmax(axis=1)), 300).proportion_ci(
                method="wilson"
            )
            assert (found.low, found.high) == pytest.approx(interval, abs=1e-4)
