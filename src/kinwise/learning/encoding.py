"""Attributes as numbers: a narrow dense part and, for many columns or categories, a wide one."""

from hashlib import sha256
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.hashing import text_keys
from kinwise.graph.nodes import Nodes
from kinwise.kernels.threads import in_threads

MOST_NARROW_COLUMNS = 100
MOST_NARROW_LEVELS = 12
SAMPLE_ROWS = 50_000
KNOTS = 64

Recipe = dict[str, Any]


class Encoded(NamedTuple):
    narrow: np.ndarray
    names: list[str]  # the attribute behind each narrow column
    wide: Any  # dense or CSR, with rows of about unit length; or None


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


def learn_recipe(nodes: Nodes) -> Recipe:
    """How to encode this network's attributes, and any other's alike. Categories are kept only as hashes."""
    columns = _columns(nodes)
    recipe: Recipe = {
        "numbers": {name: _normal_scores(column) for name, column in columns.items() if column.dtype.is_float()},
        "levels": {name: _levels(column) for name, column in columns.items() if not column.dtype.is_float()},
        "matrix": _matrix_scale(nodes.matrix) if _is_wide(nodes.matrix) else None,
    }
    arrays = [*recipe["numbers"].values(), *recipe["levels"].values(), recipe["matrix"]]
    recipe["fingerprint"] = sha256(b"".join(array.tobytes() for array in arrays if array is not None)).hexdigest()
    return recipe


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
    """A centre and a factor per column: inverse document frequency for counts, and standardising for dense values."""
    if isinstance(matrix, np.ndarray):
        sample = np.nan_to_num(matrix[:SAMPLE_ROWS])
        if np.count_nonzero(sample) > sample.size / 4:
            spread = sample.std(axis=0)
            return np.array([sample.mean(axis=0), np.divide(1, spread, where=spread > 0, out=0 * spread)])
        used = np.count_nonzero(np.nan_to_num(matrix), axis=0)
    else:
        used = np.bincount(matrix.indices[matrix.data != 0], minlength=matrix.shape[1])
    return np.array([0 * used, 1 + np.log((1 + matrix.shape[0]) / (1 + used))], np.float32)


def encode(nodes: Nodes, recipe: Recipe) -> Encoded:
    columns, size = _columns(nodes), len(nodes.keys)
    _check_fits(nodes, columns, recipe)
    numbers = in_threads(lambda name: _number(columns[name], recipe["numbers"][name]), list(recipe["numbers"]))
    narrow = dict(zip(recipe["numbers"], numbers, strict=True))
    wide = [] if recipe["matrix"] is None else [_scaled(nodes.matrix, *recipe["matrix"])]
    if len(narrow) > MOST_NARROW_COLUMNS:
        wide, narrow = [np.hstack(numbers) / np.float32(len(numbers) ** 0.5)], {}
    for name, levels in recipe["levels"].items():
        if len(levels):
            indicators = _indicators(columns[name], levels)
            if len(levels) <= MOST_NARROW_LEVELS:
                narrow[name] = 2 * indicators.toarray()
            else:
                wide.append(indicators)
    names = [name for name, part in narrow.items() for _ in range(part.shape[1])]
    return Encoded(np.hstack([np.empty((size, 0), np.float32), *narrow.values()]), names, _side_by_side(wide))


def _check_fits(nodes: Nodes, columns: dict[str, pl.Series], recipe: Recipe) -> None:
    if recipe["matrix"] is not None and (nodes.matrix is None or nodes.matrix.shape[1] != recipe["matrix"].shape[1]):
        raise InputError(
            f"The model was fitted with a matrix of {recipe['matrix'].shape[1]:,} attributes; give the same."
        )
    for kind, is_number in (("numbers", True), ("levels", False)):
        for name in recipe[kind]:
            if name not in columns:
                raise InputError(f"The model was fitted with the attribute {name!r}. Name it in --attributes too.")
            if columns[name].dtype.is_float() != is_number and is_number and columns[name].count():
                raise InputError(f"The attribute {name!r} was a number when the model was fitted, but here it is text.")


def _number(column: pl.Series, knots: np.ndarray) -> np.ndarray:
    values = column.cast(pl.Float64).to_numpy()
    missing = np.isnan(values)
    scores = np.where(missing, 0, np.interp(values, knots[0, :-1], knots[1, :-1]))
    return np.stack([scores, 2 * missing] if knots[0, -1] else [scores], axis=1, dtype=np.float32)


def _indicators(column: pl.Series, levels: np.ndarray) -> Any:
    from scipy.sparse import csr_array

    keys = text_keys(column.cast(pl.String).str.strip_suffix(".0" if column.dtype.is_float() else "").fill_null(""))
    level = np.minimum(levels.searchsorted(keys), len(levels) - 1)
    found = levels[level] == keys
    return csr_array(
        (np.ones(found.sum(), np.float32), level[found], np.r_[0, np.cumsum(found)]), (len(keys), len(levels))
    )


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
