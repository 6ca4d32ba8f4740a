"""Neighbours' labels: as votes for their own class, and through a learned class-to-class table."""

from collections.abc import Iterator

import numpy as np

from kinwise.features.counts import neighbour_labels, sum_by_class
from kinwise.features.shrink import background, log_ratio
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import NodeView, View
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import row_sums, rowwise


def votes(seen: Seen) -> Iterator[Signal]:
    for name, relation in seen.relations():
        yield from _votes(seen, name, relation)


def _votes(seen: Seen, name: str, relation: Relation) -> Iterator[Signal]:
    pairs = seen.learn(f"pairs: {name}", lambda: _pair_table(seen, relation))
    usual = _usual(seen, relation)
    lift = log_ratio(pairs, background(pairs, seen.labels), 2).astype(np.float32)

    def heard(view: View) -> np.ndarray:
        if relation.is_membership:  # an entity passes on its members' labels; the scored node has none to get back
            return view.sum(relation, seen.counts(relation.back))
        # For the network's own nodes, other evidence needs these counts too.
        return view.own(seen.counts(relation)) if isinstance(view, NodeView) else view.sum(relation, seen.one_hot)

    def like(view: View) -> np.ndarray:
        return rowwise(lambda counts: log_ratio(counts, usual, 1), heard(view))

    def through_table(view: View) -> np.ndarray:
        return rowwise(lambda counts: (counts / np.sqrt(row_sums(counts) + 1)) @ lift.T, heard(view))

    yield Signal(f"neighbours' labels: {name}", like)
    yield Signal(f"class-to-class table: {name}", through_table)


def _usual(seen: Seen, relation: Relation) -> np.ndarray:
    """The class shares at the far end of a random link."""
    labels = seen.labels
    reach = relation.strength if relation.is_membership else relation.back.strength
    return background(np.bincount(labels.codes[labels.known], reach[labels.known], labels.n_classes)[None], labels)


def _pair_table(seen: Seen, relation: Relation) -> np.ndarray:
    """`table[a, b]`: how much the nodes of class `a` link to class `b`, with at most one count for each node."""
    labels = seen.labels
    counts = neighbour_labels(relation, labels) if relation.is_membership else seen.counts(relation)
    known = counts.take(labels.known, axis=0)
    return sum_by_class(known / (row_sums(known) + 1), labels)
