"""The rows of a database as encoded arrays, with what follows from them: ties, first meetings and label events."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.labels import Labels
from kinwise.history.attributes import encoded, hashed
from kinwise.history.plan import Layout, Plan, Reading, Tie
from kinwise.kernels import history as kernels
from kinwise.kernels.sorting import ascending
from kinwise.kernels.threads import in_threads, over_rows
from kinwise.schema.database import Database, Table

OWN = "*"  # as `labels_of`: the target's rows have their own labels
ROWS_AT_ONCE = 1 << 17


@dataclass(eq=False)
class Log:
    """One table's rows, in any order. The target's also has labels, at an infinite time or NaN where unknown."""

    times: np.ndarray  # minus infinity in a table with none
    keys: dict[str, np.ndarray]  # int32 codes, or int64 hashes for a category
    values: np.ndarray  # float32, a column per attribute
    labels: np.ndarray | None = None  # float32: a class's code, a number, or a column per label of a set
    label_times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def of(cls, plan: Plan, table: Table) -> Self:
        """It shares the table's times and keys, which are most of its size."""
        layout = plan.layouts[table.name]
        _require_columns(layout, table)
        times = np.full(table.size, -np.inf) if table.times is None or not layout.dated else table.times
        keys = {name: _plain(table.keys[name].codes, np.int32) for name in layout.keys}
        categories = [tie for tie in plan.ties if tie.kind == "category" and table.name == plan.target]
        keys |= {tie.id: np.empty(table.size, np.int64) for tie in categories}
        values = np.empty((table.size, len(layout.attributes)), np.float32)

        def encode(rows: slice) -> None:
            attributes = table.attributes[rows] if table.size > ROWS_AT_ONCE else table.attributes
            for column, codes in enumerate(encoded(layout.attributes, attributes, rows.stop - rows.start)):
                values[rows, column] = codes
            for tie in categories:
                keys[tie.id][rows] = hashed(attributes[tie.inputs[0]])

        over_rows(encode, table.size, ROWS_AT_ONCE)
        return cls(_plain(times, np.float64), keys, values)

    def followed_by(self, other: "Log") -> "Log":
        def both(ours: Any, theirs: Any) -> Any:
            return None if ours is None else np.concatenate([ours, theirs])

        keys = {name: both(codes, other.keys[name]) for name, codes in self.keys.items()}
        labels = both(self.labels, other.labels), both(self.label_times, other.label_times)
        return Log(both(self.times, other.times), keys, both(self.values, other.values), *labels)


def _plain(values: np.ndarray, dtype: type) -> np.ndarray:
    """As the kernels were compiled for. A read-only array would have them compiled again."""
    return np.require(values, dtype, ["C", "W", "E"])


