"""Samples of a network that are drawn one step after another. Vertices are the nodes, then the entities."""

import numpy as np

from kinwise.kernels.jit import kernel

# Neighbours are in the order of a hash, so the first few are a random sample.
MOST_VOTERS = 32


@kernel
def roll_snowballs(
    indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, size: int, count: int, part: np.ndarray
) -> None:
    """Fill `part`, which begins as -1, by up to `count` breadth-first searches that each take `size` free nodes."""
    nodes, vertices = len(part), len(indptr) - 1
    unread = indptr[:-1].copy()  # a link once read leads to no free node again, so huge entities cost linear time
    entered = np.full(vertices - nodes, -1, np.int32)
    queue = np.empty(vertices, np.int32)
    taken = 0
    for start in starts:
        current = taken // size
        if current == count:
            return
        if part[start] >= 0:
            continue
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


@kernel
def follow_ranks(
    indptr: np.ndarray, indices: np.ndarray, ways: np.ndarray, row: np.ndarray, rank: np.ndarray, reached: np.ndarray
) -> None:
    """Take one step of each walk. The walks that leave a row are numbered link by link, `ways[column]` to a link.

    Walks come sorted by row and then by rank. Each rank is replaced by the walk's rank among those of its link.
    """
    link, passed = 0, 0.0
    for walk in range(len(row)):
        if walk == 0 or row[walk] != row[walk - 1]:
            link, passed = indptr[row[walk]], 0.0
        while link + 1 < indptr[row[walk] + 1] and passed + ways[indices[link]] <= rank[walk]:
            passed += ways[indices[link]]
            link += 1
        reached[walk] = indices[link]
        rank[walk] -= passed


@kernel
def match_greedily(first: np.ndarray, second: np.ndarray, busy: np.ndarray, kept: np.ndarray) -> None:
    """Mark in `kept` each pair that shares no node with an earlier kept pair."""
    for pair in range(len(first)):
        if not (busy[first[pair]] or busy[second[pair]]):
            busy[first[pair]] = busy[second[pair]] = kept[pair] = True


@kernel
def vote_without(
    indptr: np.ndarray,
    indices: np.ndarray,
    row: np.ndarray,
    ignored: np.ndarray,
    part: np.ndarray,
    votes: np.ndarray,
    winner: np.ndarray,
) -> None:
    """The commonest part among each row's first neighbours but the `ignored` one. With no voter, `winner` stays.

    `votes` is scratch space: a zero for each part.
    """
    for place in range(len(row)):
        first = indptr[row[place]]
        last, most = min(indptr[row[place] + 1], first + MOST_VOTERS), 0
        for link in range(first, last):
            if indices[link] != ignored[place]:
                choice = part[indices[link]]
                votes[choice] += 1
                if votes[choice] > most:
                    most, winner[place] = votes[choice], choice
        for link in range(first, last):
            votes[part[indices[link]]] = 0
