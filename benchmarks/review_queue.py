"""The queue's precision, beside personalised PageRank and a count of flagged neighbours.

usage: python -m benchmarks.review_queue DATA [--splits 5] [--shown 0.1 0.5]
Each method ranks the hidden nodes whose truth is known. With positives only, the other class's labels are hidden too.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import scipy.sparse

import kinwise as kw
from benchmarks.review_data import FRAUD, GENERATED, Case, show

TOP = {"bitcoin_otc": 50}
DAMPING = 0.85


def adjacency(network):
    """Nodes, then entities."""
    whole = network.links.whole
    block = whole.rows(np.arange(whole.shape[0]))
    return scipy.sparse.csr_array((np.ones(len(block.indices)), block.indices, block.indptr), whole.shape)


def pagerank(links, flagged):
    start = np.zeros(links.shape[0])
    start[flagged] = 1 / len(flagged)
    degree, rank = np.maximum(links.sum(axis=1), 1), start
    for _ in range(100):
        rank = (1 - DAMPING) * start + DAMPING * (links @ (rank / degree))
    return rank


def flagged_neighbours(links, flagged, nodes):
    """The distinct flagged nodes that each node links to or shares an entity with."""
    near = links[:nodes, flagged] + links[:nodes, nodes:] @ links[nodes:, flagged]
    return (near > 0).sum(axis=1)


def precision(scores, is_positive, top):
    """Nodes that tie for the last places count as a fair draw would."""
    last = np.sort(scores)[-top]
    above, tied = scores > last, scores == last
    return (is_positive[above].sum() + (top - above.sum()) * is_positive[tied].mean()) / top


def one_split(case, links, shown):
    positive, top, size = FRAUD[case.name], TOP.get(case.name, 100), len(shown)
    is_positive, ranked = case.is_class(positive), (case.truth >= 0) & ~shown
    flagged = np.flatnonzero(shown & is_positive)
    queue = kw.queue(case.showing(shown), positive, top, exclude=case.ids(case.truth < 0))
    rank = pagerank(links, flagged)[:size]
    peers = {
        "PageRank": rank,
        "PageRank / degree": rank / np.maximum(links.sum(axis=1)[:size], 1),
        "flagged neighbours": flagged_neighbours(links, flagged, size),
    }
    figures = {name: precision(scores[ranked], is_positive[ranked], top) for name, scores in peers.items()}
    return {"kinwise": is_positive[queue.nodes].mean(), **figures}


def second_week(case, seed):
    """A fifth of the positives is known. The top 100 is reviewed and labelled, and the next top 100 is measured."""
    positive = FRAUD.get(case.name, "c1")
    is_positive = case.is_class(positive)
    shown = case.draw(0.2, seed) & is_positive
    shown[kw.queue(case.showing(shown), positive).nodes] = True
    queues = {"default": None, "--all-labels": False}
    return {
        name: is_positive[kw.queue(case.showing(shown), positive, only_positives=choice).nodes].mean()
        for name, choice in queues.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--shown", type=float, nargs="+", default=[0.1, 0.5])
    args = parser.parse_args()

    rows = []
    for name, positive in FRAUD.items():
        case = Case.read(args.data, name)
        links = adjacency(case.full)
        for share in args.shown:
            for seed in range(args.splits):
                shown = case.draw(share, seed)
                for known, mask in (("both", shown), ("positives", shown & case.is_class(positive))):
                    rows.append({"known": known, "network": name, "shown": share, **one_split(case, links, mask)})
    table = pl.DataFrame(rows).sort("known", maintain_order=True)
    show(table.group_by("known", "network", "shown", maintain_order=True).mean())
    show(table.drop("network", "shown").group_by("known", maintain_order=True).mean())

    reddit, seeds = Case.read(args.data, "reddit_banned"), range(args.splits)
    cases = [(case, seed) for seed in seeds for case in (reddit, *(Case.generated(name, seed) for name in GENERATED))]
    weeks = pl.DataFrame([{"second week on": case.name, **second_week(case, seed)} for case, seed in cases])
    show(weeks.group_by("second week on", maintain_order=True).mean())


if __name__ == "__main__":
    main()
