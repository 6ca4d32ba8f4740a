"""Attributes as categorical variables of the latent group model, and the imputation of their missing values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.hashing import text_keys
from kinwise.graph.labels import UNKNOWN
from kinwise.graph.nodes import Nodes
from kinwise.kernels.dense import row_sums
from kinwise.learning.encoding import AttributeEncoder
from kinwise.storage.records import has_form, record

# Not tuned. They keep the table of each type's values small enough to estimate.
MOST_CATEGORIES, MOST_EXACT_NUMBERS, MOST_MATRIX_COLUMNS = 100, 12, 100
QUINTILES = [NormalDist().inv_cdf(fifth / 5) for fifth in range(1, 5)]
# The grid of how many members a group's type counts for. It descends, so that in a tie the type alone decides.
PRIOR_STRENGTHS = (1e9, *4.0 ** np.arange(4, -3, -1))


@record("lgm-variable")
@dataclass(frozen=True, eq=False)
class Variable:
    """A discrete attribute. `points` ascend: the encoder's hashes of categories, a few numbers, or ranges' edges."""

    name: str
    kind: Literal["category", "number", "range"]
    points: np.ndarray

    def __post_init__(self) -> None:
        is_hashed = self.points.ndim == 1 and self.points.dtype == np.uint64
        if not (is_hashed if self.kind == "category" else has_form(self.points, (None,))) or not 0 < self.width < 2**15:
            raise ValueError("an attribute's values are damaged")

    @classmethod
    def fit(cls, nodes: Nodes, column: pl.Series) -> Self | None:
        """From the attribute encoder's categories or normal scores. None if it finds nothing to tell nodes apart by."""
        encoder, name = AttributeEncoder.fit(_only(nodes, column)), column.name
        if len(levels := encoder.levels.get(name, ())):
            counts = np.bincount(_category_codes(nodes, column, encoder.levels[name]) + 1, minlength=len(levels) + 1)
            commonest = np.argsort(-counts[1:], kind="stable")[:MOST_CATEGORIES]
            return cls(name, "category", encoder.levels[name][np.sort(commonest)])
        if name not in encoder.numbers or not len(numbers := column.fill_nan(None).drop_nulls().unique().sort()):
            return None
        if len(numbers) <= MOST_EXACT_NUMBERS:
            return cls(name, "number", numbers.to_numpy())
        knots, scores = encoder.numbers[name][:, :-1]
        return cls(name, "range", np.unique(knots[np.maximum(scores.searchsorted(QUINTILES) - 1, 0)]))

    @classmethod
    def from_format_1(cls, name: str, values: list[str], edges: np.ndarray | None) -> tuple[Self, np.ndarray]:
        """Also returns the former position of each value."""
        if edges is None:
            keys = text_keys(pl.Series(values, dtype=pl.String))
            return cls(name, "category", np.sort(keys)), np.argsort(keys)
        is_range = values[0].startswith("(")
        variable = cls(name, "range", edges) if is_range else cls(name, "number", np.array(values, float))
        return variable, np.arange(len(values))

    @property
    def width(self) -> int:
        return len(self.points) + (self.kind == "range")

    def column(self, nodes: Nodes) -> pl.Series:
        """With null for each missing value, and for all if the network lacks this attribute."""
        columns, matrix = nodes.attributes, nodes.matrix
        if matrix is not None and (place := re.fullmatch(r"column (\d{1,10}) of (\d{1,10})", self.name)):
            index, width = map(int, place.groups())
            if not index < width == matrix.shape[1]:
                raise InputError(
                    f"The model was fitted with a matrix of {width:,} attributes, not {matrix.shape[1]:,}."
                )
            columns = _matrix_column(matrix, index).to_frame()
        if columns is None or self.name not in columns.columns:
            return pl.repeat(None, len(nodes.keys), dtype=pl.String, eager=True)
        column, is_number = columns[self.name], columns[self.name].dtype.is_numeric()
        column = column.fill_nan(None) if is_number else column
        if column.count() and is_number == (self.kind == "category"):
            now, then = ("numbers", "text") if is_number else ("text", "numbers")
            raise InputError(
                f"The attribute {self.name!r} holds {now} here, but held {then} when the model was fitted."
            )
        return column

    def codes(self, nodes: Nodes) -> np.ndarray:
        """Each node's value as a number below `width`, or -1 if it is missing or is an unknown category."""
        if not (column := self.column(nodes)).count():
            return np.full(len(column), UNKNOWN, np.int16)
        if self.kind == "category":
            return _category_codes(nodes, column, self.points).astype(np.int16)
        edges = self.points if self.kind == "range" else self.points[:-1] / 2 + self.points[1:] / 2
        return np.where(column.is_null().to_numpy(), UNKNOWN, edges.searchsorted(column.to_numpy())).astype(np.int16)

    def texts(self, nodes: Nodes) -> pl.Series:
        """The name of each value. A model holds no user text, so that of a category comes from these nodes, if any."""
        if self.kind == "number":
            return pl.Series([f"{number:.15g}" for number in self.points])
        if self.kind == "range":
            return pl.Series([f"({low:.15g}, {high:.15g}]" for low, high in pairwise([-np.inf, *self.points, np.inf])])
        example = np.full(self.width + 1, -1)
        example[self.codes(nodes)] = np.arange(len(nodes.keys))
        return self.column(nodes).cast(pl.String).extend_constant(None, 1).gather(example[:-1])


