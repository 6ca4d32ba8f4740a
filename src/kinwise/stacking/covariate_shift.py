"""Held-out labels that stand in for the nodes to predict, where the labels are no fair sample of those.

Whole groups are held out at the level where the distances to the remaining labels match best, as in k-fold nearest
neighbour distance matching (Linnenbrink et al., 2024). Importance weights (Shimodaira, 2000), from a logistic
regression that tells the two kinds of node apart, make up for what is left: degree, attributes and nearness.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinwise.features.attributes import leading_columns
from kinwise.features.counts import labels_are_sparse
from kinwise.graph.labels import Labels
from kinwise.groups import find_groups
from kinwise.kernels.logistic import fit_logistic
from kinwise.learning.splits import Fold, group_k_fold
from kinwise.network import Network

NEARNESS, DEGREE, ATTRIBUTES = "their nearness to labels", "their number of links", "their attributes"
SAMPLE, FEWEST = 4_000, 20  # nodes on either side
REGION_FOLDS = 10
STEPS = (1, 2, 4)
MOST_RELATIONS, MOST_ATTRIBUTES = 8, 100
# These were chosen on public networks, with labels taken at random, by snowball, by degree and by region.
LEAST_DISTANCE = 0.15  # squared Mahalanobis distance, at which the two kinds can be told apart with an AUC of 0.61
DEPENDENCE = 2  # two labels near each other count in both their rows
TOP_SHARE = 0.02  # of the held-out labels: their weights are capped, and nodes beyond them are unmatched
CURVED, KNOTS, PENALTY = 4, (-1, -0.5, 0, 0.5, 1), 5.0


class Matched(NamedTuple):
    folds: list[Fold]
    regions: np.ndarray | None  # each node's group, if the folds are made of whole groups
    importance: np.ndarray
    unmatched: float
    difference: str


class Comparison(NamedTuple):
    """Standardised covariates, each fold's read with its labels hidden."""

    nodes: np.ndarray  # the held-out ones
    held: np.ndarray
    targets: np.ndarray
    about: list[str]

    @property
    def gaps(self) -> np.ndarray:
        return np.abs(self.held.mean(axis=0) - self.targets.mean(axis=0))

    def distance(self, rows: np.ndarray | slice = slice(None)) -> tuple[float, bool]:
        """The squared Mahalanobis distance between the means, less its bias, and whether Hotelling's test is sure."""
        held, columns = self.held[rows], len(self.about)
        if len(held) < FEWEST // 2:
            return 0.0, False
        gap, noise = held.mean(axis=0) - self.targets.mean(axis=0), 1 / len(held) + 1 / len(self.targets)
        covariance = (np.cov(self.held.T) + np.cov(self.targets.T)) / 2 + 0.05 * np.eye(columns)
        distance = float(gap @ np.linalg.solve(covariance, gap))
        by_chance = DEPENDENCE * noise * (columns + 3 * np.sqrt(2 * columns))
        return distance - noise * columns, distance > max(by_chance, LEAST_DISTANCE + noise * columns)


