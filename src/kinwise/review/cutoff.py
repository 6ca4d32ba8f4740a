"""Which of the open nodes to review: so many, as many as keep a precision, or as many as pay."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.explanation.target import Target, amount_text
from kinwise.explanation.wording import counted
from kinwise.learning.decisions import check_cost, check_precision, losses_of
from kinwise.network import Network
from kinwise.review.arguments import check_top

USUAL_TOP = 100


@dataclass(frozen=True, eq=False)
class Cutoff:
    """The arguments of `queue` that end the list. Making one checks them, so a slip need not wait for the fitting."""

    network: Network
    top: int | None
    precision: float | None
    review_cost: float | None
    loss: Any

    def __post_init__(self) -> None:
        if self.top is not None:
            check_top(self.top)
        check_precision(self.precision)
        check_cost(self.review_cost, self.loss)
        if self.decides and self.network.labels.type == "number":
            raise InputError("--precision, --review-cost and --loss need a class to look for, not a number. Use --top.")
        _ = self.losses

    @property
    def decides(self) -> bool:
        return self.precision is not None or self.loss is not None

    @property
    def most(self) -> int | None:
        return USUAL_TOP if self.top is None and self.precision is None and self.review_cost is None else self.top

    @cached_property
    def losses(self) -> tuple[np.ndarray, np.ndarray] | None:
        return None if self.loss is None else losses_of(self.network, self.loss)

    def savings(self, target: Target, nodes: np.ndarray) -> np.ndarray:
        """The loss that each review is expected to prevent, less its cost.

        Probabilities are recalibrated first if the model does not calibrate itself, or if its labels were sampled.
        """
        assert self.losses is not None
        if not target.has_probabilities:
            raise InputError("An expected saving needs probabilities. With only positives known, add --base-rate.")
        chances = target.chances[nodes].astype(float)
        is_rough = not target.prediction.trust or self.network.labels.weights is not None
        if is_rough and target.recalibration:
            chances = target.recalibration.chances(target.scores[nodes])
        gain = np.exp(target.waiting_odds(nodes))
        chances = chances * gain / (1 + chances * (gain - 1))
        return chances * self.losses[0][nodes] - (self.review_cost or 0)

    def apply(self, target: Target, is_open: np.ndarray) -> np.ndarray:
        nodes = target.best_first(np.flatnonzero(is_open))
        if self.loss is not None:
            savings = self.savings(target, nodes)
            nodes = nodes[np.argsort(-savings, kind="stable")[: np.count_nonzero(savings > 0)]]
        nodes = nodes[: self.most]
        if self.precision is None:
            return nodes
        if target.recalibration is None:
            raise InputError(f"--precision cannot be checked here. {why_unchecked(target)} Use --top.")
        count = target.recalibration.longest_list(target.scores[nodes], self.precision, target.waiting_odds(nodes))
        return nodes[:count]

    def remarks(self, target: Target, nodes: np.ndarray) -> list[str]:
        lines, is_capped = [], len(nodes) == self.most
        if self.precision is not None and not is_capped:
            asked = f"a precision of {100 * self.precision:g}% is expected"
            lines.append(
                f"The list is as long as {asked} to hold." if len(nodes) else f"There is no list for which {asked}."
            )
        if self.losses is not None and len(nodes):
            ends = ", and end where one no longer pays" * (self.precision is None and not is_capped)
            total = amount_text(self.savings(target, nodes).sum())
            lines.append(f"Reviews are in order of expected saving{ends}. Together they should save about {total}.")
        elif self.losses is not None and self.precision is None:
            lines.append("No review is expected to save more than it costs.")
        if self.losses is not None and (empty := int(self.losses[1][target.prediction.rows].sum())):
            lines.append(f"The mean {self.loss} stands in for {counted(empty, 'empty cell')}.")
        return lines


def why_unchecked(target: Target) -> str:
    if target.only_positives:
        return "Saying how many hits to expect takes a fair sample of both classes."
    if target.prediction.trust and target.prediction.trust.withheld:
        return "No score can be stated for these nodes, so neither can the hits to expect."
    return "Saying how many hits to expect takes more labels."