def fit_variables(nodes: Nodes) -> list[Variable]:
    """One for each column of the nodes table, or for each of a matrix's fullest columns."""
    columns: Iterable[pl.Series] = () if nodes.attributes is None else nodes.attributes.iter_columns()
    if (matrix := nodes.matrix) is not None:
        fullest = np.argsort(-(abs(matrix) > 0).sum(axis=0), kind="stable")[:MOST_MATRIX_COLUMNS]
        columns = (_matrix_column(matrix, index) for index in np.sort(fullest))
    return [variable for column in columns if (variable := Variable.fit(nodes, column))]


def _matrix_column(matrix: Any, index: int) -> pl.Series:
    values = matrix[:, index] if isinstance(matrix, np.ndarray) else matrix[:, [index]].toarray().ravel()
    return pl.Series(f"column {index} of {matrix.shape[1]}", values, pl.Float64)


def _only(nodes: Nodes, column: pl.Series) -> Nodes:
    return replace(nodes, attributes=column.to_frame(), matrix=None)


def _category_codes(nodes: Nodes, column: pl.Series, levels: np.ndarray) -> np.ndarray:
    one_hot = (
        AttributeEncoder({}, {column.name: levels}, None, most_narrow_levels=0).transform(_only(nodes, column)).wide
    )
    return (one_hot != 0) @ np.arange(1, len(levels) + 1) - 1


def shrunk_to_type(by_type: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each group's `counts` under a Dirichlet prior at its type's shares, of the best leave-one-out likelihood.

    Types are few and chosen for the labels, so they can miss an attribute that follows the groups closely.
    """
    members = row_sums(counts)
    group, value = np.nonzero(counts)
    seen, others, expected = counts[group, value], members[group, 0] - 1, by_type[group, value]
    strength = max(PRIOR_STRENGTHS, key=lambda s: round(seen @ np.log((seen - 1 + s * expected) / (others + s)), 6))
    return (counts + strength * by_type) / (members + strength)


def likeliest_values(nodes: Nodes, variable: Variable, missing: np.ndarray, shares: np.ndarray) -> pl.DataFrame:
    """A row for each of the `missing` nodes, in the order of the nodes table. Only values with a name are offered."""
    texts = variable.texts(nodes)
    likeliest = (shares + texts.is_not_null().to_numpy()).argmax(axis=1)
    table = pl.DataFrame(
        {
            "id": nodes.ids.gather(missing),
            "attribute": pl.repeat(variable.name, len(missing), eager=True),
            "value": texts.gather(likeliest),
            "probability": shares[np.arange(len(missing)), likeliest],
        }
    )
    return table[np.argsort(nodes.arrival[missing])]
