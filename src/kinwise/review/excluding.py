"""The nodes that were reviewed already."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.explanation.results import Listing
from kinwise.network import Network
from kinwise.tables import Columns
from kinwise.tables.raw import RawTable
from kinwise.tables.read import open_table, whole_columns
from kinwise.tables.roles import NODES, find_columns, has_column


def not_excluded(network: Network, exclude: Any) -> tuple[np.ndarray, int]:
    """A mask over the nodes, and how many of the excluded ids the network lacks."""
    is_open = np.ones(len(network), bool)
    found = network.locate(excluded_ids(exclude, network), strict=False)
    is_open[found[found >= 0]] = False
    return is_open, int((found < 0).sum())


def excluded_ids(exclude: Any, network: Network) -> list[Any]:
    """From a file, a table or an earlier result, or from a list of those and of ids. In a list, text is an id."""
    if exclude is None:
        return []
    if isinstance(exclude, Listing):
        exclude = getattr(exclude, "members", exclude.table)
    if isinstance(exclude, str) or _holds_ids(exclude):
        return _ids_in(exclude, network).to_list()
    if not isinstance(exclude, Iterable):
        raise InputError(f"exclude takes a list of ids, or a table or file with an id column, not {exclude!r}.")
    return [id_ for item in exclude for id_ in (excluded_ids(item, network) if _holds_ids(item) else [item])]


def _holds_ids(item: Any) -> bool:
    return isinstance(item, os.PathLike | Listing) or hasattr(item, "columns")


def _ids_in(source: Any, network: Network) -> pl.Series:
    """From a bare list, or from a column that is called `id` or named like the network's own ids."""
    columns, options = Columns(), replace(network.nodes.options, delimiter=None, header=None, sheet=None)
    raw, _ = open_table(source, NODES, columns, options)
    own = network.nodes.columns.id
    first_cells = raw.headings if raw.has_header else [*raw.headings, *(raw.sample or [[]])[0]]
    if own is not None and not has_column(raw.headings, "id") and has_column(first_cells, str(own)):
        raw, _ = open_table(source, NODES, columns := Columns(id=own), options)
    if {"members", "to_review"} <= set(raw.headings):
        return _ring_members(raw)
    return whole_columns(raw, {"id": find_columns(raw, NODES, columns)["id"]})["id"].drop_nulls()


def _ring_members(raw: RawTable) -> pl.Series:
    """A queue of rings, whose `id` column names only one member of each."""
    rings = whole_columns(raw, {name: raw.headings.index(name) for name in ("members", "to_review")})
    members = rings["members"].cast(pl.String).str.split(", ")
    if (members.list.len() != rings["to_review"].cast(pl.Float64, strict=False)).any():
        raise InputError(f"{raw.name} does not spell out every ring's members. Exclude the file that --members writes.")
    return members.explode().drop_nulls()


def not_found(count: int) -> list[str]:
    """A sentence about excluded ids that the network lacks, if there are any."""
    return [f"Excluded ids that are not in the network: {count:,}."] if count else []
