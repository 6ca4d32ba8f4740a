"""Samples of a network that are drawn one step after another. Vertices are the nodes, then the entities."""

import numpy as np

from kinwise.kernels.jit import kernel


@kernel
def roll_snowballs(indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, size: int, part: np.ndarray) -> None:
    """Fill `part`, which begins as -1, by breadth-first searches that each take `size` free nodes."""
    nodes, vertices = len(part), len(indptr) - 1
    unread = indptr[:-1].copy()  # a link once read leads to no free node again, so huge entities cost linear time
    entered = np.full(vertices - nodes, -1, np.int32)
    queue = np.empty(vertices, np.int32)
    taken = 0
    for start in starts:
        if part[start] >= 0:
            continue
        current = taken // size
        full = (current + 1) * size
        part[start], queue[0] = current, start
        head, tail, taken = 0, 1, taken + 1
        while head < tail and taken < full:
            vertex = queue[head]
            head += 1
            while unread[vertex] < indptr[vertex + 1] and taken < full:
                other = indices[unread[vertex]]
                unread[vertex] += 1
                if other < nodes and part[other] < 0:
                    part[other] = current
                    taken += 1
                elif other >= nodes and entered[other - nodes] != current:
                    entered[other - nodes] = current
                else:
                    continue
                queue[tail] = other
                tail += 1
