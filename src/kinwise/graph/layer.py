"""One kind of link or membership: its rows as read, and the relations made from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from kinwise.graph import blocks as row_blocks
from kinwise.graph.blocks import Blocks
from kinwise.graph.relation import Relation


@dataclass(frozen=True, eq=False)
class Layer:
    """`forward` has a row per node. `backward` is its transpose, or None when the links are undirected.

    Dated layers keep their repeated rows, so that a cut by date comes before they are merged.
    """

    kind: str | None
    forward: Blocks
    backward: Blocks | None
    weighted: bool
    dated: bool
    entities: pl.Series | None = None  # a membership's entities, one per column
    entity_keys: np.ndarray | None = None
    half_life: float | None = None  # in seconds

    @property
    def name(self) -> str:
        if self.entities is not None:
            return "shared entities" if self.kind is None else f"shared {self.kind}"
        return "links" if self.kind is None else f"{self.kind} links"

    @cached_property
    def period(self) -> tuple[float, float]:
        """The earliest and latest time of a link."""
        times = np.array(self.forward.map(row_blocks.link_times))
        return float(np.fmin.reduce(times[:, 0])), float(np.fmax.reduce(times[:, 1]))

    @cached_property
    def relations(self) -> tuple[Relation, ...]:
        """One relation, or outgoing and incoming for directed links. Weights are scaled to a mean of 1."""
        fading = self.dated and self.half_life is not None
        weighted = self.weighted or fading
        sides = [side for side in (self.forward, self.backward) if side is not None]
        if self.dated:
            sides = [side.transform(row_blocks.merge_repeats, self.period[1], self.half_life) for side in sides]
        if weighted:
            links = sum(int(sizes.sum()) for sizes in sides[0].map(row_blocks.row_sizes))
            total = float(np.concatenate(sides[0].map(row_blocks.row_weights)).sum())
            sides = [side.transform(row_blocks.in_units, total / links if links else 1.0) for side in sides]
        if self.backward is None:
            return (Relation(sides[0], self.name, weighted=weighted),)
        if self.entities is not None:
            members = Relation(sides[1], f"members of {self.name}", weighted=weighted)
            return (Relation(sides[0], self.name, weighted=weighted, is_membership=True).paired_with(members),)
        incoming = Relation(sides[1], f"incoming {self.name}", weighted=weighted)
        return Relation(sides[0], f"outgoing {self.name}", weighted=weighted).paired_with(incoming), incoming

    @property
    def size(self) -> int:
        """The number of distinct links or memberships."""
        entries = int(self.relations[0].degree.sum(dtype=np.int64))
        return entries // 2 if self.backward is None else entries

    def merged_unless_dated(self) -> Self:
        """What to keep of a layer that was just read."""
        if self.dated:
            return self
        backward = self.backward and self.backward.transform(row_blocks.merge_repeats)
        return replace(self, forward=self.forward.transform(row_blocks.merge_repeats), backward=backward)

    def until(self, moment: float) -> Self:
        if not self.dated:
            return self
        backward = self.backward and self.backward.transform(row_blocks.until, moment)
        return replace(self, forward=self.forward.transform(row_blocks.until, moment), backward=backward)

    def without(self, nodes: np.ndarray) -> Self:
        """Without the ties of the nodes that are marked true. All nodes and entities keep their numbers."""
        columns = nodes if self.entities is None else np.zeros(len(self.entities), bool)
        backward = self.backward and self.backward.transform(row_blocks.without, columns, nodes)
        return replace(self, forward=self.forward.transform(row_blocks.without, nodes, columns), backward=backward)

    def among(self, kept: np.ndarray) -> Self:
        """Only the nodes where `kept` is true, and the entities that still have a member."""
        columns, layer = kept, self
        if self.entities is not None and self.entity_keys is not None:
            columns = self.relations[0].back.sum(kept) > 0
            layer = replace(self, entities=self.entities.filter(columns), entity_keys=self.entity_keys[columns])
        backward = self.backward and _restricted(self.backward, columns, kept)
        return replace(layer, forward=_restricted(self.forward, kept, columns), backward=backward)


def _restricted(blocks: Blocks, rows: np.ndarray, columns: np.ndarray) -> Blocks:
    new_column = np.where(columns, np.cumsum(columns) - 1, -1).astype(np.int32)
    shape = (int(rows.sum()), int(columns.sum()))
    return blocks.transform(row_blocks.restrict, np.flatnonzero(rows), new_column, shape=shape)
