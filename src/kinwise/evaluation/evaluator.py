"""The evaluator, which scores each model's predictions on each split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.diagnostics.label_column import label_column
from kinwise.errors import InputError
from kinwise.evaluation.jackknife import regions, without_each_region
from kinwise.evaluation.metrics import (
    METRICS,
    METRICS_OF_TYPE,
    RANKING_METRICS,
    ClassOutcomes,
    NumberOutcomes,
    Outcomes,
    SetOutcomes,
)
from kinwise.evaluation.models import NUMBER_COLUMNS, Predicted
from kinwise.evaluation.plan import can_teach, only_positives, require_choice, require_whole
from kinwise.learning.classes import find_class
from kinwise.learning.decisions import check_cost, losses_of, review_curve
from kinwise.learning.targets import Classes
from kinwise.network import Network

TESTS = ("corrected", "plain")
REVIEW_SIZES = np.unique(np.round(10 ** np.arange(0, 10, 0.05)))  # the points of a review curve


class Task(NamedTuple):
    """One split, as the tables name it."""

    known: float
    split: str
    repeat: int
    learned: int  # the number of labels to learn from
    nodes: np.ndarray  # those to score, as positions in the whole network


@dataclass(frozen=True, eq=False)
class Run:
    """One model on one split. Each metric has its figure and then, if corrected, that without each region."""

    known: float
    split: str
    repeat: int
    model: str
    learned: int
    scored: int
    values: dict[str, np.ndarray]
    reliability: np.ndarray
    review: np.ndarray
    predictions: pl.DataFrame | None


class Evaluator:
    """With only positives known, the unlabelled nodes stand in for the negatives, and only rankings are measured."""

    def __init__(
        self,
        network: Network,
        positive: Any,
        top: int | None,
        metrics: Any,
        test: str,
        keep_predictions: bool,
        review_cost: float | None,
        loss: str | float | None,
    ) -> None:
        self.network, self.top, self.keep_predictions = network, top, keep_predictions
        self.only_positives = only_positives(network)
        self.focus = _focus(network, positive)
        if top is not None:
            require_whole("top", top, 1)
            if positive is None:
                raise InputError("--top needs --positive, the class that the top should hold.")
        check_cost(review_cost, loss)
        if loss is not None and self.focus is None:
            raise InputError("--loss needs --positive, the class that a review looks for.")
        self.review_cost, self.losses = review_cost, None if loss is None else losses_of(network, loss)[0]
        require_choice("test", test, TESTS)
        self.corrected = test == "corrected"
        offered = RANKING_METRICS if self.only_positives else METRICS_OF_TYPE[network.labels.type]
        measurable = [name for name in offered if top or name != "precision_at_top"]
        asked = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics or ()))
        for name in asked:
            if name == "precision_at_top" and not top:
                raise InputError("precision_at_top needs --top and --positive.")
            require_choice("metric", name, measurable)
        usual = "accuracy" if "accuracy" in offered and self.focus is None else offered[0]
        usual = "precision_at_top" if top else usual
        self.metric = next((name for name in asked if METRICS[name].higher_is_better is not None), usual)
        self.metrics = [*dict.fromkeys([*(asked or measurable), self.metric]), "seconds"]
        self.runs: list[Run] = []
        self._scored_young = False

    @cached_property
    def _regions(self) -> np.ndarray:
        return regions(self.network, np.flatnonzero((self.network.labels.codes >= 0) | self.only_positives))

    def record(self, task: Task, model: str, predicted: Predicted, seconds: float) -> None:
        predictions = self._table(task.nodes, predicted) if self.keep_predictions else None
        # The jackknife ranks these rows many times, which is fastest when they are in order.
        order = np.argsort(predicted.outputs[:, self.focus or 0])
        nodes, names = task.nodes[order], self.metrics[:-1]
        outcomes = self._outcomes(nodes, predicted.outputs[order], predicted.threshold)
        self._scored_young |= bool(((self.network.labels.codes[nodes] >= 0) & ~self.network.settled[nodes]).any())
        rows = [outcomes.measure(names)]
        if self.corrected:
            rows.extend(without_each_region(outcomes, self._regions[nodes], names))
        values = {**dict(zip(names, np.transpose(rows), strict=True)), "seconds": np.array([seconds])}
        curves = outcomes.reliability(), self._review(nodes, outcomes)
        self.runs.append(Run(*task[:3], model, task.learned, len(nodes), values, *curves, predictions))

    def _review(self, nodes: np.ndarray, outcomes: Outcomes) -> np.ndarray:
        """At each of `REVIEW_SIZES`: the number reviewed, the hits and the saving."""
        if self.focus is None:
            return np.empty((3, 0))
        scores, is_hit = outcomes.outputs[:, self.focus], outcomes.truth == self.focus
        losses = None if self.losses is None else self.losses[nodes]
        if losses is not None and not self.only_positives:  # by expected saving, as a queue is
            scores = scores * losses
        curve = review_curve(scores, is_hit, outcomes.weights, self.review_cost, losses).to_numpy()
        reviewed, precision, _, saving = np.vstack([np.zeros(4), curve]).T
        return np.array([np.interp(REVIEW_SIZES, reviewed, x) for x in (reviewed, reviewed * precision, saving)])

    def _outcomes(self, nodes: np.ndarray, outputs: np.ndarray, threshold: float) -> Outcomes:
        labels = self.network.labels
        weights = None if labels.weights is None else labels.weights[nodes]
        if labels.type == "number":
            return NumberOutcomes(outputs, labels.rows(nodes)[:, 0], weights)
        if labels.type == "set":
            return SetOutcomes(outputs, labels.rows(nodes), weights, threshold)
        truth = np.abs(labels.codes[nodes]).astype(np.int64)  # unlabelled becomes a second class
        return ClassOutcomes.of(outputs, truth, self.focus, self.top, weights)

    def _table(self, nodes: np.ndarray, predicted: Predicted) -> pl.DataFrame:
        network, prefix = self.network, "score" if self.only_positives else "p"
        names = NUMBER_COLUMNS if network.labels.type == "number" else [f"{prefix}_{name}" for name in network.classes]
        columns = dict(zip(names, predicted.outputs.T, strict=True))
        table = pl.DataFrame({"id": network.ids.gather(nodes), "label": label_column(network, nodes), **columns})
        return table[np.argsort(network.nodes.arrival[nodes])]

    def notes(self) -> list[str]:
        notes = []
        if self.only_positives:
            notes.append("Only positives are known, so every unlabelled node counts as a miss: precision is a floor.")
        guesses = [run for run in self.runs if run.model == self.runs[-1].model]
        ranking = [name for name in ("auc", "average_precision") if name in self.metrics]
        if ranking and (undefined := sum(np.isnan(run.values[ranking[0]][0]) for run in guesses)):
            notes.append(
                f"{undefined} of {len(guesses)} splits lack either hits or misses, and are left out of "
                f"{' and '.join(METRICS[name].title for name in ranking)}."
            )
        if (young := len(self.network.labels.known) - self.network.settled.sum()) and not self._scored_young:
            notes.append(f"Rows younger than the label delay are not scored, though {young:,} of them have a label.")
        if self.top and (short := sum(run.scored <= self.top for run in guesses)):
            notes.append(f"In {short} of {len(guesses)} splits, the top {self.top:,} is every scored node.")
        return notes


def _focus(network: Network, positive: Any) -> int | None:
    """The class asked for, or the rarer of two."""
    names, labels = [str(name) for name in network.classes], network.labels
    if not len(labels.known) or not names:
        raise InputError("No node has a label. Name the label column with --label (label= in Python).")
    if labels.type != "class":
        if positive is not None:
            raise InputError(f"--positive names a class, and these labels are {labels.type}s. Leave it out.")
        if not can_teach(labels, labels.known, network):
            raise InputError("Every known label is the same, so there is nothing to predict. Label more nodes.")
        return None
    if positive is not None:
        return find_class(positive, network.classes)
    if len(names) == 1:
        raise InputError(f"Every known label is {names[0]!r}. If only positives are known, pass --positive {names[0]}.")
    return int(Classes.fit(labels).prior.argmin()) if len(names) == 2 else None
