"""`grf` beside SciPy's conjugate gradients, on the same normalised system and at the same tolerance.

usage: python benchmarks/grf.py [--links 10000000] [--classes 2] [--shown 0.2] [--tail 2.3] [--runs 3]
SciPy gets every saving that kinwise has: no labelled rows, a start at the prior, and no column for the last class.
"""

import argparse
import time

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg

import kinwise as kw


def with_scipy(adjacency, labels, tolerance):
    """The unlabelled nodes' probabilities but for the last class, and the seconds spent inside `cg`."""
    unknown, prior = labels.codes < 0, labels.counts / len(labels.known)
    rows = adjacency[unknown]
    scale = np.maximum(rows.sum(axis=1), 1)[:, None] ** -0.5
    among = rows[:, unknown]
    among.data = scale.repeat(np.diff(among.indptr)) * scale.take(among.indices)
    laplacian = LinearOperator(among.shape, lambda x: x - among @ x, dtype=float)
    pulls = scale * (rows @ ((labels.one_hot() - prior) * ~unknown[:, None])[:, :-1])
    start = time.perf_counter()
    solutions, failures = zip(*(cg(laplacian, pull, rtol=tolerance) for pull in pulls.T), strict=True)
    seconds = time.perf_counter() - start
    assert not any(failures)
    return prior[:-1] + scale * np.column_stack(solutions), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=10_000_000)
    parser.add_argument("--classes", type=int, default=2)
    parser.add_argument("--shown", type=float, default=0.2)
    parser.add_argument("--tail", type=float)
    parser.add_argument("--runs", type=int, default=3, help="the median of this many is shown")
    args = parser.parse_args()

    kw.classify(kw.generate(classes=args.classes).network(), "grf")  # loads the kernels
    drawn = kw.generate(args.links // 10, args.links, classes=args.classes, shown=args.shown, tail=args.tail)
    network = drawn.network()
    block = network.relations[0].rows(np.arange(len(network)))
    adjacency = scipy.sparse.csr_array((np.ones(len(block.indices)), block.indices, block.indptr.astype(np.int32)))

    runs = []
    for _ in range(args.runs):
        start = time.perf_counter()
        model = kw.GaussianField().fit(network)
        ours = model.predict(network).probabilities
        middle = time.perf_counter()
        theirs, solving = with_scipy(adjacency, model.labels_of(network), model.tolerance)
        runs.append((middle - start, solving, time.perf_counter() - middle))
    own, solving, whole = np.median(runs, axis=0)

    print(f"{network.headline()}; {args.classes} classes; tolerance {model.tolerance:g}")
    print(f"grf, fit and predict           {own:6.2f} s")
    print(f"SciPy, cg alone                {solving:6.2f} s  {solving / own:.1f}x")
    print(f"SciPy, with building the system{whole:6.2f} s  {whole / own:.1f}x")
    print(f"largest difference in a probability: {np.abs(ours[network.labels.codes < 0, :-1] - theirs).max():.1e}")


if __name__ == "__main__":
    main()
