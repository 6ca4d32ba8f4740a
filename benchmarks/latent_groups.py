"""What each part of `lgm` adds on held-out labels, and how it does on a network that it did not learn from.

usage: python benchmarks/latent_groups.py DATA [--shown 0.05 0.5]
DATA has a folder for each network, with nodes.csv and either edges.csv or memberships.csv.
A score is AUC for two classes and accuracy for more, in points.
"""

import argparse
from pathlib import Path

import numpy as np

import kinwise as kw
from kinwise.evidence.metrics import auc

NETWORKS = [
    *("airports_usa", "chameleon_filtered", "cora", "cora_ml", "email_eu_core", "fb100_amherst_year"),
    *("imdb_netkit", "movies", "polblogs", "twitch_es", "webkb"),
]
VARIANTS = {
    "default": {},
    "regroup=0": {"regroup": 0},
    "and soft=0": {"regroup": 0, "soft": 0},
    "and link_weight=0": {"regroup": 0, "soft": 0, "link_weight": 0},
    "and link_weight=1": {"regroup": 0, "soft": 0, "link_weight": 1},
    "published": {"published": True},
}


def read(folder):
    links, memberships = (
        path if path.exists() else None for path in (folder / "edges.csv", folder / "memberships.csv")
    )
    return kw.Network(folder / "nodes.csv", links, memberships)


def score(model, network, shown, learn_from=None):
    """The model's score on the hidden labels, and that of guessing the commonest class."""
    known = network.labels.known
    hidden = known[np.random.default_rng(2).random(len(known)) > shown]
    visible = network.hiding(hidden)
    model.fit(visible if learn_from is None else learn_from)
    probabilities, classes = model.predict(visible).probabilities[hidden], model.classes_.to_numpy()
    truth = network.nodes.classes.to_numpy()[network.labels.codes[hidden]]
    if len(network.classes) == 2:
        return 100 * auc(probabilities[:, 0], truth == classes[0]), 50.0
    return tuple(100 * (classes[p.argmax(axis=-1)] == truth).mean() for p in (probabilities, model.class_shares_))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--shown", type=float, nargs="*", default=[0.05, 0.5])
    args = parser.parse_args()

    networks = [read(args.data / name) for name in NETWORKS]
    for shown in args.shown:
        print(f"Mean of {len(networks)} networks, {shown:.0%} of the labels shown")
        for name, settings in VARIANTS.items():
            scores = [score(kw.LatentGroups(**settings), network, shown)[0] for network in networks]
            print(f"  {name:20}{np.mean(scores):5.1f}", flush=True)

    print("Across networks, 20% of the new network's labels shown: lgm, guessing")
    twitch = {name: read(args.data / f"twitch_{name}") for name in ("de", "es", "fr")}
    pairs = {f"twitch {a} to {b}": (twitch[a], twitch[b]) for a, b in (("es", "de"), ("de", "fr"), ("fr", "es"))}
    webkb = read(args.data / "webkb")
    department = webkb.column("department").to_numpy()
    pairs |= {
        f"webkb to {d}": (webkb.among(department != d), webkb.among(department == d)) for d in np.unique(department)
    }
    for name, (old, new) in pairs.items():
        print(f"  {name:20}", *(f"{points:5.1f}" for points in score(kw.LatentGroups(), new, 0.2, old)), flush=True)


if __name__ == "__main__":
    main()