def encoded_labels(plan: Plan, labels: Labels, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """As a log holds them. The times may be the given array itself."""
    values = labels.codes[:, None] if labels.values is None else labels.rows(slice(None))
    values = plan.label_scale.encode(values) if plan.label_scale else values
    if values.shape[1] != plan.label_columns:
        raise ValueError("the labels do not fit the plan")
    if times is None:
        times = np.full(len(values), np.inf)
    elif ((labels.codes < 0) & (times < np.inf)).any():
        times = np.where(labels.codes < 0, np.inf, times)
    return values.astype(np.float32), _plain(times, np.float64)


def _require_columns(layout: Layout, table: Table) -> None:
    for name in layout.keys:
        if name not in table.keys:
            raise InputError(f"The model was fitted with the id column {name!r} of {table.name}. Name it here too.")
    for attribute in layout.attributes:
        if attribute.name not in table.attributes:
            raise InputError(f"The model was fitted with the attribute {attribute.name!r}. Name it here too.")
    if layout.dated and table.times is None:
        raise InputError(f"The model was fitted with a time for each row of {table.name}. Name its column here too.")


@dataclass(eq=False)
class Events:
    """What a reading sweeps over. Rows at an infinite time, or at NaN, never happen."""

    times: np.ndarray
    values: np.ndarray
    meetings: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int8))

    @cached_property
    def order(self) -> np.ndarray:
        return ascending(self.times)[: np.count_nonzero(self.times < np.inf)]

    def by_entity(self, codes: np.ndarray, wanted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each entity's rows in time order, as bounds and rows."""
        wanted = np.ones(int(codes.max(initial=-1)) + 1, bool) if wanted is None else wanted
        grouped: tuple[np.ndarray, np.ndarray] = kernels.group(self.order, codes, wanted)
        return grouped


class History:
    """Everything that the features of `plan` are read from. Nothing in it lets a row depend on a later one."""

    def __init__(self, plan: Plan, logs: Mapping[str, Log]) -> None:
        self.plan, self.logs = plan, dict(logs)
        self.keys = {name: dict(log.keys) for name, log in logs.items()}
        self.numbered: dict[str, np.ndarray] = {}  # for pairs and categories, the int64 behind each code
        self.standing: dict[str, dict[str, np.ndarray]] = {}  # for the paired keys of each table
        self.events: dict[tuple[str, str | None], Events] = {}
        for name in plan.in_dating_order:
            self.events[name, None] = Events(self._times(name), logs[name].values)
            self._mark_meetings(name)
        for name in logs:
            self._look_up(name)
        for tie in plan.ties:
            self._add_tie(tie)
        self._add_label_events()

    @classmethod
    def of(cls, plan: Plan, database: Database, labels: Labels, label_times: np.ndarray | None) -> Self:
        """The target's rows are the nodes, in their order."""
        for name in (name for name in plan.layouts if name not in (plan.target, *database.tables)):
            raise InputError(f"The model was fitted with the table {name!r}. Name it in the schema too.")
        if database.target != plan.target:
            raise InputError(f"The model was fitted to predict the table {plan.target!r}, not {database.target!r}.")
        logs = {name: Log.of(plan, database.tables[name]) for name in plan.layouts}
        logs[plan.target].labels, logs[plan.target].label_times = encoded_labels(plan, labels, label_times)
        return cls(plan, logs)

    def relabelled(self, labels: Labels, label_times: np.ndarray | None) -> Self:
        """The same rows and ties, with other labels."""
        other, target = copy(self), copy(self.logs[self.plan.target])
        target.labels, target.label_times = encoded_labels(self.plan, labels, label_times)
        other.logs = self.logs | {self.plan.target: target}
        other.events = {source: events for source, events in self.events.items() if source[1] is None}
        other._add_label_events()
        return other

    def _add_label_events(self) -> None:
        for reading in self.plan.readings:
            if (reading.table, reading.labels_of) not in self.events:
                self.events[reading.table, reading.labels_of] = self.label_events(reading)

    def under(self, plan: Plan) -> Self:
        """The same rows, for a plan that differs only in having fewer readings, or other features in them."""
        other = copy(self)
        other.plan = plan
        return other

    @property
    def rows(self) -> Events:
        """The target's."""
        return self.events[self.plan.target, None]

    def owners(self, table: str, key: str) -> np.ndarray:
        """The row of the parent table that each row's key names, or -1."""
        parent = self.plan.layouts[self.plan.layouts[table].keys[key]]
        ids, codes = self.keys[parent.name][parent.id or ""], self.keys[table][key]
        row_of = np.full(int(max(ids.max(initial=-1), codes.max(initial=-1))) + 2, -1, np.int32)
        row_of[ids] = np.arange(len(ids))
        return row_of[codes]

    def _times(self, table: str) -> np.ndarray:
        """A row with no time exists from when its parents do. If they are all missing, it may be of the future."""
        layout, times = self.plan.layouts[table], self.logs[table].times
        for key in self.plan.owners_of(table):
            theirs = np.append(self.logs[self.plan.target].times, np.inf)[self.owners(table, key)]
            times = np.where(self.keys[table][key] < 0, times, np.maximum(times, theirs))
        for key in layout.dated_by:
            theirs = np.append(self.events[layout.keys[key], None].times, np.inf)[self.owners(table, key)]
            times = np.where(theirs < np.inf, np.maximum(times, theirs), times)
        for key in layout.dated_by:
            times = np.where((times == -np.inf) & (self.keys[table][key] >= 0), np.inf, times)
        return times

    def _look_up(self, table: str) -> None:
        layout, events = self.plan.layouts[table], self.events[table, None]
        if layout.lookups:
            owners = {key: self.owners(table, key) for key in layout.lookup_keys}
            events.values = self.with_lookups(table, events.values, events.times, owners)

    def with_lookups(
        self, table: str, values: np.ndarray, times: np.ndarray, owners: Mapping[str, np.ndarray]
    ) -> np.ndarray:
        """The attributes of some of a table's rows, followed by those of the parent rows in `owners`."""
        layout = self.plan.layouts[table]
        found = np.full((len(values), len(layout.lookups)), np.nan, np.float32)
        for column, lookup in enumerate(layout.lookups):
            parent, rows = self.events[layout.keys[lookup.key], None], np.flatnonzero(owners[lookup.key] >= 0)
            theirs = owners[lookup.key][rows]
            exists = parent.times[theirs] <= times[rows]
            found[rows, column] = np.where(exists, parent.values[theirs, lookup.column], np.nan)
        return np.hstack([values, found])

    def _mark_meetings(self, table: str) -> None:
        events, keys, pairs = self.events[table, None], self.keys[table], self.plan.layouts[table].pairs
        events.meetings = np.zeros((len(events.times), len(pairs)), np.int8)

        standing = self.standing[table] = {key: np.zeros(len(events.times), np.int8) for pair in pairs for key in pair}

        def mark(key: str, grouped: tuple[np.ndarray, np.ndarray], column: int | None) -> None:
            if column is None:
                kernels.mark_standing(*grouped, events.times, self.plan.layouts[table].hub_rows[key], standing[key])
            else:
                partners = keys[pairs[column][1]]
                size = int(partners.max(initial=-1)) + 1
                kernels.mark_meetings(*grouped, events.times, partners, size, events.meetings[:, column])

        for key in standing:  # one at a time, since grouping every row takes much memory
            led = [column for column, (first, _) in enumerate(pairs) if first == key]
            in_threads(partial(mark, key, events.by_entity(keys[key])), [*led, None])

        def unmark_hubs(rows: slice) -> None:
            for column, (first, second) in enumerate(pairs):
                events.meetings[rows, column] *= (standing[first][rows] != kernels.HUB) & (
                    standing[second][rows] != kernels.HUB
                )

        over_rows(unmark_hubs, len(events.times))
        if table == self.plan.target:  # only the rows that lead to many entities need theirs later
            self.standing[table] = dict.fromkeys(standing, np.empty(0, np.int8))

    def _add_tie(self, tie: Tie) -> None:
        keys = self.keys[self.plan.target]
        if tie.kind == "latest":
            start, table, key, partner = tie.inputs
            events, theirs = self.events[table, None], self.keys[table]
            grouped = events.by_entity(theirs[key])
            keys[tie.id] = kernels.latest_partners(
                *grouped, events.times, theirs[partner], keys[start], self.rows.times
            )
        elif tie.kind == "category":
            self.numbered[tie.id], (keys[tie.id],) = _numbered(keys[tie.id][None])
        elif tie.id not in keys:  # a pair and its reverse are numbered together, so that one can look the other up
            first, second = (keys[name].astype(np.int64) for name in tie.inputs)
            reverse = Tie("pair", tie.inputs[::-1]).id
            both = np.where((first < 0) | (second < 0), -1, [first << 32 | second, second << 32 | first])
            self.numbered[tie.id], (keys[tie.id], keys[reverse]) = _numbered(both)
            self.numbered[reverse] = self.numbered[tie.id]

    def label_events(self, reading: Reading, hidden: np.ndarray | None = None) -> Events:
        """`hidden` marks the target rows whose labels are left out."""
        target = self.logs[self.plan.target]
        assert target.labels is not None and target.label_times is not None and reading.labels_of is not None
        known = target.label_times if hidden is None else np.where(hidden, np.inf, target.label_times)
        if reading.table == self.plan.target:
            return Events(known, target.labels)
        owners = self.owners(reading.table, reading.labels_of)
        # A link that is made at a row's own moment is part of that row, which sees the labels known before.
        linked = np.nextafter(self.events[reading.table, None].times, -np.inf)
        times = np.maximum(np.append(known, np.inf)[owners], linked)
        return Events(np.where(self.events[reading.table, None].times < np.inf, times, np.inf), target.labels[owners])


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys of at least 0, ascending, and each key's place among them or -1."""
    distinct, codes = np.unique(np.append(keys, -1), return_inverse=True)
    return distinct[1:], (codes[:-1] - 1).astype(np.int32).reshape(keys.shape)
