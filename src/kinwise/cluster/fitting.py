"""Fits on a sample of the rows, whose features come from all the rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import functions as sql

from kinwise.cluster.census import census
from kinwise.cluster.features import features
from kinwise.cluster.tables import Tables, tables_of
from kinwise.errors import InputError
from kinwise.graph.labels import Labels
from kinwise.history import fitting, planning
from kinwise.history.plan import Plan
from kinwise.limits import MOST_CLASSES
from kinwise.network import Network
from kinwise.schema.database import Database
from kinwise.schema.placeholders import placeholders
from kinwise.serving.networks import checked_entry
from kinwise.spark.jobs import plain_errors
from kinwise.tables.arrow import from_arrow
from kinwise.tables.raw import as_given

# Tables up to this size come whole, and so get the model that a local run fits.
UNIFORM_ROWS = 150_000
LABELLED_ROWS = fitting.MOST_POOL  # shared among the classes
HASHES = 2**63


class Sample(NamedTuple):
    """The rows with the least hashes, and further settled rows of the rarer classes, whose weights say so."""

    network: Network
    is_uniform: np.ndarray
    tables: Tables


@plain_errors()
def sample_of(whole: Network) -> Sample:
    tables = tables_of(whole)
    spelling, frames = tables.spelling, dict(tables.frames)
    shares = {name: min(UNIFORM_ROWS / max(size, 1), 1.0) for name, size in tables.sizes.items()}
    uniform = shares[tables.target]
    is_settled = (sql.col("known_at") <= tables.now) & (sql.col("time") + (spelling.label_delay or 0) <= tables.now)
    label = sql.col("label") if spelling.label_type == "class" else sql.lit("")
    sizes: dict[str, int] = dict(
        frames[tables.target].where(is_settled).groupBy(label).count().limit(MOST_CLASSES + 1).collect()
    )
    of_class = [sql.lit(x) for name, size in sizes.items() for x in (name, min(LABELLED_ROWS / len(sizes) / size, 1.0))]
    share = sql.when(is_settled, sql.try_element_at(sql.create_map(*of_class), label)) if sizes else sql.lit(0.0)
    schema = {}
    for name, frame in frames.items():
        # A small table keeps its later rows, so that the cut below also drops the undated rows that they date.
        if tables.whole and tables.whole.sizes[name] > UNIFORM_ROWS:
            frame = frame.where(sql.col("time") <= tables.now)
        frame = frame.withColumn(
            "share", sql.greatest(share if name == tables.target else sql.lit(0.0), sql.lit(shares[name]))
        )
        rows = from_arrow(frame.where(sql.col("row") / float(HASHES) <= sql.col("share")).toArrow())
        schema[name] = _entry(tables, name, rows)
    network = Network.from_schema(schema).until(tables.now)
    return Sample(network, _rows_of(network) / HASHES <= uniform, tables)


def _entry(tables: Tables, name: str, rows: pl.DataFrame) -> dict[str, Any]:
    """A section of a schema, with these rows under the user's column names."""
    spelling = tables.spellings[name]
    section = spelling.section
    columns = {column: rows[held] for column, held in spelling.attributes.items()}
    columns = {
        key: values.cast(pl.Categorical) if values.dtype == pl.String else values for key, values in columns.items()
    }
    keys = filter(None, (section.id, *section.ties))
    columns |= {column: rows[held] for column, held in zip(keys, spelling.keys.values(), strict=True)}
    columns |= {section.time: rows["time"]} if section.time else {}
    if name == tables.target:
        labels = rows["label"]
        if tables.label_dtype == pl.Boolean:
            labels = labels == "True"
        elif spelling.label_type == "class":
            labels = as_given(labels, tables.label_dtype)
        is_weighted = bool(section.sample_weight) or (rows["share"] < 1).any()
        section = replace(section, label_time=":known", sample_weight=":weight" if is_weighted else None)
        columns |= {str(section.id): rows["id"], str(section.label): labels, ":known": rows["known_at"]}
        columns[":weight"] = rows["weight"] / rows["share"]
    delay = spelling.label_delay if name == tables.target else None
    return checked_entry(section, delay, spelling.in_steps) | {"file": pl.DataFrame(columns)}


def _rows_of(network: Network) -> np.ndarray:
    return (network.nodes.keys >> np.uint64(1)).view(np.int64)


@plain_errors()
def fit(sample: Sample, labels: Labels, classes: pl.Series, sought: int, seed: int) -> fitting.Fitted:
    """`labels` are the sample's, in the order of `classes`."""
    network, tables, names = sample.network, sample.tables, [str(name) for name in classes]
    assert network.database
    ordinary = labels.hiding(~sample.is_uniform)
    outline = planning.outline(network.database, ordinary)
    layouts = {
        name: replace(layout, hub_rows=_hub_rows(tables, network.database, name))
        for name, layout in outline.layouts.items()
    }
    outline = replace(
        outline, layouts=layouts, readings=[reading for reading in outline.readings if not reading.through]
    )

    def columns(plan: Plan, nodes: np.ndarray) -> np.ndarray:
        rows = _rows_of(network)[nodes]  # they ascend, as the nodes do
        found = features(tables, plan, names, rows, _packed, "key long, x array<float>").toArrow()
        x = found["x"].combine_chunks().flatten().to_numpy().reshape(len(found), len(plan.ids))
        order = found["key"].to_numpy().argsort()
        return x[order[found["key"].to_numpy()[order].searchsorted(rows)]]

    spacing = columns(outline, np.arange(min(len(network), planning.SAMPLE_ROWS)))
    plan = planning.complete(outline, spacing, ordinary.hiding(~network.settled), sought, False)
    if not plan.ids:
        raise InputError("No two rows share an id, and there are no attributes, so there is nothing to learn from.")
    nodes, weights = fitting.sampled(network, labels, np.flatnonzero(network.settled), plan, seed)
    return fitting.fit_sample(network, labels, plan, fitting.Sample(nodes, weights, columns(plan, nodes)), seed)


def _packed(rows: pl.DataFrame, x: np.ndarray) -> pl.DataFrame:
    return rows.select("key", x=pl.Series(x).cast(pl.List(pl.Float32)))


def _hub_rows(tables: Tables, sample: Database, table: str) -> dict[str, float]:
    """From the sizes of all the entities, which a sample would understate. It does show the placeholders."""
    if not (keys := sample.tables[table].ties):
        return {}
    known, scale = placeholders(sample) if len(keys) > 2 else {}, 1 / min(UNIFORM_ROWS / max(tables.sizes[table], 1), 1)
    sizes = census(tables, table, planning.HUB_ROWS).where("size > 0").groupBy("column", "size")
    counts = from_arrow(sizes.agg(sql.sum("count").alias("count")).toArrow()).sort("size")
    limits = {}
    for key in keys:
        own = counts.filter(column=tables.spellings[table].keys[key])
        place = int(planning.HUB_QUANTILE * (int(own["count"].sum()) - 1))
        usual = own["size"][int((own["count"].cum_sum() <= place).sum())] if len(own) else 0
        large = [int(scale * (keys[key].codes == code).sum()) for code in known.get(keys[key].space, ())]
        limits[key] = planning.hub_limit(usual, large)
    return limits
