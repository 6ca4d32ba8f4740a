"""Dated tables that have not been read yet, since their rows can stay on Spark."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kinwise.network.parts import Parts
from kinwise.schema.sections import Schema


class Cut(NamedTuple):
    """A date, as the user wrote it: only the rows say whether their times count steps."""

    whole: "OnSpark"
    date: Any
    at_start: bool

    def moment(self, network: Any) -> float:
        """The last instant that is kept, with the date read as this network's times were."""
        moment: float = network.moment(self.date, end=not self.at_start)
        return float(np.nextafter(moment, -np.inf)) if self.at_start else moment


@dataclass(frozen=True, eq=False)
class OnSpark:
    session: Any
    schema: Schema
    collect: Callable[[], Parts]  # reads the tables onto the driver, for all that is not done on the executors
    cut: Cut | None = None

    @staticmethod
    def suits(schema: Schema) -> bool:
        section = schema.sections[schema.target]
        return bool(section.time and section.label) and schema.score_at in (None, "arrival")

    def summary(self) -> str:
        return f"The rows of {', '.join(self.schema.sections)} are on Spark, and are read when they are needed."
