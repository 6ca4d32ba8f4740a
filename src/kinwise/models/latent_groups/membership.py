"""Which group each node belongs to: wholly, or in part for a node on a border."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from kinwise.graph.blocks import Block
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.groups.connection import connected_parts
from kinwise.groups.contraction import Graph
from kinwise.groups.local_moves import local_moves
from kinwise.groups.partition import count, counts_by_group, typical_size
from kinwise.groups.planted_partition import likeliest_resolution
from kinwise.models.latent_groups.mean_field import PSEUDO_LINKS, LinkTerms, Rates

# In regrouping, what is left of a link between two nodes that are surely of different classes.
_LEAST_AGREEMENT = 0.1  # not tuned; above 0, so that groups stay connected


@dataclass(frozen=True, eq=False)
class Membership:
    """A group for each row of `base`. With softness `s`, a share `s` of each node goes where its links lead."""

    base: Graph
    group: np.ndarray
    degrees: bool
    attribute_codes: list[tuple[np.ndarray, int]] = field(default_factory=list)  # with each one's number of values

    @cached_property
    def groups(self) -> int:
        return count(self.group)

    @cached_property
    def graph(self) -> Graph:
        return self.base.contracted(self.group)

    @cached_property
    def link_terms(self) -> LinkTerms:
        return LinkTerms.of(self.graph, np.bincount(self.group), self.degrees)

    @cached_property
    def typical_size(self) -> float:
        return typical_size(self.group, self.base.linked)

    @cached_property
    def attribute_counts(self) -> list[np.ndarray]:
        return [counts_by_group(self.group, codes, width) for codes, width in self.attribute_codes]

    def label_counts(self, labels: Labels, soft: float) -> np.ndarray:
        if not soft:
            return counts_by_group(self.group, labels.codes, labels.n_classes).astype(np.float64)
        known, strength = labels.known, self.base.volume[labels.known]
        lent = np.zeros((len(self.base), labels.n_classes))
        lent[known, labels.codes[known]] = np.divide(soft, strength, out=np.zeros(len(known)), where=strength > 0)
        shares = self.base.links.sum(lent)
        shares[known, labels.codes[known]] += 1 - soft * (strength > 0)
        return np.column_stack([np.bincount(self.group, column) for column in shares.T])

    def of_rows(self, by_group: np.ndarray, soft: float, rows: np.ndarray | None = None) -> np.ndarray:
        """Per-group values as per-row values, for all rows or these ascending ones."""
        values = by_group.astype(np.float32).take(self.group, axis=0)
        own = values if rows is None else values[rows]
        if not soft:
            return own
        links = self.base.links if rows is None else self.base.links.only(rows)
        strength = (self.base.links.strength if rows is None else self.base.links.strength[rows])[:, None]
        around = np.divide(links.sum(values), strength, out=own.copy(), where=strength > 0)
        return own + np.float32(soft) * (around - own)

    def regrouped(self, beliefs: np.ndarray, largest: int | None, seed: int) -> "Membership":
        """After local moves in which a link counts for as much as its ends' class probabilities overlap."""
        weighed = Relation(self.base.links.blocks.transform(_by_agreement, np.sqrt(beliefs)), weighted=True)
        graph = replace(self.base, links=weighed, volume=weighed.strength.astype(np.float64))
        group = local_moves(graph, self.group, likeliest_resolution(self.graph), largest=largest, seed=seed)
        return replace(self, group=connected_parts(self.base.links, group))

    def expected_links(self, posterior: np.ndarray, rates: Rates, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The Poisson mean of the links between each of `first` and its partner in `second`."""
        activity = self.base.volume + PSEUDO_LINKS if self.degrees else np.ones(len(self.base))
        share = activity / np.bincount(self.group, activity).take(self.group)
        g, h, terms = self.group[first], self.group[second], self.link_terms
        pairs_inside = np.maximum(1 - np.bincount(self.group, share**2)[g], 1e-12) / 2
        inside = terms.room[g] * (posterior[g] @ rates.within) / pairs_inside
        across = terms.reach[g] * terms.reach[h] * np.einsum("it,it->i", posterior[g] @ rates.between, posterior[h])
        return share[first] * share[second] * np.where(g == h, inside, across) * (first != second)


def _by_agreement(block: Block, roots: np.ndarray) -> Block:
    overlap = np.einsum("ic,ic->i", roots.take(block.row_of_each_link(), axis=0), roots.take(block.indices, axis=0))
    return block._replace(weights=(block.weight_of_each_link() * (_LEAST_AGREEMENT + overlap)).astype(np.float32))
