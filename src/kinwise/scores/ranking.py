"""What can be said of the unlabelled nodes when the only labels are positives."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.scores.scores import Scores


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankScores(Scores):
    """`scores` are each node's log-odds of being a known positive, as against an unlabelled node.

    `classes` is the positive class and then the rest. `probabilities` are those of being positive only if there is a
    `base_rate`; otherwise they are just the scores on a scale from 0 to 1. `scoring` has one entry for each round.
    """

    scores: np.ndarray
    base_rate: float | None
    shift: float  # added to a score on its way to a probability
    stand_ins: np.ndarray  # the round in which each node stood in for a negative, and so was not scored

    @property
    def scorings(self) -> list[Any]:
        return list(self.scoring)

    def recalibration(self, column: int) -> None:
        """No label says that a node is not positive."""

    def accepting(self, precision: float) -> Self:
        raise InputError("--precision needs a fair sample of both classes, and only positives are known here.")

    def to_polars(self) -> pl.DataFrame:
        """One row per unlabelled node: `id`, `rank`, `score` and `has_evidence`; with a base rate, `p_<class>` too."""
        rank = np.empty(len(self.network), np.int64)
        ascending = np.sort(self.rows)  # so that ties go by the ids' hashes, and not by the order of the rows
        rank[ascending[np.argsort(-self.scores[ascending], kind="stable")]] = np.arange(1, len(ascending) + 1)
        column = {} if self.base_rate is None else {f"p_{self.classes[0]}": self.probabilities[self.rows, 0]}
        return pl.DataFrame(
            {
                "id": self.network.ids.gather(self.rows),
                "rank": rank[self.rows],
                "score": self.scores[self.rows],
                **column,
                "has_evidence": self.has_evidence[self.rows],
            }
        )

    def figures(self) -> dict[str, Any]:
        return {**super().figures(), "positive": self.classes[0], "base_rate": self.base_rate}

    def summary(self) -> str:
        lines = [f"Ranked {len(self.rows):,} nodes with {self.model.name}, from known {self.classes[0]} alone."]
        if any(str(name) != self.classes[0] for name in self.network.classes):
            lines.append("The other labels are taken as reviewed cases, and not as a fair sample (see --all-labels).")
        lines += self._remarks()
        if self.base_rate is None:
            lines.append("Scores give only an order. Probabilities need --base-rate, the positive share of all nodes.")
        else:
            lines.append(f"Probabilities assume that {self.base_rate:.2%} of all nodes are {self.classes[0]}.")
        return "\n  ".join(lines)


def chances(scores: np.ndarray, shift: float, has_base_rate: bool) -> np.ndarray:
    """The positive column of `RankScores.probabilities`.

    If the known positives are a random sample of all, a node's chance of being positive is proportional to its odds of
    being a known one (Elkan and Noto, 2008). The product is bent to stay below 1, where a cap would make ties.
    """
    bend = 2 if has_base_rate else 1
    return np.exp(-np.logaddexp(0, -bend * (scores + shift)) / bend)


def known_odds(log_odds: Any, rounds: int) -> Any:
    """From the odds against one round's stand-ins to the odds against all the unlabelled nodes."""
    return log_odds - np.log(rounds)
