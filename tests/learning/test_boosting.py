import numpy as np
import pytest

from kinwise.graph.hashing import mix
from kinwise.graph.labels import Labels
from kinwise.learning import boosting
from kinwise.learning.boosting import boost, case_control_sample, hard_rows
from kinwise.learning.targets import fit_target

ROWS = 2400
NAMES = ["a", "b", "c"]
SPLIT = [(np.arange(1600), np.arange(1600, ROWS))]


def table(rows=ROWS):
    x = np.random.default_rng(0).normal(size=(rows, 3)).astype(np.float32)
    x[::7, 1] = np.nan
    return x


def labels_of(kind, x):
    known = np.zeros(len(x), np.int16)
    return {
        "two": Labels((x[:, 0] > 0.5).astype(np.int16), 2),
        "three": Labels(np.digitize(x[:, 0], [-0.5, 0.5]).astype(np.int16), 3),
        "number": Labels(known, 1, "number", x[:, :1] + np.isnan(x[:, 1:2])),
        "set": Labels(known, 2, "set", (x[:, :2] > 0).astype(np.float32)),
    }[kind]


def grown(labels, x, splits=SPLIT, **options):
    target = fit_target(labels)
    y = target.encode(labels.one_hot())
    return target, y, boost(target, NAMES, x, y, np.ones(len(x)), splits, **options)


@pytest.mark.parametrize("kind", ["two", "three", "number", "set"])
def test_every_type_is_learned_and_the_walk_agrees_with_xgboost(kind):
    x = table()
    target, y, found = grown(labels_of(kind, x), x, rounds=60)
    ones = np.ones(800)
    assert target.loss(found.held_out[0], y[1600:], ones) < 0.3 * target.loss(
        np.tile(target.base, (800, 1)), y[1600:], ones
    )
    np.testing.assert_allclose(found.trees.contributions(x[:50]).sum(axis=2), found.trees.margins(x[:50]), atol=1e-4)
    assert found.trees.gains.argmax() in (0, 1) and found.trees.gains[2] < 0.05


def test_noise_grows_no_trees():
    x = table()
    labels = Labels(np.random.default_rng(1).integers(2, size=ROWS).astype(np.int16), 2)
    target, _, found = grown(labels, x)
    assert found.rounds == 0
    np.testing.assert_allclose(target.mean(found.trees.margins(x)), 0.5, atol=0.03)
    np.testing.assert_allclose(found.trees.contributions(x[:2]).sum(axis=2), found.trees.margins(x[:2]), atol=1e-6)


def test_a_direction_holds_against_the_data():
    x = table()
    _, _, found = grown(Labels((abs(x[:, 0]) > 1).astype(np.int16), 2), x, [], rounds=30, directions=[1, 0, 0])
    probe = np.c_[np.linspace(-3, 3, 50), np.zeros((50, 2))]
    steps = np.diff(found.trees.margins(probe)[:, 1])
    assert steps.min() >= 0 and steps.sum() > 1


def test_a_sample_of_the_negatives_still_gives_true_probabilities():
    x = table(40_000)
    chance = 1 / (1 + np.exp(5 - 1.5 * x[:, 0]))
    labels = Labels((np.random.default_rng(2).random(len(x)) < chance).astype(np.int16), 2)
    nodes, weights = case_control_sample(labels, labels.known, mix(np.arange(len(x), dtype=np.uint64), 0), 5_000)
    assert labels.codes[nodes].sum() > 0.8 * labels.counts[1] and len(nodes) < 5_200
    target = fit_target(labels)
    found = boost(target, NAMES, x[nodes], labels.rows(nodes), weights, rounds=60, settings={"max_depth": 2})
    assert target.mean(found.trees.margins(x))[:, 1].sum() == pytest.approx(chance.sum(), rel=0.15)


def test_trees_add_nothing_to_a_start_that_is_right():
    x = table()
    start = np.c_[np.zeros(ROWS), 2 * x[:, 0]]
    drawn = np.random.default_rng(3).random(ROWS) < 1 / (1 + np.exp(-start[:, 1]))
    _, _, found = grown(Labels(drawn.astype(np.int16), 2), x, start=start)
    assert abs(found.trees.margins(x)).mean() < 0.1
    assert abs(found.held_out[0] - start[1600:]).mean() < 0.1


def test_a_column_that_a_split_may_not_use_tells_it_nothing():
    x = table()
    _, _, found = grown(
        labels_of("two", x), x, SPLIT * 2, rounds=20, usable=np.array([[1, 1, 1], [0, 1, 1], [1, 0, 0]])
    )
    assert found.checked(0).gains[0] == 0 and found.checked(1).gains[0] == 1
    np.testing.assert_allclose(found.checked(1).margins(x[1600:]), found.held_out[1], atol=1e-5)


def test_hard_rows_keep_the_lookalikes_and_still_stand_for_all(monkeypatch):
    monkeypatch.setattr(boosting, "FEWEST_CELLS", 0)
    x, luck = table(60_000), np.random.default_rng(4).random(60_000)
    labels = Labels(((x[:, 0] > 2) & (np.arange(len(x)) % 2 == 0)).astype(np.int16), 2)
    rows, weights = hard_rows(fit_target(labels), x, labels.one_hot(), luck, 50_000)
    assert len(rows) < 8_000 and np.isin(np.flatnonzero(x[:, 0] > 2.1), rows).mean() > 0.95
    assert weights.sum() == pytest.approx(len(x), rel=0.06)
