"""How often `auto`'s stated 95% interval holds on real networks whose labels are no fair sample.

usage: python -m benchmarks.unfair_samples DATA [--networks NAME ...] [--seed 0]
`DATA` holds a folder for each public network, with `nodes.csv` and either `edges.csv` or `memberships.csv`.
"""

import argparse
from pathlib import Path

import numpy as np

import kinwise as kw
from kinwise.groups import find_groups
from kinwise.learning.metrics import auc

NETWORKS = (
    "airports_usa chameleon_filtered cora cora_ml email_eu_core fb100_amherst_year imdb_netkit polblogs twitch_es"
)
SHARES = (0.1, 0.3)


def fair(network, rng):
    return rng.random(len(network))


def by_snowball(network, rng):
    """Breadth first from one node, and from a fresh one whenever the crawl runs out."""
    whole = network.links.whole.plain
    wave, number = np.full(whole.shape[0], np.inf), 0
    while (waiting := np.isinf(wave[: len(network)]) & network.links.linked).mean() > 0.5:
        reached = (whole.sum(np.isfinite(wave)) > 0) & np.isinf(wave)
        wave[reached if reached.any() else rng.choice(np.flatnonzero(waiting))] = number = number + 1
    return np.minimum(wave[: len(network)], number + 1) + rng.random(len(network))


def by_degree(network, rng):
    """With a chance in proportion to the number of links."""
    return rng.exponential(size=len(network)) / (network.links.whole.degree[: len(network)] + 1e-9)


def by_region(network, rng):
    """Whole groups, in a random order."""
    group = find_groups(network).chosen
    return rng.permutation(group.max() + 1)[group] + rng.random(len(network))


def run(network, turn, share):
    """The true and the stated score when the labels with the earliest `turn` are shown."""
    known = network.labels.known
    hidden = known[np.argsort(turn[known])[int(share * len(known)) :]]
    if len((shown := network.hiding(hidden)).classes) < 2:
        return None
    prediction = kw.classify(shown)
    said, names = prediction.probabilities[hidden], np.array(list(prediction.classes))
    truth = np.array(network.classes)[network.labels.codes[hidden]]
    score = auc(said[:, 1], truth == names[1]) if len(names) == 2 else np.mean(names[said.argmax(axis=1)] == truth)
    return score, prediction.model.trust_.low, prediction.model.trust_.high


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--networks", nargs="+", default=NETWORKS.split())
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    networks, rng = [], np.random.default_rng(options.seed)
    for folder in (options.data / name for name in options.networks):
        ties = "links" if (folder / "edges.csv").exists() else "memberships"
        networks.append(kw.Network(folder / "nodes.csv", **{ties: folder / f"{ties.replace('links', 'edges')}.csv"}))
    print("| Labels taken | Runs | No score stated | Interval held | Mean width |\n| --- | --- | --- | --- | --- |")
    for sample in (fair, by_snowball, by_degree, by_region):
        runs = (run(network, sample(network, rng), share) for network in networks for share in SHARES)
        score, low, high = np.array([found for found in runs if found]).T
        held, name = np.sum((low <= score) & (score <= high)), sample.__name__.replace("_", " ")
        print(f"| {name} | {len(score)} | {np.isnan(low).sum()} | {held} | {np.nanmean(high - low):.2f} |", flush=True)


if __name__ == "__main__":
    main()
