"""Rings as the rows of a queue, and what holds each one together."""

from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.target import Target
from kinwise.explanation.wording import kind_of, known_among
from kinwise.features.ties import Ties, layers
from kinwise.review.rings import Ring

MOST_NAMED = 200  # members of a ring in one cell


def ring_table(target: Target, rings: list[Ring], members: pl.DataFrame, dated: bool) -> pl.DataFrame:
    """A ring goes by the id of its likeliest member."""
    named = pl.col("id").head(MOST_NAMED).cast(pl.String).str.join(", ")
    table = members.group_by("rank", maintain_order=True).agg(pl.col("id").first(), to_review=pl.len(), members=named)
    return table.select(
        "id",
        "rank",
        pl.Series("score", [ring.score for ring in rings], pl.Float64),
        pl.Series("nodes", [len(ring.nodes) for ring in rings], pl.Int64),
        pl.Series("positives", [int((target.outcomes[ring.nodes] == 1).sum()) for ring in rings], pl.Int64),
        *[pl.Series("joined", [ring.joined for ring in rings], pl.Int64)] * dated,
        pl.col("to_review").cast(pl.Int64),
        "members",
    )


def ring_reasons(target: Target, rings: list[Ring], leaders: pl.Series, of_leaders: list[list[str]]) -> list[list[str]]:
    bonds = _bonds(target, rings)

    def reasons(number: int, ring: Ring, leader: Any) -> list[str]:
        outcomes = target.outcomes[ring.nodes]
        known = known_among(int((outcomes == 1).sum()), int((outcomes >= 0).sum()), target)
        growth = "it is new" if ring.joined == len(ring.nodes) else f"{ring.joined} joined it"
        return [
            f"a ring of {len(ring.nodes):,}; {known}",
            *[f"{growth} since the given date"] * (ring.joined is not None),
            *bonds.get(number, []),
            f"for its likeliest member, {leader}: {of_leaders[number][0]}",
        ]

    return [reasons(number, ring, leaders[number]) for number, ring in enumerate(rings)]


def _bonds(target: Target, rings: list[Ring]) -> dict[int, list[str]]:
    """For each ring, the entity that many of its members share and few outsiders do."""
    network, ring_of = target.network, np.full(len(target.network), -1)
    for number, ring in enumerate(rings):
        ring_of[ring.nodes] = number
    ties = Ties.of(network, np.flatnonzero(ring_of >= 0))
    columns = {"ring": ring_of[ties.nodes[ties.owner]], "relation": ties.relation, "entity": ties.column}
    shared = pl.DataFrame({**columns, "size": network.links.whole.degree[ties.vertex]})
    shared = shared.filter(ties.vertex >= len(network)).group_by(pl.all()).len().filter(pl.col("len") > 1)
    best = shared.sort(pl.col("len") ** 2 / pl.col("size"), "relation", "entity").unique("ring", keep="last")
    bonds = {}
    for number, relation, entity, size, inside in best.iter_rows():
        layer = layers(network)[relation]
        assert layer.entities is not None
        outside = f"and {size - inside:,} outside it" if size > inside else "alone"
        bonds[number] = [
            f"{kind_of(layer.name)} {layer.entities[entity]} is shared by {inside:,} of its members {outside}"
        ]
    return bonds
