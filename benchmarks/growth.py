"""What ten times the kinds of link, the columns of categories, or the links of a complete graph cost `auto`.

usage: python -m benchmarks.growth [--nodes 3000]
Each ratio is of processor time, and of the peak of the memory that Python and NumPy allocate, in one process.
"""

import argparse
import time
import tracemalloc

import numpy as np
import polars as pl

import kinwise as kw


def kinds(drawn, rng, times):
    kind = pl.Series(rng.integers(6 * times, size=len(drawn.links))).cast(pl.String)
    return kw.Network(drawn.nodes, drawn.links.with_columns(kind=kind))


def categories(drawn, rng, times):
    columns = {f"c{i}": np.array(list("abcdefghi"))[rng.integers(9, size=len(drawn.nodes))] for i in range(10 * times)}
    return kw.Network(drawn.nodes.with_columns(**columns), drawn.links, attributes=list(columns))


def complete(drawn, _rng, times):
    size = int((60 * len(drawn.nodes) * times) ** 0.5)
    return kw.Network(drawn.nodes.head(size), pl.DataFrame(np.c_[np.triu_indices(size, 1)], ["source", "target"]))


def cost(build):
    """Measured apart, since tracing the memory slows Python down."""
    network, start = build(), time.process_time()
    kw.classify(network)
    seconds, network = time.process_time() - start, build()
    tracemalloc.start()
    kw.classify(network)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=3000)
    nodes = parser.parse_args().nodes
    drawn, rng = kw.generate(nodes, 10 * nodes, classes=3, shown=0.3, seed=1), np.random.default_rng(0)
    kw.classify(drawn.network())  # loads the kernels
    print("| Ten times the | Time | Memory |\n| --- | --- | --- |")
    for case in (kinds, categories, complete):
        small, large = (cost(lambda: case(drawn, rng, times)) for times in (1, 10))  # noqa: B023
        print(f"| {case.__name__} | {large[0] / small[0]:.1f}× | {large[1] / small[1]:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
