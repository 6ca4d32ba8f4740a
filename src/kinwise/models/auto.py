"""The default model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from kinwise.errors import InputError, hint
from kinwise.features.registry import FAMILIES
from kinwise.graph.labels import Labels
from kinwise.history import fitting
from kinwise.history.backtest import backtest
from kinwise.history.fitting import is_dated
from kinwise.history.model import HistoryModel
from kinwise.history.scoring import HistoryScoring, remarks
from kinwise.learning.classes import find_class
from kinwise.learning.targets import Target
from kinwise.models.base import is_learned
from kinwise.models.stack import Stack
from kinwise.network import Network
from kinwise.prediction import Prediction
from kinwise.relational.fitting import fit_tables
from kinwise.relational.model import TableTrees
from kinwise.relational.scoring import TableScoring
from kinwise.stacking.ensemble import Fitted
from kinwise.stacking.scoring import Scoring

TABLES = "tables"  # the evidence across a database's tables, which `without` can name


@dataclass(eq=False)
class Auto(Stack):
    """Reads every kind of evidence at every scale, and trusts each as far as held-out labels allow.

    `lean` forces the shortcuts for large networks on or off. `trees` says whether to try boosted trees on what the
    weights leave over; they are kept only if they help. `without` names kinds of evidence to leave out. Those three
    are for networks. A dated table is scored by trees on point-in-time features, and there a further known case of the
    class `positive`, by default the rarer of two, never lowers a score. On other tables tied by keys, trees on
    features along their joins correct what the network says, unless `without` names "tables".

    >>> import kinwise as kw
    >>> network = kw.generate(600, seed=1).network()
    >>> kw.Auto().fit(network).trust_.better_than_guessing
    True
    """

    name: ClassVar[str] = "auto"
    arrays_held: ClassVar[int] = 8
    speaks_without_labels: ClassVar[bool] = True
    scores_at_arrival: ClassVar[bool] = True

    trees: bool | None = None
    without: Sequence[str] = ()
    positive: Any = None

    @property
    def half_life_(self) -> float | None:
        return None if hasattr(self, "history_") else super().half_life_

    @property
    def learned_until_(self) -> float | None:
        """The last moment of a dated table that the model learned from."""
        return self.history_.learned_until if hasattr(self, "history_") else None

    def stays_on_spark(self, network: Network, *, fitted: bool) -> bool:
        """Whether fitting, or else predicting, leaves the network's rows on the executors."""
        if getattr(network, "on_spark", None) is None or (fitted and not hasattr(self, "history_")):
            return False
        return not (fitted and any(reading.through or reading.later for reading in self.history_.plan.readings))

    def fit(self, network: Network) -> Self:
        """Learn from the network's visible labels."""
        if not self.stays_on_spark(network, fitted=False):
            return super().fit(network)
        from kinwise.cluster import fitting as on_spark

        self._require("seed", 0, whole=True)
        sample, fresh = on_spark.sample_of(network), replace(self)
        fresh._choose_classes(sample.network)
        labels = fresh.labels_of(sample.network)
        sought = fresh._sought(labels.hiding(~sample.is_uniform))
        fresh.history_, fresh.trust_, fresh.top_ranks_ = on_spark.fit(sample, labels, fresh.classes_, sought, self.seed)
        # In a sample most ids would look unseen, so there is no profile for drift.
        self.__dict__ = vars(fresh) | {"target_": fresh.history_.target}
        return self

    def predict(self, network: Network) -> Prediction:
        """Predict the unlabelled nodes of this or another network from its visible labels."""
        if not self.stays_on_spark(network, fitted=True):
            return super().predict(network)
        from kinwise.cluster.prediction import predict

        return predict(self, network)  # type: ignore[return-value]  # it has a prediction's table and summary

    def _fit(self, network: Network, labels: Labels) -> None:
        for name in [name for name in vars(self) if is_learned(name) and name != "classes_"]:
            delattr(self, name)  # another learner may have made it
        if not is_dated(network):
            return super()._fit(network, labels)
        self._require("seed", 0, whole=True)
        self.history_, self.trust_, self.top_ranks_ = fitting.fit(network, labels, self._sought(labels), self.seed)
        self.target_ = self.history_.target

    def _sought(self, labels: Labels) -> int:
        return int(labels.counts.argmin()) if self.positive is None else find_class(self.positive, self.classes_)

    def _score(self, network: Network, labels: Labels) -> tuple[np.ndarray, Any]:
        if hasattr(self, "history_"):
            scoring = HistoryScoring(self.history_, network, labels, self.classes_)
            return scoring.outputs, scoring
        if network.database and network.database.score_at == "arrival":
            raise InputError("The model was fitted on a network, not at arrival. Add --score-at now, or fit it again.")
        if hasattr(self, "tables_"):
            graph = Scoring(self.ensemble_, self.target_, self.classes_, self.ensemble_.reweighted(network), labels)
            tables = TableScoring(self.tables_, graph)
            return tables.all_outputs(), tables
        return super()._score(network, labels)

    def backtest(
        self, network: Network, periods: Sequence[tuple[float, float]]
    ) -> list[tuple[np.ndarray, np.ndarray, Target] | None]:
        """For each (start, end), its nodes, their outputs at arrival and the target; None while too little is known."""
        fresh = replace(self)
        fresh.classes_ = network.nodes.classes
        for skipped, (start, _) in enumerate(periods):
            try:
                early = network.until(float(np.nextafter(start, -np.inf)))
                fresh._require_labels(early.hiding(np.flatnonzero(~early.settled)))
                fresh._fit(early, fresh.labels_of(early))
            except InputError:
                if skipped == len(periods) - 1:
                    raise
                continue
            return [*[None] * skipped, *backtest(network, network.labels, fresh.history_, periods[skipped:], self.seed)]
        return []

    def remarks(self, network: Network) -> Iterable[str]:
        if hasattr(self, "history_") and network.database:
            return remarks(self.history_, network.database)
        return super().remarks(network)

    def input_weights(self) -> dict[str, float]:
        if hasattr(self, "history_"):
            return self.history_.input_weights()
        weights = super().input_weights()
        return self.tables_.input_weights(weights) if hasattr(self, "tables_") else weights

    def _learned(self) -> dict[str, Any]:
        forms = super()._learned()
        if hasattr(self, "history_"):
            del forms["ensemble_"]
            forms["history_"] = lambda model: isinstance(model, HistoryModel) and model.target is self.target_
        if hasattr(self, "tables_"):
            forms["tables_"] = lambda own: isinstance(own, TableTrees) and len(own.trees.base) == len(self.classes_)
        return forms

    def _families(self) -> Sequence[str]:
        without = [self.without] if isinstance(self.without, str) else self.without
        if not isinstance(without, list | tuple):
            raise InputError(f"auto: without must be a list of kinds of evidence, not {without!r}.")
        for kind in without:
            if not isinstance(kind, str) or kind not in (*FAMILIES, TABLES):
                raise InputError(f"There is no evidence called {kind!r}. {hint(kind, [*FAMILIES, TABLES])}")
        return [kind for kind in FAMILIES if kind not in without]

    def _trees(self) -> bool | None:
        if self.trees not in (None, True, False):
            raise InputError(f"auto: trees must be true or false, not {self.trees!r}.")
        return self.trees

    def _fit_ensemble(self, network: Network, labels: Labels, target: Target) -> Fitted:
        fitted = super()._fit_ensemble(network, labels, target)
        if network.database is not None and TABLES not in np.atleast_1d(self.without):
            tables, fitted = fit_tables(network.database, labels, target, fitted, self.seed)
            if tables is not None:
                self.tables_ = tables
        return fitted
