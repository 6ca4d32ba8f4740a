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
from kinwise.stacking.shortcuts import Evidence

TABLES = "tables"  # the evidence across a database's tables, which `without` can name


@dataclass(eq=False)
class Auto(Stack):
    """Reads every kind of evidence at every scale, and trusts each as far as held-out labels allow.

    `lean` forces the shortcuts for large networks on or off. `trees` says whether to try boosted trees on what the
    weights leave over; they are kept only if they help. `without` names kinds of evidence to leave out. Those three
    are refused on a dated table, which is scored by trees on point-in-time features. There a further known case of the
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
    stops_at_now: ClassVar[bool] = True

    trees: bool | None = None
    without: Sequence[str] = ()
    positive: Any = None

    @property
    def _learner(self) -> "_OnNetwork":
        """The one that fitting chose, which shows in what it learned."""
        kind = _OnDatedTable if hasattr(self, "history_") else _OnTables if hasattr(self, "tables_") else _OnNetwork
        return kind(self)

    @property
    def half_life_(self) -> float | None:
        return self._learner.half_life()

    @property
    def learned_until_(self) -> float | None:
        """The last moment of a dated table that the model learned from."""
        return self._learner.learned_until()

    def stays_on_spark(self, network: Network, *, fitted: bool) -> bool:
        """Whether fitting, or else predicting, leaves the network's rows on the executors."""
        return getattr(network, "on_spark", None) is not None and (not fitted or self._learner.splits_by_entity())

    def fit(self, network: Network) -> Self:
        """Learn from the network's visible labels."""
        if not self.stays_on_spark(network, fitted=False):
            return super().fit(network)
        from kinwise.cluster import fitting as on_spark

        self._check_for_dated_table()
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
        self._check_for_dated_table()
        self.history_, self.trust_, self.top_ranks_ = fitting.fit(network, labels, self._sought(labels), self.seed)
        self.target_ = self.history_.target

    def _check_for_dated_table(self) -> None:
        self._require("seed", 0, whole=True)
        given = {
            "lean": self.lean is not None,
            "trees": self.trees is not None,
            "without": self.without not in ((), []),
        }
        for name in filter(given.__getitem__, given):
            raise InputError(
                f"auto: {name} is a setting for networks, and cannot change a dated table's model. Leave it out."
            )

    def _sought(self, labels: Labels) -> int:
        if self.positive is None:
            return int(replace(labels).counts.argmin())  # a copy, which does not keep its list of every known node
        return find_class(self.positive, self.classes_)

    def _score(self, network: Network, labels: Labels) -> tuple[np.ndarray, Any]:
        return self._learner.score(network, labels)

    def backtest(
        self, network: Network, periods: Sequence[tuple[float, float]]
    ) -> list[tuple[np.ndarray, np.ndarray, Target] | None]:
        """For each (start, end), its nodes, their outputs at arrival and the target; None while too little is known."""
        self._check_for_dated_table()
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
        return self._learner.remarks(network)

    def input_weights(self) -> dict[str, float]:
        return self._learner.input_weights()

    def _learned(self) -> dict[str, Any]:
        return self._learner.forms(super()._learned())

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

    def _fit_ensemble(self, evidence: Evidence) -> Fitted:
        fitted, database = super()._fit_ensemble(evidence), evidence.network.database
        if database is not None and TABLES not in np.atleast_1d(self.without):
            tables, fitted = fit_tables(database, evidence.labels, evidence.target, fitted, self.seed)
            if tables is not None:
                self.tables_ = tables
        return fitted


@dataclass
class _OnNetwork:
    """What a fitted model does if it stacked a network's evidence. The other learners say where they differ."""

    model: Auto

    def half_life(self) -> float | None:
        return self.model.ensemble_.half_life

    def learned_until(self) -> float | None:
        return None

    def splits_by_entity(self) -> bool:
        return False

    def score(self, network: Network, labels: Labels) -> tuple[np.ndarray, Any]:
        if network.database and network.database.score_at == "arrival":
            raise InputError("The model was fitted on a network, not at arrival. Add --score-at now, or fit it again.")
        scoring = self._corrected(self.model._scoring(network, labels))
        return scoring.all_outputs(), scoring

    def _corrected(self, graph: Scoring) -> Scoring | TableScoring:
        return graph

    def remarks(self, network: Network) -> Iterable[str]:
        return Stack.remarks(self.model, network)

    def input_weights(self) -> dict[str, float]:
        return Stack.input_weights(self.model)

    def forms(self, of_stack: dict[str, Any]) -> dict[str, Any]:
        return of_stack


class _OnTables(_OnNetwork):
    def _corrected(self, graph: Scoring) -> TableScoring:
        return TableScoring(self.model.tables_, graph)

    def input_weights(self) -> dict[str, float]:
        return self.model.tables_.input_weights(super().input_weights())

    def forms(self, of_stack: dict[str, Any]) -> dict[str, Any]:
        width = len(self.model.classes_)
        return of_stack | {"tables_": lambda own: isinstance(own, TableTrees) and len(own.trees.base) == width}


class _OnDatedTable(_OnNetwork):
    def half_life(self) -> None:
        return None

    def learned_until(self) -> float:
        return self.model.history_.learned_until

    def splits_by_entity(self) -> bool:
        return not any(reading.through or reading.later for reading in self.model.history_.plan.readings)

    def score(self, network: Network, labels: Labels) -> tuple[np.ndarray, Any]:
        scoring = HistoryScoring(self.model.history_, network, labels, self.model.classes_)
        return scoring.outputs, scoring

    def remarks(self, network: Network) -> Iterable[str]:
        return remarks(self.model.history_, network.database) if network.database else ()

    def input_weights(self) -> dict[str, float]:
        return self.model.history_.input_weights()

    def forms(self, of_stack: dict[str, Any]) -> dict[str, Any]:
        kept = {name: form for name, form in of_stack.items() if name != "ensemble_"}
        return kept | {"history_": lambda own: isinstance(own, HistoryModel) and own.target is self.model.target_}
