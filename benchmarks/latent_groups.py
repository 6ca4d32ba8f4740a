"""`lgm` on planted networks, what each of its parts adds on real ones, and how it carries over beside `rdn`.

usage: python benchmarks/latent_groups.py DATA [--parts planted parts across missing] [--draws 2]
DATA has a folder for each network, with nodes.csv and either edges.csv or memberships.csv.
A score is AUC for two classes and accuracy for more, in points, as the mean over draws of the shown labels.
"""

import argparse
from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import kinwise as kw
from kinwise.groups import find_groups

NETWORKS = [
    *("airports_usa", "chameleon_filtered", "cora", "cora_ml", "email_eu_core", "fb100_amherst_year"),
    *("imdb_netkit", "movies", "polblogs", "twitch_es", "webkb"),
]
VARIANTS = {
    "default": {},
    "regroup=0": {"regroup": 0},
    "and soft=0": {"regroup": 0, "soft": 0},
    "and link_weight=0": {"regroup": 0, "soft": 0, "link_weight": 0},
    "published": {"published": True},
}
PURE = [[0.9, 0.1], [0.1, 0.9]]


def read(folder):
    links, memberships = (
        path if path.exists() else None for path in (folder / "edges.csv", folder / "memberships.csv")
    )
    return kw.Network(folder / "nodes.csv", links, memberships)


def hide(network, shown, draw):
    known = network.labels.known
    return known[np.random.default_rng(draw).random(len(known)) > shown]


def score(model, probabilities, network, hidden, auc=False):
    """With `auc`, the paper's measure for any number of classes: the AUC of the commonest one."""
    classes, truth = model.classes_.to_numpy(), network.nodes.classes.to_numpy()[network.labels.codes[hidden]]
    if auc or len(classes) == 2:
        commonest = (truth[:, None] == classes).sum(axis=0).argmax()
        return 100 * roc_auc_score(truth == classes[commonest], probabilities[hidden, commonest])
    return 100 * (classes[probabilities[hidden].argmax(axis=1)] == truth).mean()


def show(name, values, digits=1):
    print(f"  {name:26}", *(f"{value:6.{digits}f}" for value in np.atleast_1d(values)), flush=True)


def planted(_data, draws):
    print("100 groups of 30, 85% of links inside. Adjusted Rand index: default, spectral, resolution 1")
    for degree in (6, 10, 20):
        rows = []
        for draw in draws:
            drawn = kw.generate(3000, 1500 * degree, inside=0.85, seed=draw)
            network = drawn.network()
            ways = find_groups(network), find_groups(network, "spectral"), find_groups(network, resolution=1)
            at = network.locate(drawn.truth["id"])
            rows.append([adjusted_rand_score(drawn.truth["group"], found.chosen[at]) for found in ways])
        show(f"mean degree {degree}", np.mean(rows, axis=0), 3)
    print("Mean degree 20, types of 0.9 and 0.1, a fifth shown. Accuracy: lgm, true types. Error in p(class|type)")
    for size in (30, 100, 300):
        rows = []
        for draw in draws:
            drawn = kw.generate(6000, 60_000, types=PURE, group_size=size, seed=draw)
            network = drawn.network()
            hidden = kw.classify(network, "lgm").to_polars().join(drawn.truth, on="id")
            guesses = hidden["predicted"], "c" + hidden["type"].cast(pl.String)
            error = np.abs(kw.LatentGroups(2, soft=0).fit(network).type_classes_.max(axis=1) - 0.9).max()
            rows.append([*((guess == hidden["label"]).mean() for guess in guesses), error])
        show(f"groups of {size}", 100 * np.mean(rows, axis=0))


def parts(data, draws):
    networks = [read(data / name) for name in NETWORKS]
    for shown in (0.05, 0.5):
        print(f"{shown:.0%} of the labels shown: the mean, then each of {', '.join(NETWORKS)}")
        for name, settings in VARIANTS.items():
            scores = [np.mean([within(network, settings, shown, draw) for draw in draws]) for network in networks]
            show(name, [np.mean(scores), *scores])


