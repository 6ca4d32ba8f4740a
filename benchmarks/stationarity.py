"""How often the test of stationarity rejects at the 5% level: python benchmarks/stationarity.py [RUNS] [WORD]

Only the settings whose name holds WORD are run.
"""

import sys
from functools import partial

import numpy as np
import polars as pl

import kinwise as kw
from kinwise.diagnostics.stationarity import stationarity

COMMON, RARE = [0.85, 0.15], [0.15, 0.85]
SCATTERED = [[0.95, 0.05], [0.05, 0.95], [0.5, 0.5], [0.5, 0.5]]
NO_GROUPS = {"group_size": 1, "inside": 0}


def generated(seed, nodes=2000, shown=1.0, **settings):
    return kw.generate(nodes, **{"variance": "none", **settings}, shown=shown, seed=seed).network()


def halves(seed, shown=1.0, bridges=500, purity=0.95, **settings):
    """1,000 nodes that link to their like, and 1,000 with labels drawn at random, joined by `bridges` random links."""
    strong = kw.generate(1000, types=[[purity, 1 - purity], [1 - purity, purity]], shown=shown, seed=seed, **settings)
    weak = kw.generate(1000, types=[[0.5, 0.5]], shown=shown, seed=seed + 10**6, **settings)
    source, target = np.random.default_rng(seed).integers(1000, size=(2, bridges))
    across = pl.DataFrame({"source": source, "target": target + 1000})
    nodes = pl.concat([strong.nodes, weak.nodes.with_columns(pl.col("id") + 1000)])
    return kw.Network(nodes, pl.concat([strong.links, weak.links + 1000, across]))


def smoothed(seed, shape, rounds=1, shown=1.0, nodes=2025):
    """Labels from the sign of noise that was averaged over neighbours, on a random graph, a ring or a torus."""
    rng, node, side = np.random.default_rng(seed), np.arange(nodes), round(nodes**0.5)
    targets = {
        "random": rng.integers(nodes, size=(4, nodes)),
        "ring": (node + np.arange(1, 5)[:, None]) % nodes,
        "torus": np.array([(node + side) % nodes, node - node % side + (node + 1) % side]),
    }[shape]
    links = pl.DataFrame({"source": np.tile(node, len(targets)), "target": targets.ravel()})
    network, field = kw.Network(links=links), rng.normal(size=nodes)
    for _ in range(rounds):
        field += network.neighbour_sum(field)
    return network.with_labels(pl.DataFrame({"id": network.ids, "label": field > 0}).filter(rng.random(nodes) < shown))


STATIONARY = {
    "groups": generated,
    "groups, a fifth labelled": partial(generated, shown=0.2),
    "groups, 100 labels": partial(generated, shown=0.05, links=20_000),
    "groups of 10": partial(generated, group_size=10),
    "groups of 200": partial(generated, group_size=200),
    "groups, nearly pure": partial(generated, types=[[0.98, 0.02], [0.02, 0.98]], inside=0.95),
    "groups, half the links outside": partial(generated, inside=0.5),
    "groups, sparse": partial(generated, links=3000),
    "groups, heavy tail": partial(generated, tail=2.2),
    "groups, five classes": partial(generated, classes=5),
    "groups, unbalanced": partial(generated, types=[COMMON] * 5 + [RARE]),
    "groups, a class of 5%": partial(generated, types=[[0.99, 0.01]] * 15 + [[0.3, 0.7]]),
    "groups, shared entities": partial(generated, links=0, memberships=6000),
    "groups, random labels": partial(generated, types=[[0.5, 0.5]]),
    "groups, 500 nodes": partial(generated, nodes=500),
    "groups, 20,000 nodes": partial(generated, nodes=20_000),
    "no groups": partial(generated, **NO_GROUPS, types=np.eye(2), affinity=0.6),
    "no groups, weak": partial(generated, **NO_GROUPS, types=np.eye(2), affinity=0.3),
    "no groups, noisy labels": partial(generated, **NO_GROUPS, affinity=0.8),
    "no groups, a fifth labelled": partial(generated, **NO_GROUPS, types=np.eye(2), affinity=0.6, shown=0.2),
    "no groups, heavy tail": partial(generated, **NO_GROUPS, types=np.eye(2), affinity=0.6, tail=2.2),
    "no groups, unbalanced": partial(generated, **NO_GROUPS, types=np.eye(2)[[0, 0, 0, 0, 1]], affinity=0.6),
    "no groups, five classes": partial(generated, **NO_GROUPS, types=np.eye(5), affinity=0.6),
    "no groups, random labels": partial(generated, **NO_GROUPS, types=[[0.9, 0.1]]),
    "smoothed, random graph": partial(smoothed, shape="random"),
    "smoothed twice, random graph": partial(smoothed, shape="random", rounds=2),
    "smoothed, ring": partial(smoothed, shape="ring"),
    "smoothed, ring, half labelled": partial(smoothed, shape="ring", shown=0.5),
    "smoothed, torus": partial(smoothed, shape="torus"),
    "smoothed twice, torus": partial(smoothed, shape="torus", rounds=2),
}
UNEVEN = {
    "halves": halves,
    "halves, apart": partial(halves, bridges=0),
    "halves, 2,500 bridges": partial(halves, bridges=2500),
    "halves, purity 0.85": partial(halves, purity=0.85),
    "halves, half labelled": partial(halves, shown=0.5),
    "halves, a fifth labelled": partial(halves, shown=0.2),
    "halves, heavy tail": partial(halves, tail=2.2),
    "halves without groups": partial(halves, **NO_GROUPS, purity=1.0, affinity=0.8),
    "halves without groups, a fifth labelled": partial(halves, **NO_GROUPS, purity=1.0, affinity=0.8, shown=0.2),
    "half of the groups, scattered": partial(generated, types=SCATTERED),
    "scattered, sparse": partial(generated, types=SCATTERED, links=3000),
    "scattered, shared entities": partial(generated, types=SCATTERED, links=0, memberships=6000),
    "variance high": partial(generated, variance="high"),
}


def main(runs="200", word=""):
    for title, settings in (("Stationary", STATIONARY), ("Not stationary", UNEVEN)):
        rates = []
        for name, make in settings.items():
            if word in name:
                p_values = np.array([stationarity(make(seed)).p_value for seed in range(int(runs))])
                rates.append(np.mean(p_values < 0.05))
                print(f"{name:42} rejected {rates[-1]:6.1%}   untestable {np.isnan(p_values).mean():.0%}", flush=True)
        if rates:
            print(f"{title}: {np.mean(rates):.1%} on average\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
