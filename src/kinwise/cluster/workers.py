"""What executors do: deal rows out by entity, sweep each entity in time order, and put each row's columns together.

All that travels is an `ITEM`. On the way out, its `key` is a hash of an entity and `part` the number of a `Stream`.
On the way back, its `key` is the row, and `part` is the stream that was asked, or `OWN_PART`.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from kinwise.cluster.tables import Spelling, as_arrow, chunks
from kinwise.errors import InputError, hint
from kinwise.graph.hashing import mix, text_keys
from kinwise.graph.labels import UNKNOWN, Labels
from kinwise.history.attributes import encoded
from kinwise.history.columns import empty_hubs, own_columns
from kinwise.history.logs import Events, encoded_labels
from kinwise.history.plan import Plan, Program, Reading
from kinwise.kernels import history as kernels
from kinwise.kernels.resuming import sweep_piece

ITEM = "key long, time double, part int, row long, data binary"
NOT_ASKED, OWN_PART = -1, -1


class Stream(NamedTuple):
    """The rows of a table by one of its keys or, with `labels_of`, the labels that those rows name."""

    table: str
    key: str
    labels_of: str | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """`hubs` has, for each paired key, the hubs' ids and the time after which each is one."""

    plan: Plan
    spellings: dict[str, Spelling]
    classes: list[str]
    hubs: dict[tuple[str, str], pl.DataFrame]
    asked: np.ndarray | float  # the rows to work out, or the moment by which their labels are not known

    @cached_property
    def questions(self) -> dict[Stream, list[Reading]]:
        """The target's streams, with the readings that each asks for."""
        questions: dict[Stream, list[Reading]] = {
            Stream(self.plan.target, one): [] for one, _ in self.plan.layout.pairs
        }
        for reading in self.plan.readings:
            questions.setdefault(Stream(self.plan.target, reading.tie), []).append(reading)
        return questions

    @cached_property
    def streams(self) -> list[Stream]:
        return list(dict.fromkeys([*self.questions, *map(stream_of, self.plan.readings)]))

    def pairs_of(self, stream: Stream) -> dict[int, str]:
        """The partner in each of the table's pairs that has the stream's key."""
        pairs = () if stream.labels_of else enumerate(self.plan.layouts[stream.table].pairs)
        return {column: pair[pair[0] == stream.key] for column, pair in pairs if stream.key in pair}

    def record(self, stream: Stream) -> np.dtype:
        width = self.plan.label_columns if stream.labels_of else len(self.plan.layouts[stream.table].attributes)
        fields = [("values", np.float32, (width,)), ("partners", np.uint64, (len(self.pairs_of(stream)),))]
        return np.dtype([*fields, ("spare", np.int8)])  # Arrow has no records of no bytes

    def places(self, stream: Stream) -> list[int]:
        """The columns of the plan that the answers to this stream fill: its readings', and then its new pairs'."""
        plan, starts = self.plan, dict(zip(self.plan.readings, self.plan.starts, strict=False))
        places = [starts[one] + at for one in self.questions[stream] for at in range(len(one.features))]
        return places + [plan.own.index(("new pair", column, -1)) for column in self.first_in(stream)]

    def first_in(self, stream: Stream) -> list[int]:
        return [column for column, pair in enumerate(self.plan.layout.pairs) if pair[0] == stream.key]

    def is_asked(self, rows: pl.DataFrame) -> np.ndarray:
        if isinstance(self.asked, np.ndarray):
            return np.isin(rows["row"].to_numpy(), self.asked)
        return ~(rows["known_at"].to_numpy() <= self.asked)

    def values(self, table: str, rows: pl.DataFrame) -> np.ndarray:
        attributes, columns = self.plan.layouts[table].attributes, self.spellings[table].attributes
        codes = encoded(attributes, {name: rows[held] for name, held in columns.items()}, len(rows))
        return np.array(list(codes), np.float32).reshape(len(attributes), len(rows)).T

    def entities(self, table: str, key: str, rows: pl.DataFrame) -> np.ndarray:
        """A hash of each row's entity and its id space, or 0 where it has none."""
        plan, spelling = self.plan, self.spellings[table]
        number, tie = next(((n, tie) for n, tie in enumerate(plan.ties) if tie.id == key), (0, None))
        if tie is None:
            return _hashes(rows[spelling.keys[key]], plan.layouts[table].keys[key])
        if tie.kind == "latest":
            return _hashes(rows[f"t{number}"], plan.layouts[tie.inputs[1]].keys[tie.inputs[3]])
        if tie.kind == "category":
            return _hashes(rows[spelling.attributes[tie.inputs[0]]], tie.id)
        first, second = (self.entities(table, name, rows) for name in tie.inputs)
        return np.where((first == 0) | (second == 0), np.uint64(0), mix(mix(first, 1) ^ second, 2))

    def labels(self, labels: pl.Series) -> Labels:
        """Known labels, in the model's order of the classes."""
        kind, zeros = self.spellings[self.plan.target].label_type, np.zeros(len(labels), np.int16)
        if kind == "number":
            return Labels(zeros, 1, "number", labels.to_numpy()[:, None])
        for name in set(labels.explode().drop_nulls().unique() if kind == "set" else labels.unique()) - {*self.classes}:
            raise InputError(f"The model was not fitted on the class {name!r}. {hint(name, self.classes)}")
        if kind == "set":
            values = np.column_stack([labels.list.contains(name).to_numpy() for name in self.classes])
            return Labels(zeros, len(self.classes), "set", values.astype(np.float32))
        codes = labels.replace_strict(self.classes, range(len(self.classes)), default=UNKNOWN, return_dtype=pl.Int16)
        return Labels(codes.to_numpy(), len(self.classes))


