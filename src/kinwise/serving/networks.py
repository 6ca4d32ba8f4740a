"""From a network to a ledger, and back."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.forks import fork_safe
from kinwise.graph import blocks as row_blocks
from kinwise.graph.label_delay import counts_steps
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes
from kinwise.network import Network
from kinwise.schema.database import EMPTY, Database
from kinwise.schema.reading import canonical_ids
from kinwise.schema.sections import Section
from kinwise.serving.layout import LABEL_SPACE, LINKS, MEMBERSHIPS, NODES, Field, Layout
from kinwise.serving.ledger import Arrays, Ledger, Log, Space
from kinwise.serving.reading import set_text
from kinwise.tables.raw import EXTRA, KEY


def layout_of(network: Network) -> Layout:
    nodes, database = network.recorded, network.database
    common: dict[str, Any] = {"label_type": nodes.label_type, "label_delay": nodes.label_delay, "now": nodes.now}
    common["id_type"] = nodes.ids.clear()
    if database is not None and not isinstance(network.parts.links, Links):
        sections = dict(database.schema)
        sections[database.target] = _with_label(sections[database.target], nodes)
        schema = {name: section.as_dict() for name, section in sections.items()}
        return Layout(schema, database.target, score_at=database.score_at, in_steps=database.in_steps, **common)
    attributes = pl.DataFrame() if nodes.attributes is None else nodes.attributes
    columns = {role: str(name) for role, name in vars(nodes.columns).items() if name is not None}
    section = Section(
        id=columns.get("id", "id"),
        label=columns.get("label"),
        time=None if nodes.times is None else columns.get("time", "time"),
        label_time=None if nodes.label_times is None else columns.get("label_time", "label_time"),
        attributes=tuple(attributes.columns),
        types={column.name: "category" if column.dtype == pl.String else "number" for column in attributes},
        options=nodes.options,
    )
    sections, times = {NODES: _with_label(section, nodes)}, [] if nodes.times is None else [nodes.times]
    on_links: dict[str, str] = {}
    for table, layers in _layers_by_table(network).items():
        types = {"kind": "category"} if layers[0].kind is not None else {}
        types |= {"weight": "number"} if layers[0].weighted else {}
        if database is not None and table == LINKS:
            on_links = {name: kind for name, kind in database.schema[layers[0].name].types.items() if name not in types}
            types |= on_links
        keys: dict[str, Any] = {"refers": {"source": NODES, "target": NODES}}
        keys = keys if table == LINKS else {"refers": {"id": NODES}, "shared": ("entity",)}
        time = "time" if layers[0].dated else None
        sections[table] = Section(time=time, **keys, attributes=tuple(types), types=types, options=nodes.options)
        times += [np.array(layer.period) for layer in layers if layer.dated]
    return Layout(
        {name: section.as_dict() for name, section in sections.items()},
        NODES,
        score_at=database.score_at if database else "now",
        link_attributes=tuple(on_links),
        in_steps=bool(times) and all(map(counts_steps, times)),
        graph_columns=columns,
        kinds={table: [layer.kind for layer in layers] for table, layers in _layers_by_table(network).items()},
        directed=any(layer.backward is not None and layer.entities is None for layer in network.links.layers),
        **common,
    )


def _with_label(section: Section, nodes: Nodes) -> Section:
    """Labels and weights that were given apart from the table get the standard names."""
    weight = None if nodes.weights is None else section.sample_weight or "sample_weight"
    return replace(section, label=section.label or "label", sample_weight=weight)


def _layers_by_table(network: Network) -> dict[str, list[Layer]]:
    tables: dict[str, list[Layer]] = {}
    for layer in network.links.layers:
        tables.setdefault(LINKS if layer.entities is None else MEMBERSHIPS, []).append(layer)
    return tables


@fork_safe
def ledger_of(network: Network, layout: Layout) -> Ledger:
    nodes, database = network.recorded, network.database
    spaces: dict[str, pl.Series] = {}
    if database is None or layout.is_graph:
        tables = _graph_tables(network, layout, spaces)
    else:
        tables = _database_tables(database, layout, spaces)
    missing = np.full(len(nodes.keys), np.nan)
    labels = {"label": _labels(nodes, spaces), "label_time": nodes.label_times, "sample_weight": nodes.weights}
    for role in (field.role for field in layout.fields[layout.target] if field.role in labels):
        tables[layout.target][role] = (missing if (values := labels[role]) is None else values).copy()
    if layout.is_graph:  # a node that only links name has no row, so that its row can still come
        tables[NODES] = {role: values[nodes.listed | (nodes.codes >= 0)] for role, values in tables[NODES].items()}
    logs = {name: Log(arrays) for name, arrays in tables.items()}
    return Ledger(layout, {name: Space(texts) for name, texts in spaces.items()}, logs)


def _labels(nodes: Nodes, spaces: dict[str, pl.Series]) -> np.ndarray:
    names, known = [str(name) for name in nodes.classes], nodes.codes >= 0
    if nodes.values is None:
        spaces[LABEL_SPACE] = pl.Series(names, dtype=pl.String)
        return nodes.codes.astype(np.int32)
    if nodes.label_type == "number":
        return np.where(known, nodes.values[:, 0].astype(float), np.nan)
    sets, codes = np.unique(nodes.values > 0, axis=0, return_inverse=True)
    spaces[LABEL_SPACE] = pl.Series([set_text(names[at] for at in np.flatnonzero(row)) for row in sets])
    return np.where(known, codes.ravel(), EMPTY).astype(np.int32)


def _database_tables(database: Database, layout: Layout, spaces: dict[str, pl.Series]) -> dict[str, Arrays]:
    spaces |= {name: _ids(ids) for name, ids in database.spaces.items()}
    tables = {}
    for name, table in database.tables.items():
        arrays = tables[name] = _attributes(table.attributes, layout.fields[name], spaces)
        # The ties are in the order of the section, but one that is also the id has another name.
        ties = zip(layout.sections[name].ties, table.ties.values(), strict=True)
        arrays |= {KEY + column: key.codes.copy() for column, key in ties}
        if table.id is not None:
            arrays["id"] = table.keys[table.id].codes.copy()
        if table.times is not None:
            arrays["time"] = table.times.copy()
    return tables


def _graph_tables(network: Network, layout: Layout, spaces: dict[str, pl.Series]) -> dict[str, Arrays]:
    nodes = network.recorded
    if not network.links.is_local:
        raise InputError("A scorer holds its network on one machine. Read the network without Spark.")
    if nodes.matrix is not None:
        raise InputError("With a matrix of attributes, a scorer only scores single rows. Give attributes as columns.")
    spaces[NODES] = _ids(nodes.ids)
    tables = {NODES: _attributes(nodes.attributes, layout.fields[NODES], spaces)}
    tables[NODES]["id"] = np.arange(len(nodes.keys), dtype=np.int32)
    if nodes.times is not None:
        tables[NODES]["time"] = nodes.times.copy()
    for table, layers in _layers_by_table(network).items():
        if table == LINKS and layout.link_attributes and network.database:
            rows = pl.concat(_with_attributes(layer, network.database) for layer in layers)
        else:
            rows = pl.concat(map(_ties, layers), how="vertical_relaxed")
        arrays = tables[table] = _attributes(rows, layout.fields[table], spaces)
        near, far = layout.fields[table][-2 - len(layout.sections[table].attributes) :][:2]
        arrays[near.role] = rows["near"].to_numpy(writable=True)
        if table == LINKS:
            arrays[far.role] = rows["far"].to_numpy(writable=True)
        else:
            spaces[str(far.space)], arrays[far.role] = _numbered(canonical_ids(rows["far"]))
        if layers[0].dated:
            arrays["time"] = rows["time"].to_numpy(writable=True)
    return tables


def _ties(layer: Layer) -> pl.DataFrame:
    """Each link or membership as it was read, once."""
    block = row_blocks.joined(layer.forward.map(lambda block: block))
    near, far = block.row_of_each_link(), block.indices
    ties = pl.DataFrame({"near": near, "far": far if layer.entities is None else _ids(layer.entities).gather(far)})
    ties = ties.with_columns(kind=pl.lit(layer.kind, pl.String), weight=block.weight_of_each_link().astype(float))
    ties = ties.with_columns(time=block.times) if layer.dated else ties
    return ties.filter(near < far) if layer.backward is None else ties


def _with_attributes(layer: Layer, database: Database) -> pl.DataFrame:
    """`_ties` from the database's table of this kind of link, which alone has their attributes."""
    table, arrivals = database.tables[layer.name], database.rows.times
    near, far = (key.codes for key in table.ties.values())
    ties = table.attributes.with_columns(near=near, far=far, kind=pl.lit(layer.kind, pl.String))
    if layer.dated and table.times is not None:  # there, a link that came with a node is dated an instant earlier
        earliest = -np.inf if arrivals is None else np.maximum(arrivals[near], arrivals[far])
        ties = ties.with_columns(time=np.maximum(table.times, earliest))
    return ties.filter(near < far) if layer.backward is None else ties


