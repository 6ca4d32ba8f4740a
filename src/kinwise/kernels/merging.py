"""Contraction: the links that leave each group, summed by the group that they reach."""

import numpy as np

from kinwise.kernels.jit import LANES, kernel, prefetch
from kinwise.kernels.moves import CACHED_ROWS, FREE


@kernel
def sift_links(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    start: int,
    rows: np.ndarray,
    group: np.ndarray,
    new_indptr: np.ndarray,
    new_indices: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """Keep the links from `rows` to other groups, with the far end's group as their column."""
    kept, last = 0, len(rows) - 1
    for place in range(len(rows)):
        first = indptr[rows[min(place + 8, last)] - start]
        for link in range(first, first + 3 * LANES, LANES):
            prefetch(indices, link)
            prefetch(weights, link)
        if len(group) > CACHED_ROWS:
            coming = rows[min(place + 2, last)] - start
            for link in range(indptr[coming], indptr[coming + 1]):
                prefetch(group, indices[np.uint64(link)])
        home, local = group[rows[place]], rows[place] - start
        for link in range(indptr[local], indptr[local + 1]):
            other = group[np.uint64(indices[np.uint64(link)])]
            new_indices[np.uint64(kept)] = other
            if len(new_weights):
                new_weights[np.uint64(kept)] = weights[np.uint64(link)]
            kept += other != home
        new_indptr[place + 1] = kept


@kernel
def merge_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    bounds: np.ndarray,
    keys: np.ndarray,
    sums: np.ndarray,
    used: np.ndarray,
    new_indptr: np.ndarray,
    new_indices: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    """New row `g` is the sum of the rows `members[bounds[g] : bounds[g + 1]]`, its columns in order of appearance."""
    weighted, mask, last, kept = len(weights) > 0, np.uint32(len(keys) - 1), len(members) - 1, 0
    for merged in range(len(bounds) - 1):
        count = 0
        for place in range(bounds[merged], bounds[merged + 1]):
            prefetch(indptr, members[min(place + 16, last)])
            prefetch(indices, indptr[members[min(place + 8, last)]])
            for link in range(indptr[members[place]], indptr[members[place] + 1]):
                column = np.uint32(indices[np.uint64(link)])
                slot = np.uint64(column & mask)
                while min(keys[slot] ^ column, keys[slot] ^ FREE):
                    slot = np.uint64((slot + np.uint64(1)) & mask)
                used[np.uint64(count)] = slot
                count += keys[slot] == FREE
                keys[slot] = column
                sums[slot] += weights[np.uint64(link)] if weighted else np.float32(1)
        for entry in range(count):
            slot = np.uint64(used[entry])
            new_indices[np.uint64(kept + entry)], new_weights[np.uint64(kept + entry)] = keys[slot], sums[slot]
            keys[slot], sums[slot] = FREE, 0
        kept += count
        new_indptr[merged + 1] = kept
