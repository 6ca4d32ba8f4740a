"""Several tables: how time and memory grow with the rows, and a dated schema beside Featuretools with LightGBM.

python -m benchmarks.several_tables growth [--purchases 50000]
python -m benchmarks.several_tables featuretools [--purchases 300000] [--questions 10000] [--cutoffs second day month]
    [--draws 8] [--peer-python PYTHON]

Each run goes from Parquet files to a file of scores in a process of its own. Featuretools 1.31 needs older
packages than kinwise is tested with, so `--peer-python` names the interpreter of another environment, made with
pip install featuretools "pandas<3" "setuptools<81" lightgbm pyarrow
"""

import argparse
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.suite.measuring import Run, run_kinwise, speedup

START, DAY, MONTHS = datetime(2024, 1, 1), 86_400, 12
TABLES = """
[purchases]
file = "purchases.parquet"
time = "time"
refers = { customer = "customers", product = "products" }
attributes = ["amount", "channel"]

[products]
file = "products.parquet"
id = "id"
attributes = ["price", "kind"]

[customers]
file = "customers.parquet"
id = "id"
attributes = ["age", "plan"]
"""
UNDATED = TABLES + 'label = "label"\n'
DATED = f"""{TABLES}
[questions]
file = "questions.parquet"
id = "id"
label = "label"
time = "time"
label_delay = "30d"
refers = {{ customer = "customers" }}
"""
CUTOFFS = {"second": 1, "day": DAY, "month": 30 * DAY}
# Deep Feature Synthesis two joins deep, with the primitives of a short list, at each question's own cutoff time.
# Each core takes a share of the cutoff times, as with `n_jobs` but without the cost of starting Dask.
PEER = """
import multiprocessing, os, sys, featuretools as ft, lightgbm, pandas as pd
folder, tables, cores = sys.argv[1], ft.EntitySet(), min(len(os.sched_getaffinity(0)), 8)
for name in ("customers", "products", "purchases"):
    rows = pd.read_parquet(f"{folder}/{name}.parquet")
    rows = rows.astype({column: "category" for column in ("plan", "kind", "channel") if column in rows})
    dated = name == "purchases"
    tables.add_dataframe(rows, name, index="id", make_index=dated, time_index="time" if dated else None)
for parent in ("customer", "product"):
    tables.add_relationship(parent + "s", "id", "purchases", parent)
asked = pd.read_parquet(f"{folder}/questions.parquet").rename(columns={"customer": "instance_id", "id": "question"})
features = ft.dfs(
    entityset=tables, target_dataframe_name="customers", max_depth=2, trans_primitives=[], features_only=True,
    agg_primitives=["count", "mean", "sum", "min", "max", "std", "num_unique", "time_since_last"],
)
def share(core):
    own = asked[asked["time"].rank(method="dense") % cores == core]
    return ft.calculate_feature_matrix(features, tables, cutoff_time=own, include_cutoff_time=False)
with multiprocessing.get_context("fork").Pool(cores) as pool:
    x = pd.concat(pool.map(share, range(cores)), ignore_index=True)
ids, labels = x.pop("question"), x.pop("label")
x = x.astype(dict.fromkeys(x.select_dtypes("number"), float) | {"plan": "category"}).rename(columns=x.columns.get_loc)
known = labels.notna()
model = lightgbm.LGBMClassifier(n_estimators=300, learning_rate=0.03, num_leaves=8, verbose=-1)
said = model.fit(x[known], labels[known].astype(int)).predict_proba(x[~known])[:, 1]
pd.DataFrame({"id": ids[~known], "p_1": said}).to_parquet(f"{folder}/out.parquet")
"""


def moments(seconds):
    return pl.Series(seconds.astype(np.int64) * 1_000_000).cast(pl.Duration("us")) + START


def shop(purchases, hub=0.0, draw=0):
    """Customers who buy poor products leave sooner. `hub` is the share of purchases by one customer, of one product."""
    rng = np.random.default_rng(10 * draw)
    customers, products = purchases // 20, purchases // 200
    price, taste = rng.lognormal(3, 1, products), rng.normal(size=customers)
    leaves = rng.exponential(MONTHS * 30 * DAY * np.exp(taste))
    span = np.minimum(leaves, (MONTHS + 1) * 30 * DAY)
    customer = rng.choice(customers, purchases, p=span / span.sum())
    place = np.clip(0.5 + 0.1 * taste[customer] + rng.normal(0, 0.25, purchases), 0, 0.999)
    product = price.argsort()[(place * products).astype(int)]
    for ids in (customer, product):
        ids[rng.random(purchases) < hub] = 0
    tables = {
        "customers": {"id": range(customers), "age": rng.integers(18, 80, customers)},
        "products": {"id": range(products), "price": price, "kind": rng.choice([*"abcdef"], products)},
        "purchases": {"customer": customer, "product": product, "channel": rng.choice(["web", "shop"], purchases)},
    }
    tables["customers"]["plan"] = rng.choice(["free", "paid"], customers)
    tables["purchases"]["amount"] = price[product] * rng.integers(1, 4, purchases)
    tables["purchases"]["time"] = moments(rng.random(purchases) * span[customer])
    return {name: pl.DataFrame(columns) for name, columns in tables.items()}, taste, leaves


