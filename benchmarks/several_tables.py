"""Several tables: how time and memory grow with the rows, and a dated schema beside Featuretools with LightGBM.

python -m benchmarks.several_tables growth [--purchases 50000]
python -m benchmarks.several_tables featuretools [--purchases 100000] [--peer-python PYTHON]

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
# Deep Feature Synthesis two joins deep, with the primitives of a short list, at each question's own cutoff time.
PEER = """
import sys, featuretools as ft, lightgbm, pandas as pd
folder, tables = sys.argv[1], ft.EntitySet()
for name in ("customers", "products", "purchases"):
    rows = pd.read_parquet(f"{folder}/{name}.parquet")
    rows = rows.astype({column: "category" for column in ("plan", "kind", "channel") if column in rows})
    dated = name == "purchases"
    tables.add_dataframe(rows, name, index="id", make_index=dated, time_index="time" if dated else None)
for parent in ("customer", "product"):
    tables.add_relationship(parent + "s", "id", "purchases", parent)
asked = pd.read_parquet(f"{folder}/questions.parquet").sort_values(["time", "customer"], ignore_index=True)
x, _ = ft.dfs(
    entityset=tables, target_dataframe_name="customers", max_depth=2, trans_primitives=[], include_cutoff_time=False,
    agg_primitives=["count", "mean", "sum", "min", "max", "std", "num_unique", "time_since_last"],
    cutoff_time=asked[["customer", "time"]].rename(columns={"customer": "instance_id"}),
)
x, known = x.select_dtypes("number").astype(float).to_numpy(), asked["label"].notna().to_numpy()
model = lightgbm.LGBMClassifier(n_estimators=300, learning_rate=0.03, num_leaves=8, verbose=-1)
said = model.fit(x[known], asked["label"][known]).predict_proba(x[~known])[:, 1]
pd.DataFrame({"id": asked["id"][~known], "p_1": said}).to_parquet(f"{folder}/out.parquet")
"""


def moments(seconds):
    return pl.Series(seconds.astype(np.int64) * 1_000_000).cast(pl.Duration("us")) + START


def shop(purchases, hub=0.0):
    """Customers who buy poor products leave sooner. `hub` is the share of purchases by one customer, of one product."""
    rng = np.random.default_rng(0)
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


def beside_featuretools(folder, purchases, python):
    """Will a customer have left within 30 days? Asked of all at the start of each month, and then at any moment."""
    tables, _, leaves = shop(purchases)
    rng = np.random.default_rng(1)
    print("| Cutoff times | Questions | kinwise | Featuretools and LightGBM | Ratio |\n" + "| --- " * 5 + "|")
    for name, count, step in (("monthly", 4 * len(leaves), 30 * DAY), ("one for each row", len(leaves) // 8, 1)):
        asked = rng.integers(len(leaves), size=count), rng.integers(60 * DAY, 390 * DAY, count) // step * step
        customer, seconds = np.unique(asked, axis=1)
        truth = (leaves[customer] < seconds + 30 * DAY).astype(int)
        questions = pl.DataFrame({"id": range(len(truth)), "customer": customer, "time": moments(seconds)})
        label = pl.when(pl.col("time") < START + timedelta(days=330)).then(pl.Series(truth))
        write(folder, DATED, tables | {"questions": questions.with_columns(label=label)})
        ours, started = classify(folder, truth), time.perf_counter()
        subprocess.run([python, "-W", "ignore", "-c", PEER, folder], check=True)
        theirs = Run(time.perf_counter() - started, None, auc(folder, truth))
        print(f"| {name} | {len(truth):,} | {ours} | {theirs} | {speedup(ours, theirs)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["growth", "featuretools"])
    parser.add_argument("--purchases", type=int)
    parser.add_argument("--peer-python", default=sys.executable)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.part == "growth":
            growth(Path(name), args.purchases or 50_000)
        else:
            beside_featuretools(Path(name), args.purchases or 100_000, args.peer_python)


if __name__ == "__main__":
    main()
