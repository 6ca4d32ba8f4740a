from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as reference

from kinwise.evaluation.metrics import ClassOutcomes


def drawn(classes, size=300):
    rng = np.random.default_rng(classes)
    probabilities = rng.dirichlet(np.ones(classes), 40)[rng.integers(40, size=size)]  # with ties between rows
    return probabilities, np.array([rng.choice(classes, p=row) for row in probabilities])


@pytest.mark.parametrize(("classes", "focus"), [(2, 1), (4, 2), (4, None)])
@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).uniform(1, 20, 300)])
def test_metrics_match_scikit_learn(classes, focus, weights):
    probabilities, truth = drawn(classes)
    ranked = range(classes) if focus is None else [focus]
    expected = {
        "auc": np.mean(
            [reference.roc_auc_score(truth == code, probabilities[:, code], sample_weight=weights) for code in ranked]
        ),
        "average_precision": np.mean(
            [
                reference.average_precision_score(truth == code, probabilities[:, code], sample_weight=weights)
                for code in ranked
            ]
        ),
        "accuracy": reference.accuracy_score(truth, probabilities.argmax(axis=1), sample_weight=weights),
        "macro_f1": reference.f1_score(truth, probabilities.argmax(axis=1), average="macro", sample_weight=weights),
        "log_loss": reference.log_loss(truth, probabilities, sample_weight=weights),
    }
    assert ClassOutcomes.of(probabilities, truth, focus, None, weights).measure(list(expected)) == pytest.approx(
        list(expected.values())
    )


def test_calibration_error_is_the_weighted_gap_in_each_tenth():
    claimed = np.array([0.15] * 4 + [0.95] * 4 + [1.0] * 2)
    truth = np.array([0, 0, 1, 1] + [1] * 6)
    scored = ClassOutcomes.of(np.column_stack([1 - claimed, claimed]), truth, 1)
    assert scored.calibration_error() == pytest.approx((4 * 0.35 + 4 * 0.05) / 10)
    assert scored.reliability()[0].tolist() == [0, 4, 0, 0, 0, 0, 0, 0, 0, 6]


def test_precision_at_the_top_is_the_mean_over_every_way_to_break_ties():
    scores, truth = np.array([0.9, 0.5, 0.5, 0.5, 0.1]), np.array([0, 1, 1, 0, 1])
    orders = [sorted(order, key=lambda row: -scores[row]) for order in permutations(range(5))]
    for top in (1, 2, 3, 5, 9):
        scored = ClassOutcomes.of(np.column_stack([1 - scores, scores]), truth, 1, top)
        assert scored.precision_at_top() == pytest.approx(np.mean([truth[order[:top]].mean() for order in orders]))


def test_a_tie_between_classes_earns_a_share_whichever_comes_first():
    assert ClassOutcomes.of(np.full((4, 2), 0.5), np.array([0, 0, 0, 1]), 1).accuracy() == 0.5


def test_rankings_are_undefined_without_both_outcomes():
    scored = ClassOutcomes.of(np.array([[0.3, 0.7], [0.6, 0.4]]), np.array([0, 0]), 1)
    assert np.isnan(scored.measure(["auc", "average_precision"])).all()


def test_a_weight_counts_as_that_many_copies():
    (probabilities, truth), copies = drawn(2), np.random.default_rng(0).integers(1, 6, 300)
    weighted = ClassOutcomes.of(probabilities, truth, 1, 50, copies.astype(float))
    repeated = ClassOutcomes.of(probabilities.repeat(copies, axis=0), truth.repeat(copies), 1, 50)
    names = ["precision_at_top", "calibration_error"]
    assert weighted.measure(names) == pytest.approx(repeated.measure(names))
