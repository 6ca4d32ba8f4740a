"""Adjacency matrices, and the Matrix Market files that hold them."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.tables.formats.graph import GraphTables, check_declared
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.streams import read_text


def matrix_tables(matrix: Any, nodes: pl.DataFrame, entities: pl.Series | None = None) -> GraphTables:
    """Links from a SciPy matrix with a row per node, or memberships if its columns are `entities`."""
    matrix = matrix.tocsr().astype(np.float64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    entries, ids = matrix.tocoo(), nodes["id"]
    if entities is not None:
        pairs, directed = {"id": ids.gather(entries.row), "entity": entities.gather(entries.col)}, None
    else:
        pairs = {"source": ids.gather(entries.row), "target": ids.gather(entries.col)}
        directed = bool((matrix != matrix.T).nnz)
    if (entries.data != 1).any():
        # A symmetric matrix gives each link twice, and the two add up again. One triangle would be wrong if directed.
        pairs["weight"] = pl.Series(entries.data / (2 if directed is False else 1))
    frame = pl.DataFrame(pairs)
    return GraphTables(nodes, frame, None, directed) if entities is None else GraphTables(nodes, None, frame)


def read_matrix_market(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    """Ids count from 1, as in the file. A matrix that is not square holds memberships."""
    import scipy.io
    import scipy.sparse

    text = read_text(path, options.encoding).replace("\r\n", "\n") + "\n"
    _check_entries(path.name, text)
    data = text.encode()
    try:
        rows, width, entries, _, field, _ = scipy.io.mminfo(io.BytesIO(data))
        check_declared(path.name, max(rows, width), len(data))
        if entries > len(data) or min(rows, width) < 1:
            raise InputError(f"{path.name} declares {rows:,} by {width:,} with {entries:,} entries, but holds others.")
        if field == "complex":
            raise InputError(f"{path.name} holds complex numbers, which cannot be weights.")
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(data), spmatrix=False))
    except InputError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"{path.name} is not a valid Matrix Market file: {error}") from None
    nodes = pl.DataFrame({"id": np.arange(1, rows + 1)})
    return matrix_tables(matrix, nodes, None if rows == width else pl.Series(np.arange(1, width + 1)))


def _check_entries(name: str, text: str) -> None:
    """SciPy reads a number up to its first odd character and skips the rest of the line, so `1,5` would pass as 1."""
    banner = text.partition("\n")[0].lower()
    whole = "integer" in banner or "pattern" in banner
    odd = re.search(r"^(?!%)[-+\d \t]*+[^\n]" if whole else r"^(?!%)[-+\d \t.eE]*+[^\n]", text, re.MULTILINE | re.ASCII)
    if odd and banner.startswith("%%matrixmarket"):
        row = text.count("\n", 0, odd.start()) + 1
        raise InputError(f"{name}, row {row}: {odd[0][-1]!r} is no part of {'a whole' if whole else 'a'} number.")
