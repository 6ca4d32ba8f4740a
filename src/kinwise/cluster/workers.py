"""What executors do: deal rows out by entity, sweep each entity in time order, and put each row's columns together.

On the way out, an item's `key` is a hash of an entity and its part is the number of a `Stream`. On the way back, its
`key` is the row, and its part is the stream that was asked, or `OWN_PART`.
"""

import math
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from kinwise.cluster.shuffling import Items, in_order, item_type, merged, order_of, packed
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

NOT_ASKED, OWN_PART = -1, -1
ITEMS_PER_TASK = 2_000_000


class Stream(NamedTuple):
    """The rows of a table by one of its keys or, with `labels_of`, the labels that those rows name."""

    table: str
    key: str
    labels_of: str | None = None


@dataclass(frozen=True, eq=False)
class Job:
    """The target's rows say whether they are `asked`. Beside a key `k1` that has hubs, `k1_is_hub` marks their rows."""

    plan: Plan
    spellings: dict[str, Spelling]
    sizes: dict[str, int]
    classes: list[str]
    wanted: bytes = b"\xff"  # a Bloom filter, with one hash, of the entities that the asked rows are tied to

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

    @cached_property
    def tasks(self) -> int:
        return max(math.ceil(sum(self.sizes[stream.table] for stream in self.streams) / ITEMS_PER_TASK), 2)

    def dealt_type(self, stream: Stream) -> np.dtype:
        width = self.plan.label_columns if stream.labels_of else len(self.plan.values[stream.table])
        partners = ("partners", np.int64, (len(self.pairs_of(stream)),))
        return item_type(("row", np.int64), partners, ("values", np.float32, (width,)))

    @cached_property
    def answer_types(self) -> dict[int, np.dtype]:
        own = item_type(("arrival", np.int64), ("values", np.float32, (len(self.plan.layout.attributes),)))
        return {OWN_PART: own} | {
            part: item_type(("values", np.float32, (len(self.places(stream)),)))
            for part, stream in enumerate(self.questions)
        }

    def places(self, stream: Stream) -> list[int]:
        """The columns of the plan that the answers to this stream fill: its readings', and then its new pairs'."""
        plan, starts = self.plan, dict(zip(self.plan.readings, self.plan.starts, strict=False))
        places = [starts[one] + at for one in self.questions[stream] for at in range(len(one.features))]
        return places + [plan.own.index(("new pair", column, -1)) for column in self.first_in(stream)]

    def first_in(self, stream: Stream) -> list[int]:
        return [column for column, pair in enumerate(self.plan.layout.pairs) if pair[0] == stream.key]

    def values(self, table: str, rows: pl.DataFrame) -> np.ndarray:
        """A row has what it looks up in the columns `l0`, `l1`, ..."""
        layout, values, columns = self.plan.layouts[table], self.plan.values[table], self.spellings[table].attributes
        own = encoded(layout.attributes, {name: rows[held] for name, held in columns.items()}, len(rows))
        looked_up = (one.encode(rows[f"l{number}"]) for number, one in enumerate(values[len(layout.attributes) :]))
        return np.array([*own, *looked_up], np.float32).reshape(len(values), len(rows)).T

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

    def keys(self, table: str, key: str, rows: pl.DataFrame) -> np.ndarray:
        return (self.entities(table, key, rows) >> np.uint64(1)).view(np.int64)

    def is_wanted(self, keys: np.ndarray) -> np.ndarray:
        bits = np.frombuffer(self.wanted, np.uint8)
        return np.asarray((bits[keys >> 3 & len(bits) - 1] >> (keys.astype(np.uint8) & 7) & 1 != 0) & (keys != 0))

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


