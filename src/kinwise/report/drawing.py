"""Charts as inline SVG, in one style."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from kinwise.report.page import Chart, share_text, short

# Blue and orange come first, as the pair that colour-blind readers tell apart best.
PALETTE = ("#2a78c4", "#e8833a", "#1a9e77", "#c2458c", "#7357c2", "#d4b106", "#56b9e0", "#8c5a3c", "#a3c661", "#b02a30")
BLUE, ORANGE = PALETTE[:2]
INK, GREY, RULE = "#1c2733", "#9aa5b1", "#e4e9ef"
WIDTH, HEIGHT, ROW_HEIGHT = 4.8, 3.0, 0.3  # inches

STYLE = {
    "svg.fonttype": "none",  # text stays text, in the reader's own fonts
    "svg.hashsalt": "kinwise",  # the same result gives the same bytes
    "text.parse_math": False,  # users' names may hold dollar signs
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": "#566372",
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": RULE,
    "xtick.color": "#566372",
    "ytick.color": "#566372",
    "ytick.left": False,
    "lines.markersize": 5,
}


def chart(
    title: str,
    draw: Callable[[Axes], object],
    caption: str = "",
    legend: Mapping[str, str] | None = None,
    height: float = HEIGHT,
    wide: bool = False,
) -> Chart:
    """The chart that `draw` makes on fresh axes. The page sets the title and legend, where they can wrap."""
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # the browser draws
        figure = Figure((WIDTH * (1 + wide), height), layout="constrained")
        draw(figure.add_subplot())
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Every chart numbers its parts alike, and ids must not repeat within a page.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Chart(title, svg, caption, dict(legend or {}), wide)


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle(PALETTE)))


def height_for(rows: int) -> float:
    return 0.7 + ROW_HEIGHT * rows


def name_rows(axes: Axes, names: Sequence[object], letters: int = 24) -> np.ndarray:
    """One row per name, from the top down. Returns their positions."""
    axes.set_yticks(range(len(names)), [short(name, letters) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="x")
    return np.arange(len(names))


def share_bars(title: str, shares: Mapping[str, float], caption: str = "", wide: bool = False) -> Chart:
    """A bar for each name, with its share written beside it."""

    def draw(axes: Axes) -> None:
        bars = axes.barh(name_rows(axes, list(shares), 60 if wide else 24), list(shares.values()), 0.6, color=BLUE)
        axes.bar_label(bars, fmt=share_text, padding=4)
        axes.margins(x=0.25)
        axes.xaxis.set_visible(False)
        axes.spines["bottom"].set_visible(False)

    return chart(title, draw, caption, height=height_for(max(len(shares), 2 + 2 * wide)) - 0.5, wide=wide)


def reliability(curves: Mapping[str, tuple[Sequence[float], Sequence[float]]], colour: Mapping[str, str]) -> Chart:
    """For each name, the probabilities that were claimed against the shares that came true."""

    def draw(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], color=GREY, linestyle=":")
        for name, (claimed, observed) in curves.items():
            axes.plot(claimed, observed, "o-", color=colour[name], clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="probability claimed", ylabel="share that came true")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        axes.grid(axis="y")

    caption = "On the dotted line, a probability means what it says. Below it, the model claims too much."
    return chart("Reliability", draw, caption, {name: colour[name] for name in curves} if len(curves) > 1 else None)
