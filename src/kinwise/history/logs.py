"""The rows of a database as encoded arrays, with what follows from them: ties, first meetings and label events."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.labels import Labels
from kinwise.history.attributes import encoded, hashed
from kinwise.history.plan import Layout, Plan, Reading, Tie
from kinwise.kernels import history as kernels
from kinwise.kernels.threads import in_threads
from kinwise.schema.database import Database, Table

OWN = "*"  # as `labels_of`: the target's rows have their own labels


@dataclass(eq=False)
class Log:
    """One table's rows, in any order. The target's also has labels, at an infinite time where they are unknown."""

    times: np.ndarray  # minus infinity in a table with none
    keys: dict[str, np.ndarray]  # int32 codes, or int64 hashes for a category
    values: np.ndarray  # float32, a column per attribute
    labels: np.ndarray | None = None  # float32: a class's code, a number, or a column per label of a set
    label_times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.times)

    @classmethod
    def of(cls, plan: Plan, table: Table, order: Any = slice(None)) -> Self:
        layout = plan.layouts[table.name]
        _require_columns(layout, table)
        times = np.full(table.size, -np.inf) if table.times is None or not layout.dated else table.times[order]
        keys = {name: table.keys[name].codes[order].astype(np.int32, copy=False) for name in layout.keys}
        values = np.empty((table.size, len(layout.attributes)), np.float32)
        for column, codes in enumerate(encoded(layout.attributes, table.attributes, table.size)):
            values[:, column] = codes[order]
        for tie in plan.ties if table.name == plan.target else ():
            if tie.kind == "category":
                keys[tie.id] = hashed(table.attributes[tie.inputs[0]])[order]
        return cls(times, keys, values)

    def followed_by(self, other: "Log") -> "Log":
        def both(ours: Any, theirs: Any) -> Any:
            return None if ours is None else np.concatenate([ours, theirs])

        keys = {name: both(codes, other.keys[name]) for name, codes in self.keys.items()}
        labels = both(self.labels, other.labels), both(self.label_times, other.label_times)
        return Log(both(self.times, other.times), keys, both(self.values, other.values), *labels)


def encoded_labels(plan: Plan, labels: Labels, times: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """As a log holds them."""
    values = labels.codes[:, None] if labels.values is None else labels.rows(slice(None))
    values = plan.label_scale.encode(values) if plan.label_scale else values
    if values.shape[1] != plan.label_columns:
        raise ValueError("the labels do not fit the plan")
    known = (
        np.full(len(values), np.inf) if times is None else np.where((labels.codes < 0) | np.isnan(times), np.inf, times)
    )
    return values.astype(np.float32), known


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
    """What a reading sweeps over. Rows at an infinite time never happen."""

    times: np.ndarray
    values: np.ndarray
    meetings: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int8))

    @cached_property
    def order(self) -> np.ndarray:
        rows = np.flatnonzero(self.times < np.inf).astype(np.int32)
        times = self.times[rows]
        return rows if (times[1:] >= times[:-1]).all() else rows[np.argsort(times, kind="stable")]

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
        self.row_of_node = np.arange(len(logs[plan.target]), dtype=np.int32)
        self.standing: dict[str, dict[str, np.ndarray]] = {}  # for the paired keys of each table
        self.events: dict[tuple[str, str | None], Events] = {}
        for name, log in logs.items():
            self.events[name, None] = Events(self._times(name), log.values)
            self._mark_meetings(name)
        for tie in plan.ties:
            self._add_tie(tie)
        for reading in plan.readings:
            if (reading.table, reading.labels_of) not in self.events:
                self.events[reading.table, reading.labels_of] = self.label_events(reading)

    @classmethod
    def of(cls, plan: Plan, database: Database, labels: Labels, label_times: np.ndarray | None) -> Self:
        """The target's rows are put in time order, which keeps a sweep's reads close together."""
        for name in plan.layouts.keys() - {plan.target} - database.tables.keys():
            raise InputError(f"The model was fitted with the table {name!r}. Name it in the schema too.")
        if database.target != plan.target:
            raise InputError(f"The model was fitted to predict the table {plan.target!r}, not {database.target!r}.")
        assert database.rows.times is not None
        order = np.argsort(database.rows.times).astype(np.int32)
        logs = {
            name: Log.of(plan, database.tables[name], order if name == plan.target else slice(None))
            for name in plan.layouts
        }
        logs[plan.target].labels, logs[plan.target].label_times = (
            x[order] for x in encoded_labels(plan, labels, label_times)
        )
        history = cls(plan, logs)
        history.row_of_node[order] = np.arange(len(order), dtype=np.int32)
        return history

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
        """The target row that each row's key names, or -1."""
        ids, codes = self.keys[self.plan.target][self.plan.layout.id or ""], self.keys[table][key]
        row_of = np.full(int(max(ids.max(initial=-1), codes.max(initial=-1))) + 2, -1, np.int32)
        row_of[ids] = np.arange(len(ids))
        return row_of[codes]

    def inherits_time(self, table: str) -> list[str]:
        """A row with no time exists from when the target rows that these keys name do."""
        layout = self.plan.layouts[table]
        return [key for key, space in layout.keys.items() if space == self.plan.target and not layout.dated]

    def _times(self, table: str) -> np.ndarray:
        times = self.logs[table].times
        for key in self.inherits_time(table):
            theirs = np.append(self.logs[self.plan.target].times, np.inf)[self.owners(table, key)]
            times = np.where(self.keys[table][key] < 0, times, np.maximum(times, theirs))
        return times

    def _mark_meetings(self, table: str) -> None:
        events, keys, pairs = self.events[table, None], self.keys[table], self.plan.layouts[table].pairs
        events.meetings = np.zeros((len(events.times), len(pairs)), np.int8)

        standing = self.standing[table] = {key: np.zeros(len(events.times), np.int8) for pair in pairs for key in pair}

        def mark(key: str) -> None:
            grouped = events.by_entity(keys[key])
            kernels.mark_standing(*grouped, events.times, self.plan.layouts[table].hub_rows[key], standing[key])
            for column, (first, partner) in enumerate(pairs):
                if first == key:
                    size = int(keys[partner].max(initial=-1)) + 1
                    kernels.mark_meetings(*grouped, events.times, keys[partner], size, events.meetings[:, column])

        events.order  # noqa: B018  (made once, before the threads ask for it)
        in_threads(mark, list(standing))
        for column, (first, second) in enumerate(pairs):
            events.meetings[(standing[first] == kernels.HUB) | (standing[second] == kernels.HUB), column] = 0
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
