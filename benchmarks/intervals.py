"""Whether evaluate's intervals are as wide as they should be: python benchmarks/intervals.py [NETWORKS]

An interval is about networks like the one given, so it should hold the mean over many of them 95% of the time.
"""

import sys

import polars as pl

import kinwise as kw

TYPES = [[0.9, 0.1]] * 3 + [[0.1, 0.9]]
DESIGNS = {
    "random, 50% shown": {"known": 0.5},
    "5 snowballs": {"by_snowball": 5},
    "5 snowballs, across": {"by_snowball": 5, "across": True, "repeats": 2},
}


def main(networks=200):
    tables = []
    for seed in range(networks):
        network = kw.generate(1000, types=TYPES, group_size=20, shown=1, seed=seed).network()
        for design, options in DESIGNS.items():
            means = kw.evaluate(network, ["shrinkage", "grf", "global"], metrics=["accuracy", "auc"], **options).means
            tables.append(
                means.filter(pl.col("metric") != "seconds", pl.col("low") < pl.col("high")).with_columns(
                    splits=pl.lit(design)
                )
            )
    mean, low, high = pl.col("mean"), pl.col("low"), pl.col("high")
    found = pl.concat(tables).group_by("model", "metric", "splits", maintain_order=True)
    pl.Config.set_tbl_rows(-1)
    print(
        found.agg(
            mean=mean.mean(),
            stated_reach=(high - low).mean() / 2,
            needed_reach=(mean - mean.mean()).abs().quantile(0.95),
            covered=mean.mean().is_between(low, high).mean(),
        )
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
