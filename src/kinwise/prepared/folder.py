"""A network's parts, written to an archive and read back."""

import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.blocks import Block, Blocks, LocalBlocks, Shape
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.graph.node_table import NodeSource
from kinwise.graph.nodes import NODE_ARRAYS, Nodes
from kinwise.graph.relation import Relation
from kinwise.prepared.archive import Reader, Writer, read_archive, write_archive
from kinwise.prepared.bounds import check_blocks, check_database, check_layer, check_nodes
from kinwise.schema.database import Database, Key, Table
from kinwise.schema.sections import Section
from kinwise.schema.sql import SqlTable
from kinwise.tables import Columns, ReadOptions
from kinwise.tables.options import flag
from kinwise.tables.raw import RawTable
from kinwise.tables.read import whole_columns
from kinwise.tables.roles import folded


class Stored(NamedTuple):
    nodes: Nodes  # with every label that was read
    links: Links | None  # None where they follow from the database
    notes: tuple[str, ...]
    database: Database | None
    was_cut: bool  # whether `nodes.now` is the date of a cut


def store(network: Stored, folder: str | os.PathLike[str]) -> None:
    nodes, links, notes, database, was_cut = network
    if links is not None and not links.is_local:
        raise InputError("A prepared folder is for one machine. Read the network without Spark to prepare it.")

    def describe(writer: Writer) -> dict[str, Any]:
        return {
            "layers": None if links is None else [_write_layer(writer, layer) for layer in links.layers],
            "nodes": _write_nodes(writer, nodes),
            "notes": notes,
            "database": None if database is None else _write_database(writer, database, nodes),
            "was_cut": was_cut,
        }

    write_archive(folder, describe)


def _write_database(writer: Writer, database: Database, nodes: Nodes) -> dict[str, Any]:
    """The target's attributes are those of the nodes, and so are its ids unless some are only referred to."""

    def table(held: Table) -> dict[str, Any]:
        is_target = held.name == database.target
        return {
            "size": held.size,
            "id": held.id,
            "keys": {column: [key.space, writer.array(key.codes)] for column, key in held.ties.items()},
            "attributes": None if is_target else list(map(writer.series, held.attributes)),
            "times": None if held.times is None else writer.array(held.times),
            "section": database.schema[held.name].as_dict(),
        }

    spaces = {
        space: None if space == database.target and len(ids) == len(nodes.ids) else writer.series(ids)
        for space, ids in database.spaces.items()
    }
    return {
        "tables": {name: table(held) for name, held in database.tables.items()},
        "spaces": spaces,
        "traits": {name: getattr(database, name) for name in ("target", "label_delay", "now", "score_at", "in_steps")},
    }


def _write_nodes(writer: Writer, nodes: Nodes) -> dict[str, Any]:
    arrays = {name: values for name in NODE_ARRAYS if (values := getattr(nodes, name)) is not None}
    matrix = nodes.matrix
    if is_sparse := hasattr(matrix, "indptr"):
        matrix = [matrix.data, matrix.indices, matrix.indptr]
    elif matrix is not None:
        arrays["matrix"] = matrix
    return {
        "ids": writer.series(nodes.ids),
        "classes": writer.series(nodes.classes),
        "arrays": {name: writer.array(values) for name, values in arrays.items()},
        "attributes": [] if nodes.attributes is None else [writer.series(column) for column in nodes.attributes],
        "sparse": {"csr": list(map(writer.array, matrix)), "shape": nodes.matrix.shape} if is_sparse else None,
        "table": _write_table(writer, nodes),
        "traits": {name: getattr(nodes, name) for name in ("label_type", "label_delay", "now")},
        "columns": asdict(nodes.columns),
        "options": asdict(nodes.options),
    }


