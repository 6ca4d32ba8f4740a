"""The prediction that users hold: scores that can explain themselves and write their report."""

from dataclasses import dataclass
from typing import Any

from kinwise.explanation.explaining import Explanation, explain
from kinwise.explanation.newcomers import score_newcomer
from kinwise.report import Reportable
from kinwise.report.page import Page
from kinwise.scores import Scores


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Scores, Reportable):
    """What a model's `predict` returns. `Scores` describes the fields."""

    def explain(self, id: Any, positive: Any = None) -> Explanation:
        """A table that sums to an unlabelled node's log-odds of `positive`, by default its likeliest class."""
        return explain(self, id, positive)

    def newcomer(self, links: Any = None, memberships: Any = None, incoming: Any = None) -> dict[str, Any]:
        """The row that a new node with these ties would get. Nothing is refitted, and the network stays as it is.

        Each argument lists ids or `(id, weight)` pairs or, where there are several kinds, is a dict of such lists by
        kind. In a directed network, `links` are the outgoing ones. Entities may be new; linked nodes may not.
        """
        return score_newcomer(self, links, incoming, memberships)

    def _page(self) -> Page:
        from kinwise.prediction.page import page

        return page(self)
