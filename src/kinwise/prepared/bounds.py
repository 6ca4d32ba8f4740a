"""Checks that a folder's arrays fit one another. Kernels do not check bounds, and a checksum stops only accidents."""

from typing import Any

import numpy as np
import polars as pl

from kinwise.graph.blocks import Block, LocalBlocks
from kinwise.graph.layer import Layer
from kinwise.graph.nodes import Nodes
from kinwise.schema.database import Database

_NODE_TYPES = {
    "keys": (np.uint64,),
    "arrival": (np.int32, np.int64),
    "listed": (np.bool_,),
    "codes": (np.int16,),
    "weights": (np.float64,),
    "times": (np.float64,),
    "label_times": (np.float64,),
}
_FLOATS = (np.float32, np.float64)


def check_nodes(nodes: Nodes) -> None:
    size, classes = len(nodes.ids), len(nodes.classes)
    for name, dtypes in _NODE_TYPES.items():
        values = getattr(nodes, name)
        _require(values is None or _is(values, dtypes, size), f"the nodes' {name}")
    _require(size > 0 and bool((nodes.keys[1:] >= nodes.keys[:-1]).all()), "the nodes' keys")
    _require(nodes.arrival.min() >= 0, "the nodes' order")
    _require(nodes.weights is None or _within(nodes.weights, 0, np.inf), "the sample weights")
    if nodes.label_type == "class":
        _require(nodes.values is None and _within(nodes.codes, -1, classes), "the labels")
    else:
        _require(nodes.label_type in ("number", "set") and _within(nodes.codes, -1, 1), "the labels")
        _require(_is(nodes.values, _FLOATS, size, classes), "the labels")
    _require(all(value is None or np.isfinite(value) for value in (nodes.now, nodes.label_delay)), "the dates")
    _check_attributes(nodes.attributes, size)
    if (matrix := nodes.matrix) is not None:
        _require(matrix.ndim == 2 and matrix.shape[0] == size and matrix.dtype == np.float32, "the attributes")
        if hasattr(matrix, "indptr"):
            _require(_fits(matrix.indptr, matrix.indices, matrix.shape[1]), "the attributes")


def check_blocks(blocks: LocalBlocks) -> None:
    rows, columns = blocks.shape
    _require(all(blocks.map(_block_fits, columns)), "the links")
    starts, stops = [block.start for block in blocks.blocks], [block.stop for block in blocks.blocks]
    _require(len(starts) > 0 and [*starts, rows] == [0, *stops], "the rows of the links")


def check_layer(layer: Layer) -> None:
    """Each side has been checked alone."""
    first, is_membership = layer.relations[0], layer.entities is not None
    _require(first.is_membership == is_membership and first.back.shape == first.shape[::-1], "the relations")
    _require((first.back is first) == (layer.backward is None) and not first.back.is_membership, "the relations")
    if layer.entities is not None:
        _require(layer.backward is not None, "the memberships")
        _require(_is(layer.entity_keys, (np.uint64,), len(layer.entities)), "the entities")
    _require(first.degree.sum(dtype=np.int64) == first.back.degree.sum(dtype=np.int64), "the two sides of the links")
    for side in filter(None, (layer.forward, layer.backward)):
        _require(all(side.map(_has, layer.weighted, layer.dated)), "the links' weights and times")
    for relation in (first, first.back):
        _require(all(relation.blocks.map(_has, relation.weighted, False)), "the relations' weights")


def check_database(database: Database, nodes: int) -> None:
    _require(database.rows.size == nodes and database.score_at in ("arrival", "now"), "the predicted table")
    for name, table in database.tables.items():
        what = f"the rows of {name}"
        _require(type(table.size) is int and bool(table.id or table.keys), what)
        _require(0 <= table.size <= len(database.spaces[name]) if table.id else name not in database.spaces, what)
        for key in table.keys.values():
            fits = _is(key.codes, (np.int32,), table.size) and _within(key.codes, -1, len(database.spaces[key.space]))
            _require(fits, what)
        if table.times is not None:
            _require(_is(table.times, (np.float64,), table.size) and bool(np.isfinite(table.times).all()), what)
        _check_attributes(table.attributes, table.size)


def _check_attributes(attributes: pl.DataFrame | None, size: int) -> None:
    for column in () if attributes is None else attributes:
        _require(len(column) == size and column.dtype in (pl.Float64, pl.String), "the attributes")


def _block_fits(block: Block, columns: int) -> bool:
    links = len(block.indices)
    return (
        type(block.start) is int
        and _is(block.indptr, (np.int64,), len(block.indptr))
        and _is(block.indices, (np.int32,), links)
        and _fits(block.indptr, block.indices, columns)
        and all(_is(values, _FLOATS, links if len(values) else 0) for values in (block.weights, block.times))
        and _within(block.weights, 0, np.inf)
    )


def _has(block: Block, weights: bool, times: bool) -> bool:
    return (len(block.weights), len(block.times)) == (len(block.indices) * weights, len(block.indices) * times)


def _fits(indptr: np.ndarray, indices: np.ndarray, columns: int) -> bool:
    """Whether these make a CSR matrix."""
    ascends = len(indptr) > 0 and indptr[0] == 0 and indptr[-1] == len(indices) and (indptr[1:] >= indptr[:-1]).all()
    return bool(ascends) and _within(indices, 0, columns)


def _is(values: Any, dtypes: tuple[type, ...], *shape: int) -> bool:
    return isinstance(values, np.ndarray) and values.dtype in dtypes and values.shape == shape


def _within(values: np.ndarray, least: float, stop: float) -> bool:
    return not values.size or bool(least <= values.min() and values.max() < stop)


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit the rest")
