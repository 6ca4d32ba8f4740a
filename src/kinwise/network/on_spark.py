"""Dated tables that have not been read yet, since their rows can stay on Spark."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kinwise.network.parts import Parts
from kinwise.schema.sections import Schema


@dataclass(frozen=True, eq=False)
class OnSpark:
    session: Any
    schema: Schema
    collect: Callable[[], Parts]  # reads the tables onto the driver, for all that is not done on the executors

    @staticmethod
    def suits(schema: Schema) -> bool:
        section = schema.sections[schema.target]
        return bool(section.time and section.label) and schema.score_at in (None, "arrival")

    def summary(self) -> str:
        return f"The rows of {', '.join(self.schema.sections)} are on Spark, and are read when they are needed."