def match(
    network: Network, labels: Labels, taught: Labels, folds: list[Fold], families: Sequence[str], seed: int
) -> Matched | None:
    """None if the random `folds` already stand in for the unlabelled nodes."""
    targets = np.flatnonzero(labels.codes < 0)[:SAMPLE]
    if min(len(targets), len(taught.known)) < FEWEST:
        return None
    attributes = leading_columns(network)[:, :MOST_ATTRIBUTES] if "attributes" in families else None
    levels = find_groups(network).levels if "groups" in families and labels_are_sparse(network) else []
    at_random = _compare(network, labels, folds, targets, levels, attributes, SAMPLE)
    # Labels that were sampled class by class, such as all frauds and some other nodes, are fair within a class.
    commonest = labels.codes[at_random.nodes] == np.bincount(labels.codes[at_random.nodes]).argmax()
    if not (at_random.distance()[1] and at_random.distance(commonest)[1]):
        return None
    levels = find_groups(network).levels if network.relations else []
    candidates: list[tuple[list[Fold], np.ndarray | None]] = [(folds, None)]
    for level in levels:
        if _are_even(whole_groups := group_k_fold(taught, network.nodes.keys, level, REGION_FOLDS, seed)):
            candidates.append((whole_groups[: max(2 * len(folds), REGION_FOLDS // 2)], level))
    distances = [
        _compare(network, labels, own, targets, levels, attributes, SAMPLE).distance()[0] for own, _ in candidates
    ]
    chosen, regions = candidates[int(np.argmin(distances))]
    compared = _compare(network, labels, chosen, targets, levels, attributes, None)
    importance = np.zeros(len(network))
    importance[compared.nodes], unmatched = _density_ratio(compared)
    difference = at_random.about[at_random.gaps.argmax()]
    return Matched(chosen, regions, importance, unmatched, difference)


def _are_even(folds: list[Fold]) -> bool:
    sizes = [len(fold.scored) for fold in folds]
    return len(sizes) >= REGION_FOLDS // 2 and max(sizes) <= sum(sizes) / 3


def _compare(
    network: Network,
    labels: Labels,
    folds: list[Fold],
    targets: np.ndarray,
    levels: list[np.ndarray],
    attributes: np.ndarray | None,
    most: int | None,
) -> Comparison:
    """The targets are dealt among the folds too, so that under a fair sample the two kinds are exchangeable."""
    scored = np.concatenate([fold.scored for fold in folds])
    order = np.argsort(scored)[:most]
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.scored) for fold in folds])[order]
    nodes, fold_of = np.r_[scored[order], targets], np.r_[fold_of, np.arange(len(targets)) % len(folds)]
    degrees = [network.links.whole.degree, *(r.degree for r in network.relations[:MOST_RELATIONS])]
    parts = {
        NEARNESS: _nearness(network, labels, folds, nodes, fold_of, levels),
        DEGREE: np.log1p(np.column_stack([degree[nodes] for degree in degrees[: len(degrees) - (len(degrees) == 2)]])),
        ATTRIBUTES: np.empty((len(nodes), 0)) if attributes is None else attributes[nodes],
    }
    x = np.hstack(list(parts.values()), dtype=float)
    x = np.clip((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-6), -5, 5)
    about = [name for name, part in parts.items() for _ in range(part.shape[1])]
    return Comparison(scored[order], x[: len(order)], x[len(order) :], about)


def _nearness(
    network: Network,
    labels: Labels,
    folds: list[Fold],
    nodes: np.ndarray,
    fold_of: np.ndarray,
    levels: list[np.ndarray],
) -> np.ndarray:
    """The log of the labelled share: at the ends of short random walks, and in a middling and a large group."""
    whole, share = network.links.whole.plain, len(labels.known) / len(network)
    visible = np.zeros((whole.shape[0], len(folds)), np.float32)
    visible[labels.known] = 1
    for number, fold in enumerate(folds):
        visible[fold.hidden, number] = 0
    columns, walked, inverse = [], visible, 1 / np.maximum(whole.strength, 1)[:, None]
    for step in range(1, STEPS[-1] + 1):
        walked = whole.sum(walked)
        walked *= inverse
        columns += [walked[nodes, fold_of]] * (step in STEPS)
    for group in levels[len(levels) // 2 :][:: max((len(levels) - 1) // 2, 1)]:
        counts = np.array([np.bincount(group[labels.known], own, group.max() + 1) for own in visible[labels.known].T])
        columns.append(counts[fold_of, group[nodes]] / np.bincount(group[: len(network)])[group[nodes]])
    return np.log(np.column_stack(columns) + share / 10)


def _density_ratio(compared: Comparison) -> tuple[np.ndarray, float]:
    """Each held-out node's weight, and the share of the targets that lie beyond nearly all of them."""
    # The covariates that differ most also get smooth steps, so that the ratio can follow a threshold.
    curved = np.argsort(-compared.gaps, kind="stable")[:CURVED]
    held, targets = (
        np.hstack([x, *(np.tanh(3 * (x[:, curved] - knot)) for knot in KNOTS)])
        for x in (compared.held, compared.targets)
    )
    x = np.vstack([held[:SAMPLE], targets])
    is_target = (np.arange(len(x)) >= len(x) - len(targets)).astype(int)
    fit = fit_logistic(lambda w: x @ w, lambda r: x.T @ r, is_target, PENALTY, steps=20, tolerance=1e-3)
    own, theirs = (rows @ (fit.weights[:, 1] - fit.weights[:, 0]) for rows in (held, targets))
    top = np.quantile(own, 1 - TOP_SHARE)
    return np.exp(np.clip(own - top, -10, 0)), max(float(np.mean(theirs > top)) - TOP_SHARE, 0)
