"""A prediction, seen as one class against the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.groups import find_groups
from kinwise.learning.classes import find_class, log_odds
from kinwise.network import Network
from kinwise.scores import RankScores, Scores
from kinwise.stacking.scoring import Scoring

NAME_THE_CLASS = "Name the class to look for with --positive (positive= in Python)."


@dataclass(frozen=True, eq=False)
class Target:
    prediction: Scores
    column: int

    @classmethod
    def of(cls, prediction: Scores, positive: Any) -> "Target":
        if isinstance(prediction, RankScores):
            return cls(prediction, 0 if positive is None else find_class(positive, prediction.classes[:1]))
        if positive is None:
            raise InputError(NAME_THE_CLASS)
        return cls(prediction, find_class(positive, prediction.classes))

    @property
    def network(self) -> Network:
        return self.prediction.network

    @property
    def name(self) -> Any:
        return self.prediction.classes[self.column]

    @property
    def word(self) -> str:
        return class_word(self.name)

    @property
    def only_positives(self) -> bool:
        return isinstance(self.prediction, RankScores)

    @property
    def has_probabilities(self) -> bool:
        return not isinstance(self.prediction, RankScores) or self.prediction.base_rate is not None

    @cached_property
    def scores(self) -> np.ndarray:
        """Each node's log-odds."""
        if isinstance(self.prediction, RankScores):
            return self.prediction.scores
        return log_odds(self.prediction.probabilities, self.column)

    @property
    def chances(self) -> np.ndarray:
        return self.prediction.probabilities[:, self.column]

    @cached_property
    def outcomes(self) -> np.ndarray:
        """For each node, 1 if it is known to be positive, 0 if it is known not to be, and otherwise -1."""
        is_positive = [str(name) == str(self.name) for name in self.network.classes]
        return np.array([*is_positive, -1], np.int16).take(self.network.labels.codes)

    @cached_property
    def usual(self) -> float:
        """The share of known positives: among the labels, or among all nodes if there is no other label to go by."""
        among = len(self.network) if self.only_positives else len(self.network.labels.known)
        return float((self.outcomes == 1).sum() + 0.5) / (among + 1)

    def best_first(self, nodes: np.ndarray) -> np.ndarray:
        """Give the nodes in ascending order: ties then go by the ids' hashes."""
        return nodes[np.argsort(-self.scores[nodes], kind="stable")]

    def rank(self, node: int) -> int:
        """A node's place among the unlabelled nodes, as in the queue."""
        is_open, score = self.outcomes < 0, self.scores[node]
        return int((is_open & (self.scores > score)).sum() + (is_open & (self.scores == score))[: node + 1].sum())

    @property
    def scorings(self) -> list[Scoring]:
        """What the model kept to explain itself: one entry, one for each round of stand-ins, or none."""
        kept = self.prediction.scoring
        return [scoring for scoring in (kept if self.only_positives else [kept]) if isinstance(scoring, Scoring)]

    def require_scorings(self, purpose: str) -> None:
        if not self.scorings:
            name = getattr(self.prediction.model, "name", "given")
            raise InputError(f"The {name} model cannot {purpose}. Use auto or shrinkage.")

    def rounds(self, nodes: np.ndarray) -> Iterator[tuple[Scoring, np.ndarray]]:
        """Each scoring, and its share in the score of each of these unlabelled nodes."""
        used = np.array([scoring.labels.codes[nodes] < 0 for scoring in self.scorings])
        return (pair for pair in zip(self.scorings, used / used.sum(axis=0), strict=True) if pair[1].any())

    def column_in(self, scoring: Scoring) -> int:
        return find_class(self.name, scoring.model.classes_)


def class_word(name: Any) -> str:
    """A class as it reads in a sentence, where a bare 1 would pass for a count, and "is True" for a claim."""
    is_bare = str(name).lstrip("+-")[:1].isdigit() or str(name).casefold() in ("true", "false", "yes", "no")
    return f"class {name}" if is_bare else str(name)


def group_numbers(network: Network) -> np.ndarray:
    """Each node's group, numbered from the largest, as `kinwise groups` does."""
    group = find_groups(network).chosen
    return np.argsort(np.argsort(-np.bincount(group), kind="stable")).astype(np.int32).take(group)
