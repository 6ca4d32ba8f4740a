"""Union-find for the connected components inside groups, from a few links of each row at a time."""

import numpy as np

from kinwise.kernels.jit import kernel, prefetch


@kernel
def find_bridges(
    indptr: np.ndarray,
    indices: np.ndarray,
    start: int,
    rows: np.ndarray,
    group: np.ndarray,
    part: np.ndarray,
    bridges: np.ndarray,
) -> None:
    """For each of `rows`, the first two other parts of its own group that it links to."""
    for place in range(len(rows)):
        row, found = rows[place], 0
        coming = indptr[rows[min(place + 4, len(rows) - 1)] - start]
        for link in range(coming, min(coming + 3, len(indices))):
            prefetch(group, indices[link])
            prefetch(part, indices[link])
        home, own = group[row], part[row]
        for link in range(indptr[row - start], indptr[row - start + 1]):
            other = np.uint64(indices[np.uint64(link)])
            if (group[other] == home) & (part[other] != own):
                bridges[place, found] = part[other]
                found += 1
                if found == 2:
                    break


@kernel
def join_parts(rows: np.ndarray, bridges: np.ndarray, part: np.ndarray) -> None:
    """Union-find over the bridges that are not -1. Each row's part is the least row in it, before and after."""
    for place in range(len(rows)):
        for side in range(2):
            prefetch(part, bridges[min(place + 8, len(rows) - 1), side])
            a, b = rows[place], bridges[place, side]
            while b >= 0 and part[a] != part[b]:
                if part[a] < part[b]:
                    a, b = b, a
                above, part[a] = part[a], part[b]
                if above == a:
                    break
                a = above
    for row in range(len(part)):
        part[row] = part[part[row]]
