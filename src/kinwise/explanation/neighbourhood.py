"""A drawing of one node, its weightiest ties, and the nodes beyond them."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from kinwise.explanation.causes import ENTITY
from kinwise.explanation.target import Target
from kinwise.explanation.wording import kind_of
from kinwise.report.drawing import BLUE, GREY, INK, ORANGE, RULE, chart
from kinwise.report.page import Chart, first_of, short

MOST_TIES, MOST_DOTS = 10, 12
TIE_AT, DOTS_AT, DOT_STEP = 1.0, 1.75, 0.06  # distances to either side of the node


def neighbourhood(target: Target, node: int, ties: pl.DataFrame) -> Chart:
    """`ties` are rows of the explanation's table, weightiest first. They take turns to stand right and left."""
    shown = ties[:MOST_TIES].to_dicts()
    heaviest, rows = max(abs(shown[0]["contribution"]), 1e-9), -(-len(shown) // 2)

    def draw(axes: Axes) -> None:
        for place, tie in enumerate(shown):
            _draw_tie(axes, tie, -1 if place % 2 else 1, (rows - 1) / 2 - place // 2, heaviest, target)
        axes.plot(0, 0, "o", color=INK, markersize=20)
        backing = {"facecolor": "white", "edgecolor": RULE, "boxstyle": "round"}
        _write(axes, short(target.network.ids[node], 20), (0, 0), 20, weight="bold", bbox=backing)
        reach = DOTS_AT + MOST_DOTS * DOT_STEP
        axes.set(xlim=(-reach, reach), ylim=(-rows / 2 - 0.1, rows / 2 + 0.1))
        axes.set_axis_off()

    others = {} if target.only_positives and len(target.network.classes) < 2 else {f"not {short(target.word)}": BLUE}
    legend = {short(target.word): ORANGE, **others, "unlabelled": GREY}
    caption = (
        "Circles are nodes and squares are shared entities. An orange line raises the score and a blue one lowers it. "
        f"The dots are the other nodes at a tie's far end; past {MOST_DOTS}, they show the proportions."
    ) + first_of(len(shown), len(ties), "ties")
    return chart("Neighbourhood", draw, caption, legend, height=0.5 + 0.75 * rows, wide=True)


def _draw_tie(axes: Axes, tie: dict[str, Any], side: int, y: float, heaviest: float, target: Target) -> None:
    value, x, is_entity = tie["contribution"], side * TIE_AT, tie["source"] == ENTITY
    width = 0.8 + 5 * abs(value) / heaviest
    axes.plot([0, x * 0.6, x], [0, y, y], color=ORANGE if value > 0 else BLUE, linewidth=width, alpha=0.55, zorder=1)
    fill = "white" if is_entity else (BLUE, ORANGE, GREY)[target.outcomes[target.network.locate([tie["name"]])[0]]]
    axes.plot(x, y, "s" if is_entity else "o", color=fill, markeredgecolor=INK, markersize=13)
    name = f"{short(kind_of(tie['relation']), 14)} " * is_entity + short(tie["name"], 22)
    _write(axes, f"{name} ({target.signed(value)})", (x + side * 0.2, y), 16)
    if dots := _dots(tie["positives"], tie["labelled"] - tie["positives"], tie["others"] - tie["labelled"]):
        xs = side * (DOTS_AT + DOT_STEP * np.arange(len(dots)))
        axes.plot([x, xs[0]], [y, y], color=GREY, linewidth=0.7, zorder=1)
        axes.scatter(xs, np.full(len(xs), y), 42, dots, linewidths=0)
        if tie["others"] > MOST_DOTS:
            _write(axes, f"{tie['others']:,} others", (xs.mean(), y), -13, fontsize=8)


def _dots(*counts: int) -> list[str]:
    """A colour for each dot. Any label that is there at all gets one."""
    scaled = np.ceil(np.array(counts) * min(1, MOST_DOTS / max(sum(counts), 1))).astype(int)
    scaled[scaled.argmax()] -= max(scaled.sum() - MOST_DOTS, 0)
    return [colour for colour, count in zip((ORANGE, BLUE, GREY), scaled, strict=True) for _ in range(count)]


def _write(axes: Axes, text: str, at: tuple[float, float], above: float, **style: Any) -> None:
    axes.annotate(text, at, (0, above), textcoords="offset points", ha="center", va="center", **style)
