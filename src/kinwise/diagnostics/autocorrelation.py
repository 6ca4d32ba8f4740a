"""Relational autocorrelation (Jensen and Neville 2002): the association between the labels of linked nodes.

Directions and weights are ignored. Linked nodes are one pair, and co-members are one for each entity that they share.
Contingency tables count each pair both ways.
"""

import numpy as np
import polars as pl

from kinwise.graph.labels import UNKNOWN, Labels
from kinwise.graph.relation import Relation
from kinwise.network import Network


def contingency_coefficient(table: np.ndarray, sampled: bool = False) -> float:
    """Pearson's corrected contingency coefficient, from 0 to 1. NaN unless two classes occur on each side.

    If the table counts a sample of the pairs, each both ways, this estimates the coefficient of them all.

    >>> contingency_coefficient(np.array([[2, 0], [0, 2]]))
    1.0
    """
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    side = int(min(np.count_nonzero(rows), np.count_nonzero(columns)))
    if side < 2:
        return float("nan")
    row, column = table.nonzero()
    cells = table[row, column].astype(np.float64)
    # Each pair is left out of its own cell and margins, which removes the upward bias of a sample with many classes.
    own = sampled * (1 + (row == column))
    expected = np.maximum((rows[row] - own) * (columns[column] - own.astype(float)), 1)
    concentration = (cells * (cells - own) / expected).sum() * (1 - 2 * sampled / rows.sum())
    return float(_from_concentration(np.maximum(concentration, 1), side))


def _from_concentration(concentration: np.ndarray, side: np.ndarray | int) -> np.ndarray:
    """The coefficient from `concentration`, the sum of cell² / (row total · column total), which is 1 + χ² / pairs."""
    return np.sqrt(np.clip((1 - 1 / concentration) * side / (side - 1), 0, 1))


def adjusted_homophily(table: np.ndarray) -> float:
    """Newman's (2003) assortativity: the share of pairs that agree, rescaled so that chance is 0 and all is 1."""
    if np.count_nonzero(ends := table.sum(axis=1)) < 2:
        return float("nan")
    chance = ((ends / ends.sum()) ** 2).sum()
    return float((np.trace(table) / ends.sum() - chance) / (1 - chance))


def autocorrelation(network: Network) -> float:
    """Pearson's corrected contingency coefficient over the linked, labelled pairs. NaN where it is undefined."""
    return contingency_coefficient(pair_table(network.links.whole.plain, network.labels))


def pair_table(whole: Relation, labels: Labels) -> np.ndarray:
    """`table[a, b]`: the number of steps from a node labelled `a` to one labelled `b`."""
    nodes, classes = len(labels.codes), labels.n_classes
    if not classes:
        return np.zeros((0, 0))
    counts = whole.count(vertex_values(whole, labels.codes, UNKNOWN), classes)
    known = labels.known
    table = np.stack([np.bincount(labels.codes[known], column, classes) for column in counts[known].T], axis=1)
    members = counts[nodes:].astype(np.float64)
    return table + members.T @ members - np.diag(members.sum(axis=0))


def vertex_values(whole: Relation, values: np.ndarray, for_entities: float) -> np.ndarray:
    """Per-node values, lengthened to one for each row of `whole`."""
    return np.pad(values, (0, whole.shape[0] - len(values)), constant_values=for_entities)


def local_autocorrelation(network: Network, part: np.ndarray) -> pl.DataFrame:
    """A row per part with a labelled pair inside it: `part`, `pairs`, `agreement` and `autocorrelation`.

    `agreement` is the share of the pairs that are of one class. `autocorrelation` is null where only one class occurs.
    Nodes whose part is negative are left out.
    """
    count = pl.col("count")
    cells = _cells(network, part).sort("part", "a", "b")
    sums = cells.group_by("part", maintain_order=True).agg(
        pairs=count.sum() // 2,
        agreement=count.filter(pl.col("a") == pl.col("b")).sum() / count.sum(),
        side=pl.col("a").n_unique(),
    )
    shares = cells.select("part", share=count / count.sum().over("part", "a") * count / count.sum().over("part", "b"))
    concentration = shares.group_by("part", maintain_order=True).sum()["share"].to_numpy()
    coefficient = pl.Series(_from_concentration(concentration, np.maximum(sums["side"].to_numpy(), 2)))
    return sums.with_columns(autocorrelation=pl.when(pl.col("side") > 1).then(coefficient)).drop("side")


def _cells(network: Network, part: np.ndarray) -> pl.DataFrame:
    """The filled cells of every part's table: `part`, `a`, `b`, `count`."""
    whole, codes = network.links.whole.plain, network.labels.codes
    part = np.where(codes >= 0, part, -1)
    rows = np.flatnonzero(part >= 0)
    block = whole.rows(rows)
    near, far = np.repeat(rows, np.diff(block.indptr)), block.indices
    inside, shared = part[near] == vertex_values(whole, part, -1)[far], far >= len(network)
    links = pl.DataFrame({"part": part[near[inside]], "a": codes[near[inside]], "b": codes[far[inside]]})
    members = pl.DataFrame({"part": part[near[shared]], "a": codes[near[shared]], "entity": far[shared]})
    members = members.group_by("part", "entity", "a").agg(n=pl.len().cast(pl.Int64))
    co_members = members.join(members.rename({"a": "b", "n": "m"}), on=["part", "entity"]).select(
        "part", "a", "b", count=pl.col("n") * (pl.col("m") - (pl.col("a") == pl.col("b")))
    )
    cells = pl.concat([links.with_columns(count=pl.lit(1, pl.Int64)), co_members])
    return cells.group_by("part", "a", "b").sum().filter(pl.col("count") > 0)
