"""The page for `evaluate`."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter

from kinwise.evaluation import verdict
from kinwise.evaluation.metrics import METRICS
from kinwise.evaluation.models import GUESS
from kinwise.evaluation.plan import percent
from kinwise.evaluation.results import Results
from kinwise.report import drawing
from kinwise.report.page import MISSING, Cell, Chart, Page, Section, Table, Tile, first_of, number, p_number, short

MOST_TICKS, MOST_PARTS = 4, 12


def page(evaluation: Results) -> Page:
    known = float(evaluation.means["known"].to_numpy().max())
    colour = drawing.colours(model for model in evaluation.models if model != GUESS) | {GUESS: drawing.GREY}
    charts = [_intervals(evaluation, known, colour)]
    if evaluation.means["known"].n_unique() > 1:
        charts.append(_learning_curves(evaluation, colour))
    if evaluation.scores["split"].n_unique() > 1:
        charts.append((_over_time if evaluation.by == "time" else _by_part)(evaluation, known, colour))
    sections = [
        Section("Which model is best?", evaluation.design, charts, [_means(evaluation)]),
        _tests(evaluation),
        _review(evaluation, known, colour),
        _calibration(evaluation, known, colour),
    ]
    answer = verdict.headline(evaluation.means, evaluation.against, evaluation.metric)
    lead = evaluation.verdict() + evaluation.notes
    return Page("Evaluation", answer, lead, _tiles(evaluation, known), sections, evaluation.network)


def _title(metric: str) -> str:
    title = METRICS[metric].title
    return title[0].upper() + title[1:]


def _figure(row: dict[str, Any], name: str = "mean", sign: str = "") -> str:
    return MISSING if row[name] is None else verdict.figure(row[name], row["metric"], sign)


def _range(row: dict[str, Any], sign: str = "") -> str:
    return MISSING if row["low"] is None else f"{_figure(row, 'low', sign)} to {_figure(row, 'high', sign)}"


def _tiles(evaluation: Results, known: float) -> list[Tile]:
    ranked = verdict.ranked(evaluation.means, evaluation.metric, known).to_dicts()
    shown = [row for row in ranked if row["model"] != GUESS][:3] + [row for row in ranked if row["model"] == GUESS]
    title = METRICS[evaluation.metric].title
    return [Tile(_figure(row), f"{short(row['model'])}, {title}", _range(row)) for row in shown]


def _floats(rows: pl.DataFrame, *names: str) -> list[np.ndarray]:
    """Nulls become NaN, which charts leave out."""
    return [rows[name].cast(pl.Float64).to_numpy() for name in names]


def _intervals(evaluation: Results, known: float, colour: dict[str, str]) -> Chart:
    rows = evaluation.means.filter(metric=evaluation.metric, known=known)
    rows = rows.sort(
        "mean", descending=bool(METRICS[evaluation.metric].higher_is_better), nulls_last=True, maintain_order=True
    )

    def draw(axes: Axes) -> None:
        places, inks = drawing.name_rows(axes, rows["model"].to_list()), [colour[model] for model in rows["model"]]
        mean, low, high = _floats(rows, "mean", "low", "high")
        axes.hlines(places, low, high, inks, linewidth=2.5)
        axes.scatter(mean, places, 50, inks, zorder=3)
        axes.set_xlabel(METRICS[evaluation.metric].title)
        axes.locator_params("x", nbins=5)

    title = _title(evaluation.metric) + (f" with {percent(known)} of the labels shown" if known else "")
    caption = "Means, with 95% intervals."
    if evaluation.evaluator.corrected:
        caption += (
            " They include the sampling of this network's groups, which moves all models together: "
            "two intervals can overlap and the difference still be clear."
        )
    return drawing.chart(title, draw, caption, height=max(2.2, drawing.height_for(len(rows))))


def _learning_curves(evaluation: Results, colour: dict[str, str]) -> Chart:
    def draw(axes: Axes) -> None:
        for model in evaluation.models:
            rows = evaluation.means.filter(metric=evaluation.metric, model=model).sort("known")
            known, mean, low, high = _floats(rows, "known", "mean", "low", "high")
            axes.fill_between(known, low, high, color=colour[model], alpha=0.12, linewidth=0)
            axes.plot(known, mean, "o-", color=colour[model])
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set(xlabel="share of the labels shown", ylabel=METRICS[evaluation.metric].title)
        axes.grid(axis="y")

    return drawing.chart("Learning curves", draw, "Bands are 95% intervals.", colour)


def _over_time(evaluation: Results, known: float, colour: dict[str, str]) -> Chart:
    scores = evaluation.scores.filter(known=known)
    periods = scores["split"].unique(maintain_order=True).to_list()
    place = pl.col("split").replace_strict(periods, range(len(periods)))

    def draw(axes: Axes) -> None:
        for model in evaluation.models:
            rows = scores.filter(model=model).group_by(place).agg(pl.col(evaluation.metric).mean()).sort("split")
            axes.plot(*_floats(rows, "split", evaluation.metric), "o-", color=colour[model], markersize=3)
        ticks = range(0, len(periods), -(-len(periods) // MOST_TICKS))
        axes.set_xticks(ticks, [short(periods[tick], 12) for tick in ticks])
        axes.set(xlabel="period scored", ylabel=METRICS[evaluation.metric].title)
        axes.grid(axis="y")

    return drawing.chart("Period by period", draw, legend=colour)


def _by_part(evaluation: Results, known: float, colour: dict[str, str]) -> Chart:
    scores = evaluation.scores.filter(known=known)
    sizes = scores.unique("split", keep="first", maintain_order=True)
    parts = sizes.sort("scored", descending=True, maintain_order=True)["split"].head(MOST_PARTS).to_list()

    def draw(axes: Axes) -> None:
        places = drawing.name_rows(axes, parts)
        axes.grid(axis="y")
        for model, shift in zip(evaluation.models, np.linspace(-0.1, 0.1, len(evaluation.models)), strict=True):
            means = [scores.filter(model=model, split=part)[evaluation.metric].mean() for part in parts]
            axes.plot(np.array(means, float), places + shift, "o", color=colour[model])
        axes.set_xlabel(METRICS[evaluation.metric].title)
        axes.locator_params("x", nbins=5)

    caption = f"Each was scored in turn; the largest comes first.{first_of(len(parts), len(sizes), 'parts')}"
    return drawing.chart("Part by part", draw, caption, colour, max(2.0, drawing.height_for(len(parts))))


def _table(evaluation: Results, header: list[str], rows: list[list[str | Cell]], caption: str = "") -> Table:
    """Each row starts with a model and a share of labels. The share is dropped if there is only one."""
    first = 1 if evaluation.means["known"].n_unique() > 1 else 2
    header = ["Model", "Labels shown", *header]
    return Table([header[0], *header[first:]], [[row[0], *row[first:]] for row in rows], caption)


def _leader(evaluation: Results, metric: str, known: float) -> Any:
    is_judged = METRICS[metric].higher_is_better is not None
    return verdict.ranked(evaluation.means, metric, known)["model"].first() if is_judged else None


def _means(evaluation: Results) -> Table:
    rows: list[list[str | Cell]] = []
    for (known, model), means in evaluation.means.group_by("known", "model", maintain_order=True):
        cells = [
            Cell(_figure(row), strong=_leader(evaluation, row["metric"], known) == model) for row in means.to_dicts()
        ]
        rows.append([short(model), percent(known), *cells])
    caption = "Means over the splits, with the best model's in bold."
    return _table(evaluation, [*map(_title, evaluation.metrics)], rows, caption)


def _tests(evaluation: Results) -> Section:
    rows: list[list[str | Cell]] = [
        [
            short(row["model"]),
            percent(row["known"]),
            _figure(row, "difference", "+"),
            _range(row, "+"),
            p_number(row["p_value"]),
            number(row["error_reduction"], "z.0%"),
        ]
        for row in evaluation.comparisons.filter(metric=evaluation.metric).to_dicts()
    ]
    header = ["Difference", "95% interval", "p", "Error removed"]
    text = f"Each model's {METRICS[evaluation.metric].title} against that of {evaluation.baseline}, on the same splits."
    return Section("Are the differences real?", text, tables=[_table(evaluation, header, rows)] if rows else [])


def _review(evaluation: Results, known: float, colour: dict[str, str]) -> Section:
    curves = evaluation.review.filter(known=known)

    def chart(name: str) -> Chart:
        def draw(axes: Axes) -> None:
            for model in evaluation.models:
                axes.plot(*_floats(curves.filter(model=model), "reviewed", name), color=colour[model])
            axes.set(xscale="log", xlabel="number reviewed", ylabel=name)
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.xaxis.set_minor_formatter(NullFormatter())
            axes.yaxis.set_major_formatter("{x:,.0f}" if name == "saving" else PercentFormatter(1))
            if name == "saving":  # far down the list, the cost of reviews would dwarf the peak
                peak = curves["saving"].to_numpy().max()
                axes.set_ylim((-0.5 * peak, 1.1 * peak) if peak > 0 else None)
            axes.grid(axis="y")

        return drawing.chart(name.capitalize(), draw, legend=colour)

    text = f"Means over the splits, going down the nodes likeliest to be {short(evaluation.positive)}. "
    text += "For the saving, add --review-cost and --loss."
    if curves["saving"].count():
        text = (
            "Means over the splits, going down the nodes by expected loss. The saving is the losses that were found, "
            "less the cost of the reviews."
        )
    charts = [chart(name) for name in ("precision", "recall", "saving") if curves[name].count()]
    return Section("How many should be reviewed?", text, charts)


def _calibration(evaluation: Results, known: float, colour: dict[str, str]) -> Section:
    # A bin of a few nodes would only show noise.
    bins = evaluation.reliability.filter(pl.col("count") >= 10, pl.col("model") != GUESS, known=known)
    curves = {
        model: (rows["predicted"].to_list(), rows["observed"].to_list())
        for (model,), rows in bins.group_by("model", maintain_order=True)
    }
    about = "the likeliest class" if evaluation.positive is None else short(evaluation.positive)
    about = "each label" if evaluation.network.labels.type == "set" else about
    text = f"Held-out nodes, sorted into tenths by the probability given to {about}."
    return Section("Can the probabilities be believed?", text, [drawing.reliability(curves, colour)] if curves else [])
