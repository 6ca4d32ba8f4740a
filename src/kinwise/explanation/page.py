"""The page for `explain`."""

from collections.abc import Sequence

import polars as pl
from matplotlib.axes import Axes

from kinwise.explanation.causes import ENTITY, ESTIMATES, NEIGHBOUR
from kinwise.explanation.neighbourhood import neighbourhood
from kinwise.explanation.target import Target, amount_text
from kinwise.explanation.timeline import timeline
from kinwise.explanation.wording import chance_text, counted
from kinwise.features.base import BASE
from kinwise.report import drawing
from kinwise.report.page import LONGEST_REASON, Chart, Page, Section, Table, Tile, first_of, number, short

MOST_ROWS = 40


def page(headline: str, target: Target, node: int, table: pl.DataFrame, evidence: pl.DataFrame) -> Page:
    score = float(target.scores[node])
    if target.is_number:
        low, high = map(amount_text, target.prediction.probabilities[node, 1:])
        tiles = [Tile(amount_text(score), "Predicted", f"90% interval {low} to {high}")]
    else:
        tiles = [Tile(target.signed(score), "Score", f"log-odds of {short(target.word)}")]
    if target.has_probabilities:
        tiles.append(Tile(chance_text(target.chances[node]), "Probability"))
    tiles.append(Tile(f"{target.rank(node):,}", "Rank", f"of {len(target.prediction.rows):,} scored"))
    causes = table.filter(pl.col("source") != BASE)["reason"]
    lead = [f"Above all, {short(text, LONGEST_REASON)}." for text in causes[:1]]
    sections, estimates = [Section("What came before?", "", timeline(target, node, "History of its entities"))], ""
    if not target.prediction.on_tables and len(ties := table.filter(pl.col("source").is_in([ENTITY, NEIGHBOUR]))):
        tiles.append(Tile(f"{len(ties):,}", "Ties", "links and shared entities"))
        sections.append(Section("What is it tied to?", "", [neighbourhood(target, node, ties)]))
        if ties["global_estimate"].count():
            share = "known positives among the" if target.only_positives else "positives among the labelled"
            estimates = (
                f"A tie's local estimate is the share of {share} nodes at its far end. The model mixes it with the "
                "global estimate, which counts for more when those nodes are few."
            )
    sections += [
        Section(
            "How does the score add up?", estimates, tables=[_contributions(target, table, score, bool(estimates))]
        ),
        Section("Which evidence says so?", "The same score, split another way.", [_by_evidence(target, evidence)]),
    ]
    return Page("Explanation", short(headline, 200), lead, tiles, sections, target.network)


def _contributions(target: Target, table: pl.DataFrame, score: float, with_estimates: bool) -> Table:
    forms = dict(zip(ESTIMATES, (".0%", ".0%", ".2f", ".2f"), strict=True)) if with_estimates else {}

    def row(value: float, text: str, estimates: Sequence[str] = ("",) * len(forms)) -> list[str]:
        return [target.signed(value), *estimates, short(text, LONGEST_REASON)]

    rows = [
        row(cause["contribution"], cause["reason"], [number(cause[name], form) for name, form in forms.items()])
        for cause in table[:MOST_ROWS].iter_rows(named=True)
    ]
    if len(rest := table["contribution"][MOST_ROWS:]):
        rows.append(row(float(rest.sum()), counted(len(rest), "smaller cause")))
    header = ["Adds", *["Local", "Global", "Local weight", "Global weight"] * with_estimates, "Cause"]
    caption = first_of(min(len(table), MOST_ROWS), len(table), "causes")
    return Table(header, [*rows, row(score, "the score")], caption, (len(header) - 1,))


def _by_evidence(target: Target, evidence: pl.DataFrame) -> Chart:
    totals = evidence.group_by("source", maintain_order=True).agg(pl.col("contribution").sum())
    names, values = totals.sort("contribution", descending=True, maintain_order=True).get_columns()

    def draw(axes: Axes) -> None:
        colours = [drawing.ORANGE if value > 0 else drawing.BLUE for value in values]
        bars = axes.barh(drawing.name_rows(axes, names.to_list()), values, 0.6, color=colours)
        axes.bar_label(bars, fmt=target.signed, padding=4)
        axes.use_sticky_edges = False
        axes.margins(x=0.3)

    return drawing.chart("What each kind of evidence adds", draw, height=drawing.height_for(len(names)))
