"""Attributes as numbers: a narrow dense part and, for many columns or categories, a wide one."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.hashing import text_keys
from kinwise.graph.nodes import Nodes
from kinwise.kernels.threads import in_threads
from kinwise.learning.text import category_keys, is_text, word_keys
from kinwise.storage.records import has_form, record

MOST_NARROW_COLUMNS = 100
SAMPLE_ROWS = 50_000
KNOTS = 64
STEM = 5  # on the titles of papers, 4 and 5 both gained a point over whole words alone
MOST_WORDS = 50_000  # of one column; the commonest are kept
LEAST_REPEATED = 0.5  # the share of a text column that must repeat other cells, for whole cells to be categories too


class Encoded(NamedTuple):
    narrow: np.ndarray
    wide: Any  # dense or CSR, with rows of about unit length; or None


@record("vocabulary")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The ascending hashes of a text column's words and stems, and their inverse document frequencies."""

    keys: np.ndarray
    factors: np.ndarray
    stem: int = 0

    def __post_init__(self) -> None:
        if not (self.keys.dtype == np.uint64 and self.keys.ndim == 1 and has_form(self.factors, self.keys.shape)):
            raise ValueError("its words are damaged")

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        """A word of one cell alone can tell nothing about another node, and its hash could name that cell."""
        rows, keys = word_keys(column, STEM)
        cells = pl.DataFrame({"row": rows, "key": keys}).unique()["key"].value_counts().filter(pl.col("count") > 1)
        kept = cells.sort("count", "key", descending=True).head(MOST_WORDS).sort("key")
        return cls(kept["key"].to_numpy(), _inverse_frequency(kept["count"].to_numpy(), len(column)), STEM)

    def transform(self, column: pl.Series) -> Any:
        """Rows of unit length. A word counts by the logarithm of its repeats."""
        counts = _counts(*word_keys(column, self.stem), self.keys, len(column))
        counts.data = 1 + np.log(counts.data)
        return _scaled(counts, np.zeros(1), self.factors)


@record("attribute-encoder")
@dataclass(frozen=True, eq=False)
class AttributeEncoder:
    """Numbers become normal scores, categories one-hot columns, and free text TF-IDF (Salton and Buckley, 1988).

    Categories and words are kept only as hashes. Categories with few levels are narrow, as far as there is room.
    """

    numbers: dict[str, np.ndarray]
    levels: dict[str, np.ndarray]
    matrix: np.ndarray | None
    most_narrow_columns: int = MOST_NARROW_COLUMNS
    most_narrow_levels: int = 12
    words: dict[str, Vocabulary] = field(default_factory=dict)
    caps_indicators: bool = False  # whether one-hot columns count against `most_narrow_columns`

    def __post_init__(self) -> None:
        tables = [*self.numbers.values(), *([] if self.matrix is None else [self.matrix])]
        if not has_form(tables, [(2, None)]) or any(x.ndim != 1 or x.dtype != np.uint64 for x in self.levels.values()):
            raise ValueError("its encoding of the attributes is damaged")

    @classmethod
    def fit(cls, nodes: Nodes) -> Self:
        columns = _columns(nodes)
        words = {name: Vocabulary.fit(column) for name, column in columns.items() if is_text(column)}
        for name in words:
            given = columns[name].drop_nulls()
            if given.is_duplicated().sum() < LEAST_REPEATED * len(given):
                columns[name] = given.clear()
        return cls(
            {name: _normal_scores(column) for name, column in columns.items() if column.dtype.is_float()},
            {name: _levels(column) for name, column in columns.items() if not column.dtype.is_float()},
            _matrix_scale(nodes.matrix) if _is_wide(nodes.matrix) else None,
            words={name: vocabulary for name, vocabulary in words.items() if len(vocabulary.keys)},
            caps_indicators=True,
        )

    @cached_property
    def _narrow_widths(self) -> dict[str, int]:
        numbers = self.numbers if len(self.numbers) <= self.most_narrow_columns else {}
        widths = {name: 1 + int(knots[0, -1]) for name, knots in numbers.items()}
        few = {name: len(keys) for name, keys in self.levels.items() if 0 < len(keys) <= self.most_narrow_levels}
        if self.caps_indicators:
            ranked = sorted(few, key=lambda name: (few[name], name))
            fits = len(numbers) + np.cumsum([few[name] for name in ranked]) <= self.most_narrow_columns
            few = {name: width for name, width in few.items() if name in ranked[: fits.sum()]}
        return widths | few

    @cached_property
    def narrow_names(self) -> list[str]:
        """The attribute behind each narrow column."""
        return [name for name, width in self._narrow_widths.items() for _ in range(width)]

    @property
    def wide_names(self) -> list[str]:
        categories = (name for name, keys in self.levels.items() if len(keys) and name not in self._narrow_widths)
        return list(dict.fromkeys([*categories, *self.words]))

    def transform(self, nodes: Nodes) -> Encoded:
        columns = _columns(nodes) if self.numbers or self.levels or self.words else {}
        self._check_fits(nodes, columns)
        narrow = in_threads(lambda name: _number(columns[name], self.numbers[name]), list(self.numbers))
        wide = [] if self.matrix is None else [_scaled(nodes.matrix, *self.matrix)]
        if len(narrow) > self.most_narrow_columns:
            wide, narrow = [np.hstack(narrow) / np.float32(len(narrow) ** 0.5)], []
        for name, levels in self.levels.items():
            if name in self._narrow_widths:
                narrow.append(2 * _indicators(columns[name], levels).toarray())
            elif len(levels):
                wide.append(_indicators(columns[name], levels))
        wide += [vocabulary.transform(columns[name]) for name, vocabulary in self.words.items()]
        return Encoded(np.hstack([np.empty((len(nodes.keys), 0), np.float32), *narrow]), _side_by_side(wide))

    def _check_fits(self, nodes: Nodes, columns: dict[str, pl.Series]) -> None:
        if self.matrix is not None and (nodes.matrix is None or nodes.matrix.shape[1] != self.matrix.shape[1]):
            raise InputError(
                f"The model was fitted with a matrix of {self.matrix.shape[1]:,} attributes; give the same."
            )
        for name in (*self.numbers, *self.levels, *self.words):
            if name not in columns:
                raise InputError(f"The model was fitted with the attribute {name!r}. Name it in --attributes too.")
            if name in self.numbers and not columns[name].dtype.is_float() and columns[name].count():
                raise InputError(f"The attribute {name!r} was a number when the model was fitted, but here it is text.")


