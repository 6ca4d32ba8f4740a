"""The parts of a page that lists nodes or rings, best first, with their reasons."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinwise.explanation.target import Target, amount_text, group_numbers
from kinwise.explanation.timeline import timeline
from kinwise.explanation.wording import chance_text
from kinwise.report import drawing
from kinwise.report.page import LONGEST_REASON, Chart, Section, Table, Tile, first_of, listing, short

MOST_ROWS, MOST_GROUPS, MOST_MEMBERS, TIMELINES = 1_000, 8, 12, 3


def tiles(target: Target, listed: int, *others: Tile) -> list[Tile]:
    labels = f"of {len(target.network.labels.known):,} labels"
    return [
        Tile(f"{listed:,}", "To review", f"of {len(target.prediction.rows):,} unlabelled"),
        *others,
        Tile(f"{(target.outcomes == 1).sum():,}", f"Known to be {short(target.word)}", labels),
    ]


def node_sections(
    target: Target, nodes: np.ndarray, reasons: list[list[str]], savings: pl.Series | None = None
) -> list[Section]:
    if not len(nodes):
        return []
    groups = group_numbers(target.network)[nodes] if target.prediction.read_the_graph else None
    charts = [_fall(target, nodes) if savings is None else _saved(savings)] if len(nodes) > 1 else []
    if groups is not None and len(nodes) > 1:
        charts.append(_groups(groups))
    text = "A steep fall says that the first cases are much surer than the last." * (savings is None)
    ids = target.network.ids.gather(first := nodes[:TIMELINES])
    timelines = [chart for node, id_ in zip(first, ids, strict=True) for chart in timeline(target, node, short(id_))]
    return [
        Section("What is in the queue?", text, charts),
        Section("What came before the first cases?", "The other rows of each one's entities.", timelines),
        _nodes(target, nodes, groups, reasons, savings),
    ]


def _saved(savings: pl.Series) -> Chart:
    shown = np.unique(np.linspace(0, len(savings) - 1, MOST_ROWS).astype(int))

    def draw(axes: Axes) -> None:
        axes.plot(np.r_[0, shown + 1], np.r_[0, savings.cum_sum().to_numpy()[shown]], color=drawing.ORANGE)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.yaxis.set_major_formatter(lambda amount, _: amount_text(amount))
        axes.set(xlabel="reviews", xlim=(0, len(savings)), ylim=(0, None))
        axes.grid(axis="y")

    return drawing.chart("Expected saving, added up", draw, height=2.4)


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


def _nodes(
    target: Target, nodes: np.ndarray, groups: np.ndarray | None, reasons: list[list[str]], savings: pl.Series | None
) -> Section:
    shown = nodes[:MOST_ROWS]
    columns: dict[str, Iterable[str]] = {
        "Rank": (f"{rank + 1:,}" for rank in range(len(shown))),
        "Id": map(short, target.network.ids.gather(shown)),
    }
    if target.is_number:
        columns["Predicted"] = map(amount_text, target.scores[shown])
        columns["90% interval"] = (" to ".join(map(amount_text, x)) for x in target.prediction.probabilities[shown, 1:])
        text = f"The highest predicted {short(target.name)} comes first."
    else:
        columns["Score"] = map(target.signed, target.scores[shown])
        text = f"The score is the log-odds of being {'a known ' * target.only_positives}{short(target.word)}."
    if target.has_probabilities:
        columns["Probability"] = map(chance_text, target.chances[shown])
    if savings is not None:
        columns["Saving"] = map(amount_text, savings)
    if groups is not None:
        columns["Group"] = map(str, groups)
    columns["Reasons"] = map(_as_lines, reasons)
    rows = list(zip(*columns.values(), strict=False))
    text += " In brackets: what a reason adds to it." * target.explains_itself
    table = Table(list(columns), rows, first_of(len(rows), len(nodes), "nodes"), (1, len(columns) - 1))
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
