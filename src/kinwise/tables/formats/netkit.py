"""NetKit's schema, which names a file of rows for each type of node and of link."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.checks import check_batch
from kinwise.tables.delimited import open_delimited
from kinwise.tables.formats.graph import GraphTables, one_direction
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.raw import row_error, shown
from kinwise.tables.roles import LINKS, folded
from kinwise.tables.streams import read_text


@dataclass
class _Type:
    """A type of node, or of link if it has `ends`."""

    name: str
    ends: list[str]
    attributes: dict[str, str] = field(default_factory=dict)
    reversible: bool = False
    file: Path | None = None


def read_netkit(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    """The nodes are the first type, or the one with the named label. Links to other types are memberships."""
    types = _read_schema(path, options)
    node_types, link_types = [kind for kind in types if not kind.ends], [kind for kind in types if kind.ends]
    if not node_types:
        raise InputError(f"{path.name} has no @nodetype, as a NetKit schema does.")
    with_label = [kind for kind in node_types if folded(str(columns.label)) in map(folded, kind.attributes)]
    main = (with_label or node_types)[0]
    options = replace(options, header=False, delimiter=None)
    arcs: list[pl.DataFrame] = []
    edges: list[pl.DataFrame] = []
    memberships = []
    for kind in link_types:
        if main.name not in kind.ends:
            raise InputError(f"{path.name}: {kind.name!r} links do not touch {main.name!r}, the nodes to classify.")
        links = _rows(path, kind, {"source": 0, "target": 1, "weight": 2}, 2, options)
        links = links.with_columns(kind=pl.lit(kind.name)) if len(link_types) > 1 else links
        if kind.ends[0] == kind.ends[1]:
            (edges if kind.reversible else arcs).append(links)
        else:
            ends = ("source", "target") if kind.ends[0] == main.name else ("target", "source")
            memberships.append(links.rename(dict(zip(ends, ("id", "entity"), strict=True))))
    all_links, directed = one_direction(arcs, edges)
    if all_links is not None and "weight" in all_links:
        all_links = all_links.with_columns(pl.col("weight").fill_null(1))
        all_links = all_links.drop("weight") if (all_links["weight"] == 1).all() else all_links
    all_memberships = pl.concat(memberships, how="diagonal") if memberships else None
    return GraphTables(_nodes(path, main, columns, options), all_links, all_memberships, directed)


def _read_schema(path: Path, options: ReadOptions) -> list[_Type]:
    types: list[_Type] = []
    for row, line in enumerate(read_text(path, options.encoding).splitlines(), 1):
        words = line.split()
        if not words or words[0].startswith(("#", "%")):
            continue
        keyword = words[0].lower()
        if (keyword in ("@nodetype", "@relation") and len(words) == 2) or (keyword == "@edgetype" and len(words) == 4):
            types.append(_Type(words[1], words[2:]))
        elif types and keyword == "@attribute" and len(words) > 2:
            types[-1].attributes[words[1]] = words[2].upper()
        elif types and keyword == "@reversible":
            types[-1].reversible = True
        elif types and keyword in ("@nodedata", "@edgedata", "@data") and len(words) > 1 and "\0" not in line:
            # Published schemas hold their authors' own folders. The data is looked for beside the schema.
            written = line.split(None, 1)[1].strip()
            parts = re.split(r"[/\\]", written)
            below = re.match(r"[/\\]|\w:", written) is None and ".." not in parts
            types[-1].file = path.parent.joinpath(*(parts if below else parts[-1:]))
        else:
            raise row_error(path.name, row, f"{shown(line)} is not a line of a NetKit schema.")
    return types


def _nodes(path: Path, kind: _Type, columns: Columns, options: ReadOptions) -> pl.DataFrame:
    keys = [name for name, declared in kind.attributes.items() if declared == "KEY"]
    if not keys:
        raise InputError(f"{path.name}: {kind.name!r} has no KEY attribute.")
    names = {name: name for name, declared in kind.attributes.items() if declared != "IGNORE" and name != "id"}
    names[keys[0]] = "id"
    classes = [name for name, declared in kind.attributes.items() if declared.startswith(("CATEGORICAL", "{"))]
    if classes and columns.label is None and "label" not in names:
        names[classes[-1]] = "label"
    positions = {names[name]: position for position, name in enumerate(kind.attributes) if name in names}
    nodes = _rows(path, kind, positions, len(kind.attributes), options)
    return nodes.with_columns(pl.col(pl.String).exclude("id").replace("?", None))


def _rows(path: Path, kind: _Type, positions: dict[str, int], least: int, options: ReadOptions) -> pl.DataFrame:
    if kind.file is None:
        raise InputError(f"{path.name} names no data file for {kind.name!r}.")
    raw = open_delimited(kind.file, LINKS, Columns(), options)
    if len(raw.headings) < least:
        raise InputError(f"{raw.name} has {len(raw.headings)} columns, but {path.name} describes {least}.")
    rows = pl.concat(raw.read({name: position for name, position in positions.items() if position < len(raw.headings)}))
    return (check_batch(rows, raw.name, options) if kind.ends else rows).drop("row")
