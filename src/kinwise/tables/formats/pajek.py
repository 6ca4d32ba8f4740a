"""Pajek networks. NetworkX's reader knows no two-mode files or lists, and merges nodes that share a name."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.adjacency import of_entries
from kinwise.tables.formats.graph import GraphTables, check_declared, one_direction
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import row_error, shown
from kinwise.tables.streams import read_text

_WORD = re.compile(r'"([^"]*)"|(\S+)')
_SCHEMA = {"row": pl.Int64, "source": pl.Int64, "target": pl.Int64, "weight": pl.Float64}
_LINK_SECTIONS = ("*arcs", "*edges", "*arcslist", "*edgeslist", "*matrix")


@dataclass
class _Section:
    row: int
    heading: list[str]
    lines: list[tuple[int, list[str]]] = field(default_factory=list)

    @property
    def keyword(self) -> str:
        return self.heading[0].lower()


def read_pajek(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    """Ids are the vertices' names if no two are alike, or else their numbers. Two modes are nodes and entities."""
    name, text = path.name, read_text(path, options.encoding)
    sections = [section for section in _sections(name, text) if section.keyword != "*network"]
    if not sections or sections[0].keyword != "*vertices" or len(sections[0].heading) < 2:
        raise InputError(f"{name} does not start with *Vertices and their number, as a Pajek network does.")
    size = _number(name, sections[0].row, sections[0].heading[1], 10**18, least=0)
    check_declared(name, size, len(text))
    first_mode = next((_number(name, sections[0].row, word, size, 0) for word in sections[0].heading[2:3]), 0)
    vertices = _vertices(name, sections[0], size)
    arcs: list[pl.DataFrame] = []
    edges: list[pl.DataFrame] = []
    for section in sections[1:]:
        if section.keyword not in _LINK_SECTIONS:
            raise row_error(name, section.row, f"kinwise does not read {shown(section.heading[0])} sections.")
        links = pl.DataFrame(list(_links(name, section, size, first_mode)), _SCHEMA, orient="row")
        if section.keyword == "*matrix" and not first_mode and not of_entries(links)[1]:
            links, section.heading[0] = links.filter(pl.col("source") <= pl.col("target")), "*edges"
        if not all(map(str.isdigit, section.heading[1:])):  # *Arcs :1 "likes", but not the count in *Edges 3316
            links = links.with_columns(kind=pl.lit(section.heading[-1].lstrip(":")))
        (edges if section.keyword.startswith("*edges") else arcs).append(links)
    all_links, directed = one_direction([], arcs + edges) if first_mode else one_direction(arcs, edges)
    if all_links is None:
        return GraphTables(vertices.head(first_mode or size), None)
    if (all_links["weight"] == 1).all():
        all_links = all_links.drop("weight")
    if first_mode:
        return GraphTables(vertices.head(first_mode), None, _memberships(name, all_links, vertices["id"], first_mode))
    ends = (vertices["id"].gather(all_links[end] - 1).alias(end) for end in ("source", "target"))
    return GraphTables(vertices, all_links.drop("row").with_columns(ends), None, directed)


def _sections(name: str, text: str) -> list[_Section]:
    sections: list[_Section] = []
    for row, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip()
        if not line or line.startswith("%"):
            continue
        words = [quoted or bare for quoted, bare in _WORD.findall(line)] if '"' in line else line.split()
        if line.startswith("*"):
            sections.append(_Section(row, words))
        elif sections:
            sections[-1].lines.append((row, words))
        else:
            raise row_error(name, row, f"a Pajek network starts with *Vertices, not {shown(line)}.")
    return sections


def _number(name: str, row: int, word: str, most: int, least: int = 1) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 19 and least <= int(word) <= most):
        raise row_error(name, row, f"{shown(word)} is not a whole number from {least} to {most:,}.")
    return int(word)


def _weight(name: str, row: int, word: str) -> float:
    try:
        if 0 <= float(word) < float("inf"):
            return float(word)
    except ValueError:
        pass
    raise row_error(name, row, f"the weight {shown(word)} is not a number of zero or more.")


def _vertices(name: str, section: _Section, size: int) -> pl.DataFrame:
    names = {_number(name, row, words[0], size): "".join(words[1:2]).strip() for row, words in section.lines}
    numbers = pl.int_range(1, size + 1, eager=True)
    if not any(names.values()):
        return pl.DataFrame({"id": numbers})
    column = numbers.replace_strict(names, default="", return_dtype=pl.String).replace("", None)
    if column.has_nulls() or column.n_unique() < size:
        return pl.DataFrame({"id": numbers, "name": column})
    return pl.DataFrame({"id": column})


def _links(name: str, section: _Section, size: int, first_mode: int) -> Iterator[tuple[int, int, int, float]]:
    if section.keyword == "*matrix":
        cells = [(row, word) for row, words in section.lines for word in words]
        height, width = first_mode or size, size - first_mode
        if len(cells) != height * width:
            raise row_error(name, section.row, f"the matrix has {len(cells):,} entries, not {height:,} by {width:,}.")
        for index, (row, word) in enumerate(cells):
            if weight := _weight(name, row, word):
                yield row, index // width + 1, first_mode + index % width + 1, weight
        return
    for row, words in section.lines:
        source = _number(name, row, words[0], size)
        if section.keyword.endswith("list"):
            yield from ((row, source, _number(name, row, word, size), 1.0) for word in words[1:])
        elif len(words) < 2:
            raise row_error(name, row, "the link's target is missing.")
        else:
            # Drawing instructions, such as `c Blue`, and times in brackets may follow with no weight before them.
            weighted = len(words) > 2 and not re.fullmatch(r"[a-zA-Z]{1,2}[12]?|fos|font|\[.*", words[2])
            yield row, source, _number(name, row, words[1], size), _weight(name, row, words[2]) if weighted else 1.0


def _memberships(name: str, links: pl.DataFrame, ids: pl.Series, first_mode: int) -> pl.DataFrame:
    if "weight" in links:
        links = links.filter(pl.col("weight") > 0)
    low, high = links.select(low=pl.min_horizontal("source", "target"), high=pl.max_horizontal("source", "target"))
    if (within := (low > first_mode) | (high <= first_mode)).any():
        raise row_error(name, links["row"].filter(within)[0], "this link joins two vertices of the same mode.")
    rest = links.drop("row", "source", "target").get_columns()
    return pl.DataFrame([ids.gather(low - 1).alias("id"), ids.gather(high - 1).alias("entity"), *rest])
