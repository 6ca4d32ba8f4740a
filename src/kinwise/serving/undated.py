"""Scores from predicting the whole network again: without an order in time, a row may change any other's evidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.target import Target
from kinwise.explanation.wording import SEPARATOR, leading_reasons
from kinwise.learning.drift import columns_of
from kinwise.network import Network
from kinwise.scores import Scores
from kinwise.serving.engine import Answer, Question, is_dated, output_columns, reasons_column
from kinwise.serving.ledger import Change, Ledger
from kinwise.serving.networks import network_of


class Undated:
    """It also serves three tables that are scored on arrival, whose history is in tables that are derived from them."""

    def __init__(self, model: Any, source: Network | Ledger, scores: Scores | None) -> None:
        self.model, self._source, self._scores = model, source, scores

    def held_network(self) -> Network:
        if isinstance(self._source, Ledger):
            self._source = network_of(self._source)
        return self._source

    def held_scores(self) -> Scores:
        if self._scores is None:
            self._scores = self.model.predict(self.held_network())
        return self._scores

    def score(self, ledger: Ledger, change: Change, ids: Sequence[str], question: Question) -> Answer:
        network = network_of(ledger.after(change)) if change else self.held_network()
        nodes = network.locate(pl.Series(ids, dtype=pl.String))
        if is_dated(self.model):
            return self._on_arrival(network, nodes, question)
        if (network.labels.codes[nodes] >= 0).any():  # a row's own label must not reach its score
            scores = self.model.predict(network.hiding(nodes))
        else:
            scores = self.model.predict(network) if change else self.held_scores()
        place = np.empty(len(network), int)
        place[scores.rows] = np.arange(len(scores.rows))
        table, outputs = scores.to_polars().drop("id", "rank", strict=False)[place[nodes]], scores.probabilities[nodes]
        return self._answer(scores, nodes, table, outputs, question)

    def _on_arrival(self, network: Network, nodes: np.ndarray, question: Question) -> Answer:
        """A node's label comes after it, and counts for later nodes."""
        scores = self.model.predict(network)
        outputs, has_evidence = scores.scoring.score(nodes)
        table = pl.DataFrame({**output_columns(self.model, outputs), "has_evidence": has_evidence})
        return self._answer(scores, nodes, table, outputs, question)

    def _answer(
        self, scores: Scores, nodes: np.ndarray, table: pl.DataFrame, outputs: np.ndarray, question: Question
    ) -> Answer:
        if question.reasons:

            def explain(rows: np.ndarray, column: int) -> list[str]:
                distinct, again = np.unique(nodes[rows], return_inverse=True)
                found = leading_reasons(Target(scores, column), distinct)
                return [SEPARATOR.join(found[at]) for at in again]

            table = table.with_columns(reasons_column(self.model, outputs, question.positive, explain))
        return Answer(
            table, outputs, columns_of(scores.network, nodes=nodes) if scores.network.database is None else None
        )

    def add(self, ledger: Ledger, change: Change) -> None:
        if change:  # some faults show only in the whole network, and must show before the rows are taken in
            self._source, self._scores = network_of(ledger.after(change)), None
            ledger.commit(change)
