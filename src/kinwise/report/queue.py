"""The page for `queue`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinwise.explanation.wording import chance_text
from kinwise.report import drawing
from kinwise.report.page import Chart, Page, Section, Table, Tile, first_of, listing, short
from kinwise.review import Queue

MOST_ROWS, MOST_GROUPS, MOST_MEMBERS = 1_000, 8, 12
LONGEST_REASON = 300


def page(queue: Queue) -> Page:
    target, name = queue.target, short(queue.target.name)
    tiles = [Tile(f"{len(queue.nodes):,}", "To review", f"of {len(target.prediction.rows):,} unlabelled")]
    if queue.hits:
        interval = f"90% interval {queue.hits.low:,} to {queue.hits.high:,}"
        tiles.append(Tile(f"{queue.hits.expected:,.0f}", "Expected hits", interval))
    labels = f"of {len(target.network.labels.known):,} labels"
    tiles.append(Tile(f"{(target.outcomes == 1).sum():,}", f"Known to be {name}", labels))
    lead = [*queue.remarks(), " ".join(target.prediction.summary().split())]
    sections = []
    if len(queue.table) > 1 and not queue.of_rings:
        text = "A steep fall says that the first cases are much surer than the last."
        sections.append(Section("What is in the queue?", text, [_fall(queue), _groups(queue)]))
    if len(queue.table):
        sections.append(_rings(queue) if queue.of_rings else _nodes(queue))
    return Page("Queue", queue.headline(), lead, tiles, sections, target.network)


def _fall(queue: Queue) -> Chart:
    target, shown = queue.target, np.unique(np.linspace(0, len(queue.nodes) - 1, MOST_ROWS).astype(int))

    def draw(axes: Axes) -> None:
        values = target.chances if target.has_probabilities else target.scores
        axes.plot(shown + 1, values[queue.nodes[shown]], color=drawing.ORANGE, clip_on=False)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set(xlabel="rank", xlim=(1, len(queue.nodes)))
        axes.grid(axis="y")
        if target.has_probabilities:
            axes.set_ylim(0, 1)
            axes.yaxis.set_major_formatter(PercentFormatter(1))

    return drawing.chart(f"{'Probability' if target.has_probabilities else 'Score'} down the queue", draw, height=2.4)


def _groups(queue: Queue) -> Chart:
    counts = queue.table["group"].value_counts().sort("count", "group", descending=[True, False])
    shares = {f"group {group}": count / len(queue.table) for group, count in counts[:MOST_GROUPS].rows()}
    caption = f"Groups are found from the links alone.{first_of(len(shares), len(counts), 'groups in the queue')}"
    return drawing.share_bars("Groups with most of the queue", shares, caption)


def _nodes(queue: Queue) -> Section:
    target = queue.target
    rows = [
        [
            f"{row['rank']:,}",
            short(row["id"]),
            f"{row['score']:+.2f}",
            *[chance_text(target.chances[node])] * target.has_probabilities,
            str(row["group"]),
            _as_lines(reasons),
        ]
        for row, node, reasons in zip(queue.table[:MOST_ROWS].to_dicts(), queue.nodes, queue.reasons, strict=False)
    ]
    header = ["Rank", "Id", "Score", *["Probability"] * target.has_probabilities, "Group", "Reasons"]
    text = f"The score is the log-odds of being {'a known ' * target.only_positives}{short(target.name)}."
    text += " In brackets: what a reason adds to it." * bool(target.scorings)
    table = Table(header, rows, first_of(len(rows), len(queue.table), "nodes"), (1, len(header) - 1))
    return Section("Who first, and why?", text, tables=[table])


def _rings(queue: Queue) -> Section:
    members = queue.members.group_by("rank", maintain_order=True).agg("id")["id"]
    rows = [
        [
            f"{row['rank']:,}",
            f"{row['score']:.1f}",
            f"{row['to_review']:,}",
            str(row["group"]),
            _as_lines([f"To review: {listing(ids[:MOST_MEMBERS].to_list())}{', …' * (len(ids) > MOST_MEMBERS)}", *why]),
        ]
        for row, ids, why in zip(queue.table[:MOST_ROWS].to_dicts(), members, queue.reasons, strict=False)
    ]
    header = ["Rank", "Score", "To review", "Group", "Members and reasons"]
    text = f"A ring's score grows with how far its open members exceed the usual share of {short(queue.target.name)}."
    table = Table(header, rows, first_of(len(rows), len(queue.table), "rings"), (4,))
    return Section("Which rings first, and why?", text, tables=[table])


def _as_lines(reasons: list[str]) -> str:
    return "\n".join(f"• {short(text, LONGEST_REASON)}" for text in reasons)