def stream_of(reading: Reading) -> Stream:
    return Stream(reading.table, reading.key, reading.labels_of)


def _hashes(texts: pl.Series, space: str) -> np.ndarray:
    return np.where(
        texts.is_null().to_numpy(), np.uint64(0), mix(text_keys(texts.fill_null("")), zlib.crc32(space.encode()))
    )


def _items(keys: np.ndarray, times: np.ndarray, part: int, rows: np.ndarray, records: np.ndarray) -> pa.RecordBatch:
    records, size = np.ascontiguousarray(records), len(records)
    ends = np.arange(size + 1, dtype=np.int32) * np.int32(records.nbytes // max(size, 1))
    data = pa.Array.from_buffers(pa.binary(), size, [None, pa.py_buffer(ends), pa.py_buffer(records.tobytes())])
    columns = {"key": keys.view(np.int64), "time": times, "part": np.full(size, part, np.int32), "row": rows}
    return pa.record_batch(columns | {"data": data})


def _records(data: pl.Series, dtype: Any) -> np.ndarray:
    packed = data.to_arrow(compat_level=pl.CompatLevel.oldest())
    return np.frombuffer(packed.buffers()[2] or b"", dtype, len(data))


def deal(job: Job, streams: list[Stream], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One item for each row of a table in each of these streams."""
    table, read = streams[0].table, {*map(stream_of, job.plan.readings)}
    for rows in chunks(batches):
        times, values = rows["time"].to_numpy(), job.values(table, rows)
        hashes = {
            key: job.entities(table, key, rows) for one in streams for key in (one.key, *job.pairs_of(one).values())
        }
        # A hub stays one, and none of its later meetings is marked. So from then on it is nobody's partner.
        partners = dict(hashes)
        for key in (key for key in hashes if (table, key) in job.hubs):
            hubs = job.hubs[table, key]
            since = rows[job.spellings[table].keys[key]].replace_strict(hubs["id"], hubs["since"], default=np.inf)
            partners[key] = np.where(times > since.fill_null(np.inf).to_numpy(), np.uint64(0), hashes[key])
        asked = job.is_asked(rows) if table == job.plan.target else np.zeros(len(rows), bool)
        for stream in streams:
            is_asked, pairs = asked & (stream in job.questions), job.pairs_of(stream)
            kept = (hashes[stream.key] != 0) & (is_asked | (stream in read) | bool(pairs))
            kept = np.flatnonzero(kept & rows["known_at"].is_not_null().to_numpy() if stream.labels_of else kept)
            records, when = np.zeros(len(kept), job.record(stream)), times[kept]
            if stream.labels_of:
                known = rows["known_at"].to_numpy()[kept]
                records["values"], known = encoded_labels(job.plan, job.labels(rows["label"].gather(kept)), known)
                # A link that is made at a row's own moment is part of that row, which sees the labels known before.
                when = known if table == job.plan.target else np.maximum(known, np.nextafter(when, -np.inf))
            else:
                records["values"] = values[kept]
            for place, partner in enumerate(pairs.values()):
                records["partners"][:, place] = (partners[partner] * (partners[stream.key] != 0))[kept]
            row = np.where(is_asked, rows["row"].to_numpy(), NOT_ASKED)[kept]
            yield _items(hashes[stream.key][kept], when, job.streams.index(stream), row, records)


def _whole_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Sorted items in chunks of whole keys. A key too long for that comes in pieces, cut between two times."""
    held: pl.DataFrame | None = None
    long_key: Any = None
    for chunk in chunks(batches):
        held = chunk if held is None else pl.concat([held, chunk], rechunk=True)
        keys = held["key"].to_numpy()
        start = int(keys.searchsorted(long_key, "right")) if keys[0] == long_key and keys[-1] != long_key else 0
        last = int(keys.searchsorted(keys[-1]))
        yield from [(held[:start], True)] * bool(start) + [(held[start:last], False)] * (last > start)
        if not last and (last := int(held["time"].search_sorted(held["time"][-1], "left"))):
            long_key = keys[0]
            yield held[:last], True
        held = held[last:]
    if held is not None:
        yield held, held["key"][0] == long_key


def sweep(job: Job, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """From items in the order of entity and time, one item of features for each that was asked."""
    programs: dict[Reading, Program] = {}
    for readings in job.questions.values():
        starts = np.cumsum([0, *(len(reading.features) for reading in readings)]).tolist()
        programs |= {reading: reading.program(start) for reading, start in zip(readings, starts, strict=False)}
    carried: dict[Any, np.ndarray] = {}  # for the entity that comes in pieces: its states, and the partners it has met
    latest = None
    for items, is_piece in _whole_groups(batches):
        if (key := items["key"][0]) != latest:
            carried, latest = {}, key
        items = items.with_columns(code=pl.col("key").rle_id().cast(pl.Int32))
        wanted, parts = np.ones(items["code"][-1] + 1, bool), items.partition_by("part", as_dict=True)
        logs = {}
        for number, stream in enumerate(job.streams):
            part = parts.get((number,), items.clear())
            records = _records(part["data"], job.record(stream))
            events = Events(part["time"].to_numpy(writable=True), np.array(records["values"], order="C"))
            codes = part["code"].to_numpy(writable=True)
            grouped = kernels.group(np.arange(len(codes), dtype=np.int32), codes, wanted)
            _mark_meetings(job, stream, events, grouped, records["partners"], carried if is_piece else {})
            logs[stream] = events, grouped, codes, part["row"].to_numpy()
        for stream, readings in job.questions.items():
            own, _, codes, rows = logs[stream]
            if not len(asked := np.flatnonzero(rows != NOT_ASKED).astype(np.int32)) and not is_piece:
                continue
            out, firsts = np.empty((len(asked), len(job.places(stream))), np.float32), job.first_in(stream)
            out[:, out.shape[1] - len(firsts) :] = own.meetings[asked][:, firsts] != kernels.MET_BEFORE
            queries = kernels.group(np.arange(len(asked), dtype=np.int32), codes[asked], wanted)
            for reading in readings:
                (events, grouped, *_), program, at = logs[stream_of(reading)], programs[reading], own.times[asked]
                if (
                    reading.tie == job.plan.layout.id
                    and not reading.labels_of
                    and inherited_from(job.plan, reading.table)
                ):
                    at = np.nextafter(at, np.inf)  # such rows came with the row itself
                log, asking = (events.times, events.values, events.meetings), (at, asked, own.values, own.meetings)
                if is_piece:
                    state = carried.setdefault(reading, program.empty.copy())
                    sweep_piece(state, grouped[1], log, asking, program.arrays, out)
                else:
                    kernels.sweep(grouped, log, queries, asking, program.arrays, out)
            yield _items(rows[asked], own.times[asked], job.streams.index(stream), rows[asked], out)


def inherited_from(plan: Plan, table: str) -> list[str]:
    """The keys that name the target rows from whose time on the rows of an undated table exist."""
    layout = plan.layouts[table]
    return [key for key, space in layout.keys.items() if space == plan.target and not layout.dated]


def _mark_meetings(
    job: Job, stream: Stream, events: Events, grouped: Any, partners: np.ndarray, met: dict[Any, np.ndarray]
) -> None:
    events.meetings = np.zeros((len(events.times), len(job.plan.layouts[stream.table].pairs)), np.int8)
    for hashes, column in zip(partners.T, job.pairs_of(stream), strict=True):
        earlier = met.get((stream, column), np.zeros(1, np.uint64))
        distinct, codes = np.unique(hashes, return_inverse=True)
        codes = np.where(np.isin(distinct, earlier)[codes], -1, codes).astype(np.int32)
        marks = np.zeros(len(codes), np.int8)
        kernels.mark_meetings(*grouped, events.times, codes, len(distinct), marks)
        events.meetings[:, column], met[stream, column] = marks, np.union1d(earlier, distinct)


def own_parts(job: Job, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """An item of its own values for each asked row, with its `id` and `arrival`."""
    for rows in chunks(batches):
        rows = rows.filter(job.is_asked(rows))
        keys, values = rows["row"].to_numpy(), job.values(job.plan.target, rows)
        items = _items(
            keys, rows["time"].to_numpy(), OWN_PART, rows["arrival"].to_numpy(), np.pad(values, [(0, 0), (0, 1)])
        )
        yield items.append_column("id", as_arrow(rows.select("id"))["id"].combine_chunks())


def assemble(
    job: Job, finish: Callable[[pl.DataFrame, np.ndarray], pl.DataFrame], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """From items in the order of their row, `finish(rows, features)`. The rows have `key`, `id` and `arrival`."""
    plan = job.plan
    for items, _ in _whole_groups(batches):
        # With the time, two ids that share a hash are still two rows.
        parts = items.with_columns(place=pl.struct("key", "time").rle_id()).partition_by("part", as_dict=True)
        rows = parts.pop((OWN_PART,))
        times, values = (
            rows["time"].to_numpy(),
            _records(rows["data"], (np.float32, (len(plan.layout.attributes) + 1,))),
        )
        x = np.full((len(rows), len(plan.ids)), np.nan, np.float32)
        own_columns(plan, times, values, np.zeros((len(rows), len(plan.layout.pairs)), np.int8), times, x)
        for (number,), part in parts.items():
            places = job.places(job.streams[number])
            x[part["place"].to_numpy()[:, None], places] = _records(part["data"], (np.float32, (len(places),)))
        empty_hubs(plan, x)
        yield from as_arrow(finish(rows.select("key", "id", arrival="row"), x)).to_batches()