def _ids(ids: pl.Series) -> pl.Series:
    fits = ids.dtype.is_integer() and ids.cast(pl.Int64, strict=False).null_count() == 0
    return ids.cast(pl.Int64) if fits else canonical_ids(ids.cast(pl.String))


def _attributes(frame: pl.DataFrame | None, fields: list[Field], spaces: dict[str, pl.Series]) -> Arrays:
    arrays = {}
    for role, column, space in (field for field in fields if field.role.startswith(EXTRA)):
        assert frame is not None
        if space is None:
            arrays[role] = frame[column].cast(pl.Float64).to_numpy(writable=True)
        else:
            spaces[space], arrays[role] = _numbered(frame[column])
    return arrays


def _numbered(values: pl.Series) -> tuple[pl.Series, np.ndarray]:
    distinct = values.drop_nulls().unique().sort()
    return distinct, (values.rank("dense").cast(pl.Int32) - 1).fill_null(EMPTY).to_numpy(writable=True)


def decoded(texts: pl.Series, codes: np.ndarray) -> pl.Series:
    return texts.gather(pl.Series(codes).set(pl.Series(codes < 0), None))


def checked_entry(section: Section, label_delay: float | None = None, in_steps: bool = False) -> dict[str, Any]:
    """The section of a schema for rows that have been checked, so that no word in them means unknown."""
    entry = section.for_checked_rows().as_dict()
    entry["missing"] = dict.fromkeys(filter(None, (section.id, section.label, *section.ties)), "")
    return entry if label_delay is None else entry | {"label_delay": f"{label_delay:f}{'' if in_steps else 's'}"}


