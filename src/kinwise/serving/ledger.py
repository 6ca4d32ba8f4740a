"""Every row that a scorer holds, as arrays. It tells new rows from repeated and conflicting ones.

A batch is first staged, which changes nothing, and then committed, which cannot fail.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.forks import fork_safe
from kinwise.graph.hashing import mix
from kinwise.graph.label_delay import DAY, spoken_time
from kinwise.schema.database import EMPTY
from kinwise.serving.layout import LABEL_ROLES, LINKS, Field, Layout
from kinwise.tables.raw import KEY, as_given, shown

# A table's columns by role: int32 codes with EMPTY, or float64 with NaN.
Arrays = dict[str, np.ndarray]
# Checked rows by the user's column names: lists of text or None, and floats.
Rows = dict[str, Any]


class Space:
    """Distinct texts, numbered in the order in which they came."""

    def __init__(self, first: pl.Series, later: Sequence[str] = ()) -> None:
        self.first, self.later = first, list(later)  # the first are text or integers
        self._codes = {text: code for code, text in enumerate(later, len(first))}
        self._indexed = first.is_empty()

    def __len__(self) -> int:
        return len(self.first) + len(self.later)

    def codes(self, texts: Sequence[str | None], staged: dict[str, int]) -> np.ndarray:
        """A text that is not held gets the next code, in `staged`."""
        if not self._indexed and len(texts) > 1:  # one pass costs a tenth of an index, which only single rows need
            self._codes.update(_positions(self.first, texts))
        elif not self._indexed:
            self._codes.update(zip(map(str, self.first.to_list()), range(len(self.first)), strict=True))
            self._indexed = True
        held, size = self._codes, len(self)
        codes = [
            EMPTY if text is None else held[text] if text in held else staged.setdefault(text, size + len(staged))
            for text in texts
        ]
        return np.array(codes, np.int32)

    def extend(self, staged: dict[str, int]) -> None:
        self.later += staged
        self._codes.update(staged)

    def text(self, code: int) -> str:
        return str(self.first[code]) if code < len(self.first) else self.later[code - len(self.first)]

    def whole(self) -> pl.Series:
        later = as_given(pl.Series(self.later, dtype=pl.String), self.first.dtype)
        return pl.concat([self.first.cast(later.dtype), later], rechunk=True)


@fork_safe
def _positions(held: pl.Series, texts: Sequence[str | None]) -> dict[str, int]:
    wanted = pl.Series(texts, dtype=pl.String).cast(held.dtype, strict=False)
    found = held.is_in(wanted.implode()).arg_true()
    return dict(zip(held.gather(found).cast(pl.String).to_list(), found.to_list(), strict=True))


class Log:
    """One table's rows, with room to grow."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays, self.size = arrays, len(next(iter(arrays.values())))
        self._row_of = np.empty(0, np.int32)
        self._contents: np.ndarray | None = None
        self._note_ids(arrays, 0)

    def __getitem__(self, role: str) -> np.ndarray:
        return self._arrays[role][: self.size]

    @property
    def arrays(self) -> Arrays:
        return {role: self[role] for role in self._arrays}

    def places_for(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row of each id if the new ones were appended, and where in `ids` each new one first stands."""
        rows = self._row_of.take(ids, mode="clip")  # the last entry is never a row
        new = np.flatnonzero(rows < 0)
        if len(new) < 2:
            rows[new] = self.size
            return rows, new
        _, first, place = np.unique(ids[new], return_index=True, return_inverse=True)
        order = first.argsort()
        rows[new] = self.size + order.argsort()[place]
        return rows, new[first[order]]

    def contents(self) -> np.ndarray:
        if self._contents is None:
            self._contents = _content_hashes(self.arrays)
        return self._contents[: self.size]

    def append(self, arrays: Arrays) -> None:
        for role, values in arrays.items():
            self._arrays[role] = _appended(self._arrays[role], self.size, values)
        if self._contents is not None:
            self._contents = _appended(self._contents, self.size, _content_hashes(arrays))
        self._note_ids(arrays, self.size)
        self.size += _size(arrays)

    def _note_ids(self, arrays: Arrays, first_row: int) -> None:
        if (ids := arrays.get("id")) is not None:
            if (needed := int(ids.max(initial=0)) + 2) > len(self._row_of):
                self._row_of = np.pad(self._row_of, (0, needed + needed // 4 - len(self._row_of)), constant_values=-1)
            self._row_of[ids] = np.arange(first_row, first_row + len(ids))


@dataclass
class Batch:
    """What the given rows of one table come to."""

    given: Arrays  # with empty cells for absent columns
    absent: list[str]
    positions: np.ndarray  # of each given row with an id, once the new ones are appended
    new: Arrays
    relabelled: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # the held rows whose label changes
    replaced: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # those in which another column does
    edits: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)  # by role: held rows and values

    def standing(self, log: Log, role: str) -> np.ndarray:
        """For each given row, the value that is held or, for a new id, the value in its first row."""
        values, is_held = np.empty_like(self.given[role]), self.positions < log.size
        values[is_held] = log[role][self.positions[is_held]]
        values[~is_held] = self.new[role][self.positions[~is_held] - log.size]
        return values


@dataclass
class Change:
    batches: dict[str, Batch] = field(default_factory=dict)
    texts: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))  # the new ones, by space

    def __bool__(self) -> bool:
        return any(_size(batch.new) or len(batch.relabelled) or len(batch.replaced) for batch in self.batches.values())

    @property
    def replaces_rows(self) -> bool:
        return any(len(batch.replaced) for batch in self.batches.values())

    def counts(self) -> dict[str, int]:
        counts = dict.fromkeys(("added", "labelled", "replaced", "unchanged"), 0)
        for batch in self.batches.values():
            replaced = set(batch.replaced.tolist())
            own = _size(batch.new), len(set(batch.relabelled.tolist()) - replaced), len(replaced)
            for name, count in zip(counts, (*own, len(batch.positions) - sum(own)), strict=True):
                counts[name] += count
        return counts


@dataclass(eq=False)
class Ledger:
    layout: Layout
    spaces: dict[str, Space]
    logs: dict[str, Log]

    @property
    def rows(self) -> Log:
        return self.logs[self.layout.target]

    def stage(self, tables: Mapping[str, Rows], optional: Mapping[str, Collection[str]], replace: bool) -> Change:
        """New rows need all their columns but the `optional` ones. A held row may change only if `replace`."""
        change = Change()
        for name, rows in tables.items():
            change.batches[name] = self._batch(name, rows, change, optional[name], replace)
        return change

    def commit(self, change: Change) -> None:
        for space, texts in change.texts.items():
            self.spaces[space].extend(texts)
        for name, batch in change.batches.items():
            for role, (rows, values) in batch.edits.items():
                self.logs[name][role][rows] = values
            self.logs[name].append(batch.new)

    def after(self, change: Change) -> "Ledger":
        """A copy, with the change."""
        spaces = {name: Space(space.first, space.later) for name, space in self.spaces.items()}
        logs = {name: Log({role: log[role].copy() for role in log.arrays}) for name, log in self.logs.items()}
        changed = Ledger(self.layout, spaces, logs)
        changed.commit(change)
        return changed

    def _batch(self, table: str, rows: Rows, change: Change, optional: Collection[str], replace: bool) -> Batch:
        fields, log, size = self.layout.fields[table], self.logs[table], _size(rows)
        given = {field.role: self._encoded(field, rows.get(field.column), size, change) for field in fields}
        absent = [field.column for field in fields if field.column not in rows and field.role not in LABEL_ROLES]
        needed = [column for column in absent if column not in optional]
        if "id" not in given:
            require_columns(needed if size else [], f"The new {table} have")
            if self.layout.is_graph and table == LINKS and not self.layout.directed:
                ends = given[KEY + "source"], given[KEY + "target"]
                given[KEY + "source"], given[KEY + "target"] = np.minimum(*ends), np.maximum(*ends)
            new = self._dated(table, _take(given, _surplus(_content_hashes(given), log.contents())))
            return Batch(given, absent, np.full(size, -1), new)

        ids, (positions, first) = rows[fields[0].column], log.places_for(given["id"])
        if needed:
            # A node that has only been named in links has no row yet, but may get a label.
            only_labels = self.layout.is_graph and not any(":" in one.role and one.column in rows for one in fields)
            for row in first[given["id"][first] >= len(self.spaces[table]) * only_labels][:1]:
                require_columns(needed, f"The id {shown(ids[row])} is new, but its row has")
        batch = Batch(given, absent, positions, self._dated(table, _take(given, first)))
        if len(first) < size:
            self._stage_corrections(batch, log, [field for field in fields if field.column in rows], ids, replace)
        if table == self.layout.target and _filled(given["label"]).any():
            self._stage_labels(batch, log, ids)
        return batch

    def _stage_corrections(self, batch: Batch, log: Log, fields: list[Field], ids: list[str], replace: bool) -> None:
        for role, column, _ in fields:
            if role in LABEL_ROLES or not (differs := ~_same(batch.standing(log, role), batch.given[role])).any():
                continue
            for row in np.flatnonzero(differs & (batch.positions >= log.size))[:1]:
                raise InputError(f"The id {shown(ids[row])} is given twice, with another {column} each time.")
            problem = f"The scorer already holds the id {shown(ids[differs.argmax()])}, with another {column}"
            if role == "time":
                raise InputError(f"{problem}. A row's time cannot change, so give this row an id of its own.")
            if not replace:
                raise InputError(
                    f"{problem}. Give this row an id of its own, or correct the held one with --replace "
                    "(replace=True in Python)."
                )
            batch.edits[role] = batch.positions[differs], batch.given[role][differs]
            batch.replaced = np.union1d(batch.replaced, batch.positions[differs])

    def _stage_labels(self, batch: Batch, log: Log, ids: list[str]) -> None:
        """An id's last label counts. An empty one changes nothing, and one that comes again keeps its time."""
        given, labelled = batch.given, _filled(batch.given["label"])
        rows = np.flatnonzero(labelled & _is_last(np.where(labelled, batch.positions, -1)))
        before = {role: batch.standing(log, role)[rows] for role in LABEL_ROLES if role in given}
        again = before["label"] == given["label"][rows]
        after = {
            role: np.where(again & ~_filled(given[role][rows]), held, given[role][rows])
            for role, held in before.items()
        }
        layout, delay = self.layout, self.layout.label_delay
        if "time" in given and (delay is not None or layout.score_at == "arrival"):
            times = batch.standing(log, "time")[rows]
            after["label_time"] = known_at(after["label_time"], times, delay, layout.in_steps, lambda at: ids[rows[at]])
        positions = batch.positions[rows]
        is_new = positions >= log.size
        changed = ~is_new & ~np.logical_and.reduce([_same(before[role], after[role]) for role in before])
        batch.relabelled = positions[changed]
        for role, values in after.items():
            batch.new[role][positions[is_new] - log.size] = values[is_new]
            batch.edits[role] = batch.relabelled, values[changed]

    def _encoded(self, field: Field, values: Any, size: int, change: Change) -> np.ndarray:
        if field.space is None:
            return np.full(size, np.nan) if values is None else np.array(values, float)
        if values is None:
            return np.full(size, EMPTY, np.int32)
        return self.spaces[field.space].codes(values, change.texts[field.space])

    def _dated(self, table: str, new: Arrays) -> Arrays:
        may_lack = self.layout.is_graph and (table != self.layout.target or self.layout.score_at != "arrival")
        if "time" in new and not may_lack and np.isnan(new["time"]).any():
            raise InputError(f"A new row has no {self.layout.sections[table].time}. Every row needs one.")
        return new


def known_at(
    stated: np.ndarray, times: np.ndarray, delay: float | None, in_steps: bool, id_at: Callable[[int], str]
) -> np.ndarray:
    """When some labels became known: the rules of `with_label_times`, for rows that are judged each on its own."""
    if (early := stated < times).any():
        same_day = early & (stated % DAY == 0) & (times - stated < DAY) & (not in_steps)
        for at in np.flatnonzero(early & ~same_day)[:1]:
            raise InputError(
                f"The label of id {shown(id_at(at))} is dated {spoken_time(stated[at], in_steps)}, "
                f"before its row ({spoken_time(times[at], in_steps)}). Correct its time, or empty it."
            )
        stated = np.where(same_day, np.nextafter(stated + DAY, -np.inf), stated)
    if delay is not None:
        return np.where(np.isnan(stated), times + delay, stated)
    for at in np.flatnonzero(np.isnan(stated))[:1]:
        raise InputError(f"The id {shown(id_at(at))} has a label but no label_time, and there is no label delay.")
    return stated


def require_columns(missing: list[str], subject: str = "The row has") -> None:
    if missing:
        raise InputError(
            f"{subject} no column {', '.join(map(repr, missing))}, which the model needs. "
            "Where a value is unknown, leave its cell empty."
        )


def _size(columns: Mapping[str, Any]) -> int:
    return len(next(iter(columns.values()), ()))


def _take(arrays: Arrays, rows: np.ndarray) -> Arrays:
    return {role: values[rows] for role, values in arrays.items()}


def _filled(values: np.ndarray) -> np.ndarray:
    return values != EMPTY if values.dtype == np.int32 else ~np.isnan(values)


def _same(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return (one == other) | ~(_filled(one) | _filled(other))


def _is_last(values: np.ndarray) -> np.ndarray:
    is_last = np.zeros(len(values), bool)
    is_last[len(values) - 1 - np.unique(values[::-1], return_index=True)[1]] = True
    return is_last


def _appended(buffer: np.ndarray, size: int, values: np.ndarray) -> np.ndarray:
    if (needed := size + len(values)) > len(buffer):
        buffer = np.concatenate([buffer[:size], np.empty(len(values) + needed // 4, buffer.dtype)])
    buffer[size:needed] = values
    return buffer


def _content_hashes(arrays: Arrays) -> np.ndarray:
    hashes = np.zeros(_size(arrays), np.uint64)
    for role in sorted(arrays):
        values = np.where(_filled(arrays[role]), arrays[role] + 0.0, np.inf)  # one NaN and one zero
        hashes = mix(hashes ^ values.view(np.uint64), 0)
    return hashes


def _surplus(given: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Rows with no id are known by their content. If `k` equal ones are held, the first `k` given are repeats."""
    held, order = np.sort(held[np.isin(held, given)]), np.argsort(given, kind="stable")
    given = given[order]
    earlier = np.arange(len(given)) - given.searchsorted(given)
    return np.sort(order[earlier >= held.searchsorted(given, "right") - held.searchsorted(given)])
