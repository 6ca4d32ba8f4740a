"""What `attributes=` may be: names of columns of the nodes table, or a matrix with a row for each of its rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.nodes import Nodes
from kinwise.tables.raw import EXTRA


def names_or_matrix(attributes: Any) -> tuple[list[str], Any]:
    names = [attributes] if isinstance(attributes, str) else attributes
    if hasattr(names, "dtype") and getattr(names, "ndim", None) == 1:  # such as a pandas frame's `columns`
        names = list(names)
    if isinstance(names, Sequence) and all(isinstance(name, str) for name in names):
        return list(dict.fromkeys(names)), None
    return [], attributes


def attribute_columns(values: pl.DataFrame) -> pl.DataFrame | None:
    extra = values.select(pl.selectors.starts_with(EXTRA)).rename(lambda name: name.removeprefix(EXTRA))
    return extra if extra.width else None


def with_other_attributes(nodes: Nodes, attributes: Any) -> Nodes:
    """Other columns of a prepared network's nodes table, in place of the attributes that it was prepared with."""
    names, matrix = names_or_matrix(attributes)
    if matrix is not None:
        raise InputError("A matrix of attributes cannot be added to a prepared network. Prepare it with the matrix.")
    held = {} if nodes.attributes is None else nodes.attributes.to_dict()
    if others := [name for name in names if name not in held]:
        rows = nodes.table(others[0]).read(*others, as_attributes=True)
        held |= zip(others, nodes.in_order(rows, "the nodes table", strict=False), strict=True)
    return replace(nodes, attributes=pl.DataFrame({name: held[name] for name in names}) if names else None, matrix=None)


def matrix_in_node_order(matrix: Any, node: np.ndarray, size: int) -> Any:
    """A float32 copy of an attribute matrix. Nodes that the nodes table lacks get NaN, or zeros if it is sparse."""
    is_sparse = hasattr(matrix, "tocsr")
    try:
        matrix = matrix.tocsr().astype(np.float32) if is_sparse else np.asarray(matrix, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"attributes must be column names or a matrix of numbers: {error}") from error
    if matrix.ndim != 2 or matrix.shape[0] != len(node):
        raise InputError(
            f"attributes has shape {matrix.shape}; it needs one row for each of the {len(node):,} rows of nodes."
        )
    if np.bincount(node, minlength=1).max() > 1:
        raise InputError("With a matrix of attributes, each id may have only one row in nodes.")
    if np.isinf(matrix.data if is_sparse else matrix).any():
        raise InputError("attributes holds an infinite value, or one too large for float32. Use NaN for a missing one.")
    if is_sparse:
        import scipy.sparse

        entries = matrix.tocoo()
        values = np.nan_to_num(entries.data)
        return scipy.sparse.csr_array((values, (node[entries.row], entries.col)), (size, matrix.shape[1]))
    ordered = np.full((size, matrix.shape[1]), np.nan, np.float32)
    ordered[node] = matrix
    return ordered
