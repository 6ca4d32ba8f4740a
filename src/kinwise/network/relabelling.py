"""Other labels for the same nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.graph.nodes import encode_labels
from kinwise.network.loading import Parts, split_options
from kinwise.tables.pandas_frames import is_pandas
from kinwise.tables.read import NO_LABEL_COLUMN, read_nodes
from kinwise.tables.roles import folded, telltale


def relabelled(parts: Parts, labels: Any, options: dict[str, Any]) -> Parts:
    nodes = parts.nodes
    if isinstance(labels, Mapping):
        labels = pl.DataFrame({"id": list(labels), "label": list(labels.values())}, strict=False)
    elif is_pandas(labels) and labels.ndim == 1:
        labels = labels.rename_axis("id").rename("label")
    inherited = {name: getattr(nodes.options, name) for name in ("date_order", "time_unit", "label_case")}
    columns, spelling = split_options(inherited | options)
    for name in () if columns.label is None or nodes.attributes is None else nodes.attributes.columns:
        if folded(name) == folded(str(columns.label)):
            raise telltale(name, "label")
    table = read_nodes(labels, columns, spelling)
    if "label" not in table.fields:
        raise InputError(f"{table.name} has {NO_LABEL_COLUMN}. {hint('label', table.headings)}")
    (rows,) = table.batches()
    values = nodes.in_order(rows, table.name, strict=True)
    classes, codes = encode_labels(values["label"])
    times = values["label_time"].to_numpy() if "label_time" in values.columns else None
    notes = [note for note in parts.notes if NO_LABEL_COLUMN not in note]
    notes += [f"{table.name}: {note}" for note in table.notes]
    return Parts(replace(nodes, classes=classes, codes=codes, label_times=times), parts.links, tuple(notes))
