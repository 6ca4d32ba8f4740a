"""The part of a diagnosis that shows where autocorrelation differs."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from kinwise.diagnostics import Diagnosis
from kinwise.diagnostics.snowballing import MOST_SNOWBALLS
from kinwise.report.drawing import BLUE, GREY, INK, ORANGE, chart, name_rows
from kinwise.report.page import Cell, Chart, Section, Table, first_of, listing, number

SIDES = {"higher": BLUE, "lower": ORANGE, None: GREY}


def evenness(diagnosis: Diagnosis) -> Section:
    regions = diagnosis.notable_regions
    rows: list[list[str | Cell]] = [
        [
            str(row["region"]),
            *(f"{row[name]:,}" for name in ("nodes", "labelled", "pairs")),
            number(row["autocorrelation"], ".2f"),
            number(row["agreement"], ".0%"),
            number(row["excess"], "+z.0%"),
            Cell(row["differs"] or "", strong=True),
            listing(row["members"]),
        ]
        for row in regions.to_dicts()
    ]
    header = [
        "Region",
        "Nodes",
        "Labelled",
        "Pairs",
        "Autocorrelation",
        "Agreement",
        "Excess",
        "Differs",
        "Some members",
    ]
    caption = (
        "Agreement is the share of linked pairs that are of one class. Excess is how far a region's nodes agree with "
        "their neighbours beyond what their classes lead one to expect. Autocorrelation can be low in a region that is "
        f"nearly all one class, however well it agrees.{first_of(len(rows), len(diagnosis.regions), 'regions')}"
    )
    snowballs, tested = diagnosis.snowballs.drop_nulls("autocorrelation"), regions.drop_nulls("excess")
    charts = [_snowballs(snowballs, diagnosis.autocorrelation)] if len(snowballs) else []
    charts += [_excess(tested.sort("excess", descending=True))] if len(tested) else []
    text = (
        "Regions are found from the links alone. The test asks whether linked pairs agree more in some than in others."
    )
    return Section(
        "Is it the same everywhere?", text, charts, [Table(header, rows, caption, (0, 7, 8))] if rows else []
    )


def _snowballs(table: pl.DataFrame, overall: float) -> Chart:
    by_size = {
        size: rows["autocorrelation"].to_numpy() for (size,), rows in table.group_by("size", maintain_order=True)
    }

    def draw(axes: Axes) -> None:
        rng = np.random.default_rng(0)
        for place, values in enumerate(by_size.values()):
            axes.plot(place + rng.uniform(-0.2, 0.2, len(values)), values, "o", color=BLUE, ms=3.5, mew=0, alpha=0.45)
        axes.boxplot(
            list(by_size.values()),
            positions=range(len(by_size)),
            tick_labels=[f"{size:,}" for size in by_size],
            widths=0.55,
            showfliers=False,
            showcaps=False,
            medianprops={"color": INK, "linewidth": 2},
        )
        axes.axhline(overall, color=ORANGE, linewidth=2)
        axes.set(ylim=(-0.03, 1.03), xlabel="nodes in a snowball", ylabel="autocorrelation inside it")
        axes.grid(axis="y")

    caption = (
        f"The network is cut into snowball samples of each size, up to {MOST_SNOWBALLS} of them. Small samples scatter "
        "even where the signal is even, so trust the test over the scatter."
    )
    return chart("Local against global", draw, caption, {"one snowball": BLUE, "whole network": ORANGE})


def _excess(regions: pl.DataFrame) -> Chart:
    def draw(axes: Axes) -> None:
        places = name_rows(axes, [f"region {row['region']} ({row['nodes']:,})" for row in regions.to_dicts()])
        axes.barh(places, regions["excess"], 0.65, color=[SIDES[side] for side in regions["differs"]])
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params("x", nbins=5)
        reach = max(0.2, 1.1 * np.abs(regions["excess"].to_numpy()).max())
        axes.set(xlim=(-reach, reach), xlabel="agreement beyond what is expected")

    caption = "The number of nodes is in brackets. A small region can lie far out by chance."
    return chart("Where it differs", draw, caption, {side or "within chance": colour for side, colour in SIDES.items()})
