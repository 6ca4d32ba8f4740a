"""A history that takes in new rows and labels, and scores a row as a full run would.

One row costs the same however long the history is: each busy entity keeps a checkpoint of its state, and only the few
events after that are swept. A checkpoint is dropped if an event arrives before it, so late rows stay exact.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.graph.labels import Labels
from kinwise.history import facts
from kinwise.history.columns import columns, empty_hubs, own_columns
from kinwise.history.logs import OWN, Events, History, Log, encoded_labels
from kinwise.history.model import HistoryModel
from kinwise.history.plan import Tie
from kinwise.kernels import history as kernels
from kinwise.schema.database import Database, Table

LONGEST_TAIL = 24  # events after a checkpoint; half as many are left when it moves up, for rows a little out of order
_NO_ROWS = np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Scored:
    """The outputs for a batch's target rows."""

    outputs: np.ndarray
    has_evidence: np.ndarray
    _live: "Live"
    _logs: dict[str, Log]

    def causes(self, rows: np.ndarray, column: int, words: facts.Words) -> pl.DataFrame:
        """As `HistoryScoring.causes`, with places in the batch as `node`. Ask before anything more is added."""
        history, rows = self._live.with_rows(self._logs), np.asarray(rows, np.int64)
        found = facts.causes(self._live.model, history, rows + len(self._live), None, column, words)
        return found.with_columns(node=pl.Series(rows).gather(found["node"]))


class _Checkpoint(NamedTuple):
    state: np.ndarray
    taken: int  # how many of the entity's events it holds


class _Index:
    """Each entity's events in time order, and the checkpoints that readings keep on them."""

    def __init__(self, events: Events, codes: np.ndarray) -> None:
        self.events = events
        self.bounds, self.rows = events.by_entity(codes)
        self.changed: dict[int, np.ndarray] = {}
        self.checkpoints: dict[int, dict[int, _Checkpoint]] = {}  # by entity and reading

    def __getitem__(self, code: int) -> np.ndarray:
        if (rows := self.changed.get(code)) is not None:
            return rows
        return self.rows[self.bounds[code] : self.bounds[code + 1]] if 0 <= code < len(self.bounds) - 1 else _NO_ROWS

    def before(self, code: int, time: float) -> np.ndarray:
        rows = self[code]
        return rows[: kernels.count_before(rows, self.events.times, time)]

    def insert(self, code: int, row: int) -> None:
        if code >= 0 and (time := self.events.times[row]) < np.inf:
            place = len(self.before(code, np.nextafter(time, np.inf)))
            self._splice(code, place, place, np.array([row], np.int32))

    def remove(self, code: int, row: int) -> None:
        if code >= 0 and self.events.times[row] < np.inf:
            place = int(np.flatnonzero(self[code] == row)[0])
            self._splice(code, place, place + 1, _NO_ROWS)

    def _splice(self, code: int, start: int, stop: int, new: np.ndarray) -> None:
        rows = self[code]
        self.changed[code] = np.concatenate([rows[:start], new, rows[stop:]])
        if any(point.taken > start for point in self.checkpoints.get(code, {}).values()):
            del self.checkpoints[code]


