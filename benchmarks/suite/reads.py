"""
One neighbour sum over the base case, in millions of rows read per second, at the best of five runs. The limit is the
fastest of several loops that only read one value from each of as many random rows of the same table, on the same
threads. SciPy has one thread.
"""

import timeit
from functools import partial

import numpy as np
import scipy.sparse

from benchmarks.suite.measuring import isolated
from kinwise.kernels.jit import kernel, prefetch
from kinwise.kernels.threads import over_rows

COLUMNS = ("Columns", "Table", "Limit", "kinwise", "Share of the limit", "SciPy")


def rows(base):
    return isolated(_measure, base)


def _measure(case):
    network, rng, table = case.network(), np.random.default_rng(case.seed), []
    block = network.links.whole.rows(np.arange(len(network)))
    reads, shape = len(block.indices), (len(network),) * 2
    matrix = scipy.sparse.csr_array((np.ones(reads, np.float32), block.indices, block.indptr), shape)
    anywhere = rng.integers(len(network), size=reads, dtype=np.int32)

    def rate(function, *arguments):
        return reads / 1e6 / min(timeit.repeat(partial(function, *arguments), number=1, repeat=5))

    for width in (2, 7, 16):
        x = rng.random((len(network), width), np.float32)
        limit = max(rate(_read_in_threads, x.view(np.uint32), anywhere, ahead) for ahead in (0, 16, 32, 64, 128))
        ours, theirs = rate(network.neighbour_sum, x), rate(matrix.dot, x)
        size = f"{x.nbytes / 1e6:.0f} MB"
        table.append((str(width), size, f"{limit:.0f}", f"{ours:.0f}", f"{ours / limit:.0%}", f"{theirs:.0f}"))
    return table


def _read_in_threads(x, rows, ahead):
    return over_rows(lambda part: _read(x, rows[part], ahead), len(rows), step=1 << 20)


@kernel
def _read(x, rows, ahead):
    """Integers, because adding them takes one cycle and so does not hold the reads back."""
    total, last = np.uint64(0), len(rows) - 1
    for position in range(len(rows)):
        if ahead:
            prefetch(x, np.int64(rows[np.uint64(min(position + ahead, last))]) * x.shape[1])
        total += x[np.uint64(rows[position]), 0]
    return total
