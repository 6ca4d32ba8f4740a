"""Counts of neighbours' labels, from which the local and global estimates are made."""

import numpy as np

from kinwise.caching import per_links
from kinwise.features.query import Query, linked_sample
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import rowwise
from kinwise.network import Network

# With fewer labels than this nearby, held-out labels may not show what large groups would add. Communities that needed
# them had about 3, and those that did not about 40.
PLENTY_WITHIN_TWO_STEPS = 10


def neighbour_labels(relation: Relation, labels: Labels) -> np.ndarray:
    """For each node, the weight of its labelled neighbours (or co-members) in each class."""
    if relation.is_membership or labels.values is not None:
        return relation.neighbour_sum(labels.one_hot())
    return relation.count(labels.codes, labels.n_classes)


def all_neighbour_labels(network: Network, labels: Labels) -> np.ndarray:
    """For each node, its number of labelled neighbours in each class, over every relation and without weights."""
    nothing = np.zeros((len(network), labels.n_classes), np.float32)
    return sum((neighbour_labels(relation.plain, labels) for relation in network.relations), nothing)


def class_table(counts: np.ndarray, labels: Labels) -> np.ndarray:
    """`table[a, b]`: the sum of `counts[:, b]` over the nodes labelled `a`, in float64."""
    return sum_by_class(counts.take(labels.known, axis=0), labels)


def sum_by_class(values: np.ndarray, labels: Labels) -> np.ndarray:
    """Sum the rows of `values`, one for each labelled node, within each class."""
    if labels.values is not None:
        return labels.rows(labels.known).T.astype(float) @ values
    codes = labels.codes[labels.known]
    return np.stack([np.bincount(codes, column, labels.n_classes) for column in values.T], axis=1)


def member_means(membership: Relation, x: np.ndarray) -> np.ndarray:
    """For each entity, the mean of per-node `x` over its members."""
    members = membership.back
    return rowwise(np.divide, members.sum(x), np.maximum(members.strength, np.float32(1e-6))[:, None])


def passed_on(network: Network, x: np.ndarray) -> np.ndarray:
    """A row for each row of `links.whole`: a node's own values, and for an entity the mean of its members'."""
    means = [member_means(relation, x) for relation in network.links.pooled if relation.is_membership]
    return np.vstack([x, *means]) if means else x


def labelled_ties(labels: Labels, query: Query) -> np.ndarray:
    """For each row, how many of its neighbours have a label, or of its entities a labelled member."""
    known = (labels.codes >= 0).astype(np.float32)[:, None]
    counts = [
        query.sum(r.plain, np.minimum(r.back.plain.sum(known), 1) if r.is_membership else known)
        for r in query.network.relations
    ]
    return sum(counts, np.zeros((len(query), 1)))[:, 0]


@per_links(1)
def _typical_reach(network: Network) -> float:
    """The median number of paths of two steps from a node to another."""
    whole = network.links.whole.plain
    onward = np.maximum(whole.strength - 1, 0)
    return float(np.median(whole.only(linked_sample(network)).sum(onward)))


def labels_within_two_steps(network: Network) -> float:
    """Of a typical node, were they spread evenly. It reads how many labels there are, and nothing else."""
    return len(network.labels.known) / max(int(network.links.linked.sum()), 1) * _typical_reach(network)


def labels_are_sparse(network: Network) -> bool:
    return bool(network.relations) and labels_within_two_steps(network) < PLENTY_WITHIN_TWO_STEPS
