"""Exact counts of the labelled pairs one step apart, in the whole network and inside its parts.

Directions and weights are ignored. Linked nodes are one pair, and co-members are one for each entity that they share.
Tables count each pair both ways.
"""

import numpy as np
import polars as pl

from kinwise.diagnostics.coefficients import contingency_coefficient, corrected
from kinwise.graph.labels import UNKNOWN, Labels
from kinwise.graph.relation import Relation
from kinwise.network import Network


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
    coefficient = pl.Series(corrected(concentration, np.maximum(sums["side"].to_numpy(), 2)))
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
