"""Write a network's parts to a folder."""

import io
import os
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.blocks import Blocks, LocalBlocks
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.graph.nodes import NODE_ARRAYS, Nodes
from kinwise.prepared.archive import Writer, write_archive
from kinwise.tables.read import whole_columns


def store(nodes: Nodes, links: Links, notes: tuple[str, ...], folder: str | os.PathLike[str]) -> None:
    if not links.is_local:
        raise InputError("A prepared folder is for one machine. Read the network without Spark to prepare it.")

    def describe(writer: Writer) -> dict[str, Any]:
        layers = [_layer(writer, layer) for layer in links.layers]
        return {"nodes": _nodes(writer, nodes), "layers": layers, "notes": notes}

    write_archive(folder, describe)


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
        "columns": asdict(nodes.columns),
        "options": asdict(nodes.options),
    }


def _table(writer: Writer, nodes: Nodes) -> dict[str, Any] | None:
    """The nodes table as it was spelt, since a column that nobody asks for need not pass any check."""
    if nodes.source is None:
        return None
    raw, roles, options = nodes.source.opened()
    left_out = roles.get("label"), roles.get("label_time")
    kept = [at for at in range(len(raw.headings)) if at not in left_out and raw.dtype(at) != pl.Object]
    rows = whole_columns(raw, {str(at): at for at in kept})
    if len(rows) > nodes.listed.sum():  # part of a network must not bring the others' rows along
        rows = rows.filter(nodes.locate(nodes.source.read()["id"], strict=False) >= 0)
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
                "traits": {name: getattr(relation, name) for name in ("name", "weighted", "is_membership")},
            }
            for relation in dict.fromkeys((first, first.back))
        ],
    }


def _blocks(writer: Writer, blocks: Blocks) -> list[Any]:
    assert isinstance(blocks, LocalBlocks)
    return [[int(block.start), *map(writer.array, block[1:])] for block in blocks.blocks]
