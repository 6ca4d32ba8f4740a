"""NetworkX graphs, SciPy matrices and PyTorch Geometric data. None is changed, and only SciPy is ever imported."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_SHEET_CELLS
from kinwise.tables.formats.graph import GraphTables
from kinwise.tables.formats.matrix import matrix_tables
from kinwise.tables.pandas_frames import series_of
from kinwise.tables.raw import check_width


def from_networkx(graph: Any) -> GraphTables:
    """Attributes become columns. Where some links have a weight, the others weigh 1, as in NetworkX."""
    if not hasattr(graph, "is_directed") or not hasattr(graph, "adj"):
        raise InputError(f"Expected a NetworkX graph, not {type(graph).__name__}.")
    ids = _ids(list(graph))
    position = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = {
        role: ids.gather(pl.Series([position[edge[side]] for edge in edges], dtype=pl.Int64))
        for side, role in enumerate(("source", "target"))
    }
    nodes = _frame({"id": ids}, [data for _, data in graph.nodes(data=True)], graph.graph.get("node_default", {}))
    link_data = [data for *_, data in edges]
    defaults = {"weight": 1} if any("weight" in data for data in link_data) else {}
    links = _frame(ends, link_data, defaults | graph.graph.get("edge_default", {}))
    return GraphTables(nodes, links, None, graph.is_directed())


def from_scipy(matrix: Any, labels: Any = None, ids: Any = None) -> GraphTables:
    """Directed unless symmetric. A matrix that is not square holds memberships, with a row per node."""
    import scipy.sparse

    try:
        matrix = scipy.sparse.coo_array(matrix)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected a matrix of numbers: {error}") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"Expected a matrix of real numbers, not {matrix.dtype} in the shape {matrix.shape}.")
    rows, width = matrix.shape
    nodes = pl.DataFrame({"id": np.arange(rows) if ids is None else _ids(_per_node(ids, rows, "ids"))})
    if labels is not None:
        nodes = nodes.with_columns(label=series_of(_per_node(labels, rows, "labels")))
    return matrix_tables(matrix, nodes, None if rows == width else pl.Series(np.arange(width)))


def from_pyg(data: Any, mask: Any = None) -> GraphTables:
    """Shows the classes in `y` that `mask` selects, by default those of `train_mask`. A negative one is unknown."""
    import scipy.sparse

    if hasattr(data, "node_types") or getattr(data, "edge_index", None) is None:
        raise InputError("Expected PyTorch Geometric data with one type of node and an edge_index.")
    size, ends = int(data.num_nodes), _array(data.edge_index)
    weights = getattr(data, "edge_weight", None)
    try:
        values = np.ones(ends.shape[1]) if weights is None else _array(weights).astype(float).ravel()
        matrix = scipy.sparse.csr_array((values, (ends[0], ends[1])), (size, size))
    except (ValueError, IndexError) as error:
        raise InputError(f"edge_index and edge_weight do not describe links among {size:,} nodes: {error}") from None
    if weights is None:
        matrix.data[:] = 1  # a repeat without a weight counts once
    nodes = pl.DataFrame({"id": np.arange(size)})
    if getattr(data, "y", None) is not None:
        labels = _array(data.y)
        if labels.size != size:
            raise InputError(f"y has the shape {labels.shape}; it needs one class for each of the {size:,} nodes.")
        shown = _selected(getattr(data, "train_mask", None) if mask is None else mask, size) & (labels.ravel() >= 0)
        nodes = nodes.with_columns(label=pl.Series(labels.ravel()).set(pl.Series(~shown), None))
    features = getattr(data, "x", None)
    return replace(matrix_tables(matrix, nodes), attributes=None if features is None else _features(features))


def _array(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)


def _features(features: Any) -> Any:
    import scipy.sparse

    if "sparse" not in str(getattr(features, "layout", "")):
        return _array(features).reshape(len(features), -1)
    entries = features.to_sparse_coo().coalesce()
    return scipy.sparse.csr_array((_array(entries.values()), tuple(_array(entries.indices()))), tuple(features.shape))


def _selected(mask: Any, size: int) -> np.ndarray:
    if mask is None:
        return np.ones(size, bool)
    mask = _array(mask)
    if mask.shape == (size,) and (mask.dtype == bool or (size > 2 and np.isin(mask, (0, 1)).all())):
        return mask.astype(bool)
    if mask.ndim == 1 and mask.dtype.kind in "iu" and ((mask >= 0) & (mask < size)).all():
        return np.isin(np.arange(size), mask)
    raise InputError(f"The mask has the shape {mask.shape}. Pass mask= with node numbers, or {size:,} booleans.")


def _per_node(values: Any, size: int, what: str) -> list[Any]:
    if hasattr(values, "notna"):  # pandas has several kinds of null
        values = values.astype(object).where(values.notna(), None)
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or len(values) != size:
        raise InputError(f"{what} must be a sequence with one entry for each of the matrix's {size:,} rows.")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _ids(nodes: list[Any]) -> pl.Series:
    ids = series_of(nodes)
    if not ids.dtype.is_integer():
        ids = pl.Series([str(node) for node in nodes], dtype=pl.String)
    if (repeated := ids.is_duplicated()).any():
        raise InputError(f"Two nodes have the id {ids.filter(repeated)[0]!r}.")
    return ids


def _frame(keys: dict[str, pl.Series], rows: list[Mapping[Any, Any]], defaults: Mapping[Any, Any]) -> pl.DataFrame:
    names = dict.fromkeys(name for row in (defaults, *rows) for name in row)
    check_width("The graph", len(names))
    if len(names) * len(rows) > MOST_SHEET_CELLS + 10 * sum(map(len, rows)):
        raise InputError(f"The graph's {len(names):,} attributes pass the limit of {MOST_SHEET_CELLS:,} empty cells.")
    columns = dict(keys)
    for name in names:
        default = defaults.get(name)
        columns[f"{name}_attribute" if name in keys else str(name)] = series_of(
            [row.get(name, default) for row in rows]
        )
    return pl.DataFrame(columns)
