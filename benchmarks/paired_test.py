"""How often each paired test finds a difference between two models, over generated networks.

    python benchmarks/paired_test.py [NETWORKS]

The pairs are equally good by symmetry, apart from the last, which shows what the caution costs in power.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import stats

import kinwise as kw

NODES, LEVEL = 600, 0.05
DESIGNS = {
    "random, 20% shown": {"known": 0.2},
    "random, 80% shown": {"known": 0.8},
    "5 snowballs": {"by_snowball": 5},
    "5 years": {"by_time": True},
}
PAIRS = {
    "noise per node": ("node a", "node b"),
    "noise per group": ("group a", "group b"),
    "two kinds of link": ("links a", "links b"),
    "unequal (power)": ("sharper", "node b"),
}


@dataclass
class Reader:
    """Scores a node by one column, or by its neighbours' labels over one kind of link."""

    name: str

    def fit(self, network):
        pass

    def predict(self, network):
        if self.name.startswith("links"):
            (relation,) = (each for each in network.relations if each.name.startswith(self.name[-1]))
            score = relation.neighbour_sum(network.labels.one_hot()) @ [-1, 1]
        else:
            score = network.column(self.name).to_numpy()
        second = 1 / (1 + np.exp(-score))
        return kw.Prediction(network, network.classes, np.column_stack([1 - second, second]))


def draw(seed):
    generated = kw.generate(NODES, 6 * NODES, group_size=20, shown=1, seed=seed)
    rng = np.random.default_rng([seed, 1])
    signal = (generated.truth["label"] == "c1").to_numpy() - 0.5
    group = generated.truth["group"].to_numpy()
    columns = {"sharper": 1.4 * signal + rng.normal(size=NODES)}
    for side in "ab":
        columns[f"node {side}"] = signal + rng.normal(size=NODES)
        columns[f"group {side}"] = signal + rng.normal(size=NODES)[group]
    nodes = generated.nodes.with_columns(time=rng.integers(2000, 2006, NODES), **columns)
    links = generated.links.with_columns(kind=rng.choice(["a", "b"], len(generated.links)))
    return kw.Network(nodes, links, attributes=list(columns))


def p_values(result, first, second):
    ours, theirs = (result.scores.filter(model=model).drop_nulls("auc") for model in (first, second))
    gaps = (ours["auc"] - theirs["auc"]).to_numpy()
    t = stats.ttest_1samp(gaps, 0)
    # Nadeau and Bengio's correction, the usual one for resampled splits.
    widening = np.sqrt(1 + len(gaps) * ours["scored"].mean() / ours["learned"].mean())
    return {
        "corrected": result.against(second).filter(model=first, metric="auc")["p_value"].item(),
        "Nadeau-Bengio": 2 * stats.t.sf(abs(t.statistic) / widening, t.df),
        "plain": t.pvalue,
    }


def main(networks=200):
    found = defaultdict(list)
    readers = [Reader(name) for name in dict.fromkeys(name for pair in PAIRS.values() for name in pair)]
    for seed in range(networks):
        network = draw(seed)
        for design, options in DESIGNS.items():
            result = kw.evaluate(network, readers, metrics=["auc"], **options)
            for pair, names in PAIRS.items():
                found[pair, design].append(p_values(result, *names))
    print(f"Share of {networks} networks with p < {LEVEL}, by AUC\n")
    print("| Pair | Splits | Corrected | Nadeau-Bengio | Plain |")
    print("| --- " * 5 + "|")
    for pair in PAIRS:
        for design in DESIGNS:
            shares = pl.DataFrame(found[pair, design]).select((pl.all() < LEVEL).mean()).row(0)
            print(f"| {pair} | {design} | {' | '.join(f'{share:.1%}' for share in shares)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