def within(network, settings, shown, draw):
    visible = network.hiding(hidden := hide(network, shown, draw))
    model = kw.LatentGroups(**settings).fit(visible)
    return score(model, model.predict(visible).probabilities, network, hidden)


def across(data, draws):
    print("A fifth of the new network's labels shown: lgm, published lgm, rdn, rdn's ceiling, guessing")
    twitch = {name: read(data / f"twitch_{name}") for name in ("de", "es", "fr")}
    pairs = {f"twitch {a} to {b}": (twitch[a], twitch[b]) for a, b in permutations(twitch, 2)}
    webkb = read(data / "webkb")
    department = webkb.column("department").to_numpy()
    pairs |= {
        f"webkb to {d}": (webkb.among(department != d), webkb.among(department == d)) for d in np.unique(department)
    }
    for name, (old, new) in pairs.items():
        models = [
            model.fit(old) for model in (kw.LatentGroups(), kw.LatentGroups(published=True), kw.DependencyNetwork())
        ]
        rdn, rows = models[-1], []
        for draw in draws:
            visible = new.hiding(hidden := hide(new, 0.2, draw))
            guesses = [model.predict(visible).probabilities for model in models]
            guesses += [rdn.ceiling(visible, new).probabilities, np.tile(rdn.prior_, (len(new), 1))]
            rows.append([[score(rdn, guess, new, hidden, auc) for guess in guesses] for auc in (True, False)])
        aucs, accuracies = np.mean(rows, axis=0)
        show(f"{name}, AUC", aucs)
        if len(new.classes) > 2:
            show("  accuracy", accuracies)


def missing(data, draws):
    print("A tenth of the links held out. AUC against as many random pairs: lgm, product of degrees")
    for name in ("cora", "fb100_amherst_year", "twitch_es"):
        links = pl.read_csv(data / name / "edges.csv")
        show(name, np.mean([missing_links(data / name / "nodes.csv", links, draw) for draw in draws], axis=0))
    print("A third of an attribute held out. Accuracy: lgm, the commonest value")
    for name, column in (("webkb", "department"), ("pubmed", "year")):
        nodes = pl.read_csv(data / name / "nodes.csv").select("id", "label", truth=pl.format("={}", column))
        show(f"{name} {column}", np.mean([missing_values(nodes, data / name / "edges.csv", d) for d in draws], axis=0))


def missing_links(nodes, links, draw):
    links, count = links.sample(fraction=1, shuffle=True, seed=draw), len(links) // 10
    network, rng = kw.Network(nodes, links[count:]), np.random.default_rng(draw)
    ends = [
        np.r_[network.locate(links[end][:count]), rng.integers(len(network), size=count)]
        for end in ("source", "target")
    ]
    scores = kw.LatentGroups().fit(network).score_links(network, *map(network.ids.gather, ends))
    by_degree = np.prod(network.links.whole.degree[np.array(ends)], axis=0)
    return [100 * roc_auc_score(np.arange(2 * count) < count, guess) for guess in (scores, by_degree)]


def missing_values(nodes, links, draw):
    kept = pl.Series(np.random.default_rng(draw).random(len(nodes)) > 1 / 3)
    network = kw.Network(nodes.with_columns(given=pl.when(kept).then("truth")), links, attributes=["given"])
    filled = kw.LatentGroups().fit(network).fill_in(network).join(nodes, on="id")
    commonest = nodes["truth"].filter(kept).mode()[0]
    return [100 * (filled["truth"] == guess).mean() for guess in (filled["value"], commonest)]


PARTS = {part.__name__: part for part in (planted, parts, across, missing)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    parser.add_argument("--draws", type=int, default=2)
    args = parser.parse_args()
    for name in args.parts:
        PARTS[name](args.data, range(args.draws))


if __name__ == "__main__":
    main()
