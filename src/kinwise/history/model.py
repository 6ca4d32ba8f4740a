"""A fitted model of a dated table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinwise.history.columns import Review, columns
from kinwise.history.logs import History
from kinwise.history.naming import Names
from kinwise.history.plan import Plan
from kinwise.kernels.sorting import ascending
from kinwise.learning.boosting import Trees
from kinwise.learning.targets import Target
from kinwise.storage.records import record

# Each batch of rows sweeps the history, so its size keeps in step with that, and time and memory do too.
LEAST_BATCH_CELLS, BATCH_CELLS_PER_ROW = 1 << 25, 7


@record("history-model")
@dataclass(frozen=True, eq=False)
class HistoryModel:
    """Boosted trees on the point-in-time features of `plan`."""

    plan: Plan
    trees: Trees
    target: Target
    typical: np.ndarray  # each column's median, against which reasons are measured
    filled: np.ndarray  # the columns that were hardly ever empty, so that the trees cannot know where NaN belongs
    learned_until: float

    def __post_init__(self) -> None:
        shape = (len(self.plan.ids),)
        if self.trees.forest.columns != self.plan.ids or len(self.trees.base) != self.target.width:
            raise ValueError("its trees were not grown on its features")
        if (self.typical.shape, self.filled.shape, self.filled.dtype) != (shape, shape, bool):
            raise ValueError("its typical row does not fit its features")

    @cached_property
    def _fill(self) -> np.ndarray:
        return np.where(self.filled, self.typical, np.nan).astype(np.float32)

    def ready(self, x: np.ndarray) -> np.ndarray:
        """The features as the trees take them. `x` is changed."""
        for start in range(0, len(x), 1 << 10):
            part = x[start : start + (1 << 10)]
            np.copyto(part, self._fill, where=np.isnan(part))
        return x

    def outputs(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The target's outputs, and whether each row is tied to a known label. `x` is changed."""
        labels = support(self.plan, x)
        return self.target.outputs(self.trees.margins(self.ready(x)), labels), labels > 0

    def score(self, history: History, rows: np.ndarray, review: Review | None = None) -> tuple[np.ndarray, np.ndarray]:
        """`outputs` for any number of target rows."""
        order = ascending(history.rows.times[rows])  # an earlier batch can stop sooner
        cells = max(LEAST_BATCH_CELLS, BATCH_CELLS_PER_ROW * len(history.rows.times))
        batches = len(rows) * len(self.plan.ids) // cells + 1
        parts = [
            self.outputs(columns(history, rows[batch], review and review._replace(times=review.times[batch])))
            for batch in np.array_split(order, batches)
        ]
        outputs, reached = (np.concatenate(part) for part in zip(*parts, strict=True))
        outputs[order], reached[order] = outputs.copy(), reached.copy()
        return outputs, reached

    def input_weights(self) -> dict[str, float]:
        """Each column of the user's tables, with the share of the trees' gain that passes through it."""
        names = Names(self.plan)
        weights = dict.fromkeys(names.all_inputs(), 0.0)
        for topic, places in names.topics.items():
            for name in names.inputs(topic):
                weights[name] += float(self.trees.gains[places].sum())
        return weights


def support(plan: Plan, x: np.ndarray) -> np.ndarray:
    """How many known labels each row is tied to, leaving hubs out."""
    return np.asarray(np.fmax(x[:, plan.label_counts], 0).sum(axis=1))
