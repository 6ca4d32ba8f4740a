"""The page for `groups`."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from kinwise.diagnostics.group_map import group_map
from kinwise.models.latent_groups.table import Grouping
from kinwise.report import drawing
from kinwise.report.classes import class_colours, column_names, commonest, upright_columns
from kinwise.report.page import Cell, Chart, Page, Section, Table, Tile, first_of, listing, number, short

MOST_TYPES, MOST_GROUPS = 20, 10


def page(table: Grouping) -> Page:
    figures, network = table.figures(), table.network
    answer = f"{figures['groups']:,} {'group' if figures['groups'] == 1 else 'groups'}"
    if len(table.types):
        answer += f" of {len(table.types)} {'type' if len(table.types) == 1 else 'types'}"
    tiles = [
        Tile(f"{figures['groups']:,}", "Groups", f"{figures['singletons']:,} are single nodes"),
        Tile(f"{figures['median_size']:,g}", "Median size", f"the largest has {figures['largest']:,}"),
        Tile(f"{table.inside:.0%}", "Links inside a group", f"modularity {table.modularity:.2f}"),
    ]
    lead = [
        "A group is a set of closely linked nodes. Groups of one type have a like mix of classes."
        if len(table.types)
        else "Types need known labels of at least two classes."
    ]
    chart = group_map(network, table.group, _leaders(table), "the likeliest class of its type")
    sections = [
        Section("Where are the groups?", f"Grouped by {table.method}.", [chart]),
        _types(table),
        _largest(table),
    ]
    return Page("Groups", f"{answer}, holding {table.inside:.0%} of the links", lead, tiles, sections, network)


def _shares(table: Grouping) -> np.ndarray:
    """A row per type and a column per class."""
    return np.transpose([table.types[f"p_{name}"].to_numpy() for name in table.network.classes])


def _leaders(table: Grouping) -> pl.DataFrame:
    if table.types.is_empty():
        return pl.DataFrame(schema={"class": pl.String, "share": pl.Float64}).clear(len(table.groups))
    shares, names = _shares(table), pl.Series([str(name) for name in table.network.classes])
    by_type = pl.DataFrame({"class": names.gather(shares.argmax(axis=1)), "share": shares.max(axis=1)})
    return by_type[table.groups["type"]]


def _types(table: Grouping) -> Section:
    title, text = "What types are there?", "Each type's class shares, and the best-linked members of its surest groups."
    if table.types.is_empty():
        return Section(title, text)
    codes, types = commonest(table.network), table.types.head(MOST_TYPES)
    shares = _shares(table)[:MOST_TYPES, codes]
    rows: list[list[str | Cell]] = [
        [
            *(f"{row[name]:,}" for name in ("type", "groups", "nodes", "labelled")),
            *(Cell(f"{share:.0%}", share) for share in own),
            listing(row["samples"]),
        ]
        for row, own in zip(types.to_dicts(), shares, strict=True)
    ]
    header = ["Type", "Groups", "Nodes", "Labelled", *column_names(table.network), "Some members"]
    cuts = first_of(len(types), len(table.types), "types") + first_of(len(codes), len(table.network.classes), "classes")
    listed = Table(header, rows, cuts, (0, len(header) - 1), upright_columns(table.network, 4))
    return Section(title, text, [_mixes(table, shares)], [listed])


def _mixes(table: Grouping, shares: np.ndarray) -> Chart:
    colour = class_colours(table.network)

    def draw(axes: Axes) -> None:
        places = drawing.name_rows(axes, [f"type {type_}" for type_ in range(len(shares))])
        for column, left, ink in zip(shares.T, (shares.cumsum(axis=1) - shares).T, colour.values(), strict=True):
            axes.barh(places, column, 0.65, left=left, color=ink)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set_xlim(0, 1)

    legend = {short(name): ink for name, ink in colour.items()}
    return drawing.chart("Classes in each type", draw, legend=legend, height=drawing.height_for(len(shares)) - 0.3)


def _largest(table: Grouping) -> Section:
    rows = [
        [
            *(number(row[name], ",") for name in ("group", "nodes", "labelled", "type")),
            number(row["probability"], ".0%"),
        ]
        for row in table.groups.head(MOST_GROUPS).to_dicts()
    ]
    header = ["Group", "Nodes", "Labelled", "Type", "Probability of the type"]
    text = "Groups are numbered from the largest."
    return Section(
        "Which are the largest?", text, tables=[Table(header, rows, first_of(len(rows), len(table.groups), "groups"))]
    )
