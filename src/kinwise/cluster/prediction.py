"""Scores that stay on the executors."""

import os
import shutil
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from kinwise.cluster.features import features
from kinwise.cluster.tables import Tables, kept, tables_of
from kinwise.display import Tabular
from kinwise.errors import InputError
from kinwise.network import Network
from kinwise.scores.scores import require_rows_to_replay, require_unseen
from kinwise.serving.engine import output_columns
from kinwise.spark.jobs import plain_errors
from kinwise.spark.session import as_url
from kinwise.tables import write_table
from kinwise.tables.arrow import from_arrow
from kinwise.tables.output import PARQUET_PARTS, atomic_folder, is_folder

_SPARK_TYPES = {pl.String: "string", pl.Boolean: "boolean", pl.Int64: "long", pl.Float32: "float", pl.Float64: "double"}


@dataclass(frozen=True, eq=False, repr=False)
class SparkPrediction(Tabular):
    """The scores of the rows whose labels are not known by now. It cannot explain them, or write a report."""

    model: Any
    tables: Tables
    replay_from: float | None = None

    def replayed_from(self, date: Any) -> Self:
        """Every row from `date` on, labelled or not, as it would have been scored on arrival."""
        tables, start = self.tables, self.tables.head.moment(date, end=False)
        with plain_errors():
            later = tables.frames[tables.target].where(sql.col("time").between(start, tables.now))
            require_rows_to_replay(not later.isEmpty(), date)
        require_unseen(self.model, tables.head, start, date)
        return replace(self, replay_from=start)

    @cached_property
    def _scores(self) -> DataFrame:
        model, tables = self.model, self.tables
        finish = partial(_scored, model, pl.Int64 if tables.id_dtype.is_integer() else pl.String)
        nothing = pl.DataFrame(schema={"id": pl.String, "arrival": pl.Int64})
        types = finish(nothing, np.empty((0, len(model.history_.plan.ids)), np.float32)).dtypes
        # Spark is given plain names, since those of classes may hold anything.
        schema = ", ".join(f"c{number} {_SPARK_TYPES[type(dtype)]}" for number, dtype in enumerate(types))
        classes = [str(name) for name in model.classes_]
        is_unknown = sql.coalesce(sql.col("known_at") > tables.now, sql.lit(True))
        asked = is_unknown if self.replay_from is None else sql.col("time") >= self.replay_from
        return kept(features(tables, model.history_.plan, classes, asked, finish, schema), self)

    @cached_property
    def _names(self) -> list[str]:
        outputs = self.model.target_.outputs(self.model.target_.base[None].astype(np.float32))
        return ["id", *output_columns(self.model, outputs), "has_evidence"]

    def to_spark(self) -> DataFrame:
        """The table as a DataFrame, in no particular order."""
        with plain_errors():
            return self._scores.drop(self._scores.columns[-1]).toDF(*self._names)

    def to_polars(self) -> pl.DataFrame:
        """The table on the driver, in the order of the user's rows."""
        with plain_errors():
            table = from_arrow(self._scores.toArrow())
        table = (
            table.sort(pl.last()).drop(table.columns[-1]).rename(dict(zip(table.columns, self._names, strict=False)))
        )
        if self.model.label_type == "class":
            table = table.cast({"predicted": self.model.classes_.dtype})
        return table.cast({"id": self.tables.id_dtype})

    def write(self, path: Any) -> None:
        """The executors write a new URL, or a folder that they all see, as Parquet. The driver writes a single file."""
        with plain_errors():
            if url := as_url(path):
                self.to_spark().write.parquet(url)
            elif path is not None and is_folder(path):
                with atomic_folder(path, PARQUET_PARTS) as draft:
                    self.to_spark().write.parquet(f"file://{(written := draft / 'spark')}")
                    for number, part in enumerate(sorted(written.glob("part-*.parquet"))):
                        part.rename(draft / f"part-{number:05}.parquet")
                    if not any(draft.glob("part-*")):
                        raise InputError(f"The executors cannot see {os.fspath(path)}. Write to a URL that all share.")
                    shutil.rmtree(written)
            else:
                write_table(self.to_polars(), path)

    def figures(self) -> dict[str, Any]:
        """The figures behind `summary`."""
        with plain_errors():
            scores = self.to_spark()
            ((predicted, unreached),) = scores.agg(sql.count("*"), sql.count_if(~sql.col("has_evidence"))).collect()
        own = {"model": self.model.name, "predicted": predicted, "without_evidence": unreached}
        return (
            {"nodes": self.tables.sizes[self.tables.target], "rows_per_table": self.tables.sizes}
            | own
            | self.model.trust_.figures()
        )

    def summary(self) -> str:
        """How far to trust the prediction, in a few sentences."""
        figures = self.figures()
        verb = "Predicted" if self.replay_from is None else "Replayed"
        lines = [f"{verb} {figures['predicted']:,} of {figures['nodes']:,} rows with {self.model.name}, on Spark."]
        lines.append("Each row is scored from the rows and labels that came before it.")
        for name, spelling in self.tables.spellings.items():
            is_bridge = self.tables.target in spelling.section.refers.values() and len(spelling.section.ties) > 1
            if is_bridge and name != self.tables.target:
                lines.append(f"Left out, as they do not split by entity: the histories of what {name} ties a row to.")
        return "\n  ".join([*lines, str(self.model.trust_)])

    def __repr__(self) -> str:
        return self.summary()


def predict(model: Any, network: Network) -> SparkPrediction:
    with plain_errors():
        tables = tables_of(network)
    if tables.spelling.label_type != model.label_type:
        raise InputError(f"The model was fitted with --label-type {model.label_type}. Read this network so too.")
    return SparkPrediction(model, tables)


def _scored(model: Any, id_dtype: Any, rows: pl.DataFrame, x: np.ndarray) -> pl.DataFrame:
    outputs, has_evidence = model.history_.outputs(x)
    columns = {"id": rows["id"].cast(id_dtype), **output_columns(model, outputs), "has_evidence": has_evidence}
    table = pl.DataFrame(columns | {"arrival": rows["arrival"]})
    table = table.with_columns(pl.selectors.integer().cast(pl.Int64))
    return table.rename({name: f"c{number}" for number, name in enumerate(table.columns)})
