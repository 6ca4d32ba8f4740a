"""Labelling by `suggest` against labelling at random, round after round from the same start.

usage: python -m benchmarks.review_suggest DATA [NETWORK ...] [--repeats 28] [--chart curves.svg]
Both are scored on the same 40% of the nodes, which neither may label: AUC for two classes, accuracy for more.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

import kinwise as kw
from benchmarks.review_data import Case, show

NETWORKS = [
    *("airports_usa", "chameleon_filtered", "cora", "email_eu_core", "fb100_amherst_gender", "fb100_amherst_year"),
    *("github", "imdb_netkit", "movies", "polblogs", "pubmed", "reddit_banned", "tolokers", "twitch_de", "webkb"),
    "weibo",
]
# These cost most and vary least, so they get a seventh of the repeats.
LARGE = {"github", "pubmed", "tolokers", "twitch_de", "weibo"}
START, ROUNDS, SCORED = 0.02, 3, 0.4
BATCH, LARGEST_BATCH = 0.03, 200


def score(case, prediction, scored):
    truth = np.array([prediction.classes.index_of(name) for name in case.full.classes])[case.truth[scored]]
    chances = prediction.probabilities[scored]
    return 100 * (roc_auc_score(truth, chances[:, 1]) if chances.shape[1] == 2 else np.mean(chances.argmax(1) == truth))


def curves(case, seed):
    rng, start = np.random.default_rng([seed, 1]), case.draw(START, seed)
    scored = (rng.random(len(start)) < SCORED) & ~start & (case.truth >= 0)
    barred, batch = scored | (case.truth < 0), min(round(BATCH * len(start)), LARGEST_BATCH)
    ways = {
        "suggest": lambda prediction, _: case.full.locate(
            kw.suggest(prediction, batch, exclude=case.ids(barred)).table["id"]
        ),
        "random": lambda _, shown: rng.choice(np.flatnonzero(~barred & ~shown), batch, replace=False),
    }
    first = kw.classify(case.showing(start))
    for way, choose in ways.items():
        shown, prediction = start.copy(), first
        for turn in range(ROUNDS + 1):
            if turn:
                shown[choose(prediction, shown)] = True
                prediction = kw.classify(case.showing(shown))
            row = {"network": case.name, "seed": seed, "round": turn, "labels": int(shown.sum())}
            yield row | {"way": way, "score": score(case, prediction, scored)}


def draw(means, path):
    panels = means.partition_by("network", maintain_order=True)
    figure = Figure((10, 2 * -(-len(panels) // 4)), layout="constrained")
    for place, rows in enumerate(panels, 1):
        axes = figure.add_subplot(-(-len(panels) // 4), 4, place)
        for way, colour in (("suggest", "#e8833a"), ("random", "#2a78c4")):
            axes.plot(rows["labels"], rows[way], "o-", color=colour, label=way, markersize=3)
        axes.set_title(rows["network"][0], fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    figure.supxlabel("labels known")
    figure.supylabel("AUC or accuracy, in points")
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    parser.add_argument("--repeats", type=int, default=28)
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()

    seeds = {name: range(max(args.repeats // 7, 2) if name in LARGE else args.repeats) for name in args.networks}
    cases = (Case.read(args.data, name) for name in args.networks)
    rows = pl.DataFrame([row for case in cases for seed in seeds[case.name] for row in curves(case, seed)])
    table = rows.pivot("way", values="score").with_columns(lead=pl.col("suggest") - pl.col("random"))
    leads = table.filter(pl.col("round") > 0).group_by("network", "seed", maintain_order=True).mean()
    error = pl.col("lead").std() / pl.len().sqrt()
    leads = leads.group_by("network", maintain_order=True).agg(pl.col("suggest", "random", "lead").mean(), error=error)
    means = table.group_by("network", "round", maintain_order=True).mean()
    show(leads, 1)
    show(means.group_by("round", maintain_order=True).agg(pl.col("suggest", "random", "lead").mean()), 2)
    overall = (leads["error"] ** 2).sum() ** 0.5 / len(leads)
    print(f"mean lead {leads['lead'].mean():+.2f} points, standard error {overall:.2f}")
    if args.chart:
        draw(means, args.chart)


if __name__ == "__main__":
    main()
