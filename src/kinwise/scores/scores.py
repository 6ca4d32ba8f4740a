"""Class probabilities for the unlabelled nodes of a network."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.display import Tabular
from kinwise.network import Network
from kinwise.network.export import write_results
from kinwise.spark import to_spark
from kinwise.tables.dates import MOST_STEPS

SECONDS_A_DAY = 86_400


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Tabular):
    """`probabilities` has a row per node of `network` and a column per class of `classes`.

    Only the rows of unlabelled nodes mean anything. `scoring` is whatever the model kept to explain them.
    """

    network: Network
    classes: pl.Series
    probabilities: np.ndarray
    model: Any = None
    scoring: Any = field(default=None)

    @cached_property
    def rows(self) -> np.ndarray:
        """The unlabelled nodes, in the order of the user's tables."""
        arrival = self.network.nodes.arrival
        by_arrival = np.full(int(arrival.max()) + 1, -1)
        by_arrival[arrival] = np.where(self.network.labels.codes < 0, np.arange(len(arrival)), -1)
        return by_arrival[by_arrival >= 0]

    @cached_property
    def has_evidence(self) -> np.ndarray:
        """For each node, whether some known label can be reached from it."""
        return self.network.reaches_a_label[: len(self.network)]

    def to_polars(self) -> pl.DataFrame:
        """One row per unlabelled node: `id`, `predicted`, `p_<class>` for each class, and `has_evidence`."""
        probabilities = self.probabilities.take(self.rows, axis=0)
        names = self.classes.to_list()
        return pl.DataFrame(
            {
                "id": self.network.ids.gather(self.rows),
                "predicted": self.classes.gather(probabilities.argmax(axis=1)),
                **{
                    f"p_{names[column]}": probabilities[:, column]
                    for column in sorted(range(len(names)), key=names.__getitem__)
                },
                "has_evidence": self.has_evidence[self.rows],
            }
        )

    def to_spark(self) -> Any:
        """`to_polars`, as a DataFrame in the Spark session that holds the links, or else in the running one."""
        return to_spark(self.to_polars(), self.network.links)

    def write(self, path: Any) -> None:
        """Write the table, whole or not at all, in the format that the path's suffix names. It may be a graph."""
        write_results(self.to_polars(), path, self.network)

    @property
    def half_life_days(self) -> float | None:
        """How fast the model lets dated links fade, or None if it does not."""
        seconds = getattr(getattr(self.model, "fitted_", self.model), "half_life_", None)
        return None if seconds is None else float(seconds) / SECONDS_A_DAY

    def figures(self) -> dict[str, Any]:
        """The figures behind `summary`, after those of the network."""
        trust = getattr(self.model, "trust_", None)
        return {
            **self.network.figures(),
            "model": getattr(self.model, "name", None),
            "predicted": len(self.rows),
            "without_evidence": int((~self.has_evidence[self.rows]).sum()),
            "half_life_days": self.half_life_days,
            **(trust.figures() if trust else {}),
        }

    def summary(self) -> str:
        """How far to trust the prediction, in a few sentences."""
        lines = [f"Predicted {len(self.rows):,} nodes with {getattr(self.model, 'name', 'a model')}.", *self._remarks()]
        if trust := getattr(self.model, "trust_", None):
            lines.append(str(trust))
        return "\n  ".join(lines)

    def _remarks(self) -> Iterator[str]:
        if not len(self.rows):
            yield "Every node has a label. To compare models on them, use kinwise evaluate."
        if unreached := int((~self.has_evidence[self.rows]).sum()):
            yield f"No known label can be reached from {unreached:,} of them."
        yield from getattr(self.model, "remarks", lambda network: ())(self.network)
        if days := self.half_life_days:
            in_steps = all(abs(layer.period[1]) < MOST_STEPS for layer in self.network.links.layers if layer.dated)
            span = f"{days:,.0f} days" if days >= 2 else f"{24 * days:.2g} hours"
            span = f"{days * SECONDS_A_DAY:,.6g} steps" if in_steps else span
            yield f"Older ties count for less: half as much every {span}."

    def __repr__(self) -> str:
        return self.summary()
