"""The fit of the weights, and the trees on top, against general solvers."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from kinwise.learning import trust
from kinwise.learning.targets import Classes
from kinwise.stacking import trees
from kinwise.stacking.averaging import Prior, posterior_mean, prior_given
from kinwise.stacking.doubt import doubted, fit_doubt
from kinwise.stacking.weighing import averaged, out_of_fold
from kinwise.stacking.weights import OFFSET_PRECISION, Problem


def problem_with(classes, rows=300):
    rng = np.random.default_rng(classes)
    scores = rng.normal(size=(rows, classes, 4))
    codes = (scores @ [1.0, 0.4, 0.0, -0.6] + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    base = np.log(np.bincount(codes) / rows)
    return Problem(scores, codes, rng.uniform(0.5, 2, rows), base, 0.1, 15.0)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_mode_agrees_with_a_general_solver(classes):
    problem = problem_with(classes)

    def loss(values):
        weights, offsets = values[:4], values[4:]
        logs = log_softmax(problem.scores @ weights + problem.base + offsets, axis=1)
        penalty = 15 * (weights - problem.expected) ** 2
        misfit = -problem.row_weights @ logs[np.arange(len(logs)), problem.codes]
        return misfit + (penalty.sum() + OFFSET_PRECISION * offsets @ offsets) / 2

    best, fit = minimize(loss, np.zeros(4 + classes)), problem.solve()
    np.testing.assert_allclose(np.r_[fit.weights, fit.offsets], best.x, atol=2e-3)
    assert fit.loss == pytest.approx(best.fun, abs=1e-3)


def drawn_from(prior, shape):
    rng = np.random.default_rng(0)
    return rng.choice(prior.spreads, shape, p=prior.shares / prior.shares.sum()) * np.abs(rng.normal(size=shape))


@pytest.mark.parametrize(("labels", "likeliest"), [(0, [0, 0, 0]), (20, [0.6, 0.3, -0.3]), (150, [0.1, 0.5, -0.2])])
def test_the_mean_weights_agree_with_sampling(labels, likeliest):
    prior = prior_given(np.array([500, 500]))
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
    np.testing.assert_allclose(averaged(problem, problem.solve()).weights, [1.0, 0.4, 0.0, -0.6], atol=0.03)


def test_a_folds_labels_do_not_reach_its_logits():
    problem, fold = problem_with(3), np.arange(300) % 5
    other = Problem(**vars(problem) | {"codes": np.where(fold == 0, (problem.codes + 1) % 3, problem.codes)})
    first, second = (out_of_fold(p, p.solve(), fold) for p in (problem, other))
    np.testing.assert_allclose(first[fold == 0], second[fold == 0], atol=5e-3)  # the solver's tolerance
    assert np.abs(first - second)[fold == 1].max() > 0.1


@pytest.mark.parametrize(("classes", "lean"), [(2, False), (3, True), (5, False)])
def test_trees_are_kept_only_when_they_help_and_their_shares_add_up(classes, lean):
    rng = np.random.default_rng(0)
    features, scores = rng.normal(size=(1000, 2)), np.zeros((1000, classes, 0))
    logits, fold = np.tile(0.01 * np.arange(classes), (1000, 1)), np.arange(1000) % 8
    x = trees.inputs(scores, logits, features)
    assert trees.grow(x, rng.integers(classes, size=1000), np.ones(1000), fold, 0, lean)[0] is None

    codes = classes - 1 - np.digitize(np.abs(features[:, 0]), [0.5, 1.1][: classes - 1])
    saved, held_out = trees.grow(x, codes, np.ones(1000), fold, 0, lean)
    grown = trees.Trees(saved)
    assert trees.is_sound(saved) and np.mean(held_out.argmax(axis=1) == codes) > 0.9
    np.testing.assert_allclose(grown.contributions(x).sum(axis=2), grown.added(x), atol=1e-5)


@pytest.mark.parametrize(("sharpness", "defiant"), [(1, 0), (1.5, 0.2)])
def test_the_share_of_nodes_that_defy_the_evidence_is_recovered(sharpness, defiant):
    rng, prior = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    said = 3 * rng.normal(size=(20_000, 3))
    truth = (1 - defiant) * softmax(sharpness * said + np.log(prior), axis=1) + defiant * prior
    doubt = fit_doubt(said + np.log(prior), prior, rng.multinomial(1, truth).argmax(axis=1), np.ones(len(said)))
    assert doubt == pytest.approx([sharpness, defiant], rel=0.1)
    np.testing.assert_allclose(doubted(said + np.log(prior), prior, doubt), truth, atol=0.04)


def test_the_expected_score_agrees_with_scipy_and_scikit_learn(monkeypatch):
    monkeypatch.setattr(trust, "DEPENDENCE", 1)
    for classes in (2, 4):
        problem = problem_with(classes)
        said = softmax(problem.scores[:, :, 0], axis=1)
        found = trust.assess(Classes(np.exp(problem.base)), said, np.eye(classes)[problem.codes], np.ones(300), 0, {})
        if classes == 2:
            assert found.expected == pytest.approx(roc_auc_score(problem.codes, said[:, 1]))
        else:
            interval = binomtest(np.sum(said.argmax(axis=1) == problem.codes), 300).proportion_ci(method="wilson")
            assert (found.low, found.high) == pytest.approx(interval, abs=1e-4)
