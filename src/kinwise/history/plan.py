"""The features of a fitted model: which entities a row is tied to, and what is read from each one's past.

A plan holds names of tables and columns, and constants. It holds no ids.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from kinwise.history.attributes import MOST_CATEGORIES, Category, Number
from kinwise.kernels import history as kernels
from kinwise.storage.records import record

LATEST, EVER = 0, -1  # the levels at either end of a reading's half-lives
DAY = 86_400
INSTANT = 1e-5  # a tie that came with a row is dated less than this before it
# The period and the unit of each, in seconds.
CALENDAR = {"hour": (DAY, 3_600), "weekday": (7 * DAY, DAY), "season": (365.2425 * DAY, DAY)}
STATISTICS = {
    "total": kernels.TOTAL,  # the decayed number of rows, or of those of a category
    "partners": kernels.TOTAL,  # of first meetings with another key's entities
    "partners-with-own": kernels.PARTNERS,  # the same, with the asked row's
    "partner-share": kernels.PARTNER_SHARE,  # the same, for each row
    "since": kernels.SINCE,  # the time since the latest row, or the latest of a category
    "age": kernels.AGE,  # the time since the first row
    "mean": kernels.MEAN,  # of a number, or the share of a category
    "rate": kernels.RATE,  # the same, shrunk to that of the next longer half-life, and the longest to `prior`
    "elapsed": kernels.ELAPSED,  # the time since a date, whose encoding has the centre `prior` and the scale `weight`
    "ratio": kernels.RATIO,  # the asked row's number to the mean, with `weight` added to both
    "trend": kernels.TREND,  # the same for a recent mean to that of all rows
    "deviation": kernels.DEVIATION,  # the asked row's z-score, with the variance shrunk to `prior`
    "usual": kernels.USUAL,  # the share of the asked row's category
}


@record("history-lookup")
@dataclass(frozen=True)
class Lookup:
    """An attribute of the parent row that `key` names, such as a purchase's product's price.

    It is empty if the parent row is the later of the two.
    """

    key: str
    column: int  # a place among the parent's attributes


@record("history-layout")
@dataclass(frozen=True, eq=False)
class Layout:
    """How one table is encoded."""

    name: str
    id: str | None
    dated: bool
    keys: dict[str, str]  # the id space of each
    attributes: list[Number | Category]
    pairs: list[tuple[str, str]]  # the keys whose first meetings are marked
    hub_rows: dict[str, float]  # for some keys, the number of earlier rows that makes an entity a hub
    lookups: list[Lookup] = field(default_factory=list)  # their columns follow those of the attributes
    # In an undated table, the keys whose parents date its rows, as orders do their items. `owners_of` has further ones.
    dated_by: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        named = *(key for pair in self.pairs for key in pair), *self.lookup_keys, *self.dated_by
        if not set(named) <= set(self.keys):
            raise ValueError("a table's layout names an unknown key")

    @property
    def lookup_keys(self) -> list[str]:
        return list(dict.fromkeys(lookup.key for lookup in self.lookups))


@record("history-tie")
@dataclass(frozen=True, eq=False)
class Tie:
    """A key of the target table that is worked out from others.

    | kind | inputs | the row's entity |
    | --- | --- | --- |
    | latest | tie, table, key, partner | the `partner` in the latest row of `table` whose `key` is the row's `tie` |
    | pair | two keys in one id space | the ordered pair of them |
    | category | an attribute | its value |
    """

    kind: str
    inputs: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.inputs) != {"latest": 4, "pair": 2, "category": 1}.get(self.kind):
            raise ValueError(f"there is no tie {self.kind!r} of {len(self.inputs)} inputs")

    @cached_property
    def id(self) -> str:
        return f"{self.kind}({', '.join(self.inputs)})"


@record("history-feature")
@dataclass(frozen=True)
class Feature:
    """One of `STATISTICS`. `column` is a place among the table's values or pairs, or among the labels' columns."""

    statistic: str
    level: int = EVER  # LATEST, a half-life counted from 1, or EVER
    column: int = -1
    category: int = -1
    prior: float = 0.0
    weight: float = 0.0  # of the prior, in rows; for "usual", the number of categories
    direction: int = 0  # 1 or -1 if the score may only rise, or only fall, with the feature

    def __post_init__(self) -> None:
        heaviest = MOST_CATEGORIES if self.statistic == "usual" else np.inf
        if self.statistic not in STATISTICS or abs(self.direction) > 1 or not 0 <= self.weight <= heaviest:
            raise ValueError(f"there is no such feature as {self.statistic!r} with these constants")

    @property
    def id(self) -> str:
        return f"{self.statistic}[{self.column},{self.category}]@{self.level}"

    @property
    def of_partners(self) -> bool:
        return "partner" in self.statistic

    @property
    def of_own_value(self) -> bool:
        return self.statistic in ("partners-with-own", "partner-share", "ratio", "deviation", "usual")


class Program(NamedTuple):
    """A reading as the kernels take it."""

    rates: np.ndarray
    terms: np.ndarray
    reads: np.ndarray
    priors: np.ndarray
    empty: np.ndarray  # the state before any event

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self[:4]


@record("history-reading")
@dataclass(frozen=True, eq=False)
class Reading:
    """Features of the earlier rows of `table` whose `key` is the asked row's `tie`.

    With `labels_of`, the events are not those rows but the labels of the target rows that this key of theirs names,
    each at the time when it became known. With `through`, the asked row has many entities: the `through[1]` of each row
    of the table `through[0]` whose `through[2]` is its `tie`. A reading that is `later` is taken at the time of review.
    """

    tie: str
    table: str
    key: str
    half_lives: tuple[float, ...]
    features: list[Feature]
    labels_of: str | None = None
    through: tuple[str, str, str] | None = None
    later: bool = False
    hub_rows: float = np.inf  # from this many rows on, an entity is a hub; the first feature counts them

    def __post_init__(self) -> None:
        levels = range(EVER, len(self.half_lives) + 1)
        if (
            not self.features
            or any(one.level not in levels for one in self.features)
            or min((1, *self.half_lives)) <= 0
        ):
            raise ValueError("a reading needs features, each at one of its half-lives")

    @property
    def id(self) -> str:
        parts = (
            self.tie,
            *(self.through or ()),
            f"{self.table}.{self.key}",
            self.labels_of and f"labels({self.labels_of})",
        )
        return " > ".join(filter(None, parts)) + " later" * self.later

    def program(self, first_column: int) -> Program:
        terms: dict[tuple[int, int, int], int] = {(kernels.ONE, 0, 0): 0}
        # A kernel finds the square after the value, and each category after the first.
        for one in self.features:
            if one.statistic == "deviation":
                terms.setdefault((kernels.VALUE, one.column, 0), len(terms))
                terms.setdefault((kernels.SQUARE, one.column, 0), len(terms))
            for category in range(int(one.weight) if one.statistic == "usual" else 0):
                terms.setdefault((kernels.CATEGORY, one.column, category), len(terms))
        reads = []
        for place, one in enumerate(self.features, first_column):
            term = counter = (kernels.ONE, 0, 0)
            if one.of_partners:
                term = (kernels.PARTNER, one.column, 0)
            elif one.column >= 0:
                is_number = one.category < 0 and one.statistic != "usual"
                term = (kernels.VALUE if is_number else kernels.CATEGORY, one.column, max(one.category, 0))
                counter = counter if self.labels_of else (kernels.PRESENT, one.column, 0)
            places = [terms.setdefault(wanted, len(terms)) for wanted in (term, counter)]
            level = one.level % (len(self.half_lives) + 2)
            reads.append((STATISTICS[one.statistic], place, *places, level, one.column))
        priors = np.array([(one.prior, one.weight) for one in self.features], float)
        rates = np.log(2) / np.array(self.half_lives, float)
        empty = kernels.empty_state(len(terms), len(rates) + 2)
        return Program(rates, np.array(list(terms), np.int32), np.array(reads, np.int32), priors, empty)


@record("history-plan")
@dataclass(frozen=True, eq=False)
class Plan:
    """The columns are the row's `own`, then each reading's features."""

    target: str
    layouts: dict[str, Layout]
    ties: list[Tie]  # each after those that it needs
    calendar: list[str]
    readings: list[Reading]
    label_columns: int
    label_scale: Number | None = None  # for labels that are numbers

    def __post_init__(self) -> None:
        """The kernels check no bounds, so a saved plan is checked here."""
        if self.target not in self.layouts or not set(self.calendar) <= set(CALENDAR):
            raise ValueError("the plan names an unknown table or part of the calendar")
        if not {*self.in_dating_order} <= {*self.layouts}:
            raise ValueError("a table is dated by an unknown one")
        for layout in self.layouts.values():
            for lookup in layout.lookups:
                parent = self.layouts.get(layout.keys[lookup.key])
                if not (parent and parent.id and 0 <= lookup.column < len(parent.attributes)) or layout is self.layout:
                    raise ValueError("a lookup names an unknown attribute")
        for reading in self.readings:
            if reading.table not in self.layouts:
                raise ValueError("a reading names an unknown table")
            layout = self.layouts[reading.table]
            for one in reading.features:
                width = len(layout.pairs if one.of_partners else self.values[reading.table])
                if reading.labels_of:
                    width = 0 if one.of_partners else self.label_columns
                is_own = self.is_own(reading) and not reading.labels_of
                least = 0 if one.of_partners or one.of_own_value else -1
                if not least <= one.column < width or (one.of_own_value and not is_own):
                    raise ValueError("a feature names an unknown column")

    @property
    def layout(self) -> Layout:
        return self.layouts[self.target]

    def owners_of(self, table: str) -> list[str]:
        """The keys of an undated table that name target rows. Its rows come with those."""
        layout = self.layouts[table]
        return [key for key, space in layout.keys.items() if space == self.target and not layout.dated]

    @cached_property
    def in_dating_order(self) -> list[str]:
        """The tables, each after those that date it. A circle raises a ValueError."""
        parents = {name: [layout.keys[key] for key in layout.dated_by] for name, layout in self.layouts.items()}
        return list(TopologicalSorter(parents).static_order())

    @cached_property
    def values(self) -> dict[str, list[Number | Category]]:
        """What each table's rows hold: their attributes, and then those that they look up."""
        values = {name: list(layout.attributes) for name, layout in self.layouts.items()}
        for name, layout in self.layouts.items():
            for lookup in layout.lookups:
                attribute = self.origin(name, len(values[name]))[1]
                values[name].append(replace(attribute, name=f"{lookup.key}'s {attribute.name}"))
        return values

    def lookup(self, table: str, column: int) -> Lookup | None:
        layout = self.layouts[table]
        return layout.lookups[column - len(layout.attributes)] if column >= len(layout.attributes) else None

    def origin(self, table: str, column: int) -> tuple[str, Number | Category]:
        """The table that has one of a row's `values`, and its attribute there."""
        if lookup := self.lookup(table, column):
            table, column = self.layouts[table].keys[lookup.key], lookup.column
        return table, self.layouts[table].attributes[column]

    def is_own(self, reading: Reading) -> bool:
        """Whether the asked row is itself one of the rows that are read."""
        return (reading.table, reading.key, reading.through) == (self.target, reading.tie, None)

    @cached_property
    def own(self) -> list[tuple[str, int, int]]:
        """The row's own columns, as (kind, column, category)."""
        columns = []
        for place, attribute in enumerate(self.layout.attributes):
            if isinstance(attribute, Number):
                columns.append(("elapsed" if attribute.is_date else "number", place, -1))
            else:
                columns += [("category", place, code) for code in range(len(attribute.hashes))]
        columns += [("new pair", place, -1) for place in range(len(self.layout.pairs))]
        columns += [(name, -1, -1) for name in self.calendar]
        return columns + [("waited", -1, -1)] * self.is_reviewed

    @cached_property
    def starts(self) -> list[int]:
        """The first column of each reading, and then the number of columns."""
        return list(accumulate((len(reading.features) for reading in self.readings), initial=len(self.own)))

    @cached_property
    def programs(self) -> list[Program]:
        return [reading.program(start) for reading, start in zip(self.readings, self.starts, strict=False)]

    @cached_property
    def ids(self) -> list[str]:
        """A stable id for each column."""
        own = [f"{kind}[{column},{category}]" for kind, column, category in self.own]
        return own + [f"{reading.id}: {one.id}" for reading in self.readings for one in reading.features]

    @cached_property
    def directions(self) -> list[int]:
        return [0] * len(self.own) + [one.direction for reading in self.readings for one in reading.features]

    @cached_property
    def label_counts(self) -> np.ndarray:
        """The columns that count known labels."""
        counts = [
            place
            for reading, start in zip(self.readings, self.starts, strict=False)
            for place, one in enumerate(reading.features, start)
            if reading.labels_of and (one.statistic, one.level) == ("total", EVER)
        ]
        return np.array(counts, int)

    @property
    def is_reviewed(self) -> bool:
        """Whether rows are scored with what is known now, and not as of their arrival."""
        return any(reading.later for reading in self.readings)

    @cached_property
    def hub_guards(self) -> list[tuple[int, float, np.ndarray]]:
        """The column that tells a hub, its limit, and the columns that are then left empty: all but rates."""
        guards = []
        for guard, column in zip(self.readings, self.starts, strict=False):
            if guard.hub_rows < np.inf and not guard.through:
                emptied = [
                    place
                    for reading, start in zip(self.readings, self.starts, strict=False)
                    if (reading.tie, reading.through, reading.later) == (guard.tie, guard.through, guard.later)
                    for place, one in enumerate(reading.features, start)
                    if one.statistic != "rate" or one.level == LATEST
                ]
                guards.append((column, guard.hub_rows, np.array(emptied)))
        return guards
