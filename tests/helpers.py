"""Small networks in the notation `a-b` (link), `a>b` (directed), `a-b:3` (weight), `a=A` (label), `z` (lone node)."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kinwise as kw
from kinwise.cli import main

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real networks are not beside the checkout")


def sketch(text, **options):
    labels, links = {}, []
    for word in text.split():
        if "=" in word:
            *ids, label = word.split("=")
            labels.update(dict.fromkeys(ids, label))
        elif "-" in word or ">" in word:
            ends, _, weight = word.partition(":")
            links.append((*ends.replace(">", "-").split("-"), float(weight or 1)))
        else:
            labels.setdefault(word, None)
    nodes = pl.DataFrame(list(labels.items()), {"id": pl.String, "label": pl.String}, orient="row")
    table = pl.DataFrame(links, {"source": pl.String, "target": pl.String, "weight": pl.Float64}, orient="row")
    return kw.Network(nodes, table if ":" in text else table.drop("weight"), directed=">" in text, **options)


def by_id(prediction):
    """`{id: {column: value}}` of a prediction's table."""
    return {row["id"]: row for row in prediction.to_polars().iter_rows(named=True)}


def probabilities(prediction):
    """The probability columns, with the rows sorted by id."""
    return prediction.to_polars().sort("id").select("^p_.*$").to_numpy()


def dense(relation):
    return relation.sum(np.eye(relation.shape[1]))


def accuracy(prediction, truth):
    rows = prediction.to_polars().join(truth, on="id")
    return (rows["predicted"] == rows["label"]).mean()


def run(capsys, *arguments):
    """Run the command line in this process: (status, standard output, standard error)."""
    status = main([str(argument) for argument in arguments])
    return status, *capsys.readouterr()
