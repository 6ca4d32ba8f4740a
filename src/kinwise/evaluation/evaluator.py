"""The evaluator, which scores each model's predictions on each split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.evaluation.jackknife import regions, without_each_region
from kinwise.evaluation.metrics import METRICS, RANKING_METRICS, Outcomes
from kinwise.evaluation.plan import require_choice, require_whole
from kinwise.evaluation.splits import Split
from kinwise.learning.classes import find_class
from kinwise.network import Network

TESTS = ("corrected", "plain")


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
    reliability: np.ndarray | None
    predictions: pl.DataFrame | None


class Evaluator:
    """With only positives known, the unlabelled nodes stand in for the negatives, and only rankings are measured."""

    def __init__(
        self, network: Network, positive: Any, top: int | None, metrics: Any, test: str, keep_predictions: bool
    ) -> None:
        self.network, self.top, self.keep_predictions = network, top, keep_predictions
        self.only_positives = len(network.classes) == 1
        self.focus = _focus(network, positive)
        if top is not None:
            require_whole("top", top, 1)
            if positive is None:
                raise InputError("--top needs --positive, the class that the top should hold.")
        require_choice("test", test, TESTS)
        self.corrected = test == "corrected"
        offered = RANKING_METRICS if self.only_positives else METRICS
        measurable = [name for name in offered if name != "seconds" and (top or name != "precision_at_top")]
        asked = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics or ()))
        for name in asked:
            if name == "precision_at_top" and not top:
                raise InputError("precision_at_top needs --top and --positive.")
            require_choice("metric", name, measurable)
        usual = "precision_at_top" if top else "accuracy" if self.focus is None else "auc"
        self.metric, self.metrics = (asked or [usual])[0], [*(asked or measurable), "seconds"]
        self.runs: list[Run] = []

    @cached_property
    def _regions(self) -> np.ndarray:
        labels = self.network.labels
        return regions(self.network, np.flatnonzero((labels.codes >= 0) | self.only_positives))

    def record(self, split: Split, model: str, probabilities: np.ndarray, seconds: float) -> None:
        nodes = split.origin[split.scored]
        predictions = self._table(nodes, probabilities) if self.keep_predictions else None
        # The jackknife ranks these rows many times, which is fastest when they are in order.
        order = np.argsort(probabilities[:, self.focus or 0])
        nodes, names = nodes[order], self.metrics[:-1]
        truth = np.abs(self.network.labels.codes[nodes]).astype(np.int64)  # unlabelled becomes a second class
        scored = Outcomes.of(probabilities[order], truth, self.focus, self.top)
        rows = [scored.measure(names)]
        if self.corrected:
            rows.extend(without_each_region(scored, self._regions[nodes], names))
        values = {**dict(zip(names, np.transpose(rows), strict=True)), "seconds": np.array([seconds])}
        reliability = None if self.only_positives else scored.reliability()
        sizes = len(split.train.labels.known), len(nodes)
        self.runs.append(Run(split.known, split.name, split.repeat, model, *sizes, values, reliability, predictions))

    def _table(self, nodes: np.ndarray, probabilities: np.ndarray) -> pl.DataFrame:
        network, prefix = self.network, "score" if self.only_positives else "p"
        labels = network.nodes.classes.extend_constant(None, 1).gather(network.labels.codes[nodes])
        columns = {f"{prefix}_{name}": probabilities[:, code] for code, name in enumerate(network.classes)}
        table = pl.DataFrame({"id": network.ids.gather(nodes), "label": labels, **columns})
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
        if self.top and (short := sum(run.scored <= self.top for run in guesses)):
            notes.append(f"In {short} of {len(guesses)} splits, the top {self.top:,} is every scored node.")
        return notes


def _focus(network: Network, positive: Any) -> int | None:
    """The class asked for, or the rarer of two."""
    names = [str(name) for name in network.classes]
    if not names:
        raise InputError("No node has a label. Name the label column with --label (label= in Python).")
    if positive is not None:
        return find_class(positive, network.classes)
    if len(names) == 1:
        raise InputError(f"Every known label is {names[0]!r}. If only positives are known, pass --positive {names[0]}.")
    return int(network.labels.counts.argmin()) if len(names) == 2 else None
