"""A drawing of a database's tables, and of the weight that the paths between them earned."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

from kinwise.report import drawing
from kinwise.report.drawing import BLUE, GREY, INK, RULE
from kinwise.report.page import Chart, first_of, share_text, short
from kinwise.schema.database import Database

MOST_BOXES = 14

Path = tuple[tuple[str, ...], str, float]  # the tables from the predicted one on, a name, and a share of the weight


def table_map(database: Database, paths: Sequence[Path]) -> Chart:
    """Tables and shared columns stand in columns, by how many joins they lie from the predicted table."""
    joins = {frozenset((table.name, key.space)) for table in database.tables.values() for key in table.ties.values()}
    carried: Counter[frozenset[str]] = Counter()
    for tables, _, share in paths:
        carried.update(dict.fromkeys(map(frozenset, pairwise(tables)), share))
    columns = _by_distance(database.target, joins, carried)
    place = {name: (x, y - (len(names) - 1) / 2) for x, names in enumerate(columns) for y, name in enumerate(names)}
    height = max(map(len, columns))

    def draw(axes: Axes) -> None:
        for join in sorted(joins, key=sorted):
            if len(join) == 2 and join <= place.keys():
                ends, share = np.array([place[name] for name in sorted(join)]), carried[join]
                axes.plot(*ends.T, color=BLUE if share else GREY, linewidth=1 + 10 * share, alpha=0.6, zorder=1)
                if share:
                    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                    axes.text(
                        ends[:, 0].mean(),
                        ends[:, 1].mean(),
                        share_text(min(share, 1)),
                        ha="center",
                        va="center",
                        bbox=backing,
                    )
        for name, (x, y) in place.items():
            table = database.tables.get(name)
            size = f"{table.size:,} rows" if table else f"{len(database.spaces[name]):,} values"
            title = short(name if table else name.partition(".")[2] or name, 20)
            box = {"facecolor": RULE if table else "white", "edgecolor": INK if x == 0 else GREY, "boxstyle": "round"}
            axes.text(x, y, f"{title}\n{size}", ha="center", va="center", bbox=box)
        axes.set(xlim=(-0.4, len(columns) - 0.6), ylim=(height / 2, -height / 2))
        axes.set_axis_off()

    caption = "The predicted table is on the left. White boxes are shared columns."
    caption += " Each join shows the share of the weight that the paths through it earned." * bool(carried)
    caption += first_of(len(place), len({database.target}.union(*joins)), "tables and columns")
    return drawing.chart("The tables", draw, caption, height=0.3 + 0.6 * height, wide=True)


def _by_distance(start: str, joins: set[frozenset[str]], carried: Counter[frozenset[str]]) -> list[list[str]]:
    """Breadth first, and the weightiest joins first where there is no room for all."""
    columns, seen = [[start]], {start}
    ordered = sorted(joins, key=lambda join: (-carried[join], sorted(join)))
    while len(seen) < MOST_BOXES:
        reached = (name for near in columns[-1] for join in ordered if near in join for name in join - seen)
        if not (column := list(dict.fromkeys(reached))[: MOST_BOXES - len(seen)]):
            break
        columns.append(column)
        seen.update(column)
    return columns
