"""Fitted trees applied to one database: outputs for its rows, and what lies behind each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.features.base import BASE, COMBINATION, OWN
from kinwise.features.query import NodeQuery
from kinwise.kernels.dense import softmax
from kinwise.relational.features import Feature, Path, Value, fan_outs
from kinwise.relational.model import TableTrees
from kinwise.relational.reading import columns, parents_of
from kinwise.relational.reasons import Reasons, path_name, value_name
from kinwise.schema.database import Database
from kinwise.stacking.scoring import Scoring

PATH, NETWORK = "path", "network"
MOST_VALUES = 50_000_000  # of features, held at once
MOST_BATCHES = 8  # each batch passes over the tables again
MOST_CAUSES = 12  # for each row; the smaller ones are taken together
NUDGE = 0.05  # in margins; keeps the slope of the calibration defined where the evidence cancels
SCHEMA = pl.Schema(
    {"node": pl.Int64, **dict.fromkeys(("source", "name", "relation"), pl.String)}
    | {"contribution": pl.Float64, "reason": pl.String}
)


@dataclass(eq=False)
class TableScoring:
    """`graph` is the network's own evidence, which the trees start from."""

    trees: TableTrees
    graph: Scoring

    def __post_init__(self) -> None:
        if self.graph.network.database is None:
            raise InputError(
                "The model was fitted on tables tied by keys. Read these rows in the same way: with the same schema, "
                "--shared or --link-attributes."
            )

    @property
    def database(self) -> Database:
        assert self.graph.network.database is not None
        return self.graph.network.database

    def _inputs(self, nodes: np.ndarray, network: np.ndarray) -> np.ndarray:
        return self.trees.inputs(self.database, self.graph.labels, self.graph.target, nodes, network)

    def all_outputs(self) -> np.ndarray:
        """A row for each node. Those of labelled nodes mean nothing."""
        graph, unknown = self.graph, np.flatnonzero(self.graph.labels.codes < 0)
        margins = graph.all_margins()
        batches = min(1 + len(unknown) * len(self.trees.features) // MOST_VALUES, MOST_BATCHES)
        for nodes in np.array_split(unknown, batches):
            margins[nodes] = self.trees.margins(self._inputs(nodes, margins[nodes]), margins[nodes], graph.target)
        return graph.target.outputs(margins, graph.support(NodeQuery(graph.network)))

    @cached_property
    def has_evidence(self) -> np.ndarray:
        """For each node, whether it reaches a known label, or has rows in another table that the trees read."""
        network, database = self.graph.network, self.database
        found, nodes = network.reaches_a_label[: len(network)].copy(), np.arange(len(network))
        for join in {feature.path[0] for feature in self._used if feature.path}:
            if fan_outs((join,)):
                found |= (
                    next(columns(database, [Feature((join,), Value("row"), ("count",))], nodes, self.graph.labels)) > 0
                )
            else:
                found |= parents_of(database, (join,), nodes) >= 0
        return found

    @property
    def _used(self) -> list[Feature]:
        return [self.trees.features[index] for index in self.trees.used]

    @property
    def paths(self) -> list[tuple[tuple[str, ...], str, float]]:
        """For each path, largest first: its tables from the predicted one on, its name, and its share of the weight."""
        return [
            ((self.database.target, *(join.table for join in path)), path_name(self.database, path), share)
            for path, share in self.trees.path_shares.items()
        ]

    def causes(self, nodes: np.ndarray, column: int) -> pl.DataFrame:
        """Rows that sum to each node's log-odds of `column`, or to its predicted number."""
        graph, features, nodes = self.graph, self.trees.features, np.unique(nodes)  # a query's nodes must ascend
        start, pushes, left = self._pushes(nodes, column)
        # Statistics of one value along one path say much the same, so they make one cause, in the strongest's words.
        groups: dict[tuple[Path, str], list[int]] = defaultdict(list)
        for index in self.trees.used:
            groups[features[index].path, _cause_name(features[index])].append(index)
        totals = np.array([pushes[:, members].sum(axis=1) for members in groups.values()]).reshape(-1, len(nodes)).T
        named = (np.argsort(np.argsort(-np.abs(totals), axis=1, kind="stable"), axis=1) < MOST_CAUSES) & (totals != 0)
        reasons = Reasons(self.database, graph.labels, graph.classes)

        def rows() -> Iterator[tuple[Any, ...]]:
            for number, ((path, name), members) in enumerate(groups.items()):
                strongest = np.take(members, (pushes[:, members] * totals[:, [number]]).argmax(axis=1))
                source, relation = (PATH, path_name(self.database, path)) if path else (OWN, None)
                for index in np.unique(strongest[named[:, number]]):
                    at = np.flatnonzero(named[:, number] & (strongest == index))
                    for row, reason in zip(at, reasons.of(features[index], nodes[at]), strict=True):
                        yield nodes[row], source, name, relation, totals[row, number], reason
            for source, values, reason in (
                (NETWORK, pushes[:, -1], "its ties and attributes, read as a network"),
                (COMBINATION, left + (totals * ~named).sum(axis=1), "the evidence taken together"),
                (BASE, start, "the starting point for any node"),
            ):
                yield from ((node, source, None, None, x, reason) for node, x in zip(nodes, values, strict=True))

        return pl.DataFrame(list(rows()), SCHEMA, orient="row")

    def _pushes(self, nodes: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each score as a starting point, a push from each feature and a last one from the network, and a remainder."""
        graph, target, query = self.graph, self.graph.target, NodeQuery(self.graph.network, nodes)
        network, support = graph.margins(query), graph.support(query)
        x = self._inputs(nodes, network)
        margins, parts = self.trees.margins(x, network, target), self.trees.contributions(x, network, target)
        start, own = margins - parts.sum(axis=2), np.eye(target.width)[column]

        def score(margins: np.ndarray) -> np.ndarray:
            scores = target.additive(margins.astype(np.float32), support).astype(float)
            return scores[:, column] - (np.logaddexp.reduce(scores[:, own == 0], axis=1) if target.exclusive else 0)

        # The log-odds of a class move with its margin, less the other classes' in proportion to their chances.
        direction = own - (softmax(np.where(own, -np.inf, margins)) if target.exclusive else 0 * margins)
        pushes = np.einsum("rc,rck->rk", direction, parts)
        nudge = np.copysign(NUDGE, total := pushes.sum(axis=1))[:, None]
        slope = (score(margins + nudge * own) - score(start - nudge * own)) / (total + 2 * nudge[:, 0])
        pushes *= slope.clip(0, 3 if target.exclusive else None)[:, None]
        return score(start), pushes, score(margins) - score(start) - pushes.sum(axis=1)


def _cause_name(feature: Feature) -> str:
    value = feature.value
    return f"different {value_name(value)}" if value.kind == "key" else value_name(value)
