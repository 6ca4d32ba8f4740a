"""The page for `diagnose`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from kinwise.diagnostics import findings
from kinwise.diagnostics.autocorrelation import autocorrelation
from kinwise.diagnostics.findings import Findings
from kinwise.diagnostics.snowballs import MOST_SNOWBALLS
from kinwise.report.classes import column_names, commonest, upright_columns
from kinwise.report.drawing import BLUE, GREY, INK, ORANGE, chart, height_for, name_rows, share_bars
from kinwise.report.page import (
    Cell,
    Chart,
    Page,
    Section,
    Table,
    Tile,
    first_of,
    listing,
    number,
    p_number,
    share_text,
    short,
)

MOST_BARS = 8
SIDES = {"higher": BLUE, "lower": ORANGE, None: GREY}


def page(diagnosis: Findings) -> Page:
    linked, coverage = diagnosis.by_length.row(0, named=True), diagnosis.coverage
    tiles = [
        Tile(
            number(linked["autocorrelation"], ".2f"),
            _title(diagnosis),
            f"{number(linked['shuffled'], 'z.2f')} if shuffled",
        ),
        Tile(number(linked["homophily"], ".2f"), "Adjusted homophily", "0 is chance, 1 is all alike"),
        Tile(p_number(diagnosis.stationarity_p), "Stationarity p", "under 0.05, places differ"),
    ]
    if coverage["unlabelled"]:
        share = coverage["within_one_hop"] / coverage["unlabelled"]
        tiles.append(Tile(share_text(share), "Next to a label", f"of {coverage['unlabelled']:,} unlabelled"))
    sections = [section(diagnosis) for section in (_signal, _class_table, _stationarity, _coverage)]
    return Page("Diagnosis", _answer(diagnosis), diagnosis.verdict(), tiles, sections, diagnosis.network)


def _title(diagnosis: Findings) -> str:
    return diagnosis.statistic[0].upper() + diagnosis.statistic[1:]


def _answer(diagnosis: Findings) -> str:
    linked, test = diagnosis.by_length.row(0, named=True), diagnosis.stationarity
    if linked["undefined"]:
        return "Too little is labelled to measure a signal"
    word = findings.strength(linked)
    signal = f"A {word} signal" if word else "No clear signal between linked nodes"
    if test.rejected and test.spread < findings.LEAST_NOTABLE_SPREAD:
        return f"{signal}, nearly the same everywhere"
    if test.rejected:
        return f"{signal}, and it differs from place to place" if word else f"{signal} overall, but places differ"
    return f"{signal}, with no sign that places differ" if word and not test.undefined else signal


def _signal(diagnosis: Findings) -> Section:
    rows = findings.named_rows(diagnosis.by_length, diagnosis.by_kind)
    defined = rows.drop_nulls("autocorrelation")
    cells = [
        [short(row["name"]), f"{row['pairs']:,.0f}"]
        + [
            text
            for value, prefix in (("autocorrelation", ""), ("homophily", "homophily_"))
            for text in (
                number(row[value]) + (f" ± {row[prefix + 'error']:.3f}" if row[prefix + "error"] else ""),
                number(row[prefix + "shuffled"], "z.3f"),
                p_number(row[prefix + "p_value"]),
            )
        ]
        for row in rows.to_dicts()
    ]
    header = ["", "Pairs", _title(diagnosis), "Shuffled", "p", "Adjusted homophily", "Shuffled", "p"]
    caption = "The number of shuffles sets a floor under p, between 0.001 and 0.005. "
    caption += "± is the standard error of a figure from sampled paths. " * rows["sampled"].any()
    caption += " ".join(f"Undefined where {reason}." for reason in rows["undefined"].drop_nulls().unique().sort())
    text = (
        f"{_title(diagnosis)} is how much one node's label tells about that of a node linked to it, from 0 "
        "(nothing) to 1 (everything). Shuffled labels show what chance alone would give."
    )
    charts = [_against_shuffled(defined.head(MOST_BARS), _title(diagnosis))] if len(defined) else []
    return Section("Do the links carry signal?", text, charts, [Table(header, cells, caption)])


def _against_shuffled(rows: pl.DataFrame, title: str) -> Chart:
    def draw(axes: Axes) -> None:
        places = name_rows(axes, rows["name"].to_list())
        axes.bar_label(axes.barh(places, rows["autocorrelation"], 0.65, color=BLUE), fmt="{:.2f}", padding=4)
        axes.barh(places, rows["shuffled"], 0.3, color=INK)
        least = -1 if rows["autocorrelation"].to_numpy().min() < 0 else 0
        axes.set(xlim=(1.25 * least, 1.12), xticks=np.linspace(least, 1, 5))

    return chart(title, draw, legend={"observed": BLUE, "shuffled": INK}, height=height_for(len(rows)) - 0.3)


def _class_table(diagnosis: Findings) -> Section:
    network, shown = diagnosis.by_class, commonest(diagnosis.by_class)
    total, names = len(network.classes), column_names(network)
    rows: list[list[str | Cell]] = []
    for name, code in zip(names, shown, strict=True):
        pairs = diagnosis.class_table.slice(code * total, total)
        cells = [
            Cell(number(cell["share"], ".0%"), cell["share"] or 0, (cell["p_value"] or 1) < 0.05)
            for cell in pairs[shown].to_dicts()
        ]
        rows.append([name, *cells, f"{pairs['pairs'].sum():,}"])
    rows.append(
        [
            "any, if shuffled",
            *(f"{share:.0%}" for share in network.labels.counts[shown] / len(network.labels.known)),
            "",
        ]
    )
    caption = f"Bold figures differ from shuffled labels at the 5% level.{first_of(len(shown), total, 'classes')}"
    table = Table(["Class", *names, "Neighbours"], rows, caption, upright=upright_columns(network, 1))
    tables = [table] if diagnosis.class_table["pairs"].sum() else []
    return Section(
        "Which class links to which?", "Each row shows the classes of one class's labelled neighbours.", (), tables
    )


def _coverage(diagnosis: Findings) -> Section:
    counts = diagnosis.coverage
    names = {"within one hop": "within_one_hop", "within two hops": "within_two_hops", "at any distance": "reachable"}
    charts = []
    if counts["unlabelled"]:
        shares = {name: counts[key] / counts["unlabelled"] for name, key in names.items()}
        charts.append(share_bars("Unlabelled nodes with a known label", shares))
    return Section("How far do the labels reach?", findings.reach(counts), charts)


def _stationarity(diagnosis: Findings) -> Section:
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
    charts = [_snowballs(snowballs, autocorrelation(diagnosis.by_class))] if len(snowballs) else []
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