@fork_safe
def network_of(ledger: Ledger) -> Network:
    """The network that reading all the ledger's rows gives."""
    layout, spaces = ledger.layout, {name: space.whole() for name, space in ledger.spaces.items()}
    if layout.label_type == "set":
        spaces[LABEL_SPACE] = pl.Series(map(json.loads, spaces[LABEL_SPACE]), dtype=pl.List(pl.String))
    frames = {}
    for name, log in ledger.logs.items():
        columns: dict[str, pl.Series] = {}
        for role, column, space in layout.fields[name]:
            values = pl.Series(log[role], nan_to_null=True) if space is None else decoded(spaces[space], log[role])
            is_category = space is not None and role.startswith(EXTRA)  # even if it looks like numbers
            columns.setdefault(column or role, values.cast(pl.Categorical) if is_category else values)
        frames[name] = pl.DataFrame(columns)

    entries = {name: checked_entry(section) for name, section in layout.sections.items()}
    own = entries[layout.target] = checked_entry(layout.section, layout.label_delay, layout.in_steps)
    own["label_type"] = layout.label_type
    if layout.section.time:
        own["label_time"] = layout.section.label_time or "label_time"
    if layout.is_graph:
        own["missing"] = {column: "" for entry in entries.values() for column in entry["missing"]}
        own.pop("types", None)
        own |= {"score_at": layout.score_at, "link_attributes": layout.link_attributes or None}
        if MEMBERSHIPS in frames:
            frames[MEMBERSHIPS] = frames[MEMBERSHIPS].rename({"id": own["id"]})
        network = Network(frames[NODES], frames.get(LINKS), frames.get(MEMBERSHIPS), layout.directed, **own)
    else:
        schema = {name: entries[name] | {"file": frames[name]} for name in frames}
        network = Network.from_schema(schema, score_at=layout.score_at)
    if layout.now is not None and network.nodes.now is not None and layout.now > network.nodes.now:
        times = [log["time"] for log in ledger.logs.values() if "time" in log.arrays and layout.is_graph]
        network = network.until(max([layout.now, *(np.fmax.reduce(held, initial=-np.inf) for held in times)]))
    return network
