"""Checks for artefacts of export: rounded ids, repeated headers, rows of totals and labels without ids."""

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.raw import ID_ROLES, KEY, Cells, RawTable

_SHEET_ROWS = 2**20


def refuse_rounded_ids(batch: pl.DataFrame, name: str) -> None:
    """A spreadsheet saves a long number as 4.00012E+15, which merges different ids."""
    if batch.is_empty() or batch["row"][0] > _SHEET_ROWS:  # no spreadsheet wrote these rows, so save the time
        return
    for ids in (column for column in batch if column.name in ID_ROLES or column.name.startswith(KEY)):
        if not ids.str.join("").str.contains("E+", literal=True).any():  # half the time of the full pattern
            continue
        Cells(ids, batch["row"], name).refuse(
            ids.str.contains(r"^\d(?:[.,]\d+)?E\+\d\d$"),
            "{} is a number that a spreadsheet has rounded. Export the ids again, as text.",
        )


def refuse_false_nodes(batch: pl.DataFrame, raw: RawTable, positions: dict[str, int]) -> None:
    """A repeated header or a row of totals would be read as a node, with a false class or an outlying attribute."""
    if not raw.has_header or not positions:
        return
    names = list(positions)[:2]
    first = Cells(batch[names[0]], batch["row"], raw.name)
    if len(names) > 1:
        one, other = (batch[name] == raw.headings[positions[name]] for name in names)
        first.refuse(one & other, "this row repeats the header. Delete it.")
    last = batch.tail(1)
    has_class = "label" in last and last["label"].str.contains(r"\p{L}").any()
    Cells(last[names[0]], last["row"], raw.name).refuse(
        last[names[0]].str.contains(r"(?i)^\s*(grand )?totals?:?\s*$") & (not has_class),
        "{} looks like a row of totals. Delete it or, if it is data, move it up.",
    )


def refuse_labels_without_ids(raw: RawTable) -> None:
    """The Open Graph Benchmark and others give a label a line, in the order of the nodes."""
    values = [row[0] for row in raw.sample or ()]
    if len(raw.headings) == 1 and not raw.has_header and len(values) > 2 * len(set(values)):
        raise InputError(
            f"{raw.name} is one column of repeated values, like labels without their ids. Add a first column of ids, "
            "such as the row numbers from 0 if the links count so. If these are ids, give them the heading id."
        )
