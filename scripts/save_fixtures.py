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

# What the plain fixtures leave out of a file: trees, attributes, kinds, a half-life, and ranking from positives.
RICH = {"auto-rich": lambda: kw.Auto(lean=True, trees=True), "only-positives": lambda: kw.OnlyPositives(positive="yes")}


def network_for(name):
    if name not in RICH:
        return kw.Network(FOLDER / "network" / "nodes.csv", FOLDER / "network" / "links.csv")
    nodes, links, shared = (pl.read_csv(FOLDER / "rich" / f"{table}.csv") for table in ("nodes", "links", "shared"))
    if name == "only-positives":
        nodes = nodes.with_columns(label=pl.when(pl.col("label") == "yes").then("label"))
    return kw.Network(nodes, links, shared, True, ["x", "y", "town"])


def main():
    for name in [*MODELS, *RICH]:
        if not (path := LATEST / f"{name}.kinwise").exists():
            network = network_for(name)
            model = (RICH[name]() if name in RICH else make_model(name)).fit(network)
            model.predict(network).write(path.with_suffix(".csv"))
            model.save(path)
            print(f"Wrote {path.name}, {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
