"""Each type of label against closed forms and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, r2_score

from kinwise.graph.labels import Labels
from kinwise.learning.targets import Classes, LabelSets, Numbers, fit_target

ROWS = 20_000
ONES = np.ones(ROWS)


def labelled(values, type):
    return Labels(np.zeros(len(values), np.int16), values.shape[1], type, values)


@pytest.mark.parametrize(
    "target", [Classes(np.full(3, 1 / 3)), LabelSets(np.full(3, 0.2), 2), Numbers(ONES[:1], ONES[:1])]
)
def test_the_gradient_of_the_loss_is_the_mean_less_the_label(target):
    margins, y = np.random.default_rng(0).normal(size=(1, target.width)), np.eye(1, target.width)
    steps = 1e-5 * np.eye(target.width)
    slopes = [
        (target.loss(margins + step, y, ONES[:1]) - target.loss(margins - step, y, ONES[:1])) / 2e-5 for step in steps
    ]
    np.testing.assert_allclose(slopes, (target.mean(margins) - y)[0], atol=1e-6)


def test_a_lognormal_amount_gets_its_closed_form_mean_and_interval():
    signal, noise = np.random.default_rng(0).normal(size=(2, ROWS, 1))
    truth = np.exp(0.8 * signal + 0.6 * noise)
    target = fit_target(labelled(truth, "number")).calibrated(0.8 * signal, truth, ONES)
    at = np.array([[-1.0], [0.0], [1.0]])
    np.testing.assert_allclose(target.outputs(at), np.exp(at + np.array([0.18, -0.987, 0.987])), rtol=0.04)


def test_intervals_widen_where_evidence_is_thin():
    rng = np.random.default_rng(0)
    support, signal = rng.choice([0, 10], ROWS), rng.normal(size=(ROWS, 1))
    truth = signal + np.where(support, 0.3, 1)[:, None] * rng.normal(size=(ROWS, 1))
    target = fit_target(labelled(truth, "number"))
    margins = signal / truth.std()
    _, low, high = target.calibrated(margins, truth, ONES, support).outputs(margins, support).T
    for count, width in ((0, 3.29), (10, 0.99)):
        assert np.mean(((low <= truth.T) & (high >= truth.T))[0, support == count]) == pytest.approx(0.9, abs=0.02)
        assert np.mean((high - low)[support == count]) == pytest.approx(width, rel=0.1)


def test_amounts_with_many_zeros_stay_in_range_and_add_up():
    signal, noise = np.random.default_rng(0).normal(size=(2, ROWS, 1))
    truth = np.where(signal + noise > 0.8, np.exp(signal + noise), 0)
    target = fit_target(labelled(truth, "number"))
    margins = signal * np.mean(signal * target.encode(truth))
    outputs = target.calibrated(margins, truth, ONES).outputs(margins)
    assert outputs.min() >= 0 and outputs[:, 0].sum() == pytest.approx(truth.sum(), rel=0.02)
    assert np.mean((outputs[:, 1:2] <= truth) & (truth <= outputs[:, 2:])) >= 0.89


def test_a_rare_amount_gets_its_chance_times_its_size():
    rng = np.random.default_rng(0)
    chance = rng.choice([0.01, 0.05, 0.5], (ROWS, 1), p=[0.8, 0.15, 0.05])
    truth = (rng.random((ROWS, 1)) < chance) * rng.uniform(50, 150, (ROWS, 1))
    target = fit_target(labelled(truth, "number"))
    line = np.polyfit(chance[:, 0], target.encode(truth)[:, 0], 1)
    target = target.calibrated(np.polyval(line, chance), truth, ONES)
    outputs = target.outputs(np.polyval(line, np.array([[0.01], [0.05], [0.5]])))
    np.testing.assert_allclose(outputs, [[1, 0, 0], [5, 0, 0], [50, 0, 130]], rtol=0.15)


def test_the_interval_for_r_squared_holds():
    rng, target, held = np.random.default_rng(0), Numbers(ONES[:1], ONES[:1]), []
    for _ in range(300):
        said, noise = rng.normal(size=(2, 400, 1))
        score, low, high = target.estimate(said, said + noise, ONES[:400], 1)
        held.append(low <= 0.5 <= high)
    assert score == pytest.approx(r2_score(said + noise, said)) and 0.92 <= np.mean(held) <= 0.98


def test_the_threshold_of_sets_is_the_best_for_micro_f1():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(ROWS, 4)) - 2
    truth = (rng.random(margins.shape) < expit(margins)).astype(np.float32)
    target = fit_target(labelled(truth, "set")).calibrated(margins, truth, ONES)
    score = target.estimate(target.outputs(margins), truth, ONES, 1).score
    assert score == pytest.approx(f1_score(truth, expit(margins) > target.threshold, average="micro"))
    assert score > max(f1_score(truth, expit(margins) > cut, average="micro") for cut in (0.1, 0.15, 0.2, 0.3)) - 0.003


def test_a_predicted_set_is_sorted_and_may_be_empty():
    columns = LabelSets(np.full(2, 0.2), 2).columns(
        pl.Series(["b", "a"]), np.array([[0.9, 0.8], [0.9, 0.1], [0.1, 0.1]])
    )
    assert columns["predicted"].to_list() == ["a|b", "b", ""] and list(columns) == ["predicted", "p_a", "p_b"]
