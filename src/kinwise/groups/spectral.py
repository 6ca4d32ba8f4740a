"""Recursive spectral bisection under the normalised cut (Shi and Malik), as Neville and Jensen (2005) find groups.

The normalised cut, `cut / volume(A) + cut / volume(B)`, is the weight across a cut divided by what chance would put
there. The paper gives no stopping rule. Ours is to split a group while its best cut holds under half of that.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigsh

from kinwise.errors import InputError
from kinwise.groups.contraction import Graph
from kinwise.groups.partition import Groups, members_by_group, renumbered

WORST_CUT = 0.5
MOST_LINKS = 1_000_000
_DENSE_ROWS = 200


def bisected(graph: Graph, largest: int | None, seed: int) -> Groups:
    """One level of connected groups. A group of more than `largest` nodes is split however poor its best cut."""
    if graph.entries > 2 * MOST_LINKS:
        raise InputError(
            f"Spectral bisection takes at most {MOST_LINKS:,} links and memberships, and this network has "
            f"{graph.entries // 2:,}. Find groups by modularity instead."
        )
    block = graph.links.rows(np.arange(len(graph)))
    weights = block.weight_of_each_link().astype(np.float64)
    whole = sparse.csr_array((weights, block.indices, block.indptr), (len(graph), len(graph)))
    whole.eliminate_zeros()
    start = np.random.default_rng(seed).normal(size=len(graph))
    group = np.arange(len(graph))
    waiting = _components(whole, group.copy())
    while waiting:
        matrix, rows = waiting.pop()
        order = np.argsort(_second_vector(matrix, start[rows]), kind="stable")
        cuts = _normalised_cuts(matrix, order, graph.size[rows])
        if cuts.min() >= WORST_CUT:
            if largest is None or graph.size[rows].sum() <= largest:
                group[rows] = rows[0]
                continue
            # Only near the middle, or a star would lose its leaves one at a time.
            margin = len(cuts) // 4
            cuts[:margin] = cuts[len(cuts) - margin :] = np.inf
        for side in map(np.sort, np.split(order, [int(cuts.argmin()) + 1])):
            waiting += _components(matrix[side][:, side], rows[side])
    return Groups([renumbered(group)], 0, graph.nodes)


def _components(matrix: Any, rows: np.ndarray) -> list[tuple[Any, np.ndarray]]:
    """The matrix and rows of each connected component that has a link."""
    parts, part = connected_components(matrix, directed=False)
    if parts == 1:
        return [(matrix, rows)] if len(rows) > 1 else []
    order, bounds = members_by_group(part)
    matrix = matrix[order][:, order]
    spans = (slice(*bounds[index : index + 2]) for index in np.flatnonzero(np.diff(bounds) > 1))
    return [(matrix[span, span], rows[order[span]]) for span in spans]


def _second_vector(matrix: Any, start: np.ndarray) -> np.ndarray:
    """The solution of `(D - A) x = λ D x` with the second least λ, for a connected graph."""
    size, root = len(start), np.sqrt(matrix.sum(axis=1))
    if size <= _DENSE_ROWS:
        _, vectors = linalg.eigh(matrix.toarray() / np.outer(root, root), subset_by_index=(size - 2, size - 2))
        return vectors[:, 0] / root
    first = root / np.linalg.norm(root)

    def without_first(x: np.ndarray) -> np.ndarray:
        return x + matrix @ (x / root) / root - 2 * (first * x).sum() * first

    operator = LinearOperator((size, size), without_first, dtype=np.float64)
    return eigsh(operator, k=1, which="LA", v0=start, tol=1e-4)[1][:, 0] / root


def _normalised_cuts(matrix: Any, order: np.ndarray, is_node: np.ndarray) -> np.ndarray:
    """The normalised cut after each row of `order` but the last.

    Entities add no volume. If they did, a tie through one would count twice as much inside a side as a link does.
    """
    rank = np.argsort(order)
    row, column = np.repeat(rank, np.diff(matrix.indptr)), rank[matrix.indices]
    crossing = np.cumsum(np.bincount(row, matrix.data * np.sign(column - row)))[:-1]
    strength = np.bincount(row, matrix.data) * is_node[order]
    before, after = np.maximum([np.cumsum(strength)[:-1], np.cumsum(strength[::-1])[-2::-1]], 1e-100)
    return crossing / before + crossing / after
