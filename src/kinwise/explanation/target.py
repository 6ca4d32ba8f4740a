"""A prediction, seen as one class against the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.groups import find_groups
from kinwise.learning.classes import class_word, find_class
from kinwise.learning.recalibration import Recalibration
from kinwise.network import Network
from kinwise.scores import RankScores, Scores
from kinwise.stacking.scoring import Scoring

NAME_THE_CLASS = "Name the class to look for with --positive (positive= in Python)."


@dataclass(frozen=True, eq=False)
class Target:
    """For a number, the "class" is that of the values above the labels' median, and the score is the prediction."""

    prediction: Scores
    column: int

    @classmethod
    def of(cls, prediction: Scores, positive: Any) -> "Target":
        if isinstance(prediction, RankScores):
            return cls(prediction, 0 if positive is None else find_class(positive, prediction.classes[:1]))
        if prediction.network.labels.type == "number":
            if positive is not None:
                raise InputError("--positive is for classes, not for a number. Leave it out.")
            return cls(prediction, 0)
        positive = getattr(prediction.model, "positive", None) if positive is None else positive
        if positive is None:
            raise InputError(NAME_THE_CLASS)
        return cls(prediction, find_class(positive, prediction.classes))

    @property
    def network(self) -> Network:
        return self.prediction.network

    @property
    def name(self) -> Any:
        """The class, or the column that holds the number."""
        if self.is_number and isinstance(column := self.network.nodes.columns.label, str):
            return column
        return self.prediction.classes[self.column]

    @property
    def word(self) -> str:
        """What a positive is, as it reads after "is"."""
        return f"above {amount_text(self.median)}" if self.is_number else class_word(self.name)

    @property
    def is_number(self) -> bool:
        return self.network.labels.type == "number"

    @property
    def only_positives(self) -> bool:
        return isinstance(self.prediction, RankScores)

    @property
    def has_probabilities(self) -> bool:
        return self.prediction.base_rate is not None if isinstance(self.prediction, RankScores) else not self.is_number

    @cached_property
    def scores(self) -> np.ndarray:
        """Each node's log-odds, or its predicted number."""
        if isinstance(self.prediction, RankScores):
            return self.prediction.scores
        return self.prediction.probabilities[:, 0] if self.is_number else self.prediction.log_odds(self.column)

    @property
    def chances(self) -> np.ndarray:
        return self.prediction.probabilities[:, self.column]

    @cached_property
    def median(self) -> float:
        """Of the known numbers, rounded as it is written."""
        return float(amount_text(np.median(self._numbers) if len(self._numbers) else 0).replace(",", ""))

    @cached_property
    def unit(self) -> float:
        """The size of a large change in the score."""
        return float(self._numbers.std()) if self.is_number and len(self._numbers) > 1 else 1.0

    @property
    def _numbers(self) -> np.ndarray:
        return self.network.labels.rows(self.network.labels.known)[:, 0]

    @cached_property
    def outcomes(self) -> np.ndarray:
        """For each node, 1 if it is known to be positive, 0 if it is known not to be, and otherwise -1."""
        if not self.is_number:
            return self.prediction.outcomes(self.column)
        outcomes = np.full(len(self.network), -1, np.int16)
        outcomes[self.network.labels.known] = self._numbers > self.median
        return outcomes

    @cached_property
    def usual(self) -> float:
        """The share of known positives: among the labels, or among all nodes if there is no other label to go by."""
        among = len(self.network) if self.only_positives else len(self.network.labels.known)
        return float((self.outcomes == 1).sum() + 0.5) / (among + 1)

    @cached_property
    def recalibration(self) -> Recalibration | None:
        return None if self.is_number else self.prediction.recalibration(self.column)

    def waiting_odds(self, nodes: np.ndarray) -> np.ndarray:
        return self.prediction.waiting_odds(self.column, nodes)

    def signed(self, score: float) -> str:
        """A score, or a part of one."""
        return f"{'-' if score < 0 else '+'}{amount_text(abs(score))}" if self.is_number else f"{score:+.2f}"

    def best_first(self, nodes: np.ndarray) -> np.ndarray:
        """Give the nodes in ascending order: ties then go by the ids' hashes."""
        return nodes[np.argsort(-self.scores[nodes], kind="stable")]

    def rank(self, node: int) -> int:
        """A node's place among the scored nodes, as in the queue."""
        is_open, score = self.prediction.is_scored, self.scores[node]
        return 1 + int((is_open & (self.scores > score)).sum() + (is_open & (self.scores == score))[:node].sum())

    @property
    def scorings(self) -> list[Scoring]:
        """What a model of the graph kept to explain itself: one entry, one for each round of stand-ins, or none."""
        return [scoring for scoring in self.prediction.scorings if isinstance(scoring, Scoring)]

    @property
    def explains_itself(self) -> bool:
        return self.prediction.on_tables or bool(self.scorings)

    def require_scorings(self, purpose: str) -> None:
        if not self.scorings:
            name = getattr(self.prediction.model, "name", "given")
            raise InputError(f"The {name} model cannot {purpose}. Use auto or shrinkage.")

    def rounds(self, nodes: np.ndarray) -> Iterator[tuple[Scoring, np.ndarray]]:
        """Each scoring, and its share in the score of each of these unlabelled nodes."""
        used = np.array([scoring.labels.codes[nodes] < 0 for scoring in self.scorings])
        return (pair for pair in zip(self.scorings, used / used.sum(axis=0), strict=True) if pair[1].any())

    def column_in(self, scoring: Scoring) -> int:
        return find_class(self.prediction.classes[self.column], scoring.classes)


def amount_text(amount: float) -> str:
    """Whole from a thousand up, and three significant digits below."""
    return f"{amount:,.0f}" if abs(amount) >= 999.5 else f"{amount:.3g}"


def group_numbers(network: Network) -> np.ndarray:
    """Each node's group, numbered from the largest, as `kinwise groups` does."""
    group = find_groups(network).chosen
    return np.argsort(np.argsort(-np.bincount(group), kind="stable")).astype(np.int32).take(group)
