"""What a network knows of each node, apart from its links."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.hashing import text_keys
from kinwise.graph.labels import UNKNOWN, Labels, LabelType
from kinwise.graph.memory import require_room_for_scores
from kinwise.graph.node_table import NodeSource, one_row_per_node
from kinwise.graph.numbering import WHOLE_FLOAT, comparable
from kinwise.tables import Columns, ReadOptions

NODE_ARRAYS = ("keys", "arrival", "listed", "codes", "values", "weights", "times", "label_times")


def _spellings(ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    texts = comparable(ids).str.strip_chars().fill_null("")
    return texts, texts.str.replace(WHOLE_FLOAT, "$1")


@dataclass(frozen=True, eq=False)
class Nodes:
    """Arrays with one entry per node, in the order of `keys`."""

    ids: pl.Series
    keys: np.ndarray  # uint64 hash of each id, ascending
    arrival: np.ndarray  # rank in the user's tables; orders the output and nothing else
    listed: np.ndarray  # whether the nodes table has it
    classes: pl.Series  # sorted, in the user's type; for sets, their labels
    codes: np.ndarray  # int16 position in `classes`, or -1; for numbers and sets, 0 or -1
    label_type: LabelType = "class"
    values: np.ndarray | None = None  # for numbers and sets, a row of floats per node; zeros where unknown
    weights: np.ndarray | None = None  # how many nodes each label stands for
    times: np.ndarray | None = None  # seconds since 1970, NaN if not given
    label_times: np.ndarray | None = None
    label_delay: float | None = None  # in seconds or steps
    now: float | None = None  # the date of a cut, or else the latest of `times`
    attributes: pl.DataFrame | None = None  # Float64 and String columns
    matrix: Any = None  # attributes given as a dense or CSR matrix
    source: NodeSource | None = None
    columns: Columns = field(default_factory=Columns)  # how the network was read
    options: ReadOptions = field(default_factory=ReadOptions)

    @property
    def labels(self) -> Labels:
        return Labels(self.codes, len(self.classes), self.label_type, self.values, self.weights)

    def take(self, nodes: np.ndarray) -> Self:
        """Only these ascending nodes."""
        names = ("ids", *NODE_ARRAYS, "matrix")
        taken = {name: values[nodes] for name in names if (values := getattr(self, name)) is not None}
        if self.attributes is not None:
            taken["attributes"] = pl.DataFrame([column[nodes] for column in self.attributes])
        return replace(self, **taken).with_codes(taken["codes"])

    def column(self, name: str) -> pl.Series:
        if self.attributes is not None and name in self.attributes.columns:
            return self.attributes[name]
        return self.in_order(self.table(name).read(name), "the nodes table", strict=False).to_series().rename(name)

    def table(self, wanted: str) -> NodeSource:
        if self.source is None:
            raise InputError(f"There is no nodes table to take the column {wanted!r} from, or it came through a pipe.")
        return self.source

    def in_order(self, rows: pl.DataFrame, table: str, strict: bool) -> pl.DataFrame:
        """The other columns of a table with `row` and `id`, with one row for each node."""
        node = self.locate(rows["id"], strict)
        return one_row_per_node(rows.filter(node >= 0), node[node >= 0], len(self.keys), table)

    def locate(self, ids: Iterable[Any], strict: bool) -> np.ndarray:
        ids = [ids] if isinstance(ids, str) else ids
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
        times = None if self.label_times is None else np.where(codes < 0, np.nan, self.label_times)
        if self.values is not None:
            values = np.where(codes[:, None] < 0, np.float32(0), self.values)
            present = np.logical_or(values.any(axis=0), self.label_type == "number")
            values = values if present.all() else np.ascontiguousarray(values[:, present])
            classes, codes = self.classes.filter(pl.Series(present)), codes.astype(np.int16)
            return replace(self, classes=classes, codes=codes, values=values, label_times=times)
        present = np.bincount(codes[codes >= 0], minlength=len(self.classes)) > 0
        new_code = np.append(np.cumsum(present) - 1, UNKNOWN).astype(np.int16)
        return replace(self, classes=self.classes.filter(present), codes=new_code[codes], label_times=times)

    def with_weights(self, weights: np.ndarray | None) -> Self:
        """Sample weights, in node order. NaN counts as 1, and an unlabelled node's weight is not read."""
        if weights is not None:
            weights = np.where(np.isnan(weights), 1.0, weights)
            bad = ~((weights > 0) & (weights < np.inf))
            for node in np.flatnonzero(bad & (self.codes >= 0))[:1]:
                raise InputError(
                    f"The id {self.ids[int(node)]!r} has the sample weight {weights[node]:g}. "
                    "A label's weight must be above 0; leave the cell empty for a weight of 1."
                )
            weights[bad] = 1
        return replace(self, weights=weights)


def label_fields(labels: pl.Series, label_type: LabelType | None, order: Any = slice(None)) -> dict[str, Any]:
    """The fields of `Nodes` for a checked column of labels, whose rows are taken in this order."""
    if label_type in (None, "class"):
        classes, codes = encode_labels(labels)
        return {"classes": classes, "codes": codes[order], "label_type": "class", "values": None}
    codes = np.where(labels.is_null().to_numpy(), np.int16(UNKNOWN), np.int16(0))
    if label_type == "number":
        classes, values = pl.Series("class", ["value"]), labels.cast(pl.Float64).fill_null(0).to_numpy()[:, None].copy()
    else:
        sets = labels.cast(pl.List(pl.String)).alias("label").to_frame().with_row_index("row")
        pairs = sets.explode("label").drop_nulls()
        classes, columns = encode_labels(pairs["label"])
        require_room_for_scores(len(labels), len(classes))
        values = np.zeros((len(labels), len(classes)), np.float32)
        values[pairs["row"].to_numpy(), columns] = 1
    return {"classes": classes, "codes": codes[order], "label_type": label_type, "values": values[order]}


def encode_labels(labels: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The sorted classes, and each label's position among them."""
    classes = labels.drop_nulls().unique().sort().rename("class")
    if not len(classes):
        return classes.cast(pl.String), np.full(len(labels), UNKNOWN, np.int16)
    codes = np.arange(len(classes), dtype=np.int16)
    positions = labels.replace_strict(classes, codes, default=UNKNOWN, return_dtype=pl.Int16)
    return classes, positions.to_numpy(writable=True)
