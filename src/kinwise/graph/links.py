"""All the links of a network, and whatever has been worked out from them alone."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from kinwise.caching import cached_on
from kinwise.graph import blocks as row_blocks
from kinwise.graph.blocks import LocalBlocks, Pairs, from_pairs
from kinwise.graph.layer import Layer
from kinwise.graph.relation import Relation, merged_as_float32
from kinwise.graph.tempering import Tempering

Powers = tuple[tuple[str, float], ...]  # by the id of a layer's first relation


class Links:
    """Networks that differ only in their labels share one of these."""

    def __init__(self, layers: Iterable[Layer], keys: np.ndarray, powers: Powers = ()) -> None:
        self.layers = tuple(sorted((layer for layer in layers if layer.size), key=lambda layer: layer.name))
        self.relations = tuple(relation for layer in self.layers for relation in layer.relations)
        self._keys, self.powers = keys, powers
        self.by_id = {relation.id: relation for relation in self.relations}

    def __reduce__(self) -> tuple[Any, ...]:
        return Links, (self.layers, self._keys, self.powers)

    @cached_on(lambda links: links, 1)
    def faded(self, half_life: float) -> "Links":
        layers = (replace(layer, half_life=half_life) if layer.dated else layer for layer in self.layers)
        return Links(layers, self._keys, self.powers)

    @cached_on(lambda links: links, 3)
    def tempered(self, powers: Powers) -> "Links":
        """The same relations, whose weights are raised to these powers where all kinds are pooled."""
        return Links(self.layers, self._keys, powers)

    def until(self, moment: float, later: np.ndarray) -> "Links":
        """Without the ties made after `moment`, and those of the nodes that are marked `later`."""
        return Links((layer.until(moment).without(later) for layer in self.layers), self._keys, self.powers)

    @cached_property
    def temperings(self) -> dict[str, Tempering]:
        """By relation, for those that have one."""
        powers, found = dict(self.powers), dict[str, Tempering]()
        for first, *others in (layer.relations for layer in self.layers):
            if first.weighted and first.id in powers:
                found |= dict.fromkeys((r.id for r in (first, *others)), Tempering.fit(first, powers[first.id]))
        return found

    @cached_property
    def pooled(self) -> tuple[Relation, ...]:
        """`relations` with their weights tempered, as `whole` joins them."""
        pooled: list[Relation] = []
        for first, *others in (layer.relations for layer in self.layers):
            own = self.temperings[first.id].relation(first) if first.id in self.temperings else first
            pooled += [own, own.back][: 1 + len(others)]
        return tuple(pooled)

    @property
    def is_local(self) -> bool:
        """Whether the links are in this process's memory."""
        return all(isinstance(layer.forward, LocalBlocks) for layer in self.layers)

    @property
    def linked(self) -> np.ndarray:
        """Whether each node has a link or a membership."""
        return sum((relation.degree for relation in self.relations), np.zeros(len(self._keys), np.int32)) > 0

    @property
    def vertex_keys(self) -> np.ndarray:
        """The key of each row of `whole`."""
        return np.concatenate(
            [self._keys, *(layer.entity_keys for layer in self.layers if layer.entity_keys is not None)]
        )

    @cached_property
    def whole(self) -> Relation:
        """Every kind and direction as one symmetric relation. Its rows are the nodes, then each layer's entities."""
        size = len(self._keys)
        if not self.relations:
            nothing = np.empty(0, np.int32)
            return Relation(from_pairs([Pairs(nothing, nothing)], (size, size)), weighted=False)
        if len(self.relations) == 1 and not self.relations[0].is_membership:
            return self.pooled[0]
        sources = []
        for relation in self.pooled:
            if relation.is_membership:
                sources += [(relation.blocks, 0, size), (relation.back.blocks, size, 0)]
                size += relation.shape[1]
            else:
                sources.append((relation.blocks, 0, 0))
        regroup = self.relations[0].blocks.regroup
        # Unless two relations can link the same pair, no weight is over 1, and every pass can do without them.
        if sum(not r.is_membership for r in self.pooled) < 2 and not any(r.weighted for r in self.pooled):
            return Relation(regroup(row_blocks.as_plain_pairs, sources, (size, size)), "all links", weighted=False)
        raw = regroup(row_blocks.as_pairs, sources, (size, size))
        return Relation(raw.transform(merged_as_float32), "all links", weighted=True)