def _is_wide(matrix: Any) -> bool:
    return matrix is not None and matrix.shape[1] > MOST_NARROW_COLUMNS


def _columns(nodes: Nodes) -> dict[str, pl.Series]:
    """The attributes that are treated column by column."""
    if nodes.attributes is not None:
        return nodes.attributes.to_dict()
    if nodes.matrix is None:
        return {}
    if _is_wide(nodes.matrix):
        # Wide rows are scaled to one length, which would lose how much each node has: its words, or its purchases.
        sizes = (
            np.nansum(abs(nodes.matrix), axis=1)
            if isinstance(nodes.matrix, np.ndarray)
            else abs(nodes.matrix).sum(axis=1)
        )
        return {"size of the attribute row": pl.Series(sizes, dtype=pl.Float64)}
    matrix = nodes.matrix if isinstance(nodes.matrix, np.ndarray) else nodes.matrix.toarray()
    return {f"column {index}": pl.Series(column) for index, column in enumerate(matrix.T)}


def _normal_scores(column: pl.Series) -> np.ndarray:
    """Knots of a map from values to a standard normal, which tames amounts. The last column marks gaps."""
    values = column.fill_nan(None).drop_nulls().head(SAMPLE_ROWS).sort().to_numpy().astype(float)
    has_gaps = float(column.fill_nan(None).has_nulls())
    if not len(values):
        return np.array([[0.0, has_gaps], [0.0, has_gaps]])
    knots = np.unique(values[np.linspace(0, len(values) - 1, KNOTS).astype(int)])
    ranks = (values.searchsorted(knots) + values.searchsorted(knots, "right")) / (2 * len(values))
    scores = np.array([NormalDist().inv_cdf(rank) for rank in np.clip(ranks, 0.002, 0.998)])
    mapped = np.interp(values, knots, scores)
    return np.c_[[knots, (scores - mapped.mean()) / max(mapped.std(), 0.1)], [has_gaps, has_gaps]]


def _levels(column: pl.Series) -> np.ndarray:
    """A category that occurs once can tell nothing about another node."""
    given = column.drop_nulls()
    return np.sort(text_keys(given.filter(given.is_duplicated()).unique()))


def _matrix_scale(matrix: Any) -> np.ndarray:
    """A centre and a factor per column: TF-IDF for counts, and standardising for dense values."""
    if isinstance(matrix, np.ndarray):
        sample = np.nan_to_num(matrix[:SAMPLE_ROWS])
        if np.count_nonzero(sample) > sample.size / 4:
            spread = sample.std(axis=0)
            return np.array([sample.mean(axis=0), np.divide(1, spread, where=spread > 0, out=0 * spread)])
        used = np.count_nonzero(np.nan_to_num(matrix), axis=0)
    else:
        used = np.bincount(matrix.indices[matrix.data != 0], minlength=matrix.shape[1])
    return np.array([0 * used, _inverse_frequency(used, matrix.shape[0])], np.float32)


def _inverse_frequency(used: np.ndarray, rows: int) -> np.ndarray:
    return (1 + np.log((1 + rows) / (1 + used))).astype(np.float32)


def _number(column: pl.Series, knots: np.ndarray) -> np.ndarray:
    values = column.cast(pl.Float64).to_numpy()
    missing = np.isnan(values)
    scores = np.where(missing, 0, np.interp(values, knots[0, :-1], knots[1, :-1]))
    return np.stack([scores, 2 * missing] if knots[0, -1] else [scores], axis=1, dtype=np.float32)


def _indicators(column: pl.Series, levels: np.ndarray) -> Any:
    return _counts(np.arange(len(column), dtype=np.int32), category_keys(column), levels, len(column))


def _counts(rows: np.ndarray, keys: np.ndarray, known: np.ndarray, size: int) -> Any:
    """How often each of `size` rows has each of the `known` keys, which ascend."""
    from scipy.sparse import csr_array

    place = np.minimum(known.searchsorted(keys), len(known) - 1)
    found = known[place] == keys
    return csr_array((np.ones(found.sum(), np.float32), (rows[found], place[found])), (size, len(known)))


def _scaled(matrix: Any, centre: np.ndarray, factor: np.ndarray) -> Any:
    if isinstance(matrix, np.ndarray) or centre.any():
        matrix = np.nan_to_num((matrix if isinstance(matrix, np.ndarray) else matrix.toarray()) - centre)
    matrix = matrix * factor
    matrix = matrix * (1 / np.maximum(np.sqrt((matrix * matrix).sum(axis=1)), np.float32(1e-9)))[:, None]
    return matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()


def _side_by_side(parts: list[Any]) -> Any:
    if len(parts) < 2:
        return parts[0] if parts else None
    from scipy.sparse import csr_array, hstack

    return hstack([csr_array(part) for part in parts], format="csr") / np.float32(len(parts) ** 0.5)
