"""Write the scorers that later releases must still open. Files that exist are left alone."""

import json
from pathlib import Path

import polars as pl

import kinwise as kw
from kinwise.serving.saving import SCORER_VERSION

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "scorers"


def dated():
    drawn = kw.generate_orders(900, fraud=0.15, seed=1)
    network = drawn.network()
    rows = (
        drawn.orders.sort("ts").tail(30).with_columns(pl.col("order_id") + "b", pl.col(pl.Datetime).dt.offset_by("1d"))
    )
    return kw.Auto().fit(network).scorer(network), rows.with_columns(pl.col(pl.Datetime).cast(pl.String)).to_dicts()


def graph():
    network = kw.generate(150, memberships=80, shown=0.5, seed=1).network()
    rows = [{"id": 150 + new, "links": [new, 149 + new], "memberships": [f"e{new}"]} for new in range(10)]
    return kw.Shrinkage().fit(network).scorer(network), rows


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for make in (dated, graph):
        if not (path := FOLDER / f"{make.__name__}-{SCORER_VERSION}.kinwise").exists():
            scorer, rows = make()
            scorer.save(path)
            path.with_suffix(".json").write_text(json.dumps({"rows": rows, "scores": scorer.score(rows).to_dicts()}))
