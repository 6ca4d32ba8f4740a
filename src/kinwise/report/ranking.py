"""The page for `classify` when only positives are known: the top of the ranking, as a queue."""

from dataclasses import replace

from kinwise.prediction.ranking import Ranking
from kinwise.report import queue as queue_page
from kinwise.report.page import Page, short
from kinwise.review import queue


def page(ranking: Ranking) -> Page:
    answer = f"{len(ranking.rows):,} nodes ranked for {short(ranking.classes[0])}"
    return replace(queue_page.page(queue(ranking)), kind="Ranking", answer=answer)
