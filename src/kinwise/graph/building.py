"""From checked tables to nodes and layers, on one machine."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kinwise.graph.blocks import Blocks, Pairs, from_pairs
from kinwise.graph.hashing import mix, text_keys
from kinwise.graph.layer import Layer
from kinwise.graph.numbering import Numbering, Settled, settle
from kinwise.kernels.threads import ahead, in_threads
from kinwise.progress import track
from kinwise.tables import Table
from kinwise.tables.checks import ID_ROLES
from kinwise.tables.raw import Cells

PartsByKind = dict[str | None, list[Pairs]]


@dataclass
class Read:
    """What a back end makes of the tables."""

    settled: Settled
    node_of_row: np.ndarray  # for each row of the nodes table
    layers: list[Layer] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)  # rows, by what happened to them


def read_locally(
    nodes: Table, rows: pl.DataFrame, links: Table | None, memberships: Table | None, directed: bool
) -> Read:
    """Number every id, and build a layer for each kind."""
    numbering = Numbering(node_id_dtypes([table for table in (nodes, links, memberships) if table]))
    listed = number_listed(rows, nodes.name, numbering)
    entities: dict[str | None, Numbering] = {}
    link_parts, member_parts = (
        number_pairs(track(ahead(table.batches()), f"Reading {table.name}"), table.name, numbering, entities)
        if table
        else {}
        for table in (links, memberships)
    )

    id_columns = [[listed], _side(link_parts, 0), _side(link_parts, 1), _side(member_parts, 0)]
    settled = settle(numbering.distinct(), id_columns)
    del numbering, id_columns
    read = Read(settled, settled.of_arrival[listed])
    for kind in list(link_parts):
        _add_layer(read, kind, link_parts.pop(kind), None, directed)
    for kind, of_kind in entities.items():
        _add_layer(read, kind, member_parts.pop(kind), settle(of_kind.distinct(), []), True)
    return read


def node_id_dtypes(tables: list[Table]) -> list[pl.DataType]:
    return [dtype for table in tables for name, dtype in table.id_dtypes.items() if name != "entity"]


def number_pairs(
    batches: Iterable[pl.DataFrame], table: str, nodes: Numbering, entities: dict[str | None, Numbering]
) -> PartsByKind:
    """Links or memberships as pairs of arrival numbers. Each kind of entity gets a numbering in `entities`."""
    parts: PartsByKind = defaultdict(list)
    for batch in batches:
        by_kind = batch.partition_by("kind", as_dict=True) if "kind" in batch.columns else {(None,): batch}
        for (kind,), rows in by_kind.items():
            if "entity" in rows.columns:
                of_kind = entities.setdefault(kind, Numbering([rows["entity"].dtype]))
                parts[kind].append(_pairs(rows, nodes.number(rows["id"]), of_kind.number(rows["entity"])))
            else:
                parts[kind].append(_pairs(rows, nodes.number(rows["source"]), nodes.number(rows["target"])))
        if any(numbering.has_blank for numbering in (nodes, *entities.values())):
            _refuse_blank_ids(batch, table)
    return parts


def number_listed(rows: pl.DataFrame, table: str, nodes: Numbering) -> np.ndarray:
    """The arrival number of each row of the nodes table."""
    numbers = nodes.number(rows["id"])
    if nodes.has_blank:
        _refuse_blank_ids(rows, table)
    return numbers


def _refuse_blank_ids(batch: pl.DataFrame, table: str) -> None:
    for ids in (column for column in batch if column.name in ID_ROLES and column.dtype == pl.String):
        Cells(ids, batch["row"], table).refuse(ids.str.strip_chars() == "", f"the {ids.name} is blank.")


def _pairs(batch: pl.DataFrame, rows: np.ndarray, columns: np.ndarray) -> Pairs:
    weights, times = (batch[name].to_numpy() if name in batch.columns else None for name in ("weight", "time"))
    return Pairs(rows, columns, weights, times)


def _side(parts: PartsByKind, side: int) -> list[np.ndarray]:
    return [(part.rows, part.columns)[side] for of_kind in parts.values() for part in of_kind]


def usable(pairs: Pairs, is_membership: bool) -> tuple[Pairs, Counter[str]]:
    """The pairs without self-loops and links of weight 0, and how many of each there were."""
    dropped: Counter[str] = Counter()
    if not is_membership and (loops := pairs.rows == pairs.columns).any():
        pairs, dropped["self-loops dropped"] = pairs.take(~loops), int(loops.sum())
    if pairs.weights is not None and (weightless := pairs.weights == 0).any():
        pairs, dropped["links of weight 0 dropped"] = pairs.take(~weightless), int(weightless.sum())
    return pairs, dropped


def entity_keys(kind: str | None, keys: np.ndarray) -> np.ndarray:
    """Keys that differ from those of nodes, and of other kinds, with the same text."""
    return mix(keys, int(text_keys(pl.Series([kind or ""]))[0]))


def _add_layer(read: Read, kind: str | None, parts: list[Pairs], shared: Settled | None, directed: bool) -> None:
    nodes, far = read.settled, shared or read.settled

    def renumber(index: int) -> Counter[str]:
        part = parts[index]
        final = part._replace(rows=nodes.of_arrival.take(part.rows), columns=far.of_arrival.take(part.columns))
        parts[index], dropped = usable(final, shared is not None)
        return dropped

    for dropped in in_threads(renumber, range(len(parts))):
        read.dropped += dropped
    shape, flipped = (len(nodes.keys), len(far.keys)), [part.flipped() for part in parts]
    forward = from_pairs(parts if directed else parts + flipped, shape)
    backward = from_pairs(flipped, (shape[1], shape[0])) if directed else None
    keep_layer(read, kind, forward, backward, shared, parts[0], sum(len(part.rows) for part in parts))


def keep_layer(
    read: Read,
    kind: str | None,
    forward: Blocks,
    backward: Blocks | None,
    shared: Settled | None,
    like: Pairs,
    rows: int,
) -> None:
    """Add the layer whose raw blocks hold `rows` usable rows, with weights and times if `like` has them."""
    layer = Layer(
        kind,
        forward,
        backward,
        weighted=like.weights is not None,
        dated=like.times is not None,
        entities=shared.ids if shared else None,
        entity_keys=entity_keys(kind, shared.keys) if shared else None,
    ).merged_unless_dated()
    read.layers.append(layer)
    read.dropped += Counter({f"repeated {'memberships' if shared else 'links'} merged": rows - layer.size})
