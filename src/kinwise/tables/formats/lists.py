"""Files with a line for a node and its neighbours: adjacency lists, and Cytoscape's SIF. Neither states a direction."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from kinwise.tables.formats.graph import GraphTables
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import row_error
from kinwise.tables.streams import read_text


def read_adjacency_list(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    text = re.sub(r"(?m)^#.*", "", read_text(path, options.encoding))
    delimiter = options.delimiter or next((mark for mark in "\t;," if mark in text), " ")
    rows = list(_fields(re.sub(r"(?m)^([^\s:]+):(?=\s)", lambda node: node[1] + delimiter, text), delimiter).values())
    return _tables(rows, [(row[0], target) for row in rows for target in row[1:]], ["source", "target"])


def read_sif(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    """A line is a source, a kind and targets, or a lone node. In a file with tabs, names may hold spaces."""
    text = read_text(path, options.encoding)
    rows = _fields(text, options.delimiter or ("\t" if "\t" in text else " "))
    for number in (number for number, row in rows.items() if len(row) == 2):
        raise row_error(path.name, number, "a line of SIF has a source, a kind and a target, or a node alone.")
    links = [(row[0], row[1], target) for row in rows.values() for target in row[2:]]
    return _tables(list(rows.values()), links, ["source", "kind", "target"])


def _fields(text: str, delimiter: str) -> dict[int, list[str]]:
    lines = enumerate(re.split(r"\r\n?|\n", text), 1)
    rows = ((number, [cell for cell in map(str.strip, line.split(delimiter)) if cell]) for number, line in lines)
    return {number: row for number, row in rows if row}


def _tables(rows: list[list[str]], links: Sequence[tuple[str, ...]], names: list[str]) -> GraphTables:
    nodes = pl.DataFrame({"id": [row[0] for row in rows]}, {"id": pl.String}).unique(maintain_order=True)
    return GraphTables(nodes, pl.DataFrame(links, dict.fromkeys(names, pl.String), orient="row"))
