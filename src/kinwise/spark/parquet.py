"""A Parquet table at a URL, read by Spark under the rules of the local reader."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

import polars as pl
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession, functions
from pyspark.sql.types import LongType, StringType, StructField, StructType

from kinwise.errors import InputError
from kinwise.tables.parquet import TABLE_LOGS, partition_keys


def read_parquet(session: SparkSession, url: str) -> DataFrame:
    """With the columns of every part, and with partition values as they are spelt: Spark would read `007` as 7."""
    merged = session.read.option("mergeSchema", True).parquet(url)
    folders = {unquote(file).rpartition("/")[0] for file in merged.inputFiles()}
    _refuse_versioned_table(session, folders)
    keys = partition_keys(folder.split("/") for folder in folders).schema
    spelt = {name: StructField(name, LongType() if keys[name] == pl.Int64 else StringType()) for name in keys}
    stored = session.read.parquet(_literal(unquote(merged.inputFiles()[0]))).columns if spelt else []
    fields = [field if field.name in stored else spelt.get(field.name, field) for field in merged.schema]
    return session.read.schema(StructType(fields)).parquet(url)


def require_in_every_part(frame: DataFrame, columns: Iterable[int], name: str) -> None:
    """Spark reads a column that a part lacks as empty, and a row without a time would pass every date."""
    if len(frame.inputFiles()) < 2:
        return
    headings = [frame.columns[position] for position in columns]
    counts = [functions.count(frame[f"`{heading.replace('`', '``')}`"]) for heading in headings]
    by_part = frame.groupBy("_metadata.file_path").agg(functions.array(*counts).alias("counts"))
    for file, filled in by_part.where(functions.array_contains("counts", 0)).toLocalIterator():
        path = unquote(file)
        present = {*frame.sparkSession.read.parquet(_literal(path)).columns, *partition_keys([path.split("/")]).columns}
        for heading in (heading for heading, count in zip(headings, filled, strict=True) if not count):
            if heading not in present:
                raise InputError(f"Cannot read {name}: its part {path} lacks the column {heading!r} that others have.")


def _refuse_versioned_table(session: SparkSession, folders: set[str]) -> None:
    above = {folder[: slash.start()] for folder in folders for slash in re.finditer(r"(?<![:/])/|$", folder)}
    # A partition is never a table's root, and there may be thousands.
    for root in sorted(folder for folder in above if "=" not in folder.rpartition("/")[2]):
        marks = TABLE_LOGS | ({"metadata/*.metadata.json": "Iceberg"} if f"{root}/data" in above else {})
        for name in (name for mark, name in marks.items() if _exists(session, f"{_literal(root)}/{mark}")):
            raise InputError(
                f"It belongs to the {name} table {root}, whose files hold deleted rows too. "
                f"Read it with spark.read.format({name.lower()!r}), and give the DataFrame."
            )


def _exists(session: SparkSession, pattern: str) -> bool:
    try:
        session.read.format("binaryFile").load(pattern).inputFiles()
    except AnalysisException:
        return False
    except Exception as error:  # a user may read a table and not the folders above it
        if not re.search("AccessDenied|AccessControl|Forbidden", str(error)):
            raise
        return False
    return True


def _literal(path: str) -> str:
    """Spark reads every path as a glob."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)
