"""The parts of a page that lists nodes or rings, best first, with their reasons."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinwise.explanation.target import Target, group_numbers
from kinwise.explanation.wording import chance_text
from kinwise.report import drawing
from kinwise.report.page import LONGEST_REASON, Chart, Section, Table, Tile, first_of, listing, short

MOST_ROWS, MOST_GROUPS, MOST_MEMBERS = 1_000, 8, 12


def tiles(target: Target, listed: int, *others: Tile) -> list[Tile]:
    labels = f"of {len(target.network.labels.known):,} labels"
    return [
        Tile(f"{listed:,}", "To review", f"of {len(target.prediction.rows):,} unlabelled"),
        *others,
        Tile(f"{(target.outcomes == 1).sum():,}", f"Known to be {short(target.name)}", labels),
    ]


def node_sections(target: Target, nodes: np.ndarray, reasons: list[list[str]]) -> list[Section]:
    if not len(nodes):
        return []
    groups = group_numbers(target.network)[nodes]
    charts = [_fall(target, nodes), _groups(groups)] if len(nodes) > 1 else []
    text = "A steep fall says that the first cases are much surer than the last."
    return [Section("What is in the queue?", text, charts), _nodes(target, nodes, groups, reasons)]


def _fall(target: Target, nodes: np.ndarray) -> Chart:
    shown = np.unique(np.linspace(0, len(nodes) - 1, MOST_ROWS).astype(int))

    def draw(axes: Axes) -> None:
        values = target.chances if target.has_probabilities else target.scores
        axes.plot(shown + 1, values[nodes[shown]], color=drawing.ORANGE, clip_on=False)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set(xlabel="rank", xlim=(1, len(nodes)))
        axes.grid(axis="y")
        if target.has_probabilities:
            axes.set_ylim(0, 1)
            axes.yaxis.set_major_formatter(PercentFormatter(1))

    return drawing.chart(f"{'Probability' if target.has_probabilities else 'Score'} down the queue", draw, height=2.4)


def _groups(groups: np.ndarray) -> Chart:
    counts = pl.Series("group", groups).value_counts().sort("count", "group", descending=[True, False])
    shares = {f"group {group}": count / len(groups) for group, count in counts[:MOST_GROUPS].rows()}
    caption = f"Groups are found from the links alone.{first_of(len(shares), len(counts), 'groups in the queue')}"
    return drawing.share_bars("Groups with most of the queue", shares, caption)


def _nodes(target: Target, nodes: np.ndarray, groups: np.ndarray, reasons: list[list[str]]) -> Section:
    rows = [
        [
            f"{place + 1:,}",
            short(target.network.ids[int(node)]),
            f"{target.scores[node]:+.2f}",
            *[chance_text(target.chances[node])] * target.has_probabilities,
            str(groups[place]),
            _as_lines(reasons[place]),
        ]
        for place, node in enumerate(nodes[:MOST_ROWS])
    ]
    header = ["Rank", "Id", "Score", *["Probability"] * target.has_probabilities, "Group", "Reasons"]
    text = f"The score is the log-odds of being {'a known ' * target.only_positives}{short(target.name)}."
    text += " In brackets: what a reason adds to it." * bool(target.scorings)
    table = Table(header, rows, first_of(len(rows), len(nodes), "nodes"), (1, len(header) - 1))
    return Section("Who first, and why?", text, tables=[table])


def ring_sections(
    target: Target, rings: pl.DataFrame, members: pl.DataFrame, reasons: list[list[str]]
) -> list[Section]:
    by_ring = members.group_by("rank", maintain_order=True).agg("id")["id"]
    rows = [
        [
            f"{row['rank']:,}",
            f"{row['score']:.1f}",
            f"{row['to_review']:,}",
            str(row["group"]),
            _as_lines([f"To review: {listing(ids[:MOST_MEMBERS].to_list())}{', …' * (len(ids) > MOST_MEMBERS)}", *why]),
        ]
        for row, ids, why in zip(rings[:MOST_ROWS].to_dicts(), by_ring, reasons, strict=False)
    ]
    header = ["Rank", "Score", "To review", "Group", "Members and reasons"]
    text = f"A ring's score grows with how far its open members exceed the usual share of {short(target.name)}."
    table = Table(header, rows, first_of(len(rows), len(rings), "rings"), (4,))
    return [Section("Which rings first, and why?", text, tables=[table])] if rows else []


def _as_lines(reasons: list[str]) -> str:
    return "\n".join(f"• {short(text, LONGEST_REASON)}" for text in reasons)
