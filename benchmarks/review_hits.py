"""How often the queue's 90% interval holds the true number of hits, and how wide it is.

usage: python -m benchmarks.review_hits DATA [--splits 20] [--shown 0.1 0.2 0.5] [--model auto]
The queue is the top 200; on bitcoin_otc, the top 50 of the hidden nodes whose truth is known.
`needed` is the width around the expected hits that, in hindsight, would have held nine splits in ten.
"""

import argparse
from pathlib import Path

import polars as pl

import kinwise as kw
from benchmarks.review_data import FRAUD, GENERATED, Case, show

TOP = {"bitcoin_otc": 50}


def one_split(case, share, seed, model):
    positive, unknowable = FRAUD.get(case.name, "c1"), case.ids(case.truth < 0)
    network = case.showing(case.draw(share, seed))
    queue = kw.queue(network, positive, TOP.get(case.name, 200), exclude=unknowable, model=model)
    hits, (expected, low, high) = int(case.is_class(positive)[queue.nodes].sum()), queue.hits
    return {"hits": hits, "expected": expected, "held": low <= hits <= high, "width": high - low}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--shown", type=float, nargs="+", default=[0.1, 0.2, 0.5])
    parser.add_argument("--model", default="auto")
    args = parser.parse_args()

    rows = []
    for name in [*GENERATED, *FRAUD]:
        real = Case.read(args.data, name) if name in FRAUD else None
        for seed in range(args.splits):
            case = real or Case.generated(name, seed)
            rows += [{"network": name, "shown": s, **one_split(case, s, seed, args.model)} for s in args.shown]
    figures = (
        pl.col("hits", "expected", "held", "width").mean(),
        pl.col("width").max().alias("widest"),
        (2 * (pl.col("hits") - pl.col("expected")).abs().quantile(0.9, "linear")).alias("needed"),
    )
    show(pl.DataFrame(rows).group_by("network", "shown", maintain_order=True).agg(*figures), 2)
    show(pl.DataFrame(rows).select(figures[0]), 2)


if __name__ == "__main__":
    main()
