"""What a network knows of each node, apart from its links."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.forks import fork_safe
from kinwise.network.chance import text_keys
from kinwise.network.labels import UNKNOWN
from kinwise.network.numbering import WHOLE_FLOAT, comparable
from kinwise.tables import Columns, ReadOptions, check_batch
from kinwise.tables.attributes import check_attribute
from kinwise.tables.raw import Cells, RawTable
from kinwise.tables.read import open_table, whole_columns
from kinwise.tables.roles import NODES, find_columns, find_extra

EXTRA = "extra:"
NODE_ARRAYS = ("keys", "arrival", "listed", "codes", "times", "label_times")


def refuse_telltale_column(name: str, columns: Columns, roles: tuple[str, ...]) -> None:
    for role in roles:
        if name.strip().casefold() == (getattr(columns, role) or role).casefold():
            raise InputError(f"{name!r} is the {role} column; using it here would give the answer away.")


@fork_safe
def _spellings(ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    texts = comparable(ids).str.strip_chars().fill_null("")
    return texts, texts.str.replace(WHOLE_FLOAT, "$1")


@dataclass(frozen=True, eq=False)
class NodeSource:
    """The nodes table, for columns that are asked for after the network was read."""

    source: Any
    columns: Columns
    options: ReadOptions

    def opened(self) -> tuple[RawTable, dict[str, int], ReadOptions]:
        """The table, the position of each role in it, and how it is spelt."""
        raw, options = open_table(self.source, NODES, self.columns, self.options)
        return raw, find_columns(raw, NODES, self.columns), options

    def read(self, *names: str) -> pl.DataFrame:
        """`row`, `id`, and these columns with `EXTRA` before their names."""
        for name in names:
            refuse_telltale_column(name, self.columns, ("label", "label_time"))
        raw, roles, options = self.opened()
        extra = find_extra(raw, names, roles.get("label"))
        rows = check_batch(whole_columns(raw, {"id": roles["id"]} | extra), raw.name, options)
        return rows.with_columns(check_attribute(Cells(rows[name], rows["row"], raw.name), options) for name in extra)


@dataclass(frozen=True, eq=False)
class Nodes:
    """Arrays with one entry per node, in the order of `keys`."""

    ids: pl.Series
    keys: np.ndarray  # uint64 hash of each id, ascending
    arrival: np.ndarray  # rank in the user's tables; orders the output and nothing else
    listed: np.ndarray  # whether the nodes table has it
    classes: pl.Series  # sorted, in the user's type
    codes: np.ndarray  # int16 position in `classes`, or -1
    times: np.ndarray | None = None  # seconds since 1970, NaN if not given
    label_times: np.ndarray | None = None
    attributes: pl.DataFrame | None = None  # Float64 and String columns
    matrix: Any = None  # attributes given as a dense or CSR matrix
    source: NodeSource | None = None
    columns: Columns = field(default_factory=Columns)  # how the network was read
    options: ReadOptions = field(default_factory=ReadOptions)

    def take(self, nodes: np.ndarray) -> Self:
        """Only these ascending nodes."""
        names = ("ids", *NODE_ARRAYS, "matrix")
        taken = {name: values[nodes] for name in names if (values := getattr(self, name)) is not None}
        if self.attributes is not None:
            taken["attributes"] = pl.DataFrame([column[nodes] for column in self.attributes])
        return replace(self, **taken).with_codes(taken["codes"])

    @fork_safe
    def column(self, name: str) -> pl.Series:
        if self.attributes is not None and name in self.attributes.columns:
            return self.attributes[name]
        if self.source is None:
            raise InputError(f"There is no nodes table to take the column {name!r} from.")
        return self.in_order(self.source.read(name), "the nodes table", strict=False).to_series().rename(name)

    def in_order(self, rows: pl.DataFrame, table: str, strict: bool) -> pl.DataFrame:
        """The other columns of a table with `row` and `id`, with one row for each node."""
        node = self.locate(rows["id"], strict)
        return one_row_per_node(rows.filter(node >= 0), node[node >= 0], len(self.keys), table)

    def locate(self, ids: Iterable[Any], strict: bool) -> np.ndarray:
        given = ids if isinstance(ids, pl.Series) else pl.Series([str(id_) for id_ in ids], dtype=pl.String)
        texts, without_zero = _spellings(given)
        found = self._find(texts)
        if (found < 0).any():
            found = np.where(found < 0, self._find(without_zero), found)
        if strict and (missing := np.flatnonzero(found < 0)).size:
            others = f", nor are {len(missing) - 1:,} more" if len(missing) > 1 else ""
            raise InputError(f"The id {given[int(missing[0])]!r} is not in the network{others}.")
        return found

    def _find(self, texts: pl.Series) -> np.ndarray:
        keys = text_keys(texts)
        first, last = self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right")
        found = np.full(len(texts), -1)
        for offset in range(int((last - first).max(initial=0))):  # more than once only if two ids share a key
            place = np.minimum(first + offset, len(self.keys) - 1)
            found = np.where((comparable(self.ids.gather(place)) == texts).to_numpy(), place, found)
        return found

    def with_codes(self, codes: np.ndarray) -> Self:
        """Other labels. A class with no visible label goes, so that not even its name is left behind."""
        present = np.bincount(codes[codes >= 0], minlength=len(self.classes)) > 0
        new_code = np.append(np.cumsum(present) - 1, UNKNOWN).astype(np.int16)
        times = None if self.label_times is None else np.where(codes < 0, np.nan, self.label_times)
        return replace(self, classes=self.classes.filter(present), codes=new_code[codes], label_times=times)


def encode_labels(labels: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The sorted classes, and each label's position among them."""
    classes = labels.drop_nulls().unique().sort().rename("class")
    if not len(classes):
        return classes.cast(pl.String), np.full(len(labels), UNKNOWN, np.int16)
    positions = labels.cast(pl.String).cast(pl.Enum(classes.cast(pl.String))).to_physical()
    return classes, positions.cast(pl.Int16).fill_null(UNKNOWN).to_numpy(writable=True)


def one_row_per_node(rows: pl.DataFrame, node: np.ndarray, size: int, table: str) -> pl.DataFrame:
    """Put the rows of a nodes table in node order, with nulls for nodes that it lacks. Repeated rows must agree."""
    place = np.full(size, -1)
    place[node] = np.arange(len(node))
    values = rows.drop("row", "id")
    if np.count_nonzero(place >= 0) < len(node):
        rows = rows.with_columns(node=node)
        for column in values.columns:
            _check_agreement(rows, column, table)
        values = rows.select(pl.col(values.columns).first(ignore_nulls=True).over("node"))
    return values.select(pl.all().gather(pl.Series(place).set(pl.Series(place < 0), None)))


def _check_agreement(rows: pl.DataFrame, column: str, table: str) -> None:
    given = rows.drop_nulls(column).with_columns(pl.col("row", column).first().over("node").name.prefix("first "))
    for clash in given.filter(pl.col(column) != pl.col(f"first {column}")).head(1).iter_rows(named=True):
        raise InputError(
            f"{table}, row {clash['row']}: id {clash['id']!r} has {column.removeprefix(EXTRA)} {clash[column]!r}, "
            f"but row {clash['first row']} gives it {clash[f'first {column}']!r}. Keep one."
        )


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
