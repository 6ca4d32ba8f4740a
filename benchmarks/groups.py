"""Group finding beside NetworKit's PLM and scikit-network's Louvain, all at resolution 1 and on the same threads.

usage: python -m benchmarks.groups [--links 10000000] [--group-size 30] [--inside 0.8] [--tail 2.3] [--peers plm]
Each clock starts with the graph already in that library's own form. One function computes every modularity.
"""

import argparse

import numpy as np
import scipy.sparse

import kinwise as kw
from benchmarks.suite.measuring import timed
from kinwise.groups import find_groups
from kinwise.kernels.threads import thread_count


def plm(rows, columns, nodes):
    import networkit

    networkit.setNumberOfThreads(thread_count())
    once = rows < columns
    graph = networkit.GraphFromCoo((rows[once].astype(np.uint64), columns[once].astype(np.uint64)), n=nodes)
    search, seconds = timed(lambda: networkit.community.PLM(graph).run())
    return np.array(search.getPartition().getVector()), seconds


def louvain(rows, columns, nodes):
    from sknetwork.clustering import Louvain

    adjacency = scipy.sparse.csr_matrix((np.ones(len(rows)), (rows, columns)), (nodes, nodes))
    return timed(lambda: Louvain(return_probs=False, return_aggregate=False).fit_predict(adjacency))


def modularity(group, rows, columns):
    return (group[rows] == group[columns]).mean() - np.square(np.bincount(group[rows]) / len(rows)).sum()


PEERS = {"plm": ("NetworKit PLM", plm), "louvain": ("scikit-network Louvain", louvain)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=10_000_000)
    parser.add_argument("--group-size", type=float, default=30)
    parser.add_argument("--inside", type=float, default=0.8)
    parser.add_argument("--tail", type=float)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    options = vars(parser.parse_args())
    peers = options.pop("peers")

    find_groups(kw.generate().network())  # loads the kernels
    network = kw.generate(options["links"] // 10, **options).network()
    block = network.links.whole.rows(np.arange(len(network)))
    ends = block.row_of_each_link(), block.indices
    print(f"{network.headline()}; {thread_count()} threads; {options}")

    found, own = timed(lambda: find_groups(network, resolution=1))
    ours = modularity(found.chosen, *ends)
    print(f"{'kinwise':24}{own:6.2f} s         modularity {ours:.4f}", flush=True)
    nested, seconds = timed(lambda: find_groups(network))
    print(f"{'  choosing a resolution':24}{seconds:6.2f} s         groups {[int(x.max()) + 1 for x in nested.levels]}")
    for name, search in map(PEERS.get, peers):
        group, seconds = search(*ends, len(network))
        theirs = modularity(group, *ends)
        print(
            f"{name:24}{seconds:6.2f} s {seconds / own:5.1f}x  modularity {theirs:.4f}; ours {ours / theirs - 1:+.2%}"
        )


if __name__ == "__main__":
    main()
