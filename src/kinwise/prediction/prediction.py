"""The prediction that users hold: scores that can explain themselves and write their report."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kinwise.explanation.explaining import Explanation, explain
from kinwise.report import Reportable
from kinwise.report.page import Page
from kinwise.scores import Scores
from kinwise.serving import Scorer


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Scores, Reportable):
    """What a model's `predict` returns. `Scores` describes the fields."""

    def explain(self, id: Any, positive: Any = None) -> Explanation:
        """A table that sums to an unlabelled node's log-odds of `positive`, by default its likeliest class."""
        return explain(self, id, positive)

    def newcomer(
        self, links: Any = None, memberships: Any = None, incoming: Any = None, attributes: Any = None
    ) -> dict[str, Any]:
        """The row that a new node with these ties would get. Nothing is refitted, and the network stays as it is.

        The ties are lists of ids or `(id, weight)` pairs or, where there are several kinds, dicts of such lists by
        kind. In a directed network, `links` are the outgoing ones. Entities may be new; linked nodes may not.
        `attributes` is a dict of its own columns, or its row of a matrix of attributes.
        """
        own = attributes if isinstance(attributes, Mapping) else {"attributes": attributes}
        given = {"links": links, "memberships": memberships, "incoming": incoming, **own}
        row: dict[str, Any] = self._scorer.score({name: value for name, value in given.items() if value is not None})
        return row

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer.for_newcomers(self)

    def _page(self) -> Page:
        from kinwise.prediction.page import page

        return page(self)
