"""A drawing of a row's entities, each with its other rows along one line of time."""

import numpy as np
from matplotlib.axes import Axes

from kinwise.explanation.entity_history import histories
from kinwise.explanation.target import Target
from kinwise.report import drawing
from kinwise.report.drawing import BLUE, GREY, INK, ORANGE
from kinwise.report.page import Chart, first_of, short

MOST_LINES = 8
MARKS_ACROSS = 100  # of one colour on one line, so that the page does not grow with a hub
DAY = 86_400
SPANS = {"1 min": 60, "1 hour": 3_600, "1 day": DAY, "1 week": 7 * DAY, "1 month": 30 * DAY, "1 year": 365 * DAY}
STEPS = {f"{10**power:,}": 10**power for power in range(7)}


def timeline(target: Target, node: int, title: str) -> list[Chart]:
    """One chart, or none if no entity of the row has a dated history. A log scale shows both a burst and a year."""
    database, found = target.network.database, list(histories(target, node))
    if database is None or not len(times := np.concatenate([[], *(history.times for history in found)])):
        return []
    found.sort(key=lambda history: history.outcomes is None)
    shown, is_dated = found[:MOST_LINES], database.rows.times is not None
    origin = times.max() if database.rows.times is None else database.rows.times[node]
    gaps = np.abs(times[times != origin] - origin)
    unit = max(gaps.min(), gaps.max() / 1e4) / 2 if len(gaps) else 1.0

    def across(moments: np.ndarray) -> np.ndarray:
        return np.arcsinh((moments - origin) / unit)

    left, right = min(across(times).min(), -1) - 0.3, max(across(times).max(), 0) + 0.3
    spans = (STEPS if database.in_steps else SPANS).items()
    ticks = {float(across(origin + side * span)): name for name, span in spans for side in (-1, 1) if span >= unit}
    ticks = {x: name for x, name in ticks.items() if left < x < right} | {0.0: "this row" if is_dated else "latest"}

    def draw(axes: Axes) -> None:
        names = [f"{short(history.name, 32)} ({len(history.times):,})" for history in shown]
        for y, history in zip(drawing.name_rows(axes, names, 44), shown, strict=True):
            outcomes = np.full(len(history.times), -1) if history.outcomes is None else history.outcomes
            for outcome, colour, size in ((-1, GREY, 9), (0, BLUE, 9), (1, ORANGE, 15)):
                xs = across(history.times[outcomes == outcome])
                xs = xs[np.unique(xs * MARKS_ACROSS // (right - left), return_index=True)[1]]
                axes.plot(xs, np.full(len(xs), y), "|", color=colour, markersize=size, markeredgewidth=2)
        axes.axvline(0, color=INK, linestyle=":")
        axes.set_xticks(list(ticks), list(ticks.values()))
        when = "earlier" if times.max() <= origin else "earlier (left) and later (right)"
        axes.set(xlim=(left, right), xlabel=f"{'steps' if database.in_steps else 'time'} {when}, on a log scale")

    known = "by then" if database.score_at == "arrival" else "now"
    caption = f"The entity's other rows, counted in brackets and coloured by what is known {known}."
    legend = {short(target.word): ORANGE, f"not {short(target.word)}": BLUE, "not known": GREY}
    caption += first_of(len(shown), len(found), "histories")
    return [drawing.chart(title, draw, caption, legend, height=drawing.height_for(len(shown)), wide=True)]
