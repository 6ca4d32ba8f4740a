"""Each published rule against a direct, slow reading of the paper."""

import math

import numpy as np
import polars as pl
import pytest
from helpers import by_id
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.graph.hashing import uniform

CLASSES = ["A", "B", "C"]


def random_case(seed, memberships):
    rng = np.random.default_rng(seed)
    labels = {i: str(rng.choice(CLASSES, p=[0.6, 0.3, 0.1])) for i in range(40) if rng.random() < 0.7}
    labels |= dict(enumerate(CLASSES))
    nodes = pl.DataFrame({"id": range(40), "label": [labels.get(i) for i in range(40)]})
    pairs = {(int(a), int(b)) for a, b in rng.integers(40, size=(70 if memberships else 120, 2)) if a != b}
    if memberships:
        neighbours = {i: [j for a, e in pairs for j, f in pairs if a == i and e == f and j != i] for i in range(40)}
        return (
            kw.Network(nodes, memberships=pl.DataFrame(list(pairs), ["id", "entity"], orient="row")),
            labels,
            neighbours,
        )
    neighbours = {i: [j for j in range(40) if (i, j) in pairs or (j, i) in pairs] for i in range(40)}
    return kw.Network(nodes, pl.DataFrame(list(pairs), ["source", "target"], orient="row")), labels, neighbours


def direct(rule, labels, neighbours, gamma=None):
    seen = {j: [labels[k] for k in around if k in labels] for j, around in neighbours.items()}
    prior = {y: list(labels.values()).count(y) / len(labels) for y in CLASSES}

    def overall(y, j):
        far_ends = [label for k in labels if labels[k] == labels[j] for label in seen[k]]
        return far_ends.count(y) / len(far_ends) if far_ends else prior[y]

    def estimate(y, j):
        n = len(seen[j])
        local = seen[j].count(y) / n if n else overall(y, j)
        if rule == "shrinkage-dirichlet":
            extra = {z: max(20 * overall(z, j) - 1, 0.2 * overall(z, j)) for z in CLASSES}
            return (seen[j].count(y) + extra[y]) / (n + sum(extra.values()))
        weight = {
            "local": 1,
            "global": 0,
            "shrinkage-two-branch": gamma and (gamma if n >= 5 else 1 - gamma),
            "shrinkage-chernoff": max(0, 1 - 2 * math.exp(-2 * n * 0.4**2)),
        }[rule]
        return weight * local + (1 - weight) * overall(y, j)

    result = {}
    for i in neighbours.keys() - labels.keys():
        factors = {y: [prior[y], *(estimate(y, j) for j in neighbours[i] if j in labels)] for y in CLASSES}
        score = [math.prod(max(factor, 1e-6) for factor in factors[y]) for y in CLASSES]
        result[i] = np.array(score) / sum(score)
    return result


@pytest.mark.parametrize("memberships", [False, True])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "rule", ["local", "global", "shrinkage-dirichlet", "shrinkage-two-branch", "shrinkage-chernoff"]
)
def test_rule_equals_its_formula(rule, seed, memberships):
    network, labels, neighbours = random_case(seed, memberships)
    prediction = kw.classify(network, rule)
    expected = direct(rule, labels, neighbours, getattr(prediction.model, "gamma_", None))
    rows = by_id(prediction)
    assert rows.keys() == expected.keys()
    for node, row in rows.items():
        np.testing.assert_allclose([row[f"p_{y}"] for y in CLASSES], expected[node], atol=1e-6)


def test_gamma_is_the_mean_of_the_winners_over_five_halvings():
    network, labels, neighbours = random_case(5, False)
    known, candidates, winners = network.labels.known, (0.99, 0.9, 0.8, 0.7, 0.6, 0.5), []
    for turn in range(5):
        hidden = network.ids.gather(known[np.argsort(uniform(network.nodes.keys[known], turn))[: len(known) // 2]])
        shown = {node: label for node, label in labels.items() if node not in hidden}
        truth = np.array([labels[node] for node in hidden])
        scores = []
        for gamma in candidates:
            result = direct("shrinkage-two-branch", shown, neighbours, gamma)
            p = np.array([result[node] for node in hidden], np.float32)
            scores.append(np.mean([roc_auc_score(truth == y, p[:, CLASSES.index(y)]) for y in set(truth)]))
        winners.append(candidates[np.argmax(np.round(scores, 9))])
    assert kw.TwoBranchShrinkage().fit(network).gamma_ == pytest.approx(np.mean(winners))


def test_settings_change_the_result_and_are_checked():
    network = random_case(0, False)[0]
    assert by_id(kw.classify(network, "shrinkage-dirichlet", beta=5)) != by_id(
        kw.classify(network, "shrinkage-dirichlet")
    )
    with pytest.raises(kw.InputError, match="epsilon must be a number from 0 to 1"):
        kw.classify(network, "shrinkage-chernoff", epsilon=3)
