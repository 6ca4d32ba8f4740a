"""`auto` on both sides of each threshold at which it changes its method, beside `grf`, `link` and no shortcuts.

usage: python -m benchmarks.thresholds [--seed 0] [--only TEXT]
A cell has the accuracy, and the lead over the best rival. A star marks a stated interval that missed by over 5 points.
"""

import argparse
from functools import partial

import numpy as np
import polars as pl
from scipy.spatial import KDTree

import kinwise as kw
from benchmarks.suite.spatial import nearest_links
from kinwise.features.counts import PLENTY_WITHIN_TWO_STEPS
from kinwise.features.harmonic import FEW_WITHIN_TWO_STEPS
from kinwise.stacking import ensemble, hold_out, residual_trees, shortcuts, weights

CLASSES, NOISE, SLACK = 4, 0.1, 5


def communities(rng, nodes, links, size, inside, classes=CLASSES):
    group, source = np.arange(nodes) // size, rng.integers(nodes, size=links)
    near = np.minimum(group[source] * size + rng.integers(size, size=links), nodes - 1)
    return source, np.where(rng.random(links) < inside, near, rng.integers(nodes, size=links)), group % classes


def spatial(rng, nodes, links, rewired=0.0):
    """Points in a square, each linked to its nearest, in 40 patches."""
    points = rng.random((nodes, 2))
    source, target = nearest_links(rng, points, links)
    target = np.where(rng.random(len(target)) < rewired, rng.integers(nodes, size=len(target)), target)
    return source, target, KDTree(rng.random((40, 2))).query(points)[1] % CLASSES


def tree(rng, nodes, _links, reach=1.0):
    """Each node hangs from one of the latest `reach` of those before it, and mostly takes its class."""
    child = np.arange(1, nodes)
    parent = (child * (1 - reach * (1 - rng.random(nodes - 1)))).astype(int)
    truth, inherits = rng.integers(CLASSES, size=nodes), rng.random(nodes) > 0.01
    for node in child[inherits[1:] & (child > 50)]:
        truth[node] = truth[parent[node - 1]]
    return child, parent, truth


def unlike(rng, nodes, links):
    """A third of the links join each class to the next."""
    source, target = rng.integers(nodes - CLASSES, size=(2, links))
    shifted = target - target % CLASSES + (source + 1) % CLASSES
    return source, np.where(rng.random(links) < 1 / 3, shifted, target), np.arange(nodes) % CLASSES


def roles(rng, nodes, links):
    """Within large communities, the class is the community's for a leaf and another for a hub."""
    _, _, truth = communities(rng, nodes, 1, nodes // 12, 0)
    is_hub = rng.random(nodes) < 0.3
    source, target, _ = communities(rng, nodes, 4 * links, nodes // 12, 0.8)
    kept = np.flatnonzero(rng.random(4 * links) < np.where(is_hub, 1, 0.4)[source] * np.where(is_hub, 1, 0.4)[target])
    return source[kept[:links]], target[kept[:links]], (truth + is_hub) % CLASSES


SHAPES = {
    "small groups": partial(communities, size=40, inside=0.4),
    "large communities": partial(communities, size=1_500, inside=0.45),
    "spatial": spatial,
    "bushy tree": tree,
    "deep tree": partial(tree, reach=0.01),
    "unlike classes": unlike,
    "roles": roles,
}


def cases():
    """The threshold's name, the shape's, and for each side a function, the nodes, the links and the labels."""

    def sides(at):
        return int(0.9 * at), int(1.1 * at)

    for work in (shortcuts.TRIED_FROM, shortcuts.LEAN_FROM):
        for name, shape in SHAPES.items():
            per_node = 1 if "tree" in name else 8
            sizes = [side // (1 + per_node) for side in sides(work)]
            yield f"{work:,} links and nodes", name, [(shape, n, per_node * n, n // 8) for n in sizes]
    many = partial(communities, size=50, inside=0.3, classes=40)
    yield "the same, with 40 classes", "small groups", [(many, n, 9 * n, n // 8) for n in sides(20_000)]
    counts = (weights.FEW_BESIDE_USUAL, ensemble.FEWEST_LABELS_FOR_TREES, weights.FEWEST_ROWS_TO_DROP)
    for labels in (*counts, residual_trees.FEW_ROWS, weights.MANY_ROWS, hold_out.ENOUGH * 4 // 3):
        for name in ("small groups", "spatial", "roles"):
            yield f"{labels:,} labels", name, [(SHAPES[name], 15_000, 105_000, side) for side in sides(labels)]
    for name in ("large communities", "unlike classes"):
        labels = 200_000 * PLENTY_WITHIN_TWO_STEPS / 10**2
        yield "sparse labels", name, [(SHAPES[name], 200_000, 1_000_000, side) for side in sides(labels)]
    labels = 40_000 * FEW_WITHIN_TWO_STEPS / 30
    yield "no label within two steps", "spatial", [(spatial, 40_000, 120_000, side) for side in sides(labels)]
    yield "long paths", "spatial, rewired", [(partial(spatial, rewired=x), 30_000, 90_000, 150) for x in (0.15, 0.22)]
    yield (
        "no small groups",
        "groups of 60 and 150",
        [(partial(communities, size=size, inside=0.5), 120_000, 1_000_000, 12_000) for size in (60, 150)],
    )


def measured(shape, nodes, links, labels, seed):
    """The accuracy and the lead in points, and whether the stated score was right or withheld."""
    rng = np.random.default_rng(seed)
    source, target, truth = shape(rng, nodes, links)
    truth = np.where(rng.random(nodes) < NOISE, rng.permutation(truth), truth)
    label = pl.Series(truth).scatter(rng.permutation(nodes)[labels:], None)
    ties = pl.DataFrame({"source": source, "target": target})
    network = kw.Network(pl.DataFrame({"id": range(nodes), "label": label}), ties)

    def accuracy(prediction):
        rows = prediction.to_polars()
        return 100 * np.mean(rows["predicted"].to_numpy() == truth[rows["id"]])

    ours, rivals = kw.classify(network), [kw.classify(network, model) for model in ("grf", "link")]
    score, trust = accuracy(ours), ours.trust
    best = max(map(accuracy, [*rivals, kw.classify(network, lean=False)]))
    return score, score - best, not (score < 100 * trust.low - SLACK or score > 100 * trust.high + SLACK)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="the rows whose threshold or shape contains this")
    options, runs = parser.parse_args(), []
    print("| Threshold | Shape | Below | Above |\n| --- | --- | --- | --- |")
    for threshold, shape, sides in cases():
        if options.only in f"{threshold} {shape}":
            runs += (pair := [measured(*side, options.seed) for side in sides])
            cells = (f"{score:.1f}, {lead:+.1f}{'*' * (not held)}" for score, lead, held in pair)
            print(f"| {threshold} | {shape} | {' | '.join(cells)} |", flush=True)
    _, leads, held = np.array(runs).T
    print(
        f"\nOf {len(runs)} networks, the worst lead is {leads.min():+.1f}, and the stated score held on {held.sum():g}."
    )


if __name__ == "__main__":
    main()
