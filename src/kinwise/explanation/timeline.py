"""A drawing of a row's entities, each with its other rows along one line of time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from kinwise.explanation.entity_history import histories
from kinwise.explanation.target import Target
from kinwise.report import drawing
from kinwise.report.drawing import BLUE, GREY, INK, ORANGE
from kinwise.report.page import Chart, first_of, short

MOST_LINES = 8
MARKS_ACROSS = 100  # of one colour on one line, so that the page does not grow with a hub


def timeline(target: Target, node: int, title: str) -> list[Chart]:
    """One chart, or none if no entity of the row has a dated history."""
    database, found = target.network.database, list(histories(target, node))
    if database is None or not any(len(history.times) for history in found):
        return []
    found.sort(key=lambda history: history.outcomes is None)
    shown, own_times = found[:MOST_LINES], database.rows.times
    own = np.empty(0) if own_times is None else own_times[[node]]
    step = np.ptp(np.concatenate([own, *(history.times for history in found)])) / MARKS_ACROSS or 1.0

    def across(times: np.ndarray) -> np.ndarray:
        return times if database.in_steps else (1000 * times).astype("datetime64[ms]")

    def draw(axes: Axes) -> None:
        for y, history in zip(drawing.name_rows(axes, [history.name for history in shown], 36), shown, strict=True):
            outcomes = np.full(len(history.times), -1) if history.outcomes is None else history.outcomes
            for outcome, colour, size in ((-1, GREY, 9), (0, BLUE, 9), (1, ORANGE, 15)):
                times = history.times[outcomes == outcome]
                times = times[np.unique(times // step, return_index=True)[1]]
                axes.plot(across(times), np.full(len(times), y), "|", color=colour, markersize=size, markeredgewidth=2)
        for time in across(own):
            axes.axvline(time, color=INK, linestyle=":")
        if not database.in_steps:
            axes.xaxis.set_major_locator(locator := AutoDateLocator(maxticks=8))
            axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))

    known = "by then" if database.score_at == "arrival" else "now"
    caption = f"Each mark is one or more other rows of the entity, coloured by what is known {known}."
    caption += " The dotted line is this row." * len(own) + first_of(len(shown), len(found), "histories")
    legend = {short(target.word): ORANGE, f"not {short(target.word)}": BLUE, "not known": GREY}
    return [drawing.chart(title, draw, caption, legend, height=drawing.height_for(len(shown)), wide=True)]
