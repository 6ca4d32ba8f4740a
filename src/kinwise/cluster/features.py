"""Point-in-time features in two shuffles: one by entity, where the sweep runs, and one back by row."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as sql

from kinwise.caching import cached_on
from kinwise.cluster import workers
from kinwise.cluster.census import cells, census, entity, measured
from kinwise.cluster.shuffling import BLOCK, shuffled
from kinwise.cluster.tables import Tables
from kinwise.cluster.workers import Job, Stream
from kinwise.errors import InputError
from kinwise.history.logs import OWN
from kinwise.history.plan import Plan
from kinwise.history.planning import HUB_ROWS

# Where most rows are asked, so are most entities, and a filter would only cost a pass.
MOST_SHARE_FOR_FILTER, MOST_FILTER_BYTES = 0.5, 1 << 23

Dating = tuple[tuple[str, str, "Dating"], ...]  # the keys that date a table, each with its parent and what dates that


def features(
    tables: Tables,
    plan: Plan,
    classes: list[str],
    asked: np.ndarray | Column,
    finish: Callable[[pl.DataFrame, np.ndarray], pl.DataFrame],
    schema: str,
) -> DataFrame:
    """What `finish` makes of each batch of the asked rows and their features.

    `asked` has their `row` hashes, or is true for them. No row after now is among them.
    """
    _require_columns(tables, plan)
    frames = {name: _dated(tables, name, _dating(plan, name)) for name in plan.layouts}
    frames = {name: frame.where(sql.col("time") <= tables.now) for name, frame in frames.items()}
    job = Job(plan, tables.spellings, tables.sizes, classes)
    own, tied = (
        _with_asked(tables, frame, asked) for frame in (frames[plan.target], _with_latest_ties(tables, plan, frames))
    )
    count = len(asked) if isinstance(asked, np.ndarray) else own.where("asked").count()
    if job.questions and count < MOST_SHARE_FOR_FILTER * tables.sizes[plan.target]:
        job = replace(job, wanted=_wanted(job, tied.where("asked"), count))
    sources: dict[tuple[str, str | None], list[Stream]] = {}
    for stream in job.streams:
        sources.setdefault((stream.table, None if stream.labels_of == OWN else stream.labels_of), []).append(stream)
    dealt = []
    for (name, labels_of), streams in sources.items():
        frame = tied if name == plan.target else frames[name]
        if labels_of:
            labels = frames[plan.target].select(sql.col("k0").alias("owner"), "label", "known_at")
            frame = frame.join(labels, sql.col(tables.spellings[name].keys[labels_of]) == sql.col("owner"))
        else:
            frame = _with_lookups(tables, plan, name, _with_hubs(tables, plan, name, frame), frames)
        dealt.append(frame.drop("id", "weight", "arrival").mapInArrow(partial(workers.deal, job, streams), BLOCK))

    rows = own.where("asked").select("row", "time", "arrival", "id", *tables.spelling.attributes.values())
    parts = rows.mapInArrow(partial(workers.own_parts, job), f"{BLOCK}, id string")
    if dealt:
        answers = shuffled(_union(dealt), job.tasks).mapInArrow(partial(workers.sweep, job), BLOCK)
        parts = parts.unionByName(answers, allowMissingColumns=True)
    return shuffled(parts, job.tasks).mapInArrow(partial(workers.assemble, job, finish), schema)


def _with_asked(tables: Tables, rows: DataFrame, asked: np.ndarray | Column) -> DataFrame:
    if not isinstance(asked, np.ndarray):
        return rows.withColumn("asked", asked)
    listed = tables.session.createDataFrame(pa.table({"row": np.unique(asked)})).withColumn("asked", sql.lit(True))
    return rows.join(sql.broadcast(listed), "row", "left").fillna(False, "asked")


def _wanted(job: Job, rows: DataFrame, count: int) -> bytes:
    """The filter for these asked rows, of a bounded size. One that is too full only lets more entities through."""
    if not count:
        return bytes(1)
    size = min(1 << (count * len(job.questions)).bit_length(), MOST_FILTER_BYTES)
    bits = rows.mapInArrow(partial(workers.wanted_bits, job, size), "data binary").repartition(1)
    return bytes(bits.mapInArrow(partial(workers.bloom_filter, size), "data binary").collect()[0][0])


def _union(frames: list[DataFrame]) -> DataFrame:
    return reduce(lambda one, other: one.union(other), frames)


def _require_columns(tables: Tables, plan: Plan) -> None:
    if tables.target != plan.target:
        raise InputError(f"The model was fitted to predict the table {plan.target!r}, not {tables.target!r}.")
    for name, layout in plan.layouts.items():
        if (spelling := tables.spellings.get(name)) is None:
            raise InputError(f"The model was fitted with the table {name!r}. Name it in the schema too.")
        used = {*layout.keys, *(attribute.name for attribute in layout.attributes)}
        for column in sorted(used - {*spelling.keys, *spelling.attributes}) + ["time"] * (
            layout.dated and not spelling.section.time
        ):
            raise InputError(f"The model was fitted with the column {column!r} of {name}. Name it here too.")


def _dating(plan: Plan, table: str) -> Dating:
    layout = plan.layouts[table]
    keys = *plan.owners_of(table), *layout.dated_by
    return tuple((key, layout.keys[key], _dating(plan, layout.keys[key])) for key in keys)


@cached_on(lambda tables: tables, 64)
def _dated(tables: Tables, table: str, dating: Dating) -> DataFrame:
    """A row with no time exists from when its parents do, as in `History`."""
    frame, columns = tables.frames[table], tables.spellings[table].keys
    for key, parent, above in dating:
        theirs = _dated(tables, parent, above).select(sql.col("k0").alias("owner"), sql.col("time").alias("owned"))
        frame = frame.join(theirs, sql.col(columns[key]) == sql.col("owner"), "left")
        if parent == tables.target:
            frame = frame.where(sql.col(columns[key]).isNull() | sql.col("owner").isNotNull())
        frame = frame.withColumn("time", sql.greatest("time", "owned")).drop("owner", "owned")
    for key, _, _ in dating:
        frame = frame.where(sql.col(columns[key]).isNull() | (sql.col("time") > -math.inf))
    return frame


def _with_lookups(tables: Tables, plan: Plan, table: str, frame: DataFrame, frames: dict[str, DataFrame]) -> DataFrame:
    """With a column `l0`, `l1`, ... for each attribute that the table's rows take from their parents."""
    layout = plan.layouts[table]
    for key in layout.lookup_keys:
        parent = plan.layouts[layout.keys[key]]
        held = tables.spellings[parent.name].attributes
        columns = (
            sql.col(held[parent.attributes[lookup.column].name]).alias(f"l{number}")
            for number, lookup in enumerate(layout.lookups)
            if lookup.key == key
        )
        theirs = frames[parent.name].select(sql.col("k0").alias("parent"), sql.col("time").alias("since"), *columns)
        is_named = sql.col(tables.spellings[table].keys[key]) == sql.col("parent")
        frame = frame.join(theirs, is_named & (sql.col("since") <= sql.col("time")), "left").drop("parent", "since")
    return frame


