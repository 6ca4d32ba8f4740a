"""A database as links and memberships, for the models that read a graph.

Each row of each table adds a few pairs, along foreign keys only. Nodes that share an entity are never paired up.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from kinwise.graph.blocks import Pairs, from_pairs
from kinwise.graph.building import entity_keys
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.schema.building import id_keys
from kinwise.schema.database import EMPTY, Database, Key, Table
from kinwise.schema.placeholders import placeholders

# An order reaches its customer, and the customer's region. What lies further off is shared by too many to tell much.
MOST_JOINS = 2


@dataclass(frozen=True, eq=False)
class LazyLinks:
    """Built on first use, and then shared by the networks that differ only in their labels."""

    database: Database
    keys: np.ndarray

    @cached_property
    def built(self) -> Links:
        return Links(layers_of(self.database), self.keys)


class Reached(NamedTuple):
    """A key that each row of a table has, by itself or through its parents."""

    column: str
    key: Key
    joins: int
    times: np.ndarray | None  # when the row and those parents all existed


def layers_of(database: Database) -> list[Layer]:
    size = database.rows.size
    links: dict[str, list[Pairs]] = defaultdict(list)
    members: dict[str, list[Pairs]] = defaultdict(list)
    for table in database.tables.values():
        reached = list(_reached(database, table))
        if is_target := table.name == database.target:
            ends = [Reached("", Key(table.name, np.arange(size, dtype=np.int32)), 0, table.times)]
        else:
            ends = [one for one in reached if one.key.space == database.target]
        near = [one for one in reached if one.key.space == database.target and one.joins == 1]
        for one, other in [(ends[0], other) for other in near] if is_target else combinations(near, 2):
            links[other.column if is_target else table.name].append(_pairs(one, other, size, 0, size))
        for end in ends:
            for other in (other for other in reached if other is not end):
                # A node that has no row, and one that rows reach only through a parent, ties them as an entity does.
                linked = any(other is one for one in near) and (is_target or end.joins == 1)
                members[other.key.space].append(_pairs(end, other, size, size * linked, None))
    layers = [_link_layer(kind, _alike(parts, database.now), size) for kind, parts in links.items()]
    left_out = placeholders(database)
    for space in list(members):
        layers.append(_member_layer(database, space, _alike(members.pop(space), database.now), left_out.get(space)))
    return layers


def kind_of(database: Database, space: str) -> str:
    """What a space's entities are called."""
    return space.removeprefix(f"{database.target}.")


def _reached(database: Database, table: Table, joins: int = 1) -> Iterator[Reached]:
    for column, key in table.ties.items():
        yield Reached(column, key, joins, table.times)
        if joins < MOST_JOINS and key.space != database.target and (parent := database.tables.get(key.space)):
            rows = np.minimum(key.codes, parent.size)
            for far in _reached(database, parent, joins + 1):
                codes = np.append(far.key.codes, np.int32(EMPTY))[rows]
                times = _later(table.times, None if far.times is None else np.append(far.times, np.nan)[rows])
                yield far._replace(key=Key(far.key.space, codes), times=times)


def _later(one: np.ndarray | None, other: np.ndarray | None) -> np.ndarray | None:
    return other if one is None or one is other else one if other is None else np.fmax(one, other)


def _pairs(node: Reached, other: Reached, size: int, first: int, stop: int | None) -> Pairs:
    """The rows that have a node, and another key from `first` up to `stop`."""
    rows, columns = node.key.codes, other.key.codes
    kept = (rows >= 0) & (rows < size) & (columns >= first)
    if stop is not None:
        kept &= (columns < stop) & (columns != rows)
    return Pairs(rows, columns, None, _later(node.times, other.times)).take(kept)


def _alike(parts: list[Pairs], now: float | None) -> list[Pairs]:
    """Dated throughout if any part is, and with nothing after now."""
    if all(part.times is None for part in parts):
        return parts
    parts = [part._replace(times=np.full(len(part.rows), np.nan)) if part.times is None else part for part in parts]
    return parts if now is None else [part.take(~(np.asarray(part.times) > now)) for part in parts]


def _link_layer(kind: str, parts: list[Pairs], size: int) -> Layer:
    forward, backward = (from_pairs(side, (size, size)) for side in (parts, [part.flipped() for part in parts]))
    return Layer(kind, forward, backward, weighted=False, dated=parts[0].times is not None).merged_unless_dated()


def _member_layer(database: Database, space: str, parts: list[Pairs], left_out: np.ndarray | None) -> Layer:
    ids, kind = database.spaces[space], kind_of(database, space)
    used = np.zeros(len(ids), bool)
    for part in parts:
        used[part.columns] = True
    if left_out is not None:
        used[left_out] = False
        parts = [part.take(used[part.columns]) for part in parts]
    column = (np.cumsum(used) - 1).astype(np.int32)
    parts = [part._replace(columns=column[part.columns]) for part in parts]
    entities, shape = ids.filter(used), (database.rows.size, int(used.sum()))
    return Layer(
        kind,
        from_pairs(parts, shape),
        from_pairs([part.flipped() for part in parts], shape[::-1]),
        weighted=False,
        dated=parts[0].times is not None,
        entities=entities,
        entity_keys=entity_keys(kind, id_keys(entities)),
    ).merged_unless_dated()
