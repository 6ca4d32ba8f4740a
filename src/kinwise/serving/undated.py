"""Scores for a network with no order in time, where a new row may change any other's evidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.target import Target
from kinwise.explanation.wording import SEPARATOR, leading_reasons
from kinwise.learning.drift import columns_of
from kinwise.network import Network
from kinwise.scores import Scores
from kinwise.serving.engine import Answer, Question, reasons_column
from kinwise.serving.ledger import Change, Ledger
from kinwise.serving.networks import network_of


class Undated:
    """Predicts the whole network again, under the same model. `source` is that network, until rows are added."""

    def __init__(self, model: Any, source: Network | Ledger, scores: Scores | None) -> None:
        self.model, self._source, self._scores = model, source, scores

    def held_scores(self) -> Scores:
        if self._scores is None:
            source = self._source
            self._scores = self.model.predict(source if isinstance(source, Network) else network_of(source))
        return self._scores

    def score(self, ledger: Ledger, change: Change, ids: Sequence[str], question: Question) -> Answer:
        network = network_of(ledger.after(change)) if change else self.held_scores().network
        nodes = network.locate(pl.Series(ids, dtype=pl.String))
        if (network.labels.codes[nodes] >= 0).any():  # a row's own label must not reach its score
            scores = self.model.predict(network.hiding(nodes))
        else:
            scores = self.model.predict(network) if change else self.held_scores()
        place = np.empty(len(network), int)
        place[scores.rows] = np.arange(len(scores.rows))
        table, outputs = scores.to_polars().drop("id", "rank", strict=False)[place[nodes]], scores.probabilities[nodes]
        if question.reasons:

            def explain(rows: np.ndarray, column: int) -> list[str]:
                distinct, again = np.unique(nodes[rows], return_inverse=True)
                found = leading_reasons(Target(scores, column), distinct)
                return [SEPARATOR.join(found[at]) for at in again]

            table = table.with_columns(reasons_column(self.model, outputs, question.positive, explain))
        return Answer(table, outputs, columns_of(network, nodes=nodes) if ledger.layout.is_graph else None)

    def add(self, ledger: Ledger, change: Change) -> None:
        ledger.commit(change)
        if change:
            self._source, self._scores = ledger, None