def _with_hubs(tables: Tables, plan: Plan, table: str, frame: DataFrame) -> DataFrame:
    """With a column such as `k1_is_hub` for each paired key that has hubs. A large table has many."""
    layout, columns = plan.layouts[table], tables.spellings[table].keys
    keys = {key for pair in layout.pairs for key in pair if layout.hub_rows[key] < tables.sizes[table]}
    limits = tuple(sorted((columns[key], math.ceil(layout.hub_rows[key])) for key in keys))
    for column, hubs in _hubs(tables, table, _dating(plan, table), limits).items() if limits else ():
        frame = frame.join(hubs, entity(column) == sql.col("entity"), "left")
        is_hub = sql.coalesce(sql.col("time") > sql.col("since"), sql.lit(False))
        frame = frame.withColumn(f"{column}_is_hub", is_hub).drop("entity", "since")
    return frame


@cached_on(lambda tables: tables, 64)
def _hubs(tables: Tables, table: str, dating: Dating, limits: tuple[tuple[str, int], ...]) -> dict[str, DataFrame]:
    """For each column that has hubs, a frame with each `entity` and the time `since` which it is one."""
    most = dict(limits)
    limit = sql.create_map(*(sql.lit(x) for pair in limits for x in pair))[sql.col("column")]
    large = census(tables, table, min(HUB_ROWS, *most.values())).where(sql.col("large.rows") > limit)
    if not (columns := sorted(column for (column,) in large.select("column").distinct().collect())):
        return {}
    found = cells(_dated(tables, table, dating), columns).join(large.select("large.entity"), "entity", "semi")
    found = found.withColumn("place", sql.row_number().over(Window.partitionBy("column", "entity").orderBy("time")))
    # A constant bound lets Spark drop a hub's later rows before the shuffle.
    found = found.where(sql.col("place") <= max(map(most.__getitem__, columns))).where(sql.col("place") == limit)
    # One frame for all the columns, so that their joins share one broadcast.
    return dict.fromkeys(columns, measured(found.select("entity", sql.col("time").alias("since")), tables))


def _with_latest_ties(tables: Tables, plan: Plan, frames: dict[str, DataFrame]) -> DataFrame:
    """The target, with a column `t0`, `t1`, ... for each of the plan's ties that is the latest partner of another."""
    rows, columns = frames[plan.target], dict(tables.spelling.keys)
    for number, tie in ((number, tie) for number, tie in enumerate(plan.ties) if tie.kind == "latest"):
        start, table, key, partner = tie.inputs
        theirs, columns[tie.id] = tables.spellings[table].keys, f"t{number}"
        named = sql.coalesce(theirs[partner], sql.lit(""))
        # Rows of one moment that disagree name no partner.
        moments = frames[table].groupBy(sql.col(theirs[key]).alias("entity"), "time")
        events = moments.agg(sql.when(sql.min(named) == sql.max(named), sql.min(named)).otherwise("").alias("partner"))
        # Queries have no partner, so they sort before the events of their own moment.
        asking = rows.withColumn("entity", sql.col(columns[start]))
        both = asking.unionByName(events.where("entity is not null"), allowMissingColumns=True)
        # Rows with no entity are spread out. To set them aside would read `rows` twice, doubling the plan at each tie.
        by_entity = Window.partitionBy("entity", sql.when(sql.col("entity").isNull(), sql.col("row")))
        earlier = by_entity.orderBy("time", "partner").rowsBetween(Window.unboundedPreceding, 0)
        both = both.withColumn(columns[tie.id], sql.nullif(sql.last("partner", True).over(earlier), sql.lit("")))
        rows = both.where("partner is null").drop("entity", "partner")
    return rows
