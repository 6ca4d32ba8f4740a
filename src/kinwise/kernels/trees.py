"""Walks down decision trees."""

import numpy as np

from kinwise.kernels.jit import kernel

_BLOCK = 32  # rows that go down a tree side by side, so that none waits for its own last step


@kernel
def add_leaves(x: np.ndarray, trees: np.ndarray, nodes: np.ndarray, cuts: np.ndarray, out: np.ndarray) -> None:
    """Adds each row's leaf in each tree to `out`.

    A row of `trees` is (root, depth, output), and one of `nodes` is (column, child below the cut, child from it on,
    child for NaN). A leaf is its own child, and its cut is its value.
    """
    at = np.empty(_BLOCK, np.uint32)
    for start in range(0, len(x), _BLOCK):
        block = x[start : start + _BLOCK]
        for tree in range(len(trees)):
            at[: len(block)] = trees[tree, 0]
            for _ in range(trees[tree, 1]):
                for row in range(len(block)):
                    node = at[row]
                    value = block[row, nodes[node, 0]]
                    at[row] = nodes[node, np.uint64(1 + (value >= cuts[node]) + 2 * np.isnan(value))]
            for row in range(len(block)):
                out[start + row, trees[tree, 2]] += cuts[at[row]]
