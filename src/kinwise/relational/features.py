"""What a feature of a database is: a value of some table's rows, carried to the predicted table along a path of joins.

This is the algebra of Deep Feature Synthesis (Kanter and Veeramachaneni, 2015), with labels among the values.
"""

from dataclasses import dataclass
from typing import Literal

from kinwise.relational.summaries import Statistic
from kinwise.storage.records import record

Kind = Literal["row", "label", "number", "log", "days", "age", "missing", "category", "word", "key"]
INDICATORS = ("missing", "category", "word")
COLUMNS_OF_KIND = {"row": (0,), "label": (0,), "age": (0,), "log": (1, 2), "days": (2,)}  # the others have one


@record("table-join")
@dataclass(frozen=True)
class Join:
    """From a row to the rows of `table` whose `far` columns equal its `near` ones."""

    near: tuple[str, ...]
    table: str
    far: tuple[str, ...]
    to: Literal["parent", "children", "siblings"]  # siblings are the other rows of its own table with the same values

    def __post_init__(self) -> None:
        same = self.near == self.far if self.to == "siblings" else len(self.near) == len(self.far) == 1
        if not (self.near and same):
            raise ValueError("one of its joins has columns that do not match")

    @property
    def id(self) -> str:
        return f"{'+'.join(self.near)}={self.table}.{'+'.join(self.far)}"


Path = tuple[Join, ...]


@record("table-value")
@dataclass(frozen=True)
class Value:
    """A number for each row of a table.

    | Kind | Is |
    | --- | --- |
    | `row` | 1, to count with |
    | `label` | the column `level` of the visible labels |
    | `number`, `log` | an attribute, its logarithm, or the logarithm of the ratio of two |
    | `days` | the days from one date to another |
    | `age` | the time since the row's own |
    | `missing` | whether an attribute is empty |
    | `category`, `word` | whether an attribute is, or contains, the text whose hash is `level` |
    | `key` | the code of an id or a category, to count different ones with |

    `centre` and `scale` are its mean and standard deviation when it was fitted.
    """

    kind: Kind
    columns: tuple[str, ...] = ()
    level: int = 0
    centre: float = 0.0
    scale: float = 1.0

    def __post_init__(self) -> None:
        if len(self.columns) not in COLUMNS_OF_KIND.get(self.kind, (1,)) or not 0 <= self.level < 2**64:
            raise ValueError("one of its values names the wrong columns")

    @property
    def id(self) -> str:
        level = f"#{self.level:x}" if self.kind in ("label", "category", "word") else ""
        return f"{self.kind}({'/'.join(self.columns)}){level}"


@record("table-condition")
@dataclass(frozen=True)
class Condition:
    """Holds for the rows whose `value` is above `cut` or, if not `above`, is at most that."""

    value: Value
    cut: float
    above: bool

    def __post_init__(self) -> None:
        if self.value.kind == "label":
            raise ValueError("one of its conditions reads a label")

    @property
    def id(self) -> str:
        return f"{self.value.id}{'>' if self.above else '<='}{self.cut!r}"


@record("table-feature")
@dataclass(frozen=True)
class Feature:
    """`statistics` has one entry for each join of `path` that leads to several rows, starting at the predicted table.

    Means of the value, and means of such means, are shrunk to its centre as if `strength` more rows had that. Shares
    of an indicator are shrunk to 0, or else those of a category that is absent would only tell the number of rows.
    `where` keeps only some of the rows that the first such join leads to, as in the features of relational probability
    trees (Neville et al., 2003).
    """

    path: tuple[Join, ...]
    value: Value
    statistics: tuple[Statistic, ...] = ()
    strength: float = 0.0
    where: Condition | None = None

    def __post_init__(self) -> None:
        if len(self.statistics) != fan_outs(self.path) or not self.strength >= 0:
            raise ValueError("one of its features does not fit its path")

    @property
    def id(self) -> str:
        where = () if self.where is None else ("where", self.where.id)
        return " ".join([*(join.id for join in self.path), *self.statistics, self.value.id, *where])

    @property
    def work(self) -> tuple[object, ...]:
        """Equal for features that differ only in their statistics, which are read together."""
        return self.path, self.value, self.strength, self.where

    @property
    def reads_labels(self) -> bool:
        return self.value.kind == "label"

    @property
    def pools_labels(self) -> bool:
        """Whether it rises with the labels of rows that are tied to it just as it is to them."""
        columns = [names for join in self.path for names in (join.near, join.far)]
        is_symmetric = len(self.path) % 2 == 1 and columns == columns[::-1] and self.where is None
        return self.reads_labels and is_symmetric and "count" not in self.statistics

    def inputs(self, table: str) -> set[tuple[str, str]]:
        """Each table and column that it reads, when its path starts at `table`."""
        found, where = set(), self.where
        for join in self.path:
            found |= {(table, name) for name in join.near} | {(join.table, name) for name in join.far}
            table = join.table
            if where and join.to != "parent":
                found, where = found | {(table, name) for name in where.value.columns}, None
        return found | {(table, name) for name in self.value.columns}


def fan_outs(path: Path) -> int:
    """How many of its joins lead to several rows."""
    return sum(join.to != "parent" for join in path)
