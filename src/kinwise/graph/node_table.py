"""The nodes table: its rows in node order, and the columns that are asked for after the network was read."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.tables import Columns, ReadOptions, check_batch
from kinwise.tables.attributes import check_attribute
from kinwise.tables.raw import EXTRA, Cells, RawTable
from kinwise.tables.read import open_table, whole_columns
from kinwise.tables.roles import NODES, find_columns, find_extra


@dataclass(frozen=True, eq=False)
class NodeSource:
    source: Any
    columns: Columns
    options: ReadOptions

    def opened(self) -> tuple[RawTable, dict[str, int], ReadOptions]:
        """The table, the position of each role in it, and how it is spelt."""
        raw, options = open_table(self.source, NODES, self.columns, self.options)
        return raw, find_columns(raw, NODES, self.columns), options

    def read(self, *names: str, as_attributes: bool = False) -> pl.DataFrame:
        """`row`, `id`, and these columns with `EXTRA` before their names."""
        raw, roles, options = self.opened()
        extra = find_extra(raw, names, roles, as_attributes)
        rows = check_batch(whole_columns(raw, {"id": roles["id"]} | extra), raw.name, options)
        return rows.with_columns(check_attribute(Cells(rows[name], rows["row"], raw.name), options) for name in extra)


def source_for_later(source: Any, columns: Columns, options: ReadOptions) -> NodeSource | None:
    """None for a pipe, which would be found empty or be waited on for ever."""
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser().absolute()
        if not (source.is_file() or source.is_dir()):
            return None
    return None if source is None else NodeSource(source, columns, options)


def one_row_per_node(rows: pl.DataFrame, node: np.ndarray, size: int, table: str) -> pl.DataFrame:
    """Put the rows of a nodes table in node order, with nulls for nodes that it lacks. Repeated rows must agree."""
    place = np.full(size, -1)
    place[node] = np.arange(len(node))
    values = rows.drop("row", "id")
    if np.count_nonzero(place >= 0) < len(node):
        rows = rows.with_columns(node=node)
        for column in values.columns:
            _check_agreement(rows, column, table)
        values = rows.select(pl.col(values.columns).first(ignore_nulls=True).over("node"))
    return values.select(pl.all().gather(pl.Series(place).set(pl.Series(place < 0), None)))


def _check_agreement(rows: pl.DataFrame, column: str, table: str) -> None:
    given = rows.drop_nulls(column).with_columns(pl.col("row", column).first().over("node").name.prefix("first "))
    advice = ", or pass --label-type set if a node may have several" * (column == "label")
    for clash in given.filter(pl.col(column) != pl.col(f"first {column}")).head(1).iter_rows(named=True):
        raise InputError(
            f"{table}, row {clash['row']}: id {clash['id']!r} has {column.removeprefix(EXTRA)} {clash[column]!r}, "
            f"but row {clash['first row']} gives it {clash[f'first {column}']!r}. Keep one{advice}."
        )
