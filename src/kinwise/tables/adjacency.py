"""Tables that hold links in another shape than one a row: matrices, adjacency lists and NetworkX's edge lists."""

import re
from dataclasses import replace

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.missing import is_missing
from kinwise.tables.numbers import parse_numbers
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import Cells, RawTable, of_frame
from kinwise.tables.roles import LINKS, Shape, folded, is_numbered, spellings

_ENTRY = re.compile(r"[-+\d.,eE]*|NA|NaN|nan")
_ZERO = re.compile(r"0?([.,]0*([eE][-+]?0+)?)?")
# Two ids, and a Python dict of the link's data.
_DATA_ROW = r"^([^\s,;]+)[ \t,;]([^\s,;]+)(?:[ \t,;](\{.*\}))?\s*$"


def of_entries(entries: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """A matrix's entries as links, and whether they are directed, which they are unless it is symmetric."""
    ends = entries.drop("row", strict=False)
    back = ends.with_columns(source="target", target="source")
    directed = not ends.sort(pl.all()).equals(back.sort(pl.all()))
    if "weight" not in entries or (entries["weight"] == 1).all():
        return entries.drop("weight", strict=False), directed
    # A symmetric matrix gives each link twice, and the two add up again. One triangle would be wrong if directed.
    return entries.with_columns(pl.col("weight") / (1 if directed else 2)), directed


def as_pairs(raw: RawTable, shape: Shape, columns: Columns, options: ReadOptions) -> RawTable:
    """A matrix with names as a row for each entry. Raises for the other shapes that would pass for such rows."""
    sample, width, last = raw.sample, len(raw.headings), shape.required[1]
    if not sample or getattr(columns, last) or set(spellings(last, columns)) & set(map(folded, raw.headings)):
        return raw
    one, anyway = raw.headings[0], f"If each row is a pair after all, head the columns {' and '.join(shape.required)}."
    nameless = not raw.has_header or is_numbered(raw.headings)
    is_numeric = width > 2 and all(_ENTRY.fullmatch(cell) for row in sample for cell in row[1:])
    if is_numeric and raw.has_header and len(set(raw.headings)) == width and not (nameless and (one or width < 5)):
        is_square = width > 3 and len({row[0] for row in sample} & set(raw.headings[1:])) == len(sample)
        is_binary = {cell for row in sample for cell in row[1:]} <= {"", "0", "1", "0.0", "1.0"}
        if is_square or (shape != LINKS and (is_binary or not one)):
            return _read_matrix(raw, shape, options)
    if width > 5 and len(sample) + (not nameless) <= 3 and (nameless or folded(one) in spellings("source", columns)):
        raise InputError(
            f"{raw.name} looks transposed, with a pair in each of its {width:,} columns. Turn it, so that each pair is "
            f"a row. {anyway}"
        )
    if is_numeric and _looks_like_matrix(sample, width):
        shared = "If its columns are things that the rows share, give it as --memberships. " * (
            shape == LINKS and not one
        )
        raise InputError(
            f"{raw.name} looks like a matrix of {sum(map(len, raw.read({'id': 0}))):,} rows and {width - (not one):,} "
            "columns, not a list of pairs. A matrix needs ids in its first row and its first column, which for an "
            f"adjacency matrix are the same. In Python, Network.from_scipy takes one without. {shared}{anyway}"
        )
    is_bare = not raw.has_header or one.startswith("#")  # NetworkX writes its command line there
    if is_bare and len(set(map(len, sample))) > 2 and len({row[0] for row in sample}) == len(sample):
        raise InputError(
            f"{raw.name} has rows of many lengths, like an adjacency list. For links, end its name in .adjlist to read "
            "it so. Or else write one pair a row."
        )
    return raw


def _looks_like_matrix(sample: list[list[str]], width: int) -> bool:
    """It is mostly zeros, or has one value all along its diagonal."""
    diagonal = {"".join(row[at : at + 1]) for at, row in enumerate(sample)}
    if width < 5:
        return len(sample) == width and all(map(_ZERO.fullmatch, diagonal))
    zeros = sum(bool(_ZERO.fullmatch(cell)) for row in sample for cell in row[1:])
    return zeros * 2 > len(sample) * (width - 1) or (len(sample) > 4 and len(diagonal) == 1)


def _read_matrix(raw: RawTable, shape: Shape, options: ReadOptions) -> RawTable:
    first, last = shape.required
    names = {str(at): name for at, name in enumerate(raw.headings) if at}
    entries = pl.concat(
        batch.unpivot(index=["row", first], variable_name=last, value_name="entry").filter(pl.col("entry") != "0")
        for batch in raw.read({first: 0} | {at: int(at) for at in names})
    ).sort("row", maintain_order=True)
    entries = entries.filter(~is_missing(entries["entry"])).with_columns(pl.col(last).replace_strict(names))
    cells = Cells(entries["entry"], entries["row"], raw.name)
    weights = parse_numbers(cells, options)
    cells.refuse((weights >= 0).not_().fill_null(True), "{} is not a number of zero or more.")
    entries = entries.drop("entry").with_columns(weight=weights).filter(weights > 0)
    entries, directed = of_entries(entries) if shape == LINKS else (entries.drop("weight"), None)
    notes = [*raw.notes, f"read as a matrix with {len(names):,} columns"]
    return replace(of_frame(raw.name, entries), notes=notes, directed=directed)


def is_edge_list(head: str) -> bool:
    """Whether the rows end in dicts, of which some hold data. Those with none are read as delimited text."""
    return "{'" in head and all(re.match(_DATA_ROW, line) for line in head.splitlines() if line.strip()[:1] not in "#")


def read_edge_list(name: str, text: str) -> RawTable:
    """What NetworkX's `write_edgelist` writes by default. Each key of the links' data becomes a column."""
    lines = pl.DataFrame({"line": text.split("\n")}).with_row_index("row", 1)
    lines = lines.filter(pl.col("line").str.contains(r"^\s*[^\s#]|^#\S.*\{"))
    source, target, data = lines["line"].str.extract_groups(_DATA_ROW).struct.unnest()
    Cells(lines["line"], lines["row"], name).refuse(source.is_null(), "{} is not two ids and a dict of data.")
    links = lines.select("row", source=source, target=target)
    for key in data.str.extract_all(r"[{ ]'[\w -]+': ").explode().drop_nulls().unique().sort():
        values = data.str.extract(rf"(?:^\{{|, ){key[1:]}(?:np\.\w+\()?('[^']*'|\"[^\"]*\"|[\w.]+\([^)]*\)|[^,)}}]*)")
        values = values.replace("None", None).str.replace(r"""^['"](.*)['"]$""", "$1")
        if (heading := key[2:-3]) not in ("row", "source", "target"):
            links = links.with_columns((values.fill_null("1") if heading == "weight" else values).alias(heading))
    return of_frame(name, links)
