"""What reviewing a ranked list finds, costs and saves."""

from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.network import Network


def check_precision(precision: Any) -> None:
    if precision is not None and not (_is_number(precision) and 0 < precision < 1):
        raise InputError(f"--precision is a share above 0 and below 1, such as 0.9, not {precision!r}.")


def check_cost(review_cost: Any, loss: Any) -> None:
    if review_cost is not None and loss is None:
        raise InputError("--review-cost needs --loss: a column, or one number, for what a missed positive costs.")
    if review_cost is not None and not (_is_number(review_cost) and review_cost >= 0):
        raise InputError(f"--review-cost must be a number of at least 0, not {review_cost!r}.")


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))


def losses_of(network: Network, loss: Any) -> tuple[np.ndarray, np.ndarray]:
    """What each node costs if it is a missed positive, and whether its cell was empty and so took the column's mean.

    `loss` names a column of the nodes table, or is one number for all.
    """
    if not isinstance(loss, str):
        if not (_is_number(loss) and loss > 0):
            raise InputError(f"--loss is the name of a column, or a number above 0, not {loss!r}.")
        return np.full(len(network), float(loss)), np.zeros(len(network), bool)
    column = network.column(loss)
    if not column.dtype.is_numeric() or not column.count():
        raise InputError(f"--loss needs a column of amounts, and {loss!r} holds no numbers.")
    values = column.cast(pl.Float64).to_numpy()
    return np.nan_to_num(values, nan=np.nanmean(values)), np.isnan(values)


def review_curve(
    scores: np.ndarray,
    outcomes: np.ndarray,
    weights: np.ndarray | None = None,
    review_cost: float | None = None,
    losses: np.ndarray | None = None,
) -> pl.DataFrame:
    """`reviewed`, `precision`, `recall` and `saving` after each node, going down the scores.

    Tied nodes share their outcomes, as in a fair draw. The saving is the losses of the positives that were found, less
    the cost of the reviews; without `losses` it is null. Each node stands for its weight.

    >>> review_curve(np.array([3, 2, 2]), np.array([1, 0, 1]), None, 1, np.array([10, 10, 4])).rows()
    [(1.0, 1.0, 0.5, 9.0), (2.0, 0.75, 0.75, 10.0), (3.0, 0.6666666666666666, 1.0, 11.0)]
    """
    weights = np.ones(len(scores)) if weights is None else weights
    tie = np.unique(-scores, return_inverse=True)[1]
    sizes, in_order = np.bincount(tie), np.sort(tie)

    def running(values: np.ndarray) -> np.ndarray:
        return np.cumsum((np.bincount(tie, values) / sizes)[in_order])

    reviewed, hits = running(weights), running(weights * outcomes)
    saving = None if losses is None else running(weights * outcomes * losses) - (review_cost or 0) * reviewed
    recall = hits / (float(weights @ outcomes) or np.nan)
    return pl.DataFrame({"reviewed": reviewed, "precision": hits / reviewed, "recall": recall, "saving": saving})
