"""The splitter behind every hold-out. Chance is a hash of seed and id, so row order cannot reach a split."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kinwise.graph.hashing import mix
from kinwise.graph.labels import Labels


class Fold(NamedTuple):
    """Ascending nodes: those that are scored, and all those whose labels are hidden meanwhile."""

    scored: np.ndarray
    hidden: np.ndarray


def shuffled(keys: np.ndarray, seed: int, strata: np.ndarray | None = None) -> np.ndarray:
    """A random order of the rows with these keys, one stratum after another."""
    luck = mix(keys, seed)
    return np.argsort(luck, kind="stable") if strata is None else np.lexsort((luck, strata))


def fold_numbers(keys: np.ndarray, count: int, seed: int, strata: np.ndarray | None = None) -> np.ndarray:
    """Each row's fold, with every stratum spread evenly over the folds."""
    numbers = np.empty(len(keys), int)
    numbers[shuffled(keys, seed, strata)] = np.arange(len(keys)) % count
    return numbers


def k_fold(labels: Labels, keys: np.ndarray, count: int, seed: int, *, stratified: bool = True) -> list[Fold]:
    """At most `count` folds of the labelled nodes for cross-validation. `keys` has an entry for every node."""
    known = labels.known
    order = shuffled(keys[known], seed, labels.codes[known] if stratified else None)
    return [Fold(nodes := np.sort(known[order[fold::count]]), nodes) for fold in range(min(count, len(known)))]


def group_k_fold(labels: Labels, keys: np.ndarray, group: np.ndarray, count: int, seed: int) -> list[Fold]:
    """At most `count` folds of about equal size, each made of whole groups. `group` has a number for every node."""
    known = labels.known
    _, first, own, sizes = np.unique(group[known], return_index=True, return_inverse=True, return_counts=True)
    # The largest groups are dealt first, back and forth.
    turn = np.argsort(shuffled(keys[known[first]], seed, -sizes)) % (2 * count)
    number = np.minimum(turn, 2 * count - 1 - turn)[own]
    return [Fold(nodes := known[number == fold], nodes) for fold in range(min(count, len(sizes)))]


def shuffle_split(labels: Labels, keys: np.ndarray, share: float, seed: int) -> Fold:
    """A random `share` of the labelled nodes."""
    order = shuffled(keys[labels.known], seed)
    return Fold(nodes := np.sort(labels.known[order[: int(share * len(order))]]), nodes)


def forward_split(
    times: np.ndarray, known_at: np.ndarray, start: float, stop: float, as_of: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows to score, and of all those whose labels are hidden meanwhile.

    A label is hidden unless it and its row came before `as_of`, by default `start`. Those from `start` to before `stop`
    are scored. A time of NaN is before all others.
    """
    hidden = np.fmax(times, known_at) >= (start if as_of is None else as_of)
    return hidden & (times >= start) & (times < stop), hidden


def held_out(labels: Labels, folds: Iterable[Fold]) -> Iterator[tuple[Labels, np.ndarray]]:
    """For each fold, the labels that stay visible and the nodes to score."""
    return ((labels.hiding(fold.hidden), fold.scored) for fold in folds)


def capped_per_class(nodes: np.ndarray, labels: Labels, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most about `most` of these labelled nodes, sparing the rare classes, and how many each stands for."""
    if len(nodes) <= most:
        return nodes, np.ones(len(nodes))
    codes = labels.codes[nodes]
    sizes = np.bincount(codes)
    order = np.argsort(codes, kind="stable")
    rank = np.empty(len(nodes), int)
    rank[order] = np.arange(len(nodes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    cap = np.sort(rank)[most]
    kept = rank <= cap  # the first nodes are a random sample, as nodes are ordered by hash
    return nodes[kept], (sizes / np.clip(sizes, 1, cap + 1))[codes[kept]]
