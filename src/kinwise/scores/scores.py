"""A model's outputs for the nodes of a network."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import polars as pl

from kinwise.display import Tabular
from kinwise.errors import InputError
from kinwise.graph.label_delay import spoken_time
from kinwise.graph.links import Links
from kinwise.learning.classes import find_class, log_odds
from kinwise.learning.decisions import check_precision
from kinwise.learning.drift import Drift
from kinwise.learning.recalibration import Recalibration
from kinwise.learning.splits import k_fold
from kinwise.learning.targets import Classes
from kinwise.learning.top_ranks import top_ranks_of
from kinwise.learning.trust import Trust
from kinwise.network import Network
from kinwise.network.export import write_results
from kinwise.scores.waiting import waiting_odds
from kinwise.spark import to_spark
from kinwise.tables.dates import MOST_STEPS

SECONDS_A_DAY = 86_400
FOLDS, FOLDS_WITHOUT_FITTING, ENOUGH_LABELS = 5, 10, 20_000


class _HeldOut(NamedTuple):
    nodes: np.ndarray
    log_odds: np.ndarray  # a column per class
    ranks: np.ndarray  # how many of the unlabelled nodes scored higher in the same fold


@runtime_checkable
class TableScoring(Protocol):
    """What a learner on tables keeps, so that its rows can be explained without building the graph."""

    def causes(self, nodes: np.ndarray, column: int) -> pl.DataFrame:
        """`node`, `source`, `name`, `relation`, `contribution` and `reason`."""


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Tabular):
    """`probabilities` has a row per node of `network` and a column per class of `classes`.

    For a number, its columns are the expected value and the two ends of the interval. Only `rows` mean anything.
    `scoring` is whatever the model kept to explain them.
    """

    network: Network
    classes: pl.Series
    probabilities: np.ndarray
    model: Any = None
    scoring: Any = field(default=None)
    replay_from: float | None = field(default=None, kw_only=True)  # seconds since 1970
    precision: float | None = field(default=None, kw_only=True)

    @cached_property
    def is_scored(self) -> np.ndarray:
        """For each node, whether it is unlabelled or, in a replay, whether it arrived since the start."""
        if self.replay_from is None:
            return self.network.labels.codes < 0
        assert self.network.nodes.times is not None
        return self.network.nodes.times >= self.replay_from

    @cached_property
    def rows(self) -> np.ndarray:
        """The scored nodes, in the order of the user's tables."""
        arrival = self.network.nodes.arrival
        by_arrival = np.full(int(arrival.max()) + 1, -1)
        by_arrival[arrival] = np.where(self.is_scored, np.arange(len(arrival)), -1)
        return by_arrival[by_arrival >= 0]

    @property
    def scorings(self) -> list[Any]:
        return [self.scoring]

    @cached_property
    def on_tables(self) -> bool:
        """Whether the model read the tables themselves, and words its own reasons."""
        return isinstance(self.scorings[0], TableScoring)

    @property
    def read_the_graph(self) -> bool:
        """If not, the graph of a large table may never have been built, and nothing here must ask for it."""
        return not self.on_tables or hasattr(self.scorings[0], "graph")

    def placeholders(self) -> dict[str, list[Any]]:
        """By column, the values that the model took for no entity."""
        return getattr(self.scorings[0], "placeholders", {})

    @cached_property
    def has_evidence(self) -> np.ndarray:
        """For each node, whether some known label can be reached from it."""
        reached: np.ndarray = self.scorings[0].has_evidence if self.on_tables else self.network.reaches_a_label
        return reached[: len(self.network)]

    @property
    def _fitted(self) -> Any:
        """The model itself, or the one inside a wrapper."""
        return getattr(self.model, "fitted_", self.model)

    @property
    def trust(self) -> Trust | None:
        """The stated score, if the model scores itself. It is withheld if the network is unlike the one fitted on."""
        trust: Trust | None = getattr(self.model, "trust_", None)
        return trust.withholding(str(self._drift)) if trust and self._drift else trust

    @cached_property
    def _drift(self) -> Drift:
        profile = getattr(self._fitted, "profile_", None)
        outputs = self.probabilities if hasattr(self.model, "trust_") else None
        return profile.drift_in(self.network, outputs) if profile else Drift()

    def log_odds(self, column: int, rows: Any = slice(None)) -> np.ndarray:
        """Of one class against the rest, or of one label of a set."""
        if self.network.labels.type == "set":
            chance = self.probabilities[rows, column]
            return log_odds(np.column_stack([chance, 1 - chance]), 0)
        return log_odds(self.probabilities[rows], column)

    def outcomes(self, column: int) -> np.ndarray:
        """For each node, 1 if it is known to have this class or label, 0 if it is known not to, and otherwise -1."""
        labels = self.network.labels
        is_it = np.array([str(name) == str(self.classes[column]) for name in self.network.classes], bool)
        if labels.values is None:
            return np.r_[is_it, -1].astype(np.int16).take(labels.codes)
        return np.where(labels.codes < 0, -1, labels.values[:, is_it].any(axis=1)).astype(np.int16)

    def waiting_odds(self, column: int, nodes: np.ndarray) -> np.ndarray:
        """See the function. A replay lists the rows whose labels came too, so there a wait says nothing."""
        if self.replay_from is not None:
            return np.zeros(len(nodes))
        return waiting_odds(self.network, self.outcomes(column), nodes)

    def recalibration(self, column: int) -> Recalibration | None:
        """How this class's scores turned out on held-out labels. None where no label can stand in for the nodes."""
        if self.trust and np.isnan(self.trust.expected):
            return None
        labels, own = self.network.labels, getattr(self.model, "top_ranks_", None)
        is_sampled = labels.weights is not None and self.network.nodes.times is None and len(self.rows) > 0
        if (own is None or is_sampled) and (held := self._held_out) is not None:
            is_hit = self.outcomes(column)[held.nodes] == 1
            if own is None:
                ranks = top_ranks_of(held.log_odds[:, column], is_hit, np.ones(len(is_hit)))
                return Recalibration.fit(ranks, calibrated=False)
            assert labels.weights is not None
            scores = self.log_odds(column, self.rows)
            return Recalibration.among_unlabelled(scores, held.ranks[:, column], is_hit, labels.weights[held.nodes])
        return None if own is None else Recalibration.fit(own[column], calibrated=True)

    @cached_property
    def _held_out(self) -> _HeldOut | None:
        """By cross-validation, for which a model is fitted again unless it checked itself. None if labels are few."""
        labels, refits = self.network.labels, not hasattr(self.model, "top_ranks_")
        count = FOLDS if refits else FOLDS_WITHOUT_FITTING
        enough = math.ceil(ENOUGH_LABELS * count / max(len(labels.known), 1))
        folds = k_fold(labels, self.network.nodes.keys, count, 0)[:enough]
        if self.model is None or not folds:
            return None
        scores, ranks = [], []
        for fold in folds:
            rest = self.network.hiding(fold.hidden)
            try:
                held = (type(self.model)(**self.model.get_params()).fit(rest) if refits else self.model).predict(rest)
                columns = [held.log_odds(find_class(name, held.classes)) for name in self.classes]
            except InputError:  # the fold took a class's only label
                return None
            scores.append(np.column_stack([column[fold.scored] for column in columns]))
            ranks.append(np.column_stack([np.sort(-x[self.rows]).searchsorted(-x[fold.scored]) for x in columns]))
        return _HeldOut(np.concatenate([fold.scored for fold in folds]), np.vstack(scores), np.vstack(ranks))

    def accepting(self, precision: float) -> Self:
        """Adds `accepted`: the surest predictions of each class, as many as are expected to be right this often."""
        check_precision(precision)
        if self.network.labels.type != "class":
            raise InputError(f"classify --precision is for classes, not for a {self.network.labels.type}.")
        return replace(self, precision=precision)

    @cached_property
    def accepted(self) -> np.ndarray:
        """For each node. Each class keeps the precision by itself, so a common one cannot cover for a rare one."""
        accepted, rows = np.zeros(len(self.network), bool), np.flatnonzero(self.is_scored)
        predicted = self.probabilities[rows].argmax(axis=1)
        for column in np.unique(predicted).tolist():
            if self.precision is not None and (checked := self.recalibration(column)):
                scores = self.log_odds(column, own := rows[predicted == column])
                order = np.argsort(-scores, kind="stable")
                count = checked.longest_list(scores[order], self.precision, self.waiting_odds(column, own[order]))
                accepted[own] = scores > (scores[order[count]] if count < len(own) else -np.inf)  # ties stay together
        return accepted

    def replayed_from(self, date: Any) -> Self:
        """Every row from `date` on, labelled or not, as it would have been scored on arrival."""
        start = replay_start(self.network, date)
        require_unseen(self._fitted, self.network, start, date)
        return replace(self, replay_from=start)

    def to_polars(self) -> pl.DataFrame:
        """One row per unlabelled node: `id`, `predicted`, `p_<class>` for each class, and `has_evidence`.

        A number has `low` and `high`, the ends of a 90% interval, in place of the probabilities.
        """
        target = getattr(self.model, "target_", None) or Classes(np.ones(len(self.classes)))
        return pl.DataFrame(
            {
                "id": self.network.ids.gather(self.rows),
                **target.columns(self.classes, self.probabilities.take(self.rows, axis=0)),
                "has_evidence": self.has_evidence[self.rows],
                **({} if self.precision is None else {"accepted": self.accepted[self.rows]}),
            }
        )

    def to_spark(self) -> Any:
        """`to_polars`, as a DataFrame in the Spark session that holds the links, or else in the running one."""
        network = self.network
        return to_spark(self.to_polars(), network.links if self.read_the_graph else Links([], network.nodes.keys))

    def write(self, path: Any) -> None:
        """Write the table, whole or not at all, in the format that the path's suffix names. It may be a graph."""
        write_results(self.to_polars(), path, self.network)

    @property
    def half_life_days(self) -> float | None:
        """How fast the model lets dated links fade, or None if it does not."""
        seconds = getattr(self._fitted, "half_life_", None)
        return None if seconds is None else float(seconds) / SECONDS_A_DAY

    def figures(self) -> dict[str, Any]:
        """The figures behind `summary`, after those of the network."""
        return {
            **self.network.figures(),
            "model": getattr(self.model, "name", None),
            "predicted": len(self.rows),
            "without_evidence": int((~self.has_evidence[self.rows]).sum()),
            "half_life_days": self.half_life_days,
            **({"placeholders": self.placeholders()} if not self.read_the_graph else {}),
            "drifted": self._drift.columns,
            **({} if self.precision is None else {"precision": self.precision, "accepted": int(self.accepted.sum())}),
            **(self.trust.figures() if self.trust else {}),
        }

    def summary(self) -> str:
        """How far to trust the prediction, in a few sentences."""
        name = getattr(self.model, "name", "a model")
        done = f"Predicted {len(self.rows):,} nodes with {name}."
        if self.replay_from is not None:
            done = f"Replayed {len(self.rows):,} rows with {name}, each as it would have been scored on arrival."
        return "\n  ".join([done, *self._remarks(), *([str(self.trust)] if self.trust else [])])

    def _remarks(self) -> Iterator[str]:
        if not len(self.rows) and self.replay_from is None:
            if self.network.database and self.network.database.score_at == "arrival":
                yield "Every row has a label. Use --save-model for the next rows, or --replay-from to score these."
            else:
                yield "Every node has a label. To compare models on them, use kinwise evaluate."
        if unreached := int((~self.has_evidence[self.rows]).sum()):
            yield f"No known label can be reached from {unreached:,} of them."
        if hasattr(self.model, "remarks"):
            yield from self.model.remarks(self.network)
        if self.read_the_graph and (days := self.half_life_days):
            in_steps = all(abs(layer.period[1]) < MOST_STEPS for layer in self.network.links.layers if layer.dated)
            span = f"{days:,.0f} days" if days >= 2 else f"{24 * days:.2g} hours"
            span = f"{days * SECONDS_A_DAY:,.6g} steps" if in_steps else span
            yield f"Older ties count for less: half as much every {span}."
        if self._drift and not self.trust:
            yield str(self._drift)
        yield from _weighting(self.network)
        if self.precision is not None and len(self.rows):
            count = int(self.accepted.sum())
            yield (
                f"Accepted {count:,} of them: in each class, {100 * self.precision:g}% or more should be right."
                if count
                else f"None is accepted: the labels do not show that {100 * self.precision:g}% of any would be right."
            )

    def __repr__(self) -> str:
        return self.summary()


