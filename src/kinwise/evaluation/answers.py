"""What a model predicted, read into one form and checked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError, hint
from kinwise.evaluation.contestants import Ceiling
from kinwise.evaluation.splits import Split
from kinwise.network import Network
from kinwise.prediction import Prediction
from kinwise.prediction.ranking import Ranking

SUM_TOLERANCE = 1e-3


def answer(model: Any, split: Split, whole: Network) -> np.ndarray:
    """The scored nodes' probabilities, with a column for each class of the whole network."""
    is_ceiling = isinstance(model, Ceiling)
    given = model.model.ceiling(split.test, split.revealed(whole)) if is_ceiling else model.predict(split.test)
    if isinstance(given, Ranking) and len(whole.classes) == 1:  # in float32, its best probabilities would tie
        return given.scores[split.scored, None]
    if isinstance(given, Prediction):
        names, values = [str(name) for name in given.classes], np.asarray(given.probabilities)
        if values.shape != (len(split.test), len(names)):
            raise InputError(f"predict gave shape {values.shape}, not a row per node and a column per class.")
        values = values.take(split.scored, axis=0)
        if isinstance(given, Ranking) and len(whole.classes) == 2:  # the rest is the other class
            names[1] = next(name for name in map(str, whole.classes) if name != names[0])
    else:
        names, values = _from_table(given, split)
    if not np.isfinite(values).all():
        raise InputError("predict gave a probability that is missing or not finite.")
    column_of = {str(name): column for column, name in enumerate(whole.classes)}
    if len(column_of) == 1:
        return _scores_of(next(iter(column_of)), names, values)
    for name in (name for name in names if name not in column_of):
        raise InputError(f"predict gave the class {name!r}, which the network lacks. {hint(name, column_of)}")
    if (values < 0).any() or (np.abs(values.sum(axis=1) - 1) > SUM_TOLERANCE).any():
        raise InputError("predict must give each node probabilities that are not negative and sum to 1.")
    probabilities = np.zeros((len(values), len(column_of)))
    probabilities[:, [column_of[name] for name in names]] = values
    return probabilities


def _scores_of(positive: str, names: list[str], values: np.ndarray) -> np.ndarray:
    """With only positives known, any scores will do."""
    if positive not in names:
        raise InputError(f"predict gave no scores for the class {positive!r}.")
    return values[:, [names.index(positive)]].astype(float)


def _from_table(table: Any, split: Split) -> tuple[list[str], np.ndarray]:
    headings = [str(heading) for heading in (table if isinstance(table, Mapping) else getattr(table, "columns", ()))]
    columns = [heading for heading in headings if heading.startswith("p_")]
    if "id" not in headings or not columns:
        raise InputError("predict must give a Prediction, or a table with `id` and `p_<class>` for each class.")
    row = np.full(len(split.test), -1)
    ids = table["id"]
    row[split.test.locate(ids if isinstance(ids, pl.Series) else list(ids))] = np.arange(len(ids))
    for node in split.scored[row[split.scored] < 0][:1]:
        raise InputError(f"predict gave no row for the unlabelled node {split.test.ids[int(node)]!r}.")
    values = np.column_stack([np.asarray(table[column], float) for column in columns])
    return [column.removeprefix("p_") for column in columns], values[row[split.scored]]
