"""How often the queue's 90% interval holds the true number of hits, and how wide it is.

usage: python -m benchmarks.review_hits DATA [--splits 20] [--shown 0.1 0.2 0.5] [--model auto] [--kept 0.05]
                                        [--first-seed 0] [--networks NAME ...]
The queue is the top 200; on bitcoin_otc, the top 50 of the hidden nodes whose truth is known.
With `--kept`, only that share of the shown negatives keeps its label, and the base rate is given.
`needed` is the width around the expected hits that, in hindsight, would have held nine splits in ten.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw
from benchmarks.review_data import FRAUD, GENERATED, Case, show

TOP = {"bitcoin_otc": 50}


def one_split(case, share, seed, model, kept):
    positive, unknowable = FRAUD.get(case.name, "c1"), case.ids(case.truth < 0)
    is_kept = case.is_class(positive) | (np.random.default_rng([seed, 1]).random(len(case.truth)) < kept)
    network = case.showing(case.draw(share, seed) & is_kept)
    sampling = {"base_rate": case.is_class(positive).mean(), "only_positives": False} if kept < 1 else {}
    queue = kw.queue(network, positive, TOP.get(case.name, 200), exclude=unknowable, model=model, **sampling)
    if queue.hits is None:
        return {"stated": False}
    hits, (expected, low, high) = int(case.is_class(positive)[queue.nodes].sum()), queue.hits
    return {"stated": True, "hits": hits, "expected": expected, "held": low <= hits <= high, "width": high - low}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--shown", type=float, nargs="+", default=[0.1, 0.2, 0.5])
    parser.add_argument("--model", default="auto")
    parser.add_argument("--kept", type=float, default=1.0)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--networks", nargs="+", default=[*GENERATED, *FRAUD])
    args = parser.parse_args()

    rows = []
    for name in args.networks:
        real = Case.read(args.data, name) if name in FRAUD else None
        for seed in range(args.first_seed, args.first_seed + args.splits):
            case = real or Case.generated(name, seed)
            rows += [
                {"network": name, "shown": s, **one_split(case, s, seed, args.model, args.kept)} for s in args.shown
            ]
    figures = (
        pl.col("stated", "hits", "expected", "held", "width").mean(),
        pl.col("width").max().alias("widest"),
        (2 * (pl.col("hits") - pl.col("expected")).abs().quantile(0.9, "linear")).alias("needed"),
    )
    show(pl.DataFrame(rows).group_by("network", "shown", maintain_order=True).agg(*figures), 2)
    show(pl.DataFrame(rows).select(figures[0]), 2)


if __name__ == "__main__":
    main()
