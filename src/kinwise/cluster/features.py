"""Point-in-time features in two shuffles: one by entity, where the sweep runs, and one back by row."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
import polars as pl
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from kinwise.caching import cached_on
from kinwise.cluster import workers
from kinwise.cluster.tables import Tables
from kinwise.cluster.workers import ITEM, Job, Stream, inherited_from
from kinwise.errors import InputError
from kinwise.history.logs import OWN
from kinwise.history.plan import Plan
from kinwise.tables.arrow import from_arrow

ITEMS_PER_TASK = 1_000_000


def features(
    tables: Tables,
    plan: Plan,
    classes: list[str],
    asked: np.ndarray | float,
    finish: Callable[[pl.DataFrame, np.ndarray], pl.DataFrame],
    schema: str,
) -> DataFrame:
    """What `finish` makes of each batch of the asked rows and their features."""
    _require_columns(tables, plan)
    frames = {name: _dated(tables, name, tuple(inherited_from(plan, name))) for name in plan.layouts}
    hubs: dict[tuple[str, str], pl.DataFrame] = {}
    for name, layout in plan.layouts.items():
        limits = tuple((key, layout.hub_rows[key]) for key in sorted({key for pair in layout.pairs for key in pair}))
        hubs |= _hubs(tables, name, tuple(inherited_from(plan, name)), limits) if limits else {}
    job, with_ties = Job(plan, tables.spellings, classes, hubs, asked), _with_latest_ties(tables, plan, frames)

    sources: dict[tuple[str, str | None], list[Stream]] = {}
    for stream in job.streams:
        sources.setdefault((stream.table, None if stream.labels_of == OWN else stream.labels_of), []).append(stream)
    dealt = []
    for (name, labels_of), streams in sources.items():
        frame = with_ties if name == plan.target else frames[name]
        if labels_of:
            labels = frames[plan.target].select(sql.col("k0").alias("owner"), "label", "known_at")
            frame = frame.join(labels, sql.col(tables.spellings[name].keys[labels_of]) == sql.col("owner"))
        dealt.append(frame.mapInArrow(partial(workers.deal, job, streams), ITEM))
    tasks = max(math.ceil(sum(tables.sizes[stream.table] for stream in job.streams) / ITEMS_PER_TASK), 2)

    def by_key(items: DataFrame) -> DataFrame:
        return items.repartition(tasks, "key").sortWithinPartitions("key", "time")

    parts = frames[plan.target].mapInArrow(partial(workers.own_parts, job), f"{ITEM}, id string")
    if dealt:
        answers = by_key(_union(dealt)).mapInArrow(partial(workers.sweep, job), ITEM)
        parts = parts.unionByName(answers, allowMissingColumns=True)
    return by_key(parts).mapInArrow(partial(workers.assemble, job, finish), schema)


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


@cached_on(lambda tables: tables, 64)
def _dated(tables: Tables, table: str, owners: tuple[str, ...]) -> DataFrame:
    """A row with no time exists from when the target rows that these keys name do."""
    frame = tables.frames[table]
    for column in (sql.col(tables.spellings[table].keys[key]) for key in owners):
        theirs = tables.frames[tables.target].select(sql.col("k0").alias("owner"), sql.col("time").alias("owned"))
        frame = frame.join(theirs, column == sql.col("owner"), "left").where(
            column.isNull() | sql.col("owner").isNotNull()
        )
        frame = frame.withColumn("time", sql.greatest("time", "owned")).drop("owner", "owned")
    return frame


def by_entity(frame: DataFrame, columns: list[str]) -> DataFrame:
    """`number` (a place in `columns`), `id` and `time`, for each cell of these that is not empty."""
    cells = frame.select(sql.posexplode(sql.array(*columns)).alias("number", "id"), "time")
    return cells.where(sql.col("id").isNotNull())


@cached_on(lambda tables: tables, 64)
def _hubs(
    tables: Tables, table: str, owners: tuple[str, ...], limits: tuple[tuple[str, float], ...]
) -> dict[tuple[str, str], pl.DataFrame]:
    """Few entities are hubs, so they come to the driver."""
    cells = by_entity(_dated(tables, table, owners), [tables.spellings[table].keys[key] for key, _ in limits])
    limit = sql.get(sql.array(*(sql.lit(math.ceil(rows)) for _, rows in limits)), sql.col("number"))
    large = cells.groupBy("number", "id").count().where(sql.col("count") > limit).drop("count")
    place = sql.row_number().over(Window.partitionBy("number", "id").orderBy("time"))
    found = (
        cells.join(sql.broadcast(large), ["number", "id"]).withColumn("place", place).where(sql.col("place") == limit)
    )
    hubs = from_arrow(found.select("number", "id", sql.col("time").alias("since")).toArrow())
    return {(table, key): hubs.filter(number=number) for number, (key, _) in enumerate(limits)}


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
        both = asking.where("entity is not null").unionByName(
            events.where("entity is not null"), allowMissingColumns=True
        )
        earlier = Window.partitionBy("entity").orderBy("time", "partner").rowsBetween(Window.unboundedPreceding, 0)
        both = both.withColumn(columns[tie.id], sql.nullif(sql.last("partner", True).over(earlier), sql.lit("")))
        rows = both.where("partner is null").unionByName(asking.where("entity is null"), allowMissingColumns=True)
        rows = rows.drop("entity", "partner")
    return rows
