"""A schema's tables as checked DataFrames.

Each has `time` (minus infinity if it is undated), `row` (a hash of its id or content), text columns `k0`, `k1`, ...
for its own id and each tie, `a0`, `a1`, ... for its attributes, and `arrival`. The target also has `id`, `label`,
`known_at` and `weight`.
"""

import os
import re
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from kinwise.caching import cached_on
from kinwise.errors import InputError
from kinwise.graph.hashing import mix, text_keys
from kinwise.network import Network
from kinwise.network.on_spark import OnSpark
from kinwise.schema.reading import canonical_ids, read_rows
from kinwise.schema.sections import ROLES, Section
from kinwise.serving.ledger import known_at
from kinwise.spark.frames import SparkTable
from kinwise.tables.arrow import from_arrow
from kinwise.tables.parquet import Parquet, is_parquet, open_parquet
from kinwise.tables.raw import BATCH_ROWS, EXTRA, shown
from kinwise.tables.roles import find_extra

HEAD_ROWS = 20_000  # which tell the types of the attributes, and whether the times count steps
CHUNK_ROWS = 250_000  # what a Python worker holds at once
LABEL_TYPES = {"class": "string", "number": "double", "set": "array<string>"}


@dataclass(frozen=True)
class Spelling:
    """What a worker needs to check one table's rows."""

    name: str
    section: Section
    label_delay: float | None = None
    in_steps: bool = False

    @property
    def keys(self) -> dict[str, str]:
        """The frame's column for each of `Table.keys`."""
        section = self.section
        ties = (tie if tie != section.id else f"{tie} in {section.refers[tie]}" for tie in section.ties)
        return {key: f"k{number}" for number, key in enumerate((*filter(None, [section.id]), *ties))}

    @property
    def attributes(self) -> dict[str, str]:
        return {name: f"a{number}" for number, name in enumerate(self.section.attributes)}

    @property
    def label_type(self) -> str:
        return self.section.options.label_type or "class"

    @property
    def schema(self) -> str:
        columns = {"time": "double", "row": "long"} | dict.fromkeys(self.keys.values(), "string")
        for name, column in self.attributes.items():
            columns[column] = "string" if self.section.types[name] == "category" else "double"
        if self.section.label:
            columns |= {"id": "string", "label": LABEL_TYPES[self.label_type], "known_at": "double", "weight": "double"}
        return ", ".join(f"{name} {kind}" for name, kind in columns.items())

    def checked(self, source: Any) -> pl.DataFrame:
        section, rows = self.section, read_rows(self.section, source, self.name)
        if section.time and rows[section.time].has_nulls():
            raise InputError(f"A row of {self.name} has no {section.time}. Every row of a dated table needs one.")
        times = rows[section.time].to_numpy() if section.time else np.full(len(rows), -np.inf)
        keys = [canonical_ids(rows[name].cast(pl.String)) for name in filter(None, (section.id, *section.ties))]
        columns: dict[str, Any] = dict(zip(self.keys.values(), keys, strict=True))
        for name, column in self.attributes.items():
            columns[column] = rows[name].cast(pl.String if section.types[name] == "category" else pl.Float64)
        hashes = text_keys(rows[section.id]) if section.id else np.zeros(len(rows), np.uint64)
        for values in () if section.id else (pl.Series(times), *columns.values()):
            hashes = mix(hashes ^ text_keys(values.cast(pl.String).fill_null("")), 0)
        columns = {"time": times, "row": (hashes >> np.uint64(1)).view(np.int64)} | columns
        if section.id and section.label:
            columns |= {"id": rows[section.id]} | self._labels(rows, times)
        return pl.DataFrame(columns).fill_nan(None)

    def _labels(self, rows: pl.DataFrame, times: np.ndarray) -> dict[str, Any]:
        section = self.section
        labels, ids = rows[str(section.label)], rows[str(section.id)]
        if self.label_type == "class":  # as Python spells them, which is how a model matches its classes
            labels = labels.cast(pl.String).str.to_titlecase() if labels.dtype == pl.Boolean else labels.cast(pl.String)
        known, dated = np.flatnonzero(labels.is_not_null().to_numpy()), np.full(len(rows), np.nan)
        stated = rows[section.label_time].to_numpy() if section.label_time else dated
        dated[known] = known_at(
            stated[known], times[known], self.label_delay, self.in_steps, lambda at: ids[int(known[at])]
        )
        weights = rows[section.sample_weight].fill_null(1.0) if section.sample_weight else np.ones(len(rows))
        return {"label": labels, "known_at": dated, "weight": weights}


@dataclass(frozen=True, eq=False)
class Tables:
    session: Any
    target: str
    spellings: dict[str, Spelling]
    frames: dict[str, DataFrame]
    sizes: dict[str, int]
    now: float
    head: Network  # the first rows, as they are read on one machine
    whole: "Tables | None" = None  # if these are cut at a date. The frames then keep their later rows, without labels.

    @property
    def id_dtype(self) -> pl.DataType:
        return self.head.ids.dtype

    @property
    def label_dtype(self) -> pl.DataType:
        return self.head.recorded.classes.dtype

    def until(self, moment: float) -> "Tables":
        now = min(moment, self.now) if self.whole else moment
        sizes = {name: frame.where(sql.col("time") <= now).count() for name, frame in self.frames.items()}
        if not sizes[self.target]:
            raise InputError("No node existed by that date.")
        hidden = {name: sql.when(sql.col("known_at") <= now, sql.col(name)) for name in ("label", "known_at")}
        frames = self.frames | {self.target: self.frames[self.target].withColumns(hidden)}
        return replace(self, frames=frames, sizes=sizes, now=now, whole=self.whole or self)

    @property
    def spelling(self) -> Spelling:
        return self.spellings[self.target]


