"""How often the queue's 90% interval holds the true number of hits, and how wide it is.

usage: python -m benchmarks.review_hits DATA [--splits 20] [--shown 0.1 0.3] [--model auto]
The queue is the top 200; on bitcoin_otc, the top 50 of the hidden nodes whose truth is known.
"""

import argparse
from pathlib import Path

import polars as pl

import kinwise as kw
from benchmarks.review_data import FRAUD, Case, show

TOP = {"bitcoin_otc": 50}
GENERATED = {
    "generated, even classes": {"variance": "high"},
    "generated, rare rings": {"types": [[0.99, 0.01]] * 9 + [[0.3, 0.7]]},
    "generated, large weak groups": {"types": [[0.9, 0.1], [0.8, 0.2], [0.5, 0.5]], "group_size": 150},
}


def generated(name, seed):
    drawn = kw.generate(3000, seed=seed, **GENERATED[name])
    return Case(name, kw.Network(drawn.truth.select("id", "label"), drawn.links))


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
    parser.add_argument("--shown", type=float, nargs="+", default=[0.1, 0.3])
    parser.add_argument("--model", default="auto")
    args = parser.parse_args()

    rows = []
    for name in [*GENERATED, *FRAUD]:
        real = Case.read(args.data, name) if name in FRAUD else None
        for seed in range(args.splits):
            case = real or generated(name, seed)
            rows += [{"network": name, "shown": s, **one_split(case, s, seed, args.model)} for s in args.shown]
    figures = pl.col("hits", "expected", "held", "width").mean(), pl.col("width").max().alias("widest")
    show(pl.DataFrame(rows).group_by("network", "shown", maintain_order=True).agg(*figures), 2)
    show(pl.DataFrame(rows).select(*figures), 2)


if __name__ == "__main__":
    main()