def replay_start(network: Network, date: Any) -> float:
    """The first instant of a date, in seconds, once it is seen that rows of this network can be replayed from it."""
    if network.database is None or network.database.score_at != "arrival" or network.nodes.times is None:
        raise InputError("--replay-from needs dated rows that are scored on arrival: --time and --score-at arrival.")
    start = network.moment(date, end=False)
    require_rows_to_replay(bool((network.nodes.times >= start).any()), date)
    return start


def require_rows_to_replay(found: bool, date: Any) -> None:
    if not found:
        raise InputError(f"No row is dated {date} or later, so there is nothing to replay.")


def require_unseen(model: Any, network: Network, start: float, date: Any) -> None:
    learned = getattr(model, "learned_until_", None)
    if learned is not None and learned >= start:
        until = spoken_time(learned, bool(network.database and network.database.in_steps))
        raise InputError(
            f"The model learned from what was known up to {until}, so it has seen what followed {date}. "
            "Replay from a later date, or leave out --use-model to fit one that has not."
        )


def _weighting(network: Network) -> Iterator[str]:
    labels = network.labels
    if labels.weights is not None and labels.type == "class" and (settled := network.settled).any():
        weighted = np.bincount(labels.codes[settled], labels.weights[settled])
        code = int(weighted.argmin())
        shares = f"{np.mean(labels.codes[settled] == code):.1%} of them, and {weighted[code] / weighted.sum():.2%}"
        yield f"The labels are a weighted sample: {network.classes[code]} is {shares} of the nodes that they stand for."
