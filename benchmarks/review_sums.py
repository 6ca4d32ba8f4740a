"""How closely contributions sum to the score, and a reloaded model repeats its probabilities.

usage: python -m benchmarks.review_sums DATA
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw
from benchmarks.review_data import FRAUD, Case, show
from kinwise.explanation.causes import causes, ties_of
from kinwise.models.registry import MODELS

NETWORKS = {**FRAUD, "movies": "high_gross"}
ATTRIBUTES = {"movies": ["year", "genre", "country"]}
NODES = 30


def sum_gaps(prediction, positive):
    """In the table, and before its starting point takes up what float32 rounds away. Over the whole ranking."""
    queue = kw.queue(prediction, positive, 1)
    target, rows = queue.target, prediction.rows
    nodes = np.sort(rows[np.argsort(target.scores[rows])][np.linspace(0, len(rows) - 1, NODES).astype(int)])
    tables = [prediction.explain(id_, positive).table for id_ in target.network.ids.gather(nodes)]
    raw = causes(target, ties_of(target, nodes))[0].group_by("node").agg(pl.col("contribution").sum()).sort("node")
    sums = {"table": [table["contribution"].sum() for table in tables], "before rounding": raw["contribution"]}
    return {name: f"{np.abs(np.array(x) - target.scores[nodes]).max():.0e}" for name, x in sums.items()}


def reload_gap(prediction):
    with tempfile.TemporaryDirectory() as folder:
        prediction.model.save(path := Path(folder, "model.kinwise"))
        again = kw.load(path).predict(prediction.network)
    return float(np.abs(again.probabilities - prediction.probabilities)[prediction.rows].max())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rows = parser.parse_args().data, []
    for name, positive in NETWORKS.items():
        case = Case.read(data, name, ATTRIBUTES.get(name))
        shown = case.draw(0.5, 0)
        for known, mask in (("both", shown), ("positives", shown & case.is_class(positive))):
            prediction = kw.classify(case.showing(mask), positive=positive, trees=True)
            trees = getattr(prediction.model, "fitted_", prediction.model).ensemble_.forest is not None
            row = {"network": name, "known": known, "trees": trees, **sum_gaps(prediction, positive)}
            rows.append(row | {"reloaded": f"{reload_gap(prediction):.0e}"})
    show(pl.DataFrame(rows))
    network = Case.read(data, "bitcoin_otc").full
    print(f"every model, reloaded, on bitcoin_otc: {max(reload_gap(kw.classify(network, m)) for m in MODELS):.0e}")


if __name__ == "__main__":
    main()
