"""Other labels for the same nodes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.graph.nodes import label_fields
from kinwise.network.options import split_options
from kinwise.network.parts import Parts, in_time
from kinwise.tables.pandas_frames import is_pandas, series_of
from kinwise.tables.read import NO_LABEL_COLUMN, read_nodes
from kinwise.tables.roles import folded, telltale


def relabelled(parts: Parts, labels: Any, options: dict[str, Any]) -> Parts:
    nodes = parts.nodes
    if isinstance(labels, Mapping):
        labels = pl.DataFrame({"id": series_of(list(labels)), "label": series_of(list(labels.values()))})
    elif is_pandas(labels) and labels.ndim == 1:
        labels = labels.rename_axis("id").rename("label")
    inherited = {name: getattr(nodes.options, name) for name in ("date_order", "time_unit", "label_case", "label_type")}
    columns, spelling, settings = split_options(inherited | options)
    for name in (name for name, value in vars(settings).items() if value is not None and name != "label_delay"):
        raise InputError(f"{name} belongs to the network, not to its labels. Give it to Network().")
    in_use = [] if nodes.attributes is None else nodes.attributes.columns
    for name in () if columns.label is None else [*in_use, *(parts.database.rows.ties if parts.database else ())]:
        if folded(name) == folded(str(columns.label)):
            raise telltale(name, "label")
    table = read_nodes(labels, columns, spelling)
    if "label" not in table.fields:
        raise InputError(f"{table.name} has {NO_LABEL_COLUMN}. {hint('label', table.headings)}")
    (rows,) = table.batches()
    values = nodes.in_order(rows, table.name, strict=True)
    nodes = replace(
        nodes,
        **label_fields(values["label"], spelling.label_type),
        label_times=values["label_time"].to_numpy() if "label_time" in values.columns else None,
        options=replace(nodes.options, label_type=spelling.label_type),
    )
    notes = [note for note in parts.notes if NO_LABEL_COLUMN not in note]
    notes += [f"{table.name}: {note}" for note in table.notes]
    return in_time(parts._replace(nodes=nodes, notes=tuple(notes)), settings.label_delay, None)