class Live:
    """Batches are tables whose codes continue the database's. Target rows are numbered on from its nodes.

    It is not safe for threads: scoring moves checkpoints.
    """

    def __init__(self, model: HistoryModel, database: Database, labels: Labels, label_times: np.ndarray | None) -> None:
        self.model, self.plan = model, model.plan
        label_times = None if label_times is None else label_times.copy()  # `add_labels` writes to them
        self._history: History | None = History.of(self.plan, database, labels, label_times)
        self._logs = self._history.logs
        self._indexes: dict[tuple[str, str | None, str], _Index] = {}
        self._codes: dict[int, dict[int, int]] = {}
        self._arrays = _Growing()
        # A row that other rows name changes what those rows mean, which is worked out afresh.
        named = any(
            space == self.plan.target and (layout.name, key) != (self.plan.target, layout.id)
            for layout in self.plan.layouts.values()
            for key, space in layout.keys.items()
        )
        self._by_row = not named and not self.plan.is_reviewed

    def __len__(self) -> int:
        return len(self._logs[self.plan.target])

    @property
    def history(self) -> History:
        if self._history is None:
            self._history = History(self.plan, self._logs)
        return self._history

    def with_rows(self, logs: Mapping[str, Log]) -> History:
        """A history with these rows too. This one stays as it is."""
        return History(self.plan, self._joined(logs))

    def score(
        self, tables: Mapping[str, Table], labels: Labels | None = None, label_times: np.ndarray | None = None
    ) -> Scored:
        """The batch's target rows, each of which sees all earlier rows and labels, those of the batch included."""
        logs = self._encoded(tables, labels, label_times)
        new = logs[self.plan.target]
        if self._by_row and len(new) == 1 and len(logs) == 1:
            x = self._columns_of_one(new)
        else:
            x = columns(self.with_rows(logs), len(self) + np.arange(len(new)))
        return Scored(*self.model.outputs(x), self, logs)

    def add(
        self, tables: Mapping[str, Table], labels: Labels | None = None, label_times: np.ndarray | None = None
    ) -> None:
        """New rows at any times, with the labels of the target's."""
        logs = self._encoded(tables, labels, label_times)
        if (
            self._by_row
            and self._history
            and sum(map(len, logs.values())) == 1
            and self._append(*next(iter(logs.items())))
        ):
            return
        self._logs = self._joined(logs)
        self._forget()

    def add_labels(self, rows: np.ndarray, labels: Labels, label_times: np.ndarray) -> None:
        """Gives earlier target rows these labels, whether or not they had any. An unknown one takes a label away."""
        target = self._logs[self.plan.target]
        assert target.labels is not None and target.label_times is not None
        values, times = encoded_labels(self.plan, labels, label_times)
        if not (self._by_row and self._history) or len(rows) > max(len(self) // 1_000, 100):
            target.labels[rows], target.label_times[rows] = values, times
            return self._forget()
        keys = self._history.keys[self.plan.target]
        indexes = [(index, keys[key]) for (_, labels_of, key), index in self._indexes.items() if labels_of]
        for row, value, time in zip(rows.tolist(), values, times, strict=True):
            for index, codes in indexes:
                index.remove(int(codes[row]), row)
            target.labels[row], target.label_times[row] = value, time
            for index, codes in indexes:
                index.insert(int(codes[row]), row)
        if events := self._history.events.get((self.plan.target, OWN)):
            vars(events).pop("order", None)

    def _forget(self) -> None:
        self._history, self._indexes, self._codes, self._arrays = None, {}, {}, _Growing()

    def _joined(self, logs: Mapping[str, Log]) -> dict[str, Log]:
        return {name: log.followed_by(logs[name]) if name in logs else log for name, log in self._logs.items()}

    def _encoded(self, tables: Mapping[str, Table], labels: Labels | None, times: np.ndarray | None) -> dict[str, Log]:
        plan = self.plan
        logs = {
            name: Log.of(plan, table)
            for name, table in tables.items()
            if name in plan.layouts and (table.size or name == plan.target)
        }
        if (new := logs.get(plan.target)) is not None:
            if labels is None:
                new.labels, new.label_times = (
                    np.zeros((len(new), plan.label_columns), np.float32),
                    np.full(len(new), np.inf),
                )
            else:
                new.labels, new.label_times = encoded_labels(plan, labels, times)
        return dict(sorted(logs.items(), key=lambda item: not len(item[1])))

    def _index(self, table: str, labels_of: str | None, key: str) -> _Index:
        if (index := self._indexes.get((table, labels_of, key))) is None:
            history = self.history
            index = self._indexes[table, labels_of, key] = _Index(
                history.events[table, labels_of], history.keys[table][key]
            )
        return index

    def _meetings(self, table: str, keys: Mapping[str, int], time: float) -> tuple[np.ndarray, bool]:
        """A new row's marks, and whether it would leave those of the other rows as they are."""
        layout, history = self.plan.layouts[table], self.history
        times, theirs = history.events[table, None].times, history.keys[table]
        rows, is_hub, harmless = {}, {}, True
        for key in history.standing[table]:
            rows[key], limit = self._index(table, None, key)[keys[key]], layout.hub_rows[key]
            is_hub[key] = keys[key] < 0 or (
                len(rows[key]) >= limit and times[rows[key][int(np.ceil(limit)) - 1]] < time
            )
            if not is_hub[key] and len(rows[key]) >= limit - 1:
                harmless &= bool(times[rows[key][-1]] <= time)
        marks = np.zeros((1, len(layout.pairs)), np.int8)
        for column, (one, other) in enumerate(layout.pairs):
            if not (is_hub[one] or is_hub[other]):
                one, other = (one, other) if len(rows[one]) < len(rows[other]) else (other, one)
                first = kernels.first_with(rows[one], theirs[other], keys[other])
                if first < 0 or times[first] > time:
                    marks[0, column], harmless = kernels.FIRST, harmless and first < 0
                elif times[first] == time:
                    marks[0, column] = kernels.ALSO_FIRST
        return marks, harmless

    def _keys(self, new: Log, *, keep: bool) -> dict[str, int]:
        """A target row's codes, with those of the ties that are worked out."""
        keys = {name: int(codes[0]) for name, codes in new.keys.items()}
        for tie in self.plan.ties:
            if tie.kind == "latest":
                keys[tie.id] = self._latest(tie, keys[tie.inputs[0]], new.times[0])
            elif tie.kind == "pair":
                first, second = (keys[name] for name in tie.inputs)
                keys[tie.id] = self._code(tie, -1 if min(first, second) < 0 else first << 32 | second, keep)
            else:
                keys[tie.id] = self._code(tie, keys[tie.id], keep)
        return keys

    def _latest(self, tie: Tie, start: int, time: float) -> int:
        _, table, key, partner = tie.inputs
        index = self._index(table, None, key)
        if not len(rows := index.before(start, time)):
            return -1
        partners = self.history.keys[table][partner][rows[len(index.before(start, index.events.times[rows[-1]])) :]]
        return int(partners[0]) if (partners == partners[0]).all() else -1

    def _code(self, tie: Tie, value: int, keep: bool) -> int:
        if value < 0:
            return -1
        numbered = self.history.numbered[tie.id]
        if (place := int(numbered.searchsorted(value))) < len(numbered) and numbered[place] == value:
            return place
        added = self._codes.setdefault(id(numbered), {})  # a pair and its reverse share one numbering
        return (added.setdefault if keep else added.get)(value, len(numbered) + len(added))

    def _columns_of_one(self, new: Log) -> np.ndarray:
        plan, time, keys = self.plan, float(new.times[0]), self._keys(new, keep=False)
        meetings, _ = self._meetings(plan.target, keys, time)
        x = np.full((1, len(plan.ids)), np.nan, np.float32)
        own_columns(plan, new.times, new.values, meetings, new.times, x)
        for number, (reading, program) in enumerate(zip(plan.readings, plan.programs, strict=True)):
            if (code := keys[reading.tie]) >= 0:
                index = self._index(reading.table, reading.labels_of, reading.key)
                rows, events = index[code], index.events
                state, taken = self._checkpoint(index, number, code, time) if len(rows) > LONGEST_TAIL else (None, 0)
                state = program.empty if state is None else state
                log = events.times, events.values, events.meetings
                kernels.resume(state, rows[taken:], log, time, new.values, meetings, program.arrays, x)
        empty_hubs(plan, x)
        return x

    def _checkpoint(self, index: _Index, number: int, code: int, time: float) -> _Checkpoint:
        """The entity's state a few events before `time`."""
        program, rows, events = self.plan.programs[number], index.before(code, time), index.events
        kept = index.checkpoints.setdefault(code, {})
        point = kept.get(number)
        if point is None or point.taken > len(rows):
            point = _Checkpoint(program.empty, 0)
        if len(rows) - point.taken > LONGEST_TAIL:
            state, stop = point.state.copy(), len(rows) - LONGEST_TAIL // 2
            log = events.times, events.values, events.meetings
            kernels.advance(state, rows, point.taken, stop, np.inf, *log, program.rates, program.terms)
            point = kept[number] = _Checkpoint(state, stop)
        return point

    def _looked_up(self, table: str, new: Log) -> np.ndarray:
        """A new row's values, with those of its parents."""
        layout, owners = self.plan.layouts[table], {}
        for key in layout.lookup_keys:
            parent = self.plan.layouts[layout.keys[key]]
            owners[key] = np.append(self._index(parent.name, None, str(parent.id))[int(new.keys[key][0])], -1)[:1]
        return np.asarray(self.history.with_lookups(table, new.values, new.times, owners)[0])

    def _is_awaited(self, table: str, keys: Mapping[str, int], time: float) -> bool:
        """Whether a new parent row has attributes that rows already here, or the row itself, would have looked up."""
        for child in self.plan.layouts.values():
            for key in (key for key in child.lookup_keys if child.keys[key] == table):
                index, code = self._index(child.name, None, key), keys[str(self.plan.layouts[table].id)]
                if len(rows := index[code]) and index.events.times[rows[-1]] >= time:
                    return True
                if child.name == table and keys[key] == code:
                    return True
        return False

    def _append(self, table: str, new: Log) -> bool:
        """Takes one row in, unless it is so late that it changes the ties or marks of others."""
        history, plan, time = self.history, self.plan, float(new.times[0])
        if any(table in (one.name, one.keys[key]) for one in plan.layouts.values() for key in one.dated_by):
            return False
        keys = self._keys(new, keep=True) if table == plan.target else {k: int(v[0]) for k, v in new.keys.items()}
        meetings, harmless = self._meetings(table, keys, time)
        for tie in plan.ties:
            if tie.kind == "latest" and tie.inputs[1] == table:
                tied = self._index(plan.target, None, tie.inputs[0])[keys[tie.inputs[2]]]
                harmless &= not len(tied) or bool(history.rows.times[tied[-1]] <= time)
        if not harmless or self._is_awaited(table, keys, time):
            return False
        log, events, row, grown = (
            self._logs[table],
            history.events[table, None],
            len(self._logs[table]),
            self._arrays.grown,
        )
        log.times = events.times = grown(log.times, time)
        log.values = grown(log.values, new.values[0])
        events.values = grown(events.values, self._looked_up(table, new)) if plan.layouts[table].lookups else log.values
        events.meetings = grown(events.meetings, meetings[0])
        for name, code in keys.items():
            is_own = history.keys[table][name] is log.keys.get(name)
            history.keys[table][name] = grown(history.keys[table][name], code)
            if name in log.keys:
                log.keys[name] = history.keys[table][name] if is_own else grown(log.keys[name], new.keys[name][0])
        vars(events).pop("order", None)
        if new.labels is not None and new.label_times is not None:
            log.labels, log.label_times = grown(log.labels, new.labels[0]), grown(log.label_times, new.label_times[0])
            if labelled := history.events.get((table, OWN)):
                labelled.times, labelled.values = log.label_times, log.labels
                vars(labelled).pop("order", None)
        for (indexed, _, key), index in self._indexes.items():
            if indexed == table:
                index.insert(keys[key], row)
        return True


class _Growing:
    """Arrays with room to spare behind them."""

    def __init__(self) -> None:
        self._room: dict[int, np.ndarray] = {}

    def grown(self, array: Any, item: Any) -> np.ndarray:
        room = self._room.get(id(array.base))
        if room is None or len(room) == len(array):
            self._room.pop(id(array.base), None)
            room = np.empty((len(array) * 5 // 4 + 16, *array.shape[1:]), array.dtype)
            room[: len(array)], self._room[id(room)] = array, room
        room[len(array)] = item
        return room[: len(array) + 1]
