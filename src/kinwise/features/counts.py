"""Counts of neighbours' labels, from which the local and global estimates are made."""

import numpy as np

from kinwise.features.query import Query
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import rowwise
from kinwise.network import Network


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


def labelled_ties(labels: Labels, query: Query) -> np.ndarray:
    """For each row, how many of its neighbours have a label, or of its entities a labelled member."""
    known = (labels.codes >= 0).astype(np.float32)[:, None]
    counts = [
        query.sum(r.plain, np.minimum(r.back.plain.sum(known), 1) if r.is_membership else known)
        for r in query.network.relations
    ]
    return sum(counts, np.zeros((len(query), 1)))[:, 0]