def wanted_bits(job: Job, size: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The bits that these asked rows set in a filter of `size` bytes, which is a power of two."""
    for rows in chunks(batches):
        for stream in job.questions:
            bits = job.keys(stream.table, stream.key, rows) & 8 * size - 1
            yield pa.record_batch({"data": [bits.astype(np.int32).tobytes()]})


def bloom_filter(size: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    is_set = np.zeros(8 * size, bool)
    for bits in (bits for batch in batches for bits in batch["data"]):
        is_set[np.frombuffer(bits.as_py(), np.int32)] = True
    yield pa.record_batch({"data": [np.packbits(is_set, bitorder="little").tobytes()]})


def deal(job: Job, streams: list[Stream], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One item for each row of a table in each of these streams, unless nothing is asked about its entity."""
    table, read = streams[0].table, {*map(stream_of, job.plan.readings)}
    keys = {key for one in streams for key in (one.key, *job.pairs_of(one).values())}
    for rows in chunks(batches):
        times = rows["time"].to_numpy()
        values = None if all(stream.labels_of for stream in streams) else job.values(table, rows)
        hashes = {key: job.keys(table, key, rows) for key in keys}
        is_wanted = {key: job.is_wanted(hashes[key]) for key in {stream.key for stream in streams}}
        # A hub stays one, and none of its later meetings is marked. So from then on it is nobody's partner.
        partners = hashes | {
            key: np.where(rows[f"{column}_is_hub"].to_numpy(), 0, hashes[key])
            for key, column in job.spellings[table].keys.items()
            if key in keys and f"{column}_is_hub" in rows
        }
        asked = rows["asked"].to_numpy() if table == job.plan.target else np.zeros(len(rows), bool)
        if any(stream.labels_of for stream in streams):
            is_known = rows["known_at"].is_not_null().to_numpy()
            labels, known = np.zeros((len(rows), job.plan.label_columns), np.float32), np.zeros(len(rows))
            given = rows.select("label", "known_at").filter(is_known)
            labels[is_known], known[is_known] = encoded_labels(
                job.plan, job.labels(given["label"]), given["known_at"].to_numpy()
            )
            # A link that is made at a row's own moment is part of that row, which sees the labels known before.
            known = known if table == job.plan.target else np.maximum(known, np.nextafter(times, -np.inf))
        for stream in streams:
            is_asked, pairs = asked & (stream in job.questions), job.pairs_of(stream)
            is_needed = is_known if stream.labels_of else is_asked | (stream in read) | bool(pairs)
            entities, (when, what) = hashes[stream.key], (known, labels) if stream.labels_of else (times, values)
            assert what is not None
            kept = np.flatnonzero(is_needed & is_wanted[stream.key])
            kept = kept[order_of(entities[kept], when[kept])]
            items = np.zeros(len(kept), job.dealt_type(stream))
            items["key"], items["time"], items["values"] = entities[kept], when[kept], what.take(kept, axis=0)
            items["row"] = np.where(is_asked, rows["row"].to_numpy(), NOT_ASKED)[kept]
            for place, partner in enumerate(pairs.values()):
                items["partners"][:, place] = partners[partner][kept] * (partners[stream.key][kept] != 0)
            yield packed(items, job.streams.index(stream), job.tasks)


def sweep(job: Job, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """From the dealt items of some entities, one item of features for each that was asked."""
    programs: dict[Reading, Program] = {}
    for readings in job.questions.values():
        starts = np.cumsum([0, *(len(reading.features) for reading in readings)]).tolist()
        programs |= {reading: reading.program(start) for reading, start in zip(readings, starts, strict=False)}
    carried: dict[Any, np.ndarray] = {}  # for the entity that comes in pieces: its states, and the partners it has met
    latest = None
    for parts, is_piece in merged(batches, dict(enumerate(map(job.dealt_type, job.streams)))):
        if not len(entities := _entities_to_sweep(parts, is_piece)):
            continue
        if entities[0] != latest:
            carried, latest = {}, entities[0]
        logs, wanted = {}, np.ones(len(entities), bool)
        for part, stream in enumerate(job.streams):
            codes = entities.searchsorted(parts[part]["key"]).astype(np.int32)
            is_wanted = entities.take(codes, mode="clip") == parts[part]["key"]
            items, codes = parts[part].compress(is_wanted), codes[is_wanted]
            events = Events(items["time"].copy(), items["values"].copy())
            grouped = kernels.group(np.arange(len(codes), dtype=np.int32), codes, wanted)
            _mark_meetings(job, stream, events, grouped, items["partners"], carried if is_piece else None)
            logs[stream] = events, grouped, codes, items["row"]
        for part, (stream, readings) in enumerate(job.questions.items()):
            own, _, codes, rows = logs[stream]
            if not len(asked := np.flatnonzero(rows != NOT_ASKED).astype(np.int32)) and not is_piece:
                continue
            out, firsts = np.empty((len(asked), len(job.places(stream))), np.float32), job.first_in(stream)
            out[:, out.shape[1] - len(firsts) :] = own.meetings[asked][:, firsts] != kernels.MET_BEFORE
            queries = kernels.group(np.arange(len(asked), dtype=np.int32), codes[asked], wanted)
            for reading in readings:
                (events, grouped, *_), program, at = logs[stream_of(reading)], programs[reading], own.times[asked]
                if reading.tie == job.plan.layout.id and not reading.labels_of and job.plan.owners_of(reading.table):
                    at = np.nextafter(at, np.inf)  # such rows came with the row itself
                log, asking = (events.times, events.values, events.meetings), (at, asked, own.values, own.meetings)
                if is_piece:
                    state = carried.setdefault(reading, program.empty.copy())
                    sweep_piece(state, grouped[1], log, asking, program.arrays, out)
                else:
                    kernels.sweep(grouped, log, queries, asking, program.arrays, out)
            answers = np.zeros(len(asked), job.answer_types[part])
            answers["key"], answers["time"], answers["values"] = rows[asked], own.times[asked], out
            yield packed(in_order(answers), part, job.tasks)


def _entities_to_sweep(parts: Items, is_piece: bool) -> np.ndarray:
    """Those that are asked about. That of a piece may be asked about in a later one."""
    keys = (items["key"][:1] if is_piece else items["key"][items["row"] != NOT_ASKED] for items in parts.values())
    return pl.Series(np.concatenate(list(keys))).unique().sort().to_numpy()


def _mark_meetings(
    job: Job,
    stream: Stream,
    events: Events,
    grouped: tuple[np.ndarray, np.ndarray],
    partners: np.ndarray,
    met: dict[Any, np.ndarray] | None,
) -> None:
    """`met` has the partners in the earlier pieces of an entity, and takes in those of this one."""
    events.meetings = np.zeros((len(events.times), len(job.plan.layouts[stream.table].pairs)), np.int8)
    for hashes, column in zip(partners.T, job.pairs_of(stream), strict=True):
        distinct, codes = np.unique(hashes, return_inverse=True)
        is_new = distinct != 0
        if met is not None:
            earlier = met.get((stream, column), distinct[:0])
            is_new &= ~np.isin(distinct, earlier, assume_unique=True)
            met[stream, column] = np.append(earlier, distinct[is_new])
        codes, marks = np.where(is_new[codes], codes, -1).astype(np.int32), np.zeros(len(codes), np.int8)
        kernels.mark_meetings(*grouped, events.times, codes, len(distinct), marks)
        events.meetings[:, column] = marks


def own_parts(job: Job, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """An item of its own values for each of these rows. It travels alone, with the row's `id` beside it."""
    for rows in chunks(batches):
        items = np.zeros(len(rows), job.answer_types[OWN_PART])
        items["key"], items["time"], items["arrival"] = (rows[name].to_numpy() for name in ("row", "time", "arrival"))
        items["values"] = job.values(job.plan.target, rows)
        ids = as_arrow(rows.select("id"))["id"].combine_chunks()
        yield packed(items, OWN_PART, job.tasks, alone=True).append_column("id", ids)


def assemble(
    job: Job, finish: Callable[[pl.DataFrame, np.ndarray], pl.DataFrame], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """From the items of some rows, `finish(rows, features)`. The rows have `key`, `id` and `arrival`."""
    plan, ids = job.plan, deque[str]()

    def noting_ids() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            ids.extend(batch["id"].drop_null().to_pylist())  # they come in the order of their items
            yield batch

    for parts, _ in merged(noting_ids(), job.answer_types):
        own = parts.pop(OWN_PART)
        keys, times = own["key"].copy(), own["time"].copy()
        x = np.full((len(own), len(plan.ids)), np.nan, np.float32)
        own_columns(plan, times, own["values"], np.zeros((len(own), len(plan.layout.pairs)), np.int8), times, x)
        for part, answers in parts.items():
            places = keys.searchsorted(answers["key"])
            while (is_later := times[places] < answers["time"]).any():  # two ids that share a hash are still two rows
                places += is_later
            x[places[:, None], job.places(job.streams[part])] = answers["values"]
        empty_hubs(plan, x)
        rows = pl.DataFrame({"key": keys, "id": [ids.popleft() for _ in keys], "arrival": own["arrival"].copy()})
        yield from as_arrow(finish(rows, x)).to_batches()