def _write_table(writer: Writer, nodes: Nodes) -> dict[str, Any] | None:
    """The nodes table as it was spelt, since a column that nobody asks for need not pass any check."""
    if nodes.source is None or isinstance(nodes.source.source, SqlTable):  # a database gives only the columns in use
        return None
    raw, roles, options = nodes.source.opened()
    left_out = roles.get("label"), roles.get("label_time")
    kept = [at for at in range(len(raw.headings)) if at not in left_out and raw.dtype(at) != pl.Object]
    rows = whole_columns(raw, {str(at): at for at in kept})
    if len(rows) > nodes.listed.sum():  # part of a network must not bring the others' rows along
        own = nodes.source.read()
        rows = rows.filter(pl.col("row").is_in(own["row"].filter(nodes.locate(own["id"], strict=False) >= 0).implode()))
    rows = rows.with_columns(pl.selectors.enum().cast(pl.String).cast(pl.Categorical))  # an Enum names every value
    rows.write_parquet(packed := io.BytesIO())
    return {
        "parquet": writer.array(np.frombuffer(packed.getbuffer(), np.uint8)),
        "name": raw.name,
        "headings": raw.headings,
        "roles": roles,
        "options": asdict(options),
    }


def _write_layer(writer: Writer, layer: Layer) -> dict[str, Any]:
    """With the relations too: merging dated rows and scaling weights would take most of the time to open."""
    first = layer.relations[0]
    return {
        "traits": {name: getattr(layer, name) for name in ("kind", "weighted", "dated", "half_life")},
        "entities": None if layer.entities is None else writer.series(layer.entities),
        "entity_keys": None if layer.entity_keys is None else writer.array(layer.entity_keys),
        "sides": [_write_blocks(writer, side) for side in (layer.forward, layer.backward) if side is not None],
        "relations": [
            {
                "blocks": _write_blocks(writer, relation.blocks),
                "traits": {"name": relation.id, "weighted": relation.weighted, "is_membership": relation.is_membership},
            }
            for relation in dict.fromkeys((first, first.back))
        ],
    }


def _write_blocks(writer: Writer, blocks: Blocks) -> list[Any]:
    assert isinstance(blocks, LocalBlocks)
    return [[int(block.start), *map(writer.array, block[1:])] for block in blocks.blocks]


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
        nodes = _read_nodes(reader, stored["nodes"])
        check_nodes(nodes)
        database = _read_database(reader, stored["database"], nodes) if stored.get("database") else None
        links = None
        if database is None or stored["layers"] is not None:
            links = Links([_read_layer(reader, layer, len(nodes.keys)) for layer in stored["layers"]], nodes.keys)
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


def _read_database(reader: Reader, stored: dict[str, Any], nodes: Nodes) -> Database:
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


def _read_nodes(reader: Reader, stored: dict[str, Any]) -> Nodes:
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


def _read_layer(reader: Reader, stored: dict[str, Any], size: int) -> Layer:
    entities = reader.series(stored["entities"]) if stored["entities"] else None
    keys = reader.array(stored["entity_keys"]) if stored["entity_keys"] else None
    shape = (size, size if entities is None else len(entities))
    shapes = shape, shape[::-1]
    forward, *backward = (
        _read_blocks(reader, side, shape) for side, shape in zip(stored["sides"], shapes, strict=False)
    )
    layer = Layer(
        forward=forward, backward=next(iter(backward), None), entities=entities, entity_keys=keys, **stored["traits"]
    )
    relations = [
        Relation(_read_blocks(reader, relation["blocks"], shape), relation["traits"].pop("name"), **relation["traits"])
        for relation, shape in zip(stored["relations"], shapes, strict=False)
    ]
    relations[0].paired_with(relations[-1])
    vars(layer)["relations"] = tuple(relations if entities is None else relations[:1])  # fills the cached property
    check_layer(layer)
    return layer


def _read_blocks(reader: Reader, stored: list[Any], shape: Shape) -> LocalBlocks:
    blocks = LocalBlocks([Block(start, *map(reader.array, arrays)) for start, *arrays in stored], shape)
    check_blocks(blocks)
    return blocks
