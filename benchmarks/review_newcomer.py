"""The time to score a newcomer, and the gap to what a full `predict` gives it.

usage: python -m benchmarks.review_newcomer [--nodes 1000000] [--links 10000000] [--memberships 0] [--newcomers 300]
The newcomers are unlabelled nodes that are taken out of a generated network before the model is fitted.
"""

import argparse
import time

import numpy as np
import polars as pl

import kinwise as kw


def ties_of(drawn, new):
    """The arguments of `Prediction.newcomer` for each of these ids. Their links to each other are left out."""
    both_ways = pl.concat([drawn.links, drawn.links.select(source="target", target="source")])
    links = both_ways.filter(pl.col("source").is_in(new), ~pl.col("target").is_in(new))
    ties = [{"links": links.filter(source=id_)["target"].to_list()} for id_ in new]
    if drawn.memberships is not None:
        memberships = drawn.memberships.filter(pl.col("id").is_in(new))
        for id_, own in zip(new, ties, strict=True):
            own["memberships"] = memberships.filter(id=id_)["entity"].to_list()
    return ties


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--links", type=int, default=10_000_000)
    parser.add_argument("--memberships", type=int, default=0)
    parser.add_argument("--newcomers", type=int, default=300)
    parser.add_argument("--model", default="auto")
    args = parser.parse_args()

    drawn = kw.generate(args.nodes, args.links, memberships=args.memberships)
    new = drawn.nodes.filter(pl.col("label").is_null())["id"].sample(args.newcomers, seed=0).to_list()
    whole, ties = drawn.network(), ties_of(drawn, new)
    stays = np.ones(len(whole), bool)
    stays[whole.locate(new)] = False
    prediction = kw.classify(whole.among(stays), args.model)

    seconds, chances = [], []
    for own in [ties[0], *ties]:
        start = time.perf_counter()
        chances.append(prediction.newcomer(**own)["p_c1"])
        seconds.append(time.perf_counter() - start)
    full = prediction.model.predict(whole)
    gaps = np.abs(full.probabilities[whole.locate(new), full.classes.index_of("c1")] - chances[1:])
    median, slow = 1000 * np.quantile(seconds[1:], [0.5, 0.99])

    print(f"{whole.headline()}; {args.model}")
    print(f"first call, which sets the evidence up {seconds[0]:7.2f} s")
    print(f"later calls, median                    {median:7.2f} ms; 99th percentile {slow:.2f} ms")
    print(f"gap to a full predict, mean            {gaps.mean():7.4f}; largest {gaps.max():.4f}")


if __name__ == "__main__":
    main()