def write(folder, schema, tables):
    (folder / "schema.toml").write_text(schema)
    for name, rows in tables.items():
        rows.write_parquet(folder / f"{name}.parquet")


def auc(folder, truth):
    scores = pl.read_parquet(folder / "out.parquet")
    return roc_auc_score(truth[scores["id"].cast(pl.Int64)], scores["p_1"])


def classify(folder, truth):
    run = run_kinwise("classify", folder / "schema.toml", "-o", folder / "out.parquet")
    return run._replace(accuracy=auc(folder, truth))


def growth(folder, purchases):
    print("| Shape | Purchases | Time, memory and AUC | Ten times the rows | Time | Memory |\n" + "| --- " * 6 + "|")
    for shape, hub in (("even", 0.0), ("one parent has 60%", 0.6)):
        runs = []
        for size in (purchases, 10 * purchases):
            tables, taste, _ = shop(size, hub)
            truth = (taste + np.random.default_rng(1).normal(0, 0.5, len(taste)) < -1).astype(int)
            label = pl.when(pl.col("id") % 3 > 0).then(pl.Series(truth))
            write(folder, UNDATED, tables | {"customers": tables["customers"].with_columns(label=label)})
            runs.append(classify(folder, truth))
        small, large = runs
        ratios = f"{speedup(small, large)} | {large.peak / small.peak:.1f}×"
        print(f"| {shape} | {purchases:,} | {small} | {large} | {ratios} |")


def write_questions(folder, purchases, count, step, draw):
    """Will this customer leave within 30 days? Asked of those who are still there, at multiples of `step` seconds."""
    (tables, _, leaves), rng = shop(purchases, draw=draw), np.random.default_rng(10 * draw + 1)
    asked = rng.integers(len(leaves), size=4 * count), rng.integers(60 * DAY, 390 * DAY, 4 * count) // step * step
    customer, seconds = rng.permutation(np.unique(asked, axis=1), axis=1)
    customer, seconds = (column[leaves[customer] > seconds][:count] for column in (customer, seconds))
    truth = (leaves[customer] < seconds + 30 * DAY).astype(int)
    questions = pl.DataFrame({"id": range(len(truth)), "customer": customer, "time": moments(seconds)})
    label = pl.when(pl.col("time") < START + timedelta(days=300)).then(pl.Series(truth))
    write(folder, DATED, tables | {"questions": questions.with_columns(label=label)})
    return truth, len(np.unique(seconds))


def beside_featuretools(folder, purchases, count, cutoffs, draws, python):
    """Featuretools' time goes by the number of different cutoff times, so each spacing of them has a row.

    One draw's AUC is off by about two points, so a cell has the means of several, but for the slowest row.
    """
    print("| Cutoffs by the | Cutoff times | Questions | kinwise | Featuretools and LightGBM | Ratio |")
    print("| --- " * 6 + "|")
    for name in cutoffs:
        runs = []
        for draw in range(1 if name == "second" else draws):
            truth, times = write_questions(folder, purchases, count, CUTOFFS[name], draw)
            own, started = classify(folder, truth), time.perf_counter()
            subprocess.run([python, "-W", "ignore", "-c", PEER, folder], check=True)
            runs.append([(own.seconds, own.accuracy), (time.perf_counter() - started, auc(folder, truth))])
        ours, theirs = (Run(seconds, None, score) for seconds, score in np.mean(runs, axis=0))
        print(f"| {name} | {times:,} | {len(truth):,} | {ours} | {theirs} | {speedup(ours, theirs)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["growth", "featuretools"])
    parser.add_argument("--purchases", type=int)
    parser.add_argument("--questions", type=int, default=10_000)
    parser.add_argument("--cutoffs", nargs="+", choices=CUTOFFS, default=list(CUTOFFS))
    parser.add_argument("--draws", type=int, default=8)
    parser.add_argument("--peer-python", default=sys.executable)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.part == "growth":
            growth(Path(name), args.purchases or 50_000)
        else:
            purchases = args.purchases or 300_000
            beside_featuretools(Path(name), purchases, args.questions, args.cutoffs, args.draws, args.peer_python)


if __name__ == "__main__":
    main()
