"""One node's score, as a table that sums to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.explanation.causes import ENTITY, NEIGHBOUR, causes, local_and_global, ties_of
from kinwise.explanation.entity_history import describe, histories
from kinwise.explanation.results import Listing
from kinwise.explanation.table_causes import table_causes
from kinwise.explanation.target import Target, amount_text
from kinwise.explanation.wording import chance_text, reason
from kinwise.features.base import BASE
from kinwise.report import Reportable
from kinwise.report.page import Page
from kinwise.scores import RankScores, Scores

SUMMARY_ROWS = 5
ROUNDING = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Listing, Reportable):
    """`table` has a row for each neighbour, shared entity and trait, and `evidence` one for each signal.

    In both, `contribution` sums to `score`, the node's log-odds of being in the class, or its predicted number.
    """

    evidence: pl.DataFrame
    target: Target
    node: int

    @property
    def id(self) -> Any:
        return self.target.network.ids[self.node]

    @property
    def score(self) -> float:
        return float(self.target.scores[self.node])

    @property
    def probability(self) -> float | None:
        return float(self.target.chances[self.node]) if self.target.has_probabilities else None

    @property
    def rank(self) -> int:
        """Its place among the unlabelled nodes, as in the queue."""
        return self.target.rank(self.node)

    def figures(self) -> dict[str, Any]:
        return {
            **{"id": self.id, "class": self.target.name, "model": self.target.prediction.model.name},
            **{"score": self.score, "probability": self.probability, "rank": self.rank},
            **{"contributions": self.table.to_dicts(), "evidence": self.evidence.to_dicts()},
            **({"history": history} if (history := self.history()) else {}),
        }

    def headline(self) -> str:
        if self.target.is_number:
            value, low, high = map(amount_text, self.target.prediction.probabilities[self.node])
            return f"{self.id} has a predicted {self.target.name} of {value} (90% interval {low} to {high})"
        chance = "" if self.probability is None else f", a probability of {chance_text(self.probability)}"
        return f"{self.id} scores {self.score:+.2f} for {self.target.word}{chance}"

    def history(self) -> list[str]:
        """For a dated table, a line on the other rows of each of this row's entities."""
        return [describe(history, self.target) for history in histories(self.target, self.node)]

    def summary(self) -> str:
        target, rest = self.target, self.table["contribution"][SUMMARY_ROWS:]
        lines = [line for cause in self.table[:SUMMARY_ROWS].iter_rows(named=True) for line in _lines(cause, target)]
        lines += [f"{target.signed(float(rest.sum())):>6}  {len(rest):,} smaller"] * (len(rest) > 0)
        if history := self.history():
            lines += ["History:", *(f"  {line}" for line in history)]
        return "\n  ".join([f"{self.headline()}. It ranks {self.rank:,} of {len(target.prediction.rows):,}.", *lines])

    def _page(self) -> Page:
        from kinwise.explanation.page import page

        return page(self.headline(), self.target, self.node, self.table, self.evidence)


def _lines(cause: dict[str, Any], target: Target) -> Iterator[str]:
    yield f"{target.signed(cause['contribution']):>6}  {cause['reason']}"
    if cause.get("local_estimate") is not None:
        parts = (f"{n} {cause[f'{n}_estimate']:.0%}, weight {cause[f'{n}_weight']:.2f}" for n in ("local", "global"))
        yield f"          estimates: {'; '.join(parts)}"


def explain(prediction: Scores, id: Any, positive: Any = None) -> Explanation:
    """See `Prediction.explain`."""
    nodes = prediction.network.locate([id])
    node = int(nodes[0])
    if not prediction.is_scored[node] and prediction.network.labels.codes[node] >= 0:
        raise InputError(
            f"{id!r} is labelled, so it has no score. To see what it would get, fit and predict on "
            f"network.hiding(network.locate([{id!r}]))."
        )
    is_open = not isinstance(prediction, RankScores) and prediction.network.labels.type != "number"
    if positive is None and is_open and getattr(prediction.model, "positive", None) is None:
        positive = prediction.classes[int(prediction.probabilities[node].argmax())]
    target = Target.of(prediction, positive)
    table, evidence = _from_tables(target, nodes) if prediction.on_tables else _from_graph(target, nodes)
    return Explanation(_closed(table, target.scores[node]), _closed(evidence, target.scores[node]), target, node)


def _from_tables(target: Target, nodes: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    table = table_causes(target, nodes)
    reasons = pl.Series([reason(cause, target) for cause in table.iter_rows(named=True)])
    table = table.select("source", "name", "relation", "contribution", reason=reasons)
    table = table.filter((pl.col("contribution").abs() >= ROUNDING * target.unit) | (pl.col("source") == BASE))
    by_path = table.group_by("source", name=pl.coalesce("relation", "name", "source"), maintain_order=True)
    return table, by_path.agg(pl.col("contribution").sum())


def _from_graph(target: Target, nodes: np.ndarray) -> tuple[pl.DataFrame, pl.DataFrame]:
    target.require_scorings("explain its scores")
    ties = ties_of(target, nodes)
    table, shares = causes(target, ties)
    assert shares is not None
    table = pl.concat([table.drop("node"), local_and_global(target, ties, table)], how="horizontal_extend")
    is_heard = pl.col("contribution").abs() >= ROUNDING * target.unit
    table = table.filter(is_heard | pl.col("source").is_in([BASE, ENTITY, NEIGHBOUR]))
    table.insert_column(4, pl.Series("reason", [reason(cause, target) for cause in table.iter_rows(named=True)]))
    by_signal = [(kind, name, float(values[0])) for (kind, name), values in shares.by_feature.items()]
    return table, pl.DataFrame(by_signal, ["source", "name", "contribution"], orient="row")


def _closed(table: pl.DataFrame, score: np.float64) -> pl.DataFrame:
    """Largest first. The model adds up in float32, and the base rate takes what that rounds away."""
    value = pl.col("contribution")
    table = table.with_columns(value + (pl.col("source") == BASE) * (float(score) - value.sum()))
    return table.sort(value.abs(), descending=True, maintain_order=True)
