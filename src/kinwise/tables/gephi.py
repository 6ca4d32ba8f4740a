"""What Gephi's tables hold beyond the standard columns: captions, directions and sets of times."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from kinwise.tables.options import Columns
from kinwise.tables.raw import Cells, RawTable
from kinwise.tables.roles import folded, has_column

# The first time in a set such as <[2019, 2020]; [2022, 2023]>, which Gephi keeps in order.
_FIRST_TIME = r"^<[\[(]\s*([^,\])]*)"


def are_captions(labels: pl.Series, fewest: int) -> bool:
    """A drawing's `label` is the text beside each node. Where four nodes in five have their own, it is no class."""
    if labels.dtype.is_nested() or (given := labels.drop_nulls()).head(1000).n_unique() < fewest:
        return False
    return given.n_unique() >= 0.8 * len(labels)


def has_captions(nodes: pl.DataFrame) -> bool:
    """For a table, whose labels are captions only if they are names, or the ids again. Numbers may be amounts."""
    labels = nodes["label"]
    # Among fewer than ten nodes, each may well have a class of its own.
    if labels.dtype != pl.String or not are_captions(labels, fewest=10):
        return False
    is_name = labels.str.contains(r"\p{L}{2}|^\p{L}") & ~labels.str.contains(r"[|;\[]")
    return (is_name | (labels == nodes["id"].cast(pl.String))).sum() * 2 > len(labels)


def with_first_times(raw: RawTable, columns: Columns) -> RawTable:
    """A column of sets of times becomes the time at which each row appeared."""
    found = {
        at for row in raw.sample or () for at, cell in enumerate(row) if cell[:1] == "<" and re.match(_FIRST_TIME, cell)
    }
    found = {at for at in found if folded("".join(raw.headings[at : at + 1])) in ("timeset", "timestamp", "interval")}
    if not found:
        return raw

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        sets = pl.col([name for name, at in positions.items() if at in found])
        first = sets.str.replace(_FIRST_TIME + ".*", "$1").replace(["-Infinity", "<empty>"], None)
        return (batch.with_columns(first) for batch in raw.read(positions))

    headings = [*raw.headings]
    if not has_column(headings, "time") and columns.time is None:
        headings[min(found)] = "time"
    return replace(raw, headings=headings, read=read)


def with_directions(raw: RawTable, roles: dict[str, int], in_memory: bool) -> RawTable:
    """Obey a `Type` column of Directed and Undirected. Beside directed links, an undirected one runs both ways."""
    places = [at for at, heading in enumerate(raw.headings) if folded(heading) == "type" and at not in roles.values()]
    if not places or not (in_memory or raw.sample) or raw.dtype(at := places[0]) != pl.String:
        return raw
    first = next(raw.read({"type": at}), pl.DataFrame({"type": []}))["type"].unique() if in_memory else ()
    words = {word.lower() for word in [*first, *("".join(row[at : at + 1]) for row in raw.sample or ())] if word}
    if not words or not words <= {"directed", "undirected"}:
        return raw

    def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        for batch in raw.read({**positions, "type": at}):
            types = batch.drop_in_place("type").str.strip_chars().str.to_lowercase()
            if "directed" in words:
                back = batch.filter(types == "undirected").rename({"source": "target", "target": "source"})
                yield pl.concat([batch, back], how="diagonal_relaxed")
                continue
            Cells(types, batch["row"], raw.name).refuse(
                types == "directed",
                "{} follows many undirected links. Sort the table so that directed links come first.",
            )
            yield batch

    headings = [heading * (place != at) for place, heading in enumerate(raw.headings)]
    return replace(raw, headings=headings, read=read, directed="directed" in words)
