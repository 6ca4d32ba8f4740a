"""A fitted stack applied to one network: outputs for any query, and what each feature adds to them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.features.base import BASE, COMBINATION, Feature, Observed, Trait, TreeColumns
from kinwise.features.counts import labelled_ties
from kinwise.features.query import NodeQuery, Query
from kinwise.features.ties import Ties
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import row_sums, rowwise, softmax
from kinwise.kernels.threads import over_rows, serial_blas
from kinwise.learning.targets import Target
from kinwise.network import Network
from kinwise.progress import track
from kinwise.stacking import residual_trees
from kinwise.stacking.ensemble import Ensemble
from kinwise.stacking.hold_out import taught_labels

MOST_TREE_INPUTS = 20_000_000  # values held at once
ROWS_FOR_TREES = 2_048  # so that their inputs stay in the cache
TOGETHER = "all evidence together"

Built = tuple[Feature, Any]
Parts = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Shares:
    """Two ways to add up to each node's score: `by_feature`, or `by_trait` and its ties' entries of `by_tie`."""

    by_tie: np.ndarray
    by_trait: dict[Trait, Any] = field(default_factory=lambda: defaultdict(float))
    by_feature: dict[tuple[str, str], Any] = field(default_factory=lambda: defaultdict(float))


@dataclass(eq=False)
class Scoring:
    """`network` has its links reweighted as the ensemble asks."""

    ensemble: Ensemble
    target: Target
    classes: pl.Series
    network: Network
    labels: Labels

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Scoring, (self.ensemble, self.target, self.classes, self.network, self.labels)

    def _observe(self) -> Observed:
        soft_labels = self.target.soft_labels
        taught = soft_labels(taught_labels(self.network, self.labels)) if self.ensemble.sifts_labels else None
        return Observed(self.network, soft_labels(self.labels), taught)

    def _build(self, observed: Observed, features: Iterable[Feature]) -> Iterator[Built]:
        """A feature of a kind of tie that this network lacks has no state, and no opinion."""
        return ((feature, state) for feature in features if (state := feature.build(observed)) is not None)

    @cached_property
    def observed(self) -> Observed:
        return self._observe()

    @cached_property
    @serial_blas
    def built(self) -> list[Built]:
        """Every feature with its state, kept once something is asked beyond the plain prediction."""
        return list(self._build(self.observed, self.ensemble.features))

    def all_margins(self) -> np.ndarray:
        """For every unlabelled node. It keeps no state, and without trees it holds one feature's at a time."""
        size, ensemble = len(self.network), self.ensemble
        built = self._build(self._observe(), track(ensemble.features, "Predicting"))
        if ensemble.forest is None:
            return self._margins(NodeQuery(self.network), built)
        kept, unknown = list(built), np.flatnonzero(self.labels.codes < 0)
        margins = np.zeros((size, self.target.width), np.float32)
        inputs = size * (self.target.width * len(ensemble.weights) + len(ensemble.forest.columns))
        for nodes in filter(len, np.array_split(unknown, -(-inputs // MOST_TREE_INPUTS))):
            margins[nodes] = self._margins(NodeQuery(self.network, nodes), kept)
        return margins

    def all_outputs(self) -> np.ndarray:
        outputs = self.target.outputs(self.all_margins(), self.support(NodeQuery(self.network)))
        if self.ensemble.forest is not None:  # labelled nodes were skipped
            outputs[self.labels.known] = self.labels.rows(self.labels.known)
        return outputs

    def margins(self, query: Query) -> np.ndarray:
        return self._margins(query, self.built)

    def outputs(self, query: Query) -> np.ndarray:
        return self.target.outputs(self.margins(query), self.support(query))

    def support(self, query: Query) -> np.ndarray | None:
        return labelled_ties(self.labels, query) if self.target.reads_support else None

    def _margins(self, query: Query, built: Iterable[Built]) -> np.ndarray:
        weights = self.ensemble.weights
        if self.ensemble.forest is not None:
            margins = rowwise(self._with_trees, *self._read(query, built), step=ROWS_FOR_TREES)
        else:
            margins = np.tile(self.ensemble.offsets.astype(np.float32), (len(query), 1))
            for feature, state in built:
                _add(margins, weights[feature.id], self.target.contrast(feature.transform(state, query)))
        margins[self._unreached(query)] = self.target.base
        return margins

    def _with_trees(self, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
        assert self.ensemble.forest is not None
        given = residual_trees.inputs(self.target, scores, self._linear(scores), columns)
        return given.margins + given.spread(self.ensemble.forest.margins(given.flat()))

    def _read(self, query: Query, built: Iterable[Built]) -> tuple[np.ndarray, np.ndarray]:
        """The scores and the plain columns, each found by its id and put where the trees expect it."""
        of_scores, of_columns = self.ensemble.places
        scores = np.zeros((len(of_scores), len(query), self.target.width), np.float32)
        columns = np.zeros((len(query), len(of_columns)), np.float32)
        for feature, state in built:
            read = feature.transform(state, query)
            if isinstance(feature, TreeColumns):
                pairs = [(at, of_columns[c.id]) for at, c in enumerate(feature.columns) if c.id in of_columns]
                columns[:, [to for _, to in pairs]] = read[:, [at for at, _ in pairs]]
            else:
                scores[of_scores[feature.id]] = self.target.contrast(read)
        return scores.transpose(1, 2, 0), columns

    def _linear(self, scores: np.ndarray) -> np.ndarray:
        margins = np.tile(self.ensemble.offsets.astype(np.float32), (len(scores), 1))
        for id, index in self.ensemble.places[0].items():
            _add(margins, self.ensemble.weights[id], scores[:, :, index])
        return margins

    def _unreached(self, query: Query) -> np.ndarray:
        """The rows that get the usual outputs, since no label can be reached from them."""
        if self.ensemble.speaks_without_labels or self._reached.all():
            return np.empty(0, int)
        return np.flatnonzero(query.sum(self.network.links.whole, self._reached, self._reached) <= 0)

    @cached_property
    def _reached(self) -> np.ndarray:
        return self.network.reaches_a_label[:, None].astype(np.float32)

    def contributions(self, query: Query) -> tuple[Parts, np.ndarray]:
        """What each feature, column and the base rate adds to `target.additive`, by id, in float64.

        With them comes the factor by which calibration has scaled each row's weights.
        """
        ensemble, base = self.ensemble, self.target.base
        scores, columns = self._read(query, self.built)
        parts = {id: ensemble.weights[id] * scores[:, :, at].astype(float) for id, at in ensemble.places[0].items()}
        parts[BASE] = np.tile(ensemble.offsets, (len(query), 1))
        if ensemble.forest is not None:
            given = residual_trees.inputs(self.target, scores, self._linear(scores), columns)
            shares = given.spread(ensemble.forest.contributions(given.flat())).astype(float)
            ids = [*ensemble.places[0], *ensemble.places[1], TOGETHER]
            for index in range(shares.shape[2]):
                id = ids[index] if index < len(ids) else BASE
                parts[id] = parts.get(id, 0) + shares[:, :, index]
        unreached = self._unreached(query)
        for id, part in parts.items():
            part[unreached] = base if id == BASE else 0

        # Calibration scales all of a row's evidence alike, as nearly as one factor can.
        total, support = np.sum(list(parts.values()), axis=0), self.support(query)
        start, final = (self.target.additive(x, support) for x in (np.broadcast_to(base, total.shape), total))
        if final is total:
            return parts, np.ones((len(query), 1))
        before, after = (
            x - x.mean(axis=1, keepdims=True) * self.target.exclusive for x in (total - base, final - start)
        )
        factor = row_sums(before * after) / (row_sums(before * before) + 1e-12)
        parts = {id: factor * part for id, part in parts.items()}
        parts[BASE] += start - factor * base
        parts[TOGETHER] = parts.get(TOGETHER, 0) + final - np.sum(list(parts.values()), axis=0)
        return parts, factor

    def share_out(self, ties: Ties, column: int, part: np.ndarray, shares: Shares) -> None:
        """Add `part` of each node's log-odds of `column`, or of its predicted number, to `shares`."""
        contributions, factor = self.contributions(NodeQuery(self.network, ties.nodes))
        direction, entropy = part[:, None] * np.eye(self.target.width)[column], 0
        if self.target.exclusive:
            # The log-odds are the class's margin, less the others' mean under their own softmax, less its entropy.
            rivals = softmax(np.delete(np.sum(list(contributions.values()), axis=0), column, axis=1))
            entropy = -part * (rivals * np.log(rivals + 1e-300)).sum(axis=1)
            direction = part[:, None] * np.insert(-rivals, column, 1, axis=1)
        # A node that no label reaches may have been given the base rate, whatever the features read.
        heard = np.any([x.any(axis=1) & (id != BASE) for id, x in contributions.items()], axis=0)
        of_scores = self.target.contrast(np.eye(self.observed.labels.n_classes))
        per_score = (factor * direction * heard[:, None]) @ of_scores.T
        totals = {id: (x * direction).sum(axis=1) for id, x in contributions.items()}

        def add(family: str, name: str, total: np.ndarray, by_trait: dict[Trait, np.ndarray]) -> None:
            shares.by_feature[family, name] += total
            for trait, share in by_trait.items():
                shares.by_trait[trait] += share

        for feature, state in self.built:
            if isinstance(feature, TreeColumns):
                for id, name, trait in (own for own in feature.columns if own.id in totals):
                    add(feature.family, name, total := totals.pop(id), {trait: total})
            else:
                total = totals.pop(feature.id)
                by_tie, by_trait = feature.breakdown(state, ties, per_score, self.ensemble.weights[feature.id], total)
                shares.by_tie[:] += by_tie
                add(feature.family, feature.name, total, by_trait)
        add(BASE, BASE, total := totals.pop(BASE) - entropy, {(BASE, ""): total})
        if totals:
            add(COMBINATION, TOGETHER, total := np.sum(list(totals.values()), axis=0), {(COMBINATION, ""): total})


def _add(margins: np.ndarray, weight: float, scores: np.ndarray) -> None:
    factor = np.float32(weight)
    over_rows(lambda rows: np.add(margins[rows], factor * scores[rows], out=margins[rows]), len(margins))
