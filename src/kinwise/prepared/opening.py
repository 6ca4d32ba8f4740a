"""Open a prepared folder."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.blocks import Block, LocalBlocks, Shape
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.graph.node_table import NodeSource
from kinwise.graph.nodes import Nodes
from kinwise.graph.relation import Relation
from kinwise.prepared.archive import Reader, read_archive
from kinwise.prepared.bounds import check_blocks, check_database, check_layer, check_nodes
from kinwise.prepared.storing import Stored
from kinwise.schema.database import Database, Key, Table
from kinwise.schema.sections import Section
from kinwise.tables import Columns, ReadOptions
from kinwise.tables.options import flag
from kinwise.tables.raw import RawTable
from kinwise.tables.roles import folded


@dataclass(frozen=True, eq=False)
class StoredSource(NodeSource):
    """`source` is the nodes table as Parquet, with its columns named by position."""

    name: str = ""
    headings: list[str] = field(default_factory=list)
    roles: dict[str, int] = field(default_factory=dict)

    def opened(self) -> tuple[RawTable, dict[str, int], ReadOptions]:
        table = pl.scan_parquet(self.source.tobytes())
        schema = table.collect_schema()

        def read(positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
            for at in (at for at in positions.values() if str(at) not in schema):
                raise InputError(f"{self.name}: the column {self.headings[at]!r} was not stored.")
            yield table.select("row", *(pl.col(str(at)).alias(name) for name, at in positions.items())).collect()

        raw = RawTable(self.name, self.headings, read, lambda at: schema.get(str(at), pl.Object()))
        return raw, self.roles, self.options


def open_prepared(folder: Path, directed: bool | None, columns: Columns, options: ReadOptions) -> Stored:
    """The options that are given must be those that the folder was prepared with. Format 2 only adds to format 1."""
    try:
        stored, reader = read_archive(folder)
        nodes = _nodes(reader, stored["nodes"])
        check_nodes(nodes)
        database = _database(reader, stored["database"], nodes) if stored.get("database") else None
        links = None
        if database is None or stored["layers"] is not None:
            links = Links([_layer(reader, layer, len(nodes.keys)) for layer in stored["layers"]], nodes.keys)
        notes = (f"prepared in {folder}", *(note for note in stored["notes"] if "prepared in" not in note))
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{folder} is damaged ({error}). Prepare it again.") from None
    _refuse_conflicts(folder, asdict(columns) | asdict(options), asdict(nodes.columns) | asdict(nodes.options))
    for layer in links.layers if links else ():
        if layer.entities is None and directed not in (None, is_directed := layer.backward is not None):
            raise InputError(f"{folder} was prepared with {'un' * (not is_directed)}directed links. Prepare it again.")
    nodes = replace(nodes, options=replace(nodes.options, date_order=options.date_order or nodes.options.date_order))
    return Stored(nodes, links, notes, database, bool(stored.get("was_cut")))


def _database(reader: Reader, stored: dict[str, Any], nodes: Nodes) -> Database:
    tables = {}
    for name, table in stored["tables"].items():
        keys = {column: Key(space, reader.array(codes)) for column, (space, codes) in table["keys"].items()}
        if table["attributes"] is None:
            attributes = pl.DataFrame() if nodes.attributes is None else nodes.attributes
        else:
            attributes = pl.DataFrame(list(map(reader.series, table["attributes"])))
        times = reader.array(table["times"]) if table["times"] else None
        tables[name] = Table(name, table["size"], table["id"], keys, attributes, times)
    spaces = {space: nodes.ids if ids is None else reader.series(ids) for space, ids in stored["spaces"].items()}
    schema = {name: Section.from_dict(table["section"]) for name, table in stored["tables"].items()}
    database = Database(tables, spaces=spaces, schema=schema, **stored["traits"])
    check_database(database, len(nodes.keys))
    for table in (table for table in tables.values() if table.id is not None):
        own = {str(table.id): Key(table.name, np.arange(table.size, dtype=np.int32))}
        tables[table.name] = replace(table, keys=own | table.keys)
    return database


def _refuse_conflicts(folder: Path, given: dict[str, Any], used: dict[str, Any]) -> None:
    for name, value in given.items():
        # Where the files showed their own date order, a date that is typed later may still need one.
        if value is None or (name == "date_order" and used[name] is None):
            continue
        if value != used[name] and folded(str(value)) != folded(str(used[name] or name)):
            was = f"without {flag(name)}" if used[name] is None else f"with {flag(name)} {used[name]!r}"
            advice = "give other labels with --labels" if name.startswith("label") else "leave the option out"
            raise InputError(f"{folder} was prepared {was}. Prepare it again with {flag(name)} {value!r}, or {advice}.")


def _nodes(reader: Reader, stored: dict[str, Any]) -> Nodes:
    arrays: dict[str, Any] = {name: reader.array(place) for name, place in stored["arrays"].items()}
    if sparse := stored["sparse"]:
        import scipy.sparse

        arrays["matrix"] = scipy.sparse.csr_array(tuple(map(reader.array, sparse["csr"])), tuple(sparse["shape"]))
    columns, source = Columns(**stored["columns"]), None
    if table := stored["table"]:
        data, options = reader.array(table["parquet"]), ReadOptions(**table["options"])
        source = StoredSource(data, columns, options, table["name"], table["headings"], table["roles"])
    return Nodes(
        ids=reader.series(stored["ids"]),
        classes=reader.series(stored["classes"]),
        attributes=pl.DataFrame(list(map(reader.series, stored["attributes"]))) if stored["attributes"] else None,
        source=source,
        columns=columns,
        options=ReadOptions(**stored["options"]),
        **arrays,
        **stored.get("traits", {}),
    )


def _layer(reader: Reader, stored: dict[str, Any], size: int) -> Layer:
    entities = reader.series(stored["entities"]) if stored["entities"] else None
    keys = reader.array(stored["entity_keys"]) if stored["entity_keys"] else None
    shape = (size, size if entities is None else len(entities))
    shapes = shape, shape[::-1]
    forward, *backward = (_blocks(reader, side, shape) for side, shape in zip(stored["sides"], shapes, strict=False))
    layer = Layer(
        forward=forward, backward=next(iter(backward), None), entities=entities, entity_keys=keys, **stored["traits"]
    )
    relations = [
        Relation(_blocks(reader, relation["blocks"], shape), relation["traits"].pop("name"), **relation["traits"])
        for relation, shape in zip(stored["relations"], shapes, strict=False)
    ]
    relations[0].paired_with(relations[-1])
    vars(layer)["relations"] = tuple(relations if entities is None else relations[:1])  # fills the cached property
    check_layer(layer)
    return layer


def _blocks(reader: Reader, stored: list[Any], shape: Shape) -> LocalBlocks:
    blocks = LocalBlocks([Block(start, *map(reader.array, arrays)) for start, *arrays in stored], shape)
    check_blocks(blocks)
    return blocks
