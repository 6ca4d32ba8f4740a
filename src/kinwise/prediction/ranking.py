"""The prediction that users hold when the only labels are positives."""

from dataclasses import dataclass

from kinwise.prediction.prediction import Prediction
from kinwise.report.page import Page
from kinwise.scores import RankScores


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking(RankScores, Prediction):
    """What `OnlyPositives.predict` returns. `RankScores` describes the fields."""

    def _page(self) -> Page:
        from kinwise.prediction.page import ranking_page

        return ranking_page(self)
