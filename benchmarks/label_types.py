"""Numbers and sets of labels on public networks, under the published protocols, and their cost beside classes.

usage: python benchmarks/label_types.py DATA [--model auto] [--draws 3] [--tasks income proteins] [--links 300000]
DATA holds the folders counties, roads_chicago, proteins and blogcatalog. `--links 0` leaves the timing out.

Numbers: 60% of the nodes are shown and 20% scored, at random (Jia and Benson 2020, whose best variant is quoted).
Sets: 90% are shown, and each scored node takes as many labels as it truly has (ProNE, as in CogDL's table).
"""

import argparse
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import f1_score, r2_score

import kinwise as kw

NUMBERS = {
    "income": ("counties", 0.795),
    "education": ("counties", 0.706),
    "unemployment": ("counties", 0.781),
    "election": ("counties", 0.691),
    "flow": ("roads_chicago", 0.719),
}
SETS = {"proteins": 26.32, "blogcatalog": 43.63}


def predicted(folder, label, shown, seed, model, **options):
    """The prediction, and the hidden rows in a random order, with their outputs, `truth` and labelled `neighbours`."""
    nodes = pl.read_csv(folder / "nodes.csv", infer_schema_length=None).sample(fraction=1, shuffle=True, seed=seed)
    count = round(shown * len(nodes))
    staged = nodes.with_columns(pl.when(pl.int_range(pl.len()) < count).then(label).alias(label))
    network = kw.Network(staged, folder / "edges.csv", label=label, **options)
    prediction = kw.classify(network, model)
    hidden = nodes[count:].select("id", truth=label).drop_nulls()
    neighbours = network.neighbour_sum((network.labels.codes >= 0).astype(float), weighted=False)
    hidden = hidden.with_columns(neighbours=neighbours[network.locate(hidden["id"])])
    return prediction, hidden.join(prediction.to_polars().cast({"id": pl.Int64}), "id", maintain_order="left")


def score_numbers(folder, label, seed, model):
    """R², the stated R², and the intervals' coverage overall and in the quarter with the fewest labelled neighbours."""
    others = [name for name in pl.read_csv(folder / "nodes.csv", n_rows=0).columns if name not in ("id", label)]
    prediction, rows = predicted(folder, label, 0.6, seed, model, attributes=others, label_type="number")
    rows = rows.head(len(rows) // 2).with_columns(held=pl.col("truth").is_between("low", "high"))
    thin = rows.sort("neighbours", maintain_order=True).head(len(rows) // 4)
    stated = prediction.model.trust_.expected
    return r2_score(rows["truth"], rows["predicted"]), stated, rows["held"].mean(), thin["held"].mean()


def score_sets(folder, seed, model):
    """Micro-F1 under the protocol, that of the model's own sets, and the stated one."""
    prediction, rows = predicted(folder, "label", 0.9, seed, model, label_type="set")
    names = [column.removeprefix("p_") for column in rows.columns if column.startswith("p_")]
    truth, own = (
        np.column_stack([rows[column].fill_null("").str.split("|").list.contains(name) for name in names])
        for column in ("truth", "predicted")
    )
    ranks = np.argsort(np.argsort(-rows.select(f"p_{name}" for name in names).to_numpy(), kind="stable"))
    given_size = ranks < truth.sum(axis=1, keepdims=True)
    scores = [f1_score(truth, chosen, average="micro") for chosen in (given_size, own)]
    return 100 * np.array([*scores, prediction.model.trust_.expected])


def costs(links, model):
    """Each type beside classes on the same generated network, as the best of three runs on a fresh network."""
    rng = np.random.default_rng(0)
    for label_type, classes in (("number", 2), ("set", 50)):
        drawn = kw.generate(links // 10, links, classes=classes, shown=0.2)
        own = pl.col("label")
        if label_type == "number":
            label = (own == "c1") + pl.Series(rng.normal(size=len(drawn.nodes)))
        else:
            label = own + pl.Series([f"|c{code}" for code in rng.integers(classes, size=len(drawn.nodes))])
        seconds = {"class": np.inf, label_type: np.inf}
        for kind in [*seconds] * 3:
            nodes = drawn.nodes.with_columns(label=own if kind == "class" else label)
            network, start = kw.Network(nodes, drawn.links, label_type=kind), time.perf_counter()
            kw.classify(network, model).to_polars()
            seconds[kind] = min(seconds[kind], time.perf_counter() - start)
        ratio = seconds[label_type] / seconds["class"]
        print(f"{label_type}: {seconds[label_type]:.2f} s, {ratio:.2f} times the time of {classes} classes", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="auto")
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--tasks", nargs="*", choices=[*NUMBERS, *SETS], default=[*NUMBERS, *SETS])
    parser.add_argument("--links", type=int, default=300_000, help="of the generated network that is timed")
    args = parser.parse_args()

    def row(name, published, figures, form):
        print(f"| {name} | {published:{form}} | {' | '.join(f'{figure:{form}}' for figure in figures)} |", flush=True)

    if tasks := [task for task in args.tasks if task in NUMBERS]:
        print(
            "| Number | Published R² | R² | Stated | Coverage | With few labelled neighbours |\n" + "| --- " * 6 + "|"
        )
        found = []
        for task in tasks:
            folder, published = NUMBERS[task]
            runs = [score_numbers(args.data / folder, task, seed, args.model) for seed in range(args.draws)]
            found.append(np.mean(runs, axis=0))
            row(task, published, found[-1], ".3f")
        row("mean", np.mean([NUMBERS[task][1] for task in tasks]), np.mean(found, axis=0), ".3f")
    if tasks := [task for task in args.tasks if task in SETS]:
        print("\n| Sets | Published Micro-F1 | Micro-F1 | Without the true size | Stated |\n" + "| --- " * 5 + "|")
        for task in tasks:
            runs = [score_sets(args.data / task, seed, args.model) for seed in range(args.draws)]
            row(task, SETS[task], np.mean(runs, axis=0), ".2f")
    if args.links:
        costs(args.links, args.model)


if __name__ == "__main__":
    main()
