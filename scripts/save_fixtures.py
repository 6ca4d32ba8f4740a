"""Save a small file of each registered model that has none yet, with the probabilities that it gives.

usage: python scripts/save_fixtures.py
Files that exist are left alone: every later version must open them.
"""

from pathlib import Path

import polars as pl

import kinwise as kw
from kinwise.models.registry import MODELS, make_model

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "models"  # format 1, and the networks
LATEST = FOLDER / "format-2"

# What the plain fixtures leave out of a file, such as trees, attributes, kinds, a half-life and other types of label.
RICH = {
    "auto-rich": lambda: kw.Auto(lean=True, trees=True),
    "only-positives": lambda: kw.OnlyPositives(positive="yes"),
    **dict.fromkeys(("auto-text", "auto-number", "auto-set", "auto-tables", "auto-dated"), kw.Auto),
    **dict.fromkeys(("grf-number", "grf-set"), kw.GaussianField),
}


def network_for(name):
    if name not in RICH:
        return kw.Network(FOLDER / "network" / "nodes.csv", FOLDER / "network" / "links.csv")
    nodes, links, shared = (pl.read_csv(FOLDER / "rich" / f"{table}.csv") for table in ("nodes", "links", "shared"))
    label, x, kind = pl.col("label"), pl.col("x"), name.partition("-")[2]
    if name == "only-positives":
        nodes = nodes.with_columns(label=pl.when(label == "yes").then("label"))
    if kind == "text":
        words = pl.format("an order of item{} from {} in week{}", pl.col("id") % 7, "town", pl.col("id") % 5)
        return kw.Network(nodes.with_columns(note=words), links.drop("time"), attributes=["x", "note"])
    if kind == "number":
        amount = ((label == "yes") + x).clip(0)
        return kw.Network(nodes.with_columns(label=amount), links, attributes=["x", "y"], label_type="number")
    if kind == "set":
        tags = label + pl.when(x > 0).then(pl.lit("|large")).otherwise(pl.lit(""))
        return kw.Network(nodes.with_columns(label=tags), links, label_type="set")
    if kind == "tables":
        amounts = links.join(nodes, left_on="source", right_on="id", maintain_order="left")
        amounts = amounts.select("source", "target", amount=(label == "yes").fill_null(False) * 2 + x)
        return kw.Network(nodes, amounts, directed=True, link_attributes=["amount"])
    if kind == "dated":
        return dated_schema(nodes, links.with_row_index("order"))
    return kw.Network(nodes, links, shared, True, ["x", "y", "town"])


def dated_schema(nodes, links):
    """Items take their times from their orders, and look up their products."""
    questions = nodes.select("id", "label", customer="id", day=pl.col("id") + 50)
    target = {"id": "id", "label": "label", "time": "day", "label_delay": 2, "shared": ["customer"]}
    items = links.join(nodes, left_on="source", right_on="id", maintain_order="left")
    product = pl.col("target") % 10 + 8 * (pl.col("label") == "yes").fill_null(pl.col("x") > 0)
    items = items.select("order", customer="source", product=product)
    return kw.Network.from_schema(
        {
            "questions": {"file": questions, **target},
            "orders": {"file": links.select(id="order", day=pl.col("order") % 80), "id": "id", "time": "day"},
            "items": {"file": items, "refers": {"order": "orders", "product": "products"}, "shared": ["customer"]},
            "products": {"file": nodes.select("id", price="id"), "id": "id", "attributes": ["price"]},
        }
    )


def main():
    LATEST.mkdir(exist_ok=True)
    for name in [*MODELS, *RICH]:
        if not (path := LATEST / f"{name}.kinwise").exists():
            network = network_for(name)
            model = (RICH[name]() if name in RICH else make_model(name)).fit(network)
            model.predict(network).write(path.with_suffix(".csv"))
            model.save(path)
            print(f"Wrote {path.name}, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
