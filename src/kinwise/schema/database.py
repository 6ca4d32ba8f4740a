"""Tables tied by keys, as arrays. Nothing here holds a label, so networks that differ in their labels share one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from kinwise.schema.sections import Section

EMPTY = -1

ScoreAt = Literal["arrival", "now"]


@dataclass(frozen=True, eq=False)
class Key:
    """A column of ids. Rows with equal codes in one space are tied."""

    space: str
    codes: np.ndarray  # int32 per row: the position in the space, or -1 for an empty cell


@dataclass(frozen=True, eq=False)
class Table:
    """Rows are in the order of a hash of their id, or of their content where they have none.

    A table with an id has the space of its own name, and row `i` has the code `i` in it. Codes from `size` up are
    foreign keys that no row has as its id.
    """

    name: str
    size: int
    id: str | None  # the name of its id column
    keys: dict[str, Key]  # by column: its own id, its foreign keys and its shared columns
    attributes: pl.DataFrame  # Float64 and String columns, with null where empty; there may be none
    times: np.ndarray | None = None  # finite float64 seconds, or steps

    @property
    def ties(self) -> dict[str, Key]:
        """The keys other than its own id."""
        return {column: key for column, key in self.keys.items() if column != self.id}


@dataclass(frozen=True, eq=False)
class Database:
    """The rows of the `target` table are the network's nodes, in node order."""

    tables: dict[str, Table]
    target: str
    spaces: dict[str, pl.Series]  # the ids of each space, as integers or text. `spaces_of` names them.
    label_delay: float | None = None
    now: float | None = None  # later rows may be there, but nothing is learned from them
    score_at: ScoreAt = "now"
    in_steps: bool = False
    schema: dict[str, Section] = field(default_factory=dict)  # how each table was read, with its attributes' types

    @property
    def rows(self) -> Table:
        """The target table."""
        return self.tables[self.target]

    def arrived(self, table: Table) -> np.ndarray:
        """Whether each of the table's rows is there by now."""
        return np.ones(table.size, bool) if table.times is None or self.now is None else table.times <= self.now

    def first_rows(self, table: Table, count: int) -> np.ndarray:
        """A random sample of the rows that are there by now, as rows are in the order of a hash."""
        return np.flatnonzero(self.arrived(table))[:count].copy()

    def with_attributes(self, attributes: pl.DataFrame | None) -> Self:
        """Other attributes for the target table."""
        rows = replace(self.rows, attributes=pl.DataFrame() if attributes is None else attributes)
        section = self.schema[self.target].describing(rows.attributes)
        return replace(self, tables=self.tables | {self.target: rows}, schema=self.schema | {self.target: section})

    def keys_in(self, space: str) -> Iterator[tuple[Table, str, Key]]:
        """Each foreign key or shared column whose values are in this space, with its table and name."""
        for table in self.tables.values():
            yield from ((table, column, key) for column, key in table.ties.items() if key.space == space)
