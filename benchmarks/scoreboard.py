"""Accuracy of `auto` and `shrinkage` beside the peers, as Markdown tables.

usage: python benchmarks/scoreboard.py SCOREBOARD [--job scores|evidence|published] [--suite links|attributes] ...
SCOREBOARD is the folder with `tasks.py`, `score.py` and `peers.csv`, beside the folder `data`.
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw
from kinwise.cli.values import parse_settings
from kinwise.features.registry import FAMILIES

PUBLISHED = ("tolokers", "minesweeper", "chameleon_filtered")


def network_of(data, shown, suite):
    nodes = pl.DataFrame({"id": range(len(shown)), "label": [None if c < 0 else data.classes[c] for c in shown]})
    attributes = (data.columns.columns or data.features) if suite == "attributes" else None
    return kw.Network(nodes.with_columns(*data.columns), data.links, data.memberships, data.directed, attributes)


def predicted(data, shown, suite, model, settings):
    """Probabilities for each node, and the fitted model's own view of its score."""
    prediction = kw.classify(network_of(data, shown, suite), model, **settings)
    rows, probabilities = prediction.to_polars(), np.full((len(shown), len(data.classes)), np.nan)
    probabilities[rows["id"].to_numpy()] = rows.select(f"p_{name}" for name in data.classes).to_numpy()
    return probabilities, prediction.model.trust_


def runs(options, **changes):
    """A row for each task and seed."""
    tasks, score = import_module("tasks"), import_module("score")
    peers = pl.read_csv(options.peers or options.scoreboard / "peers.csv").filter(suite=options.suite)
    rows = []
    for task in peers.sort("score").group_by("dataset", "share").last().sort("dataset", "share").iter_rows(named=True):
        data = tasks.load((options.data or tasks.DATA) / task["dataset"])
        for seed in tasks.SEEDS[: options.seeds]:
            shown = tasks.shown_labels(data, task["share"], seed)
            settings = parse_settings(options.set) | changes
            probabilities, trust = predicted(data, shown, options.suite, options.model, settings)
            ours, error = tasks.score(data, shown, probabilities), score.calibration_error(data, shown, probabilities)
            held = None if np.isnan(trust.expected) else trust.low <= ours / 100 <= trust.high
            rows.append({**task, "ours": ours, "lead": ours - task["score"], "error": error, "held": held})
    return pl.DataFrame(rows)


def scores(options):
    each = runs(options)
    tasks = each.group_by("dataset", "share", "peer", maintain_order=True).agg(pl.mean("ours", "lead"))
    print("| Network | 5% shown | Lead | Best peer | 50% shown | Lead | Best peer |\n" + "| --- " * 7 + "|")
    for (name,), part in tasks.group_by("dataset", maintain_order=True):
        cells = (f"{ours:.1f} | {lead:+.1f} | {peer}" for _, _, peer, ours, lead in part.iter_rows())
        print(f"| `{name}` | {' | '.join(cells)} |")
    print(
        f"\nMean {tasks['ours'].mean():.2f}, lead {tasks['lead'].mean():+.2f}, over a point behind on "
        f"{(tasks['lead'] < -1).sum()} of {len(tasks)}, calibration error {each['error'].mean():.3f}. "
        f"The 95% interval held the score in {each['held'].sum()} of {each['held'].count()} runs."
    )


def accuracy_with_mixed_classes(**settings):
    """On networks of five classes that link by a random table, a case that the scoreboard has little of."""
    found = []
    for seed, (degree, shown) in enumerate([(6, 0.5), (20, 0.1), (20, 0.5), (40, 0.05)] * 4):
        rng = np.random.default_rng(seed)
        truth, table = rng.integers(5, size=3000), rng.dirichlet([0.4] * 5, 5)
        ends, table = rng.integers(3000, size=(36_000 * degree, 2)), table + table.T
        kept = rng.random(len(ends)) < table[*truth[ends].T] / table.max()
        nodes = pl.DataFrame({"id": range(3000), "label": truth}).head(int(3000 * shown))
        links = pl.DataFrame(ends[kept][: 1500 * degree], ["source", "target"])
        rows = kw.classify(kw.Network(nodes, links), **settings).to_polars()
        found.append(np.mean(truth[rows["id"]] == rows["predicted"].to_numpy()))
    return 100 * np.mean(found)


def evidence(options):
    def by_task(**changes):
        return runs(options, **changes).group_by("dataset", "share", maintain_order=True).agg(pl.mean("ours"))

    whole, mixed = by_task(), accuracy_with_mixed_classes()
    kinds = [kind for kind in FAMILIES if kind != "attributes" or options.suite == "attributes"]
    print("| Without | Change in the mean | Largest loss | Mixed classes |\n| --- | --- | --- | --- |")
    for name, changes in {**{kind: {"without": [kind]} for kind in kinds}, "trees": {"trees": False}}.items():
        change = by_task(**changes)["ours"] - whole["ours"]
        dataset, share, _ = whole.row(change.arg_min())
        worst, generated = f"{change.min():+.1f} on `{dataset}`, {share:.0%}", accuracy_with_mixed_classes(**changes)
        print(f"| {name} | {change.mean():+.2f} | {worst} | {generated - mixed:+.2f} |", flush=True)


def published(options):
    """The ten published splits, with the training labels shown and the test labels scored."""
    tasks = import_module("tasks")
    for name in PUBLISHED:
        data, splits = tasks.load(tasks.DATA / name), pl.read_csv(tasks.DATA / name / "splits.csv")
        splits = splits[np.random.default_rng(0).permutation(len(splits))]  # the order that `tasks.load` gives
        found = []
        for part in splits.drop("id"):
            shown = np.where(part == "train", data.truth, -1)
            probabilities, _ = predicted(data, shown, "attributes", options.model, parse_settings(options.set))
            found.append(tasks.score(data, np.where(part == "test", -1, data.truth), probabilities))
        print(f"| `{name}` | {np.mean(found):.1f} ± {np.std(found):.1f} |", flush=True)


def main():
    jobs = {job.__name__: job for job in (scores, evidence, published)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scoreboard", type=Path)
    parser.add_argument("--job", choices=jobs, default="scores")
    parser.add_argument("--suite", choices=("links", "attributes"), default="links")
    parser.add_argument("--model", choices=("auto", "shrinkage"), default="auto")
    parser.add_argument("--set", action="append", default=[], help="a setting of the model, as name=value")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peers", type=Path, help="another table from the scoreboard's peers.py")
    parser.add_argument("--data", type=Path, help="the folder of that table's networks")
    options = parser.parse_args()
    sys.path.insert(0, str(options.scoreboard))
    jobs[options.job](options)


if __name__ == "__main__":
    main()
