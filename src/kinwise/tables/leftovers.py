"""What spreadsheets and pasted-together files leave behind that would pass for data."""

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.checks import ID_ROLES
from kinwise.tables.raw import KEY, Cells, RawTable

_SHEET_ROWS = 2**20


def refuse_rounded_ids(batch: pl.DataFrame, name: str) -> None:
    """A spreadsheet saves a long number as 4.00012E+15, which merges different ids."""
    if batch.is_empty() or batch["row"][0] > _SHEET_ROWS:  # no spreadsheet wrote these rows, so save the time
        return
    for ids in (column for column in batch if column.name in ID_ROLES or column.name.startswith(KEY)):
        Cells(ids, batch["row"], name).refuse(
            ids.str.contains(r"^\d(?:[.,]\d+)?E\+\d\d$"),
            "{} is a number that a spreadsheet has rounded. Export the ids again, as text.",
        )


def refuse_false_nodes(nodes: pl.DataFrame, raw: RawTable, roles: dict[str, int]) -> None:
    """Each would pass for a node, and bring a false class or a wild attribute with it."""
    if not raw.has_header:
        return
    if "label" in roles:
        repeats = (nodes["id"] == raw.headings[roles["id"]]) & (nodes["label"] == raw.headings[roles["label"]])
        Cells(nodes["id"], nodes["row"], raw.name).refuse(repeats, "this row repeats the header. Delete it.")
    last = nodes.tail(1)
    Cells(last["id"], last["row"], raw.name).refuse(
        last["id"].str.contains(r"(?i)^\s*(grand )?totals?:?\s*$") & last["label"].is_null(),
        "{} looks like a row of totals. Delete it or, if it is a node, move it up.",
    )


def refuse_labels_without_ids(raw: RawTable) -> None:
    """The Open Graph Benchmark and others give a label a line, in the order of the nodes."""
    values = [row[0] for row in raw.sample or ()]
    if len(raw.headings) == 1 and not raw.has_header and len(values) > 2 * len(set(values)):
        raise InputError(
            f"{raw.name} is one column of repeated values, like labels without their ids. Add a first column of ids, "
            "such as the row numbers from 0 if the links count so. If these are ids, give them the heading id."
        )
