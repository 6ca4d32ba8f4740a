"""Nodes, links and memberships as a database, for scoring at arrival and for attributes on links."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from kinwise import tables
from kinwise.graph import blocks as row_blocks
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes
from kinwise.graph.numbering import Numbering
from kinwise.schema.building import Ids, assemble, id_keys
from kinwise.schema.database import EMPTY, Database
from kinwise.schema.reading import Numbered, Rows, read_rows
from kinwise.schema.sections import Section
from kinwise.schema.spooling import numbered
from kinwise.tables.attributes import check_attribute
from kinwise.tables.raw import EXTRA, Cells
from kinwise.tables.roles import find_extra, folded

NODES = "nodes"


@dataclass
class LinkRows:
    """The rows of a links table, kept as they stream past, since a layer merges repeats and holds no attributes."""

    table: tables.Table
    _ids: Numbering = field(default_factory=lambda: Numbering([pl.String()]))
    _batches: list[pl.DataFrame] = field(default_factory=list)

    def watched(self) -> tables.Table:
        def batches() -> Iterator[pl.DataFrame]:
            for batch in self.table.batches():
                ends = {end: self._ids.number(batch[end]) for end in ("source", "target")}
                self._batches.append(batch.with_columns(pl.Series(end, numbers) for end, numbers in ends.items()))
                yield batch

        return replace(self.table, batches=batches)

    def by_kind(self, nodes: Nodes) -> dict[str | None, pl.DataFrame]:
        """With nodes as ends, and checked attributes."""
        if not self._batches:
            return {}
        rows, node = pl.concat(self._batches), nodes.locate(self._ids.distinct(), strict=True).astype(np.int32)
        options = nodes.options
        rows = rows.with_columns(
            *(pl.Series(end, node[rows[end].to_numpy()]) for end in ("source", "target")),
            *(check_attribute(Cells(c, rows["row"], self.table.name), options) for c in rows if EXTRA in c.name),
        ).filter(pl.col("source") != pl.col("target"))
        if "weight" in rows.columns:
            rows = rows.filter(pl.col("weight") > 0)
        if "kind" not in rows.columns:
            return {None: rows.drop("row")}
        return {kind: part.drop("row", "kind") for (kind,), part in rows.partition_by("kind", as_dict=True).items()}


class _Tables:
    def __init__(self, nodes: Nodes, times: np.ndarray | None) -> None:
        self.nodes, self.times, size = nodes, times, len(nodes.keys)
        attributes = {} if nodes.attributes is None else nodes.attributes.to_dict()
        named: dict[str, Any] = {
            role: str(getattr(nodes.columns, role) or role) for role in ("id", "label", "time", "label_time")
        }
        named["time"] = None if times is None else named["time"]
        self.sections = {NODES: Section(**named, attributes=tuple(attributes), options=nodes.options)}
        self._roles = {folded(str(name)) for name in named.values()}
        self.read = {NODES: _rows(size, times, attributes, {})}
        self.own = {NODES: Ids(nodes.ids, nodes.keys, np.arange(size))}

    def add_links(self, layer: Layer, rows: pl.DataFrame) -> None:
        """An undirected link is a row in each direction."""
        if layer.backward is None:
            rows = pl.concat([rows, rows.with_columns(source="target", target="source")])
        ends = {end: rows[end].to_numpy() for end in ("source", "target")}
        times = self._visible_from(rows["time"].to_numpy() if layer.dated else None, *ends.values())
        attributes = {c.name.removeprefix(EXTRA): c for c in rows if c.name == "weight" or EXTRA in c.name}
        keys = {end: Numbered(self.nodes.ids, codes) for end, codes in ends.items()}
        self._add(layer.name, dict.fromkeys(ends, NODES), _rows(rows.height, times, attributes, keys))

    def add_memberships(self, layer: Layer) -> None:
        """Where a node came with one entity of this kind, that is a foreign key of its own, as in a wide table."""
        assert layer.entities is not None
        kind = layer.kind or "entity"
        while kind in self.sections or folded(kind) in self._roles:
            kind += "'"
        self.sections[kind], self.read[kind] = Section(id="entity"), _rows(len(layer.entities), None, {}, {})
        self.own[kind] = Ids(layer.entities, id_keys(layer.entities), np.arange(len(layer.entities)))

        rows = _entries(layer)
        rows = rows.sort("time").unique(["source", "target"], keep="first") if layer.dated else rows
        node, entity = (rows[end].to_numpy() for end in ("source", "target"))
        times = rows["time"].to_numpy() if layer.dated else None
        is_own = np.full(len(node), times is None)
        if times is not None and self.times is not None:
            is_own = ~(times > self.times[node])
        is_own &= np.bincount(node[is_own], minlength=len(self.nodes.keys))[node] == 1
        codes = np.full(len(self.nodes.keys), EMPTY, np.int32)
        codes[node[is_own]] = entity[is_own]
        self.add_key(kind, Numbered(layer.entities, codes), kind)

        node, entity = node[~is_own], entity[~is_own]
        times = self._visible_from(None if times is None else times[~is_own], node)
        keys = {"id": Numbered(self.nodes.ids, node), "entity": Numbered(layer.entities, entity)}
        self._add(layer.name, {"id": NODES, "entity": kind}, _rows(len(node), times, {}, keys))

    def add_key(self, column: str, key: Numbered, parent: str | None = None) -> None:
        section = self.sections[NODES]
        if parent is None:
            self.sections[NODES] = replace(section, shared=(*section.shared, column))
        else:
            self.sections[NODES] = replace(section, refers=section.refers | {column: parent})
        self.read[NODES].keys[column] = key

    def database(self) -> Database:
        return assemble(self.sections, NODES, self.read, self.own)

    def _add(self, name: str, refers: dict[str, str], rows: Rows) -> None:
        attributes = tuple(column.removeprefix(EXTRA) for column in rows.columns if column.startswith(EXTRA))
        time = "time" if "time" in rows.columns else None
        options = replace(self.nodes.options, label_type=None)
        self.sections[name] = Section(time=time, refers=refers, attributes=attributes, options=options)
        self.read[name] = rows

    def _visible_from(self, times: np.ndarray | None, *ends: np.ndarray) -> np.ndarray | None:
        """A tie exists once its ends do. One that came with a node is dated an instant before, so the node sees it."""
        if self.times is None:
            return None if times is None else _without_gaps(times)
        arrived = np.maximum.reduce([self.times[end] for end in ends])
        arrived_with = np.nextafter(arrived, -np.inf)
        return arrived_with if times is None else np.where(times > arrived, times, arrived_with)


def database_of(nodes: Nodes, links: Links, link_rows: LinkRows | None) -> Database:
    """A table for each kind of link, and two for each kind of entity: the entities, and their memberships."""
    built = _Tables(nodes, None if nodes.times is None else _without_gaps(nodes.times))
    by_kind = {} if link_rows is None else link_rows.by_kind(nodes)
    for layer in links.layers:
        if layer.entities is not None:
            built.add_memberships(layer)
        elif layer.kind in by_kind:
            built.add_links(layer, by_kind[layer.kind])
        else:
            rows = _entries(layer)
            built.add_links(layer, rows.filter(pl.col("source") < pl.col("target")) if layer.backward is None else rows)
    return built.database()


def shared_columns(nodes: Nodes, shared: tuple[str, ...]) -> Database:
    """The nodes as one table, with these columns of the nodes table as shared ones."""
    source = nodes.table(shared[0])
    raw, roles, _ = source.opened()
    find_extra(raw, shared, roles, as_attributes=False)
    section = Section(id=str(source.columns.id or raw.headings[roles["id"]]), shared=shared, options=source.options)
    rows = read_rows(section, source.source, NODES)
    rows = rows.rename({name: EXTRA + name for name in shared} | {str(section.id): "id"}).with_row_index("row", 1)
    built = _Tables(replace(nodes, attributes=None), nodes.times)
    for values in nodes.in_order(rows, raw.name, strict=False):
        numbering = Numbering([values.dtype])
        codes = numbered(values, numbering)
        built.add_key(values.name.removeprefix(EXTRA), Numbered(numbering.distinct(), codes))
    return built.database()


def _rows(size: int, times: np.ndarray | None, attributes: dict[str, pl.Series], keys: dict[str, Numbered]) -> Rows:
    columns = {"row": pl.int_range(size, eager=True)} | ({} if times is None else {"time": pl.Series(times)})
    return Rows("", columns | {EXTRA + name: values for name, values in attributes.items()}, keys)


def _entries(layer: Layer) -> pl.DataFrame:
    block = row_blocks.joined(layer.forward.map(row_blocks.until, np.inf))
    columns = {"source": block.row_of_each_link(), "target": block.indices}
    columns |= {"weight": block.weights.astype(np.float64)} if layer.weighted else {}
    return pl.DataFrame(columns | ({"time": block.times} if layer.dated else {}))


def _without_gaps(times: np.ndarray) -> np.ndarray:
    """What has always existed is as old as the oldest."""
    gaps = ~np.isfinite(times)
    return np.where(gaps, 0 if gaps.all() else times[~gaps].min(), times) if gaps.any() else times
