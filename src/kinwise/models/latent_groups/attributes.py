"""Attributes as categorical variables of the latent group model, and the imputation of their missing values."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.labels import UNKNOWN
from kinwise.kernels.dense import row_sums
from kinwise.network import Network
from kinwise.storage.records import has_form

MOST_CATEGORIES = 100
MOST_EXACT_NUMBERS = 12
RANGES = 5
MOST_MATRIX_COLUMNS = 100
# The grid of how many members a group's type counts for. It descends, so that in a tie the type alone decides.
PRIOR_STRENGTHS = (1e9, *4.0 ** np.arange(4, -3, -1))


class Coding(TypedDict):
    """How one column becomes codes. `edges` separate the values of a numeric column."""

    name: str
    values: list[str]
    edges: np.ndarray | None


def codings_of(network: Network) -> list[Coding]:
    """A coding for each attribute that has a value somewhere. Text keeps its commonest shared values."""
    table, matrix = network.nodes.attributes, network.nodes.matrix
    columns: Iterable[pl.Series] = () if table is None else table.iter_columns()
    if matrix is not None:
        filled = (abs(matrix) > 0).sum(axis=0)
        fullest = np.sort(np.argsort(-filled, kind="stable")[:MOST_MATRIX_COLUMNS])
        columns = (_matrix_column(matrix, index) for index in fullest)
    codings = (_coding(given) for column in columns if len(given := _present(column).drop_nulls()))
    return [coding for coding in codings if coding["values"]]


def is_coding(coding: Any) -> bool:
    """Whether a value from a saved file is a `Coding`."""
    name, values, edges = coding["name"], coding["values"], coding["edges"]
    named = isinstance(name, str) and has_form(values, [str]) and len(set(values)) == len(values) > 0
    return named and (edges is None or has_form(edges, (len(values) - 1,)))


def _matrix_column(matrix: Any, index: int) -> pl.Series:
    values = matrix[:, index] if isinstance(matrix, np.ndarray) else matrix[:, [index]].toarray().ravel()
    return pl.Series(f"column {index} of {matrix.shape[1]}", values, pl.Float64)


def _present(column: pl.Series) -> pl.Series:
    """The column, with null for every missing value."""
    return column.fill_nan(None) if column.dtype.is_float() else column


def _coding(given: pl.Series) -> Coding:
    if not given.dtype.is_numeric():
        # A value that one node alone has predicts nothing, and in a saved model could name that node.
        tally = given.rename("value").to_frame().group_by("value", maintain_order=True).len().filter(pl.col("len") > 1)
        commonest = tally.sort("len", descending=True, maintain_order=True)["value"].head(MOST_CATEGORIES)
        return Coding(name=given.name, values=commonest.to_list(), edges=None)
    numbers = given.unique().sort().to_numpy()
    if len(numbers) <= MOST_EXACT_NUMBERS:
        middles = numbers[:-1] / 2 + numbers[1:] / 2
        return Coding(name=given.name, values=[f"{number:.15g}" for number in numbers], edges=middles)
    edges = np.unique(np.quantile(given.to_numpy(), np.arange(1, RANGES) / RANGES, method="lower"))
    ranges = [f"({low:.15g}, {high:.15g}]" for low, high in pairwise([-np.inf, *edges, np.inf])]
    return Coding(name=given.name, values=ranges, edges=edges)


def attribute(network: Network, coding: Coding) -> pl.Series:
    """The network's column for this coding; all missing if it has none."""
    name, columns, matrix = coding["name"], network.nodes.attributes, network.nodes.matrix
    if matrix is not None and (place := re.fullmatch(r"column (\d{1,10}) of (\d{1,10})", name)):
        index, width = map(int, place.groups())
        if not index < width == matrix.shape[1]:
            raise InputError(f"The model was fitted with a matrix of {width:,} attributes, not {matrix.shape[1]:,}.")
        columns = _matrix_column(matrix, index).to_frame()
    if columns is None or name not in columns.columns:
        return pl.repeat(None, len(network), dtype=pl.String, eager=True)
    column = _present(columns[name])
    if column.count() and column.dtype.is_numeric() != (coding["edges"] is not None):
        now, then = ("numbers", "text") if column.dtype.is_numeric() else ("text", "numbers")
        raise InputError(f"The attribute {name!r} holds {now} here, but held {then} when the model was fitted.")
    return column


def codes_of(network: Network, coding: Coding) -> np.ndarray:
    """Each node's position in the coding's values, or -1 if its value is missing or not among them."""
    column = attribute(network, coding)
    if not column.count():
        return np.full(len(column), UNKNOWN, np.int16)
    if coding["edges"] is None:
        codes = range(len(coding["values"]))
        return column.replace_strict(coding["values"], codes, default=UNKNOWN, return_dtype=pl.Int16).to_numpy()
    positions = coding["edges"].searchsorted(column.to_numpy())
    return np.where(column.is_null().to_numpy(), UNKNOWN, positions).astype(np.int16)


def shrunk_to_type(by_type: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each group's `counts` under a Dirichlet prior at its type's shares, of the best leave-one-out likelihood.

    Types are few and chosen for the labels, so they can miss an attribute that follows the groups closely.
    """
    members = row_sums(counts)
    group, value = np.nonzero(counts)
    seen, others, expected = counts[group, value], members[group, 0] - 1, by_type[group, value]
    strength = max(PRIOR_STRENGTHS, key=lambda s: round(seen @ np.log((seen - 1 + s * expected) / (others + s)), 6))
    return (counts + strength * by_type) / (members + strength)


def missing_from(network: Network, coding: Coding) -> np.ndarray:
    return np.flatnonzero(attribute(network, coding).is_null().to_numpy())


def likeliest_values(network: Network, coding: Coding, nodes: np.ndarray, shares: np.ndarray) -> pl.DataFrame:
    """A row for each of `nodes`, in the order of the nodes table."""
    table = pl.DataFrame(
        {
            "id": network.ids.gather(nodes),
            "attribute": pl.repeat(coding["name"], len(nodes), eager=True),
            "value": pl.Series(coding["values"]).gather(shares.argmax(axis=1)),
            "probability": shares.max(axis=1),
        }
    )
    return table[np.argsort(network.nodes.arrival[nodes])]
