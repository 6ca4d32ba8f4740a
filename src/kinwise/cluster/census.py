"""How many rows each entity has, which takes one shuffle for a table."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from kinwise.caching import cached_on
from kinwise.cluster.tables import Tables, kept


def entity(column: str) -> Column:
    """A hash of a key's cell and its column, since Spark groups numbers faster than text."""
    return sql.when(sql.col(column).isNotNull(), sql.xxhash64(sql.lit(column), column))


def cells(frame: DataFrame, columns: list[str]) -> DataFrame:
    """`column`, `entity` and `time`, for each cell of these that is not empty."""
    named = [sql.struct(sql.lit(column).alias("column"), entity(column).alias("entity")) for column in columns]
    return frame.select(sql.inline(sql.array(*named)), "time").where("entity is not null")


@cached_on(lambda tables: tables, 64)
def census(tables: Tables, table: str, least: int) -> DataFrame:
    """The `count` of the entities of each `column` that have each `size` by now.

    One that ever has more than `least` rows is listed alone, with its `entity` and `rows` under `large`.
    """
    spelling = tables.spellings[table]
    entities = cells(tables.frames[table], [*spelling.keys.values()][bool(spelling.section.id) :])
    sizes = entities.groupBy("column", "entity").agg(
        sql.count("*").alias("rows"), sql.count_if(sql.col("time") <= tables.now).alias("size")
    )
    large = sql.when(sql.col("rows") > least, sql.struct("entity", "rows")).alias("large")
    return measured(sizes.groupBy("column", "size", large).count(), tables)


def measured(small: DataFrame, tables: Tables) -> DataFrame:
    """Cached at once. Spark then knows its size, and broadcasts it for a join unless it is large."""
    small = kept(small.repartition(1), tables)
    small.count()
    return small
