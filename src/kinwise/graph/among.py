"""The links among some of the nodes, for models that pass over them many times while the other nodes stay fixed."""

from collections.abc import Sequence

import numpy as np

from kinwise.graph.blocks import Block
from kinwise.graph.relation import Relation
from kinwise.kernels.among import select_links, sum_columns, sum_plain_column


def among(relations: Sequence[Relation], nodes: np.ndarray) -> list[Relation]:
    """`relations` between the ascending `nodes` only. Unlike in a subgraph, the weights keep their scale."""
    return [_among(relation, nodes) for relation in relations]


def precise_sum(relations: Sequence[Relation], x: np.ndarray) -> np.ndarray:
    """As `Network.neighbour_sum`, for a few columns: read as float32, to halve the traffic, and added in float64."""
    sums = [_precise_sum(relation, np.ascontiguousarray(x, np.float32)) for relation in relations]
    return sum(sums[1:], sums[0])


def neighbour_weight(relations: Sequence[Relation], nodes: int) -> np.ndarray:
    """The total weight of each node's neighbours and co-members, in float64."""
    total = np.zeros(nodes)
    for relation in relations:
        is_plain = not (relation.weighted or relation.is_membership)
        total += relation.degree if is_plain else relation.neighbour_sum(np.ones(nodes))
    return total


def _precise_sum(relation: Relation, x: np.ndarray) -> np.ndarray:
    if relation.is_membership:
        return relation.neighbour_sum(x.astype(np.float64))
    width = x.shape[1]
    out, flat = np.zeros((relation.shape[0], width)), x.reshape(relation.shape[1] * width)
    if width == 1 and not relation.weighted:
        return relation.run(sum_plain_column, out, flat)
    return relation.run(sum_columns, out, flat, (0,) * width)


def _among(relation: Relation, nodes: np.ndarray) -> Relation:
    new_column = np.full(relation.shape[0], -1, np.int32)
    new_column[nodes] = np.arange(len(nodes))

    def select(side: Relation, rows: np.ndarray) -> Relation:
        blocks = side.blocks.transform(_select, rows, new_column, shape=(len(rows), len(nodes)))
        return Relation(blocks, side.name, weighted=side.weighted)

    if relation.is_membership:
        return relation.only(nodes).paired_with(select(relation.back, np.arange(relation.shape[1])))
    return select(relation, nodes)


def _select(block: Block, rows: np.ndarray, new_column: np.ndarray) -> Block:
    first, last = rows.searchsorted([block.start, block.stop])
    indptr = np.zeros(last - first + 1, np.int64)
    indices, weights = np.empty_like(block.indices), np.empty_like(block.weights)
    own = rows[first:last] - block.start
    select_links(block.indptr, block.indices, block.weights, own, new_column, indptr, indices, weights)
    return Block(int(first), indptr, indices[: indptr[-1]], weights[: indptr[-1]])