_unused: deque[DataFrame] = deque()


def kept(frame: DataFrame, owner: object) -> DataFrame:
    """Cached until the next use after `owner` has gone. A finaliser itself might interrupt a call to Spark."""
    while _unused:
        with suppress(Exception):  # its session may have been stopped
            _unused.popleft().unpersist()
    weakref.finalize(owner, _unused.append, frame)
    return frame.persist()


def tables_of(network: Network) -> Tables:
    assert network.on_spark
    return _tables(network.on_spark)


@cached_on(lambda on_spark: on_spark, 1)
def _tables(on_spark: OnSpark) -> Tables:
    """Checks every row, and keeps the result on the executors."""
    if cut := on_spark.cut:
        whole = _tables(cut.whole)
        return whole.until(cut.moment(whole.head))
    schema, session = on_spark.schema, on_spark.session
    sources = {name: _opened(session, schema.sections[name], source) for name, source in schema.sources.items()}
    entries = {name: schema.sections[name].as_dict() | {"file": source.head} for name, source in sources.items()}
    head = Network.from_schema(entries, label_delay=schema.label_delay)
    assert head.database
    in_steps, spellings, frames = head.database.in_steps, {}, {}
    for name, section in head.database.schema.items():
        section = replace(section, options=replace(section.options, time_unit="seconds")) if in_steps else section
        spellings[name] = Spelling(name, section, head.nodes.label_delay, in_steps)
        frame = sources[name].checked(spellings[name])
        frames[name] = kept(frame.withColumn("arrival", sql.monotonically_increasing_id()), on_spark)
    totals = {name: frame.agg(sql.count("*"), sql.max("time")).collect()[0] for name, frame in frames.items()}
    for name in (name for name, spelling in spellings.items() if spelling.section.id):
        for id_, _ in frames[name].groupBy("k0").count().where("count > 1").head(1):
            raise InputError(f"{name}: the id {shown(id_)} is repeated. Each row needs an id of its own.")
    sizes = {name: size for name, (size, _) in totals.items()}
    return Tables(session, schema.target, spellings, frames, sizes, totals[schema.target][1], head)


class _Source(NamedTuple):
    head: Any  # the first rows, for a local reader
    checked: Callable[[Spelling], DataFrame]


def _opened(session: Any, section: Section, source: Any) -> _Source:
    if isinstance(source, SparkTable):
        names = [*filter(None, (getattr(section, role) for role in ROLES)), *section.ties, *section.attributes]
        positions = {name: find_extra(source, [name], {}, False)[EXTRA + name] for name in names}
        frame = source.select({f"c{number}": position for number, position in enumerate(positions.values())})
        return _Source(
            from_arrow(frame.limit(HEAD_ROWS).toArrow().rename_columns(list(positions))),
            lambda spelling: frame.mapInArrow(partial(_check_chunks, spelling, list(positions)), spelling.schema),
        )
    if isinstance(source, str | os.PathLike) and is_parquet(path := Path(source).expanduser()):
        whole = open_parquet(path)
        shares = session.range(count := max(-(-whole.stop // BATCH_ROWS), 1), numPartitions=count)
        return _Source(
            whole.between(0, HEAD_ROWS).table(),
            lambda spelling: shares.mapInArrow(partial(_check_shares, spelling, whole), spelling.schema),
        )
    # Any other source can only be read from end to end, which the driver does.
    return _Source(
        source, lambda spelling: session.createDataFrame(as_arrow(spelling.checked(source)), spelling.schema)
    )


def _check_chunks(spelling: Spelling, names: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for chunk in chunks(batches):
        try:
            yield from as_arrow(
                spelling.checked(chunk.rename(dict(zip(chunk.columns, names, strict=True))))
            ).to_batches()
        except InputError as error:  # a frame's rows have no numbers
            raise InputError(re.sub(r", row \d+:", ":", str(error), count=1)) from None


def _check_shares(spelling: Spelling, whole: Parquet, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for share in (share for batch in batches for share in batch["id"].to_pylist()):
        rows = whole.between(share * BATCH_ROWS, (share + 1) * BATCH_ROWS).table()
        yield from as_arrow(spelling.checked(rows)).to_batches(CHUNK_ROWS)


def chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pl.DataFrame]:
    """Spark's small batches, joined up."""
    waiting: list[pa.RecordBatch] = []
    for batch in chain(batches, [None]):
        waiting += [] if batch is None else [batch]
        if sum(map(len, waiting)) >= (1 if batch is None else CHUNK_ROWS):
            yield from_arrow(pa.Table.from_batches(waiting)).rechunk()
            waiting = []


def as_arrow(frame: pl.DataFrame) -> pa.Table:
    """In the types that Spark takes, whose offsets have 32 bits."""
    table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    small = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
    small |= {pa.large_list(kind): pa.list_(small.get(kind, kind)) for kind in (*small, pa.float32(), pa.float64())}
    return table.cast(pa.schema((field.name, small.get(field.type, field.type)) for field in table.schema))
