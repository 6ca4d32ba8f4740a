"""What passes between a scorer and the part that computes its scores, for dated rows or for others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.learning.classes import find_class
from kinwise.learning.drift import Column


class Question(NamedTuple):
    reasons: bool = False
    positive: Any = None


class Answer(NamedTuple):
    table: pl.DataFrame  # the columns of a prediction, from `predicted` on
    outputs: np.ndarray
    columns: dict[str, Column] | None = None  # the rows' inputs, where the ledger cannot tell them


def is_dated(model: Any) -> bool:
    """Whether the model scores each row as of its own time."""
    return hasattr(model, "history_") and not model.history_.plan.is_reviewed


def output_columns(model: Any, outputs: np.ndarray) -> dict[str, Any]:
    outputs = outputs.astype(float if model.label_type == "number" else np.float32)
    columns: dict[str, Any] = model.target_.columns(model.classes_, outputs)
    return columns


def reasons_column(
    model: Any, outputs: np.ndarray, positive: Any, explain: Callable[[np.ndarray, int], list[str]]
) -> pl.Series:
    """`explain(rows, column)` gives the reasons for that column of the outputs."""
    positive = getattr(model, "positive", None) if positive is None else positive
    if model.label_type == "number":
        columns = np.zeros(len(outputs), int)
    else:
        columns = (
            outputs.argmax(axis=1) if positive is None else np.full(len(outputs), find_class(positive, model.classes_))
        )
    reasons = np.empty(len(outputs), object)
    for column in np.unique(columns):
        rows = np.flatnonzero(columns == column)
        reasons[rows] = explain(rows, int(column))
    return pl.Series("reasons", reasons.tolist(), pl.String)
