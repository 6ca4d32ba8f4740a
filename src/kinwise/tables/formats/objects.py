"""NetworkX graphs, SciPy matrices and PyTorch Geometric data. None is changed, and only SciPy is ever imported."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.tables.adjacency import of_entries
from kinwise.tables.formats.graph import GraphTables, link_frame
from kinwise.tables.formats.matrix import matrix_tables
from kinwise.tables.pandas_frames import frame_of, series_of

_PYG_ROLES = {
    "edge_weight": "weight",
    "edge_type": "kind",
    "time": "time",
    "edge_time": "time",
    "edge_attr": "edge_attr",
}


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
    nodes = frame_of({"id": ids}, [data for _, data in graph.nodes(data=True)], graph.graph.get("node_default", {}))
    links = link_frame(ends, [data for *_, data in edges], graph.graph.get("edge_default", {}))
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
    if hasattr(data, "node_types") or getattr(data, "edge_index", None) is None:
        raise InputError("Expected PyTorch Geometric data with one type of node and an edge_index.")
    size, ends = int(data.num_nodes), _array(data.edge_index)
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu" or ((ends < 0) | (ends >= size)).any():
        raise InputError(f"edge_index must be two rows of node numbers below {size:,}.")
    nodes = pl.DataFrame({"id": np.arange(size)})
    links = pl.DataFrame({"source": ends[0], "target": ends[1]}).cast(pl.Int64)
    for key, role in _PYG_ROLES.items():
        if (values := getattr(data, key, None)) is None:
            continue
        values = _array(values)
        # As in PyTorch Geometric, a `time` that fits both belongs to the nodes.
        if key == "time" and values.size == size:
            nodes = nodes.with_columns(time=values.ravel())
        elif values.shape[:1] == (links.height,) and (values.size == links.height or key == "edge_attr"):
            columns = values.reshape(links.height, int(np.prod(values.shape[1:]))).T
            names = [role] if len(columns) == 1 else [f"{role}_{at}" for at in range(len(columns))]
            links = links.with_columns(**dict(zip(names, columns, strict=True)))
        else:
            raise InputError(
                f"{key} has the shape {values.shape}; it needs a value for each of {links.height:,} links."
            )
    if "weight" in links:
        links = links.cast({"weight": pl.Float64}).filter(pl.col("weight") != 0)
        links = links.group_by(pl.exclude("weight"), maintain_order=True).sum()
    links, directed = of_entries(links.unique(maintain_order=True))
    if getattr(data, "y", None) is not None:
        labels = _array(data.y)
        if labels.size != size:
            raise InputError(f"y has the shape {labels.shape}; it needs one class for each of the {size:,} nodes.")
        shown = _selected(getattr(data, "train_mask", None) if mask is None else mask, size) & (labels.ravel() >= 0)
        nodes = nodes.with_columns(label=pl.Series(labels.ravel()).set(pl.Series(~shown), None))
    features = getattr(data, "x", None)
    return GraphTables(nodes, links, None, directed, None if features is None else _features(features))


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
