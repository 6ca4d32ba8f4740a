"""Write a network's parts to a folder."""

import io
import os
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.blocks import Blocks, LocalBlocks
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.graph.nodes import NODE_ARRAYS, Nodes
from kinwise.prepared.archive import Writer, write_archive
from kinwise.schema.database import Database, Table
from kinwise.schema.sql import SqlTable
from kinwise.tables.read import whole_columns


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
            "layers": None if links is None else [_layer(writer, layer) for layer in links.layers],
            "nodes": _nodes(writer, nodes),
            "notes": notes,
            "database": None if database is None else _database(writer, database, nodes),
            "was_cut": was_cut,
        }

    write_archive(folder, describe)


def _database(writer: Writer, database: Database, nodes: Nodes) -> dict[str, Any]:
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


def _nodes(writer: Writer, nodes: Nodes) -> dict[str, Any]:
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
        "table": _table(writer, nodes),
        "traits": {name: getattr(nodes, name) for name in ("label_type", "label_delay", "now")},
        "columns": asdict(nodes.columns),
        "options": asdict(nodes.options),
    }


def _table(writer: Writer, nodes: Nodes) -> dict[str, Any] | None:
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


def _layer(writer: Writer, layer: Layer) -> dict[str, Any]:
    """With the relations too: merging dated rows and scaling weights would take most of the time to open."""
    first = layer.relations[0]
    return {
        "traits": {name: getattr(layer, name) for name in ("kind", "weighted", "dated", "half_life")},
        "entities": None if layer.entities is None else writer.series(layer.entities),
        "entity_keys": None if layer.entity_keys is None else writer.array(layer.entity_keys),
        "sides": [_blocks(writer, side) for side in (layer.forward, layer.backward) if side is not None],
        "relations": [
            {
                "blocks": _blocks(writer, relation.blocks),
                "traits": {"name": relation.id, "weighted": relation.weighted, "is_membership": relation.is_membership},
            }
            for relation in dict.fromkeys((first, first.back))
        ],
    }


def _blocks(writer: Writer, blocks: Blocks) -> list[Any]:
    assert isinstance(blocks, LocalBlocks)
    return [[int(block.start), *map(writer.array, block[1:])] for block in blocks.blocks]
