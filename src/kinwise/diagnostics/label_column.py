"""Labels of any type as a column of a result."""

import numpy as np
import polars as pl

from kinwise.learning.targets import LabelSets
from kinwise.network import Network


def label_column(network: Network, nodes: np.ndarray) -> pl.Series:
    """Each node's class, its number, or its set's labels joined by a bar. It is null where the label is unknown."""
    labels, names = network.labels, network.nodes.classes
    if labels.type == "class":
        return names.extend_constant(None, 1).gather(labels.codes[nodes]).rename("label")
    rows = labels.rows(nodes)
    column = (
        pl.Series(rows[:, 0]) if labels.type == "number" else LabelSets.fit(labels).columns(names, rows)["predicted"]
    )
    return column.scatter(np.flatnonzero(labels.codes[nodes] < 0), None).rename("label")
