"""Whether the precision that was asked for comes true on later periods of dated tables.

usage: python -m benchmarks.review_decisions [SCHEMA ...] [--generated 2] [--orders 40000] [--periods 4]
The later half of each table's time is cut into periods. Each is replayed by a model that was fitted just before it.
`met` is the share of queues whose hits reached the low end of their 90% interval, and `held` of those inside it.
`accepted` is the precision of the positives that `classify --precision` accepted.
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw
from benchmarks.review_data import show
from kinwise.synthetic import generate_orders

PRECISIONS = (0.5, 0.8, 0.9)


def replays(network, periods):
    """For each period, its prediction and each of its nodes' truth: 1 for the rarer class, 0, or -1 if unsettled."""
    rare = int(network.labels.counts.argmin())
    truth = np.where(network.settled, network.labels.codes == rare, -1)
    for start, end in pairwise(np.quantile(network.nodes.times[truth >= 0], np.linspace(0.5, 1, periods + 1))):
        part, date = network.until(end), str(np.datetime64(int(start), "s"))
        yield kw.classify(part, positive=network.classes[rare], replay_from=date), truth[network.locate(part.ids)]


def runs(prediction, truth):
    if np.isnan(prediction.trust.expected):
        print(f"A period is left out. {prediction.trust}")
        return
    unknowable = prediction.network.ids.filter(prediction.is_scored & (truth < 0))
    for precision in PRECISIONS:
        queue = kw.queue(prediction, precision=precision, exclude=unknowable)
        accepted = prediction.accepting(precision).accepted & (queue.target.chances > 0.5) & (truth >= 0)
        hits, (_, low, high) = truth[queue.nodes].sum(), queue.hits or (0, 0, 0)
        if size := len(queue.nodes):
            yield {
                **{"asked": precision, "queued": size, "precision": hits / size, "width": (high - low) / size},
                **{"met": hits >= low, "held": low <= hits <= high},
                "accepted": truth[accepted].mean() if accepted.any() else None,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemas", type=Path, nargs="*")
    parser.add_argument("--generated", type=int, default=2)
    parser.add_argument("--orders", type=int, default=40_000)
    parser.add_argument("--periods", type=int, default=4)
    args = parser.parse_args()

    tables = [(path.parent.name, kw.Network.from_schema(path)) for path in args.schemas]
    tables += [("generated", generate_orders(args.orders, seed=seed).network()) for seed in range(args.generated)]
    rows = pl.DataFrame(
        {"table": name, **run}
        for name, network in tables
        for replay in replays(network, args.periods)
        for run in runs(*replay)
    )
    show(rows.group_by("table", "asked", maintain_order=True).agg(pl.len().alias("runs"), pl.all().mean()), 2)
    show(rows.select(pl.len().alias("runs"), pl.col("met", "held").mean()), 2)


if __name__ == "__main__":
    main()
