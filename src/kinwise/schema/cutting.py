"""Part of a database: as if some rows had never been in its tables."""

from dataclasses import replace

import numpy as np
import polars as pl

from kinwise.schema.building import id_keys
from kinwise.schema.database import EMPTY, Database, Key, Table
from kinwise.schema.dating import dating_keys


def cut(database: Database, kept_nodes: np.ndarray, moment: float | None = None, orphans: bool = False) -> Database:
    """Only these rows of the target, the other rows that are no later than `moment`, and what belongs to them.

    With `orphans`, a dated row stays although its parent came later, since it was there at that moment.
    """
    kept = {
        name: np.ones(table.size, bool) if moment is None or table.times is None else table.times <= moment
        for name, table in database.tables.items()
    } | {database.target: kept_nodes}
    _drop_dependants(database, kept, dated_too=not orphans)
    if all(rows.all() for rows in kept.values()):
        return database
    spaces, new_codes = {}, {}
    for space, ids in database.spaces.items():
        used = np.zeros(len(ids) + 1, bool)
        for table, _, key in database.keys_in(space):
            used[key.codes[kept[table.name]]] = True
        rows = np.flatnonzero(kept.get(space, np.empty(0, bool)))
        used[rows] = False
        others = np.flatnonzero(used[:-1])
        if space in kept:  # rows that went, but are still referred to, join the foreign keys with no parent
            others = others[id_keys(ids.gather(others)).argsort()]
        order = np.concatenate([rows, others])
        spaces[space], new_codes[space] = ids.gather(order), np.full(len(used), EMPTY, np.int32)
        new_codes[space][order] = np.arange(len(order), dtype=np.int32)
    tables = {name: _only(table, kept[name], new_codes) for name, table in database.tables.items()}
    return replace(database, tables=tables, spaces=spaces)


def _drop_dependants(database: Database, kept: dict[str, np.ndarray], dated_too: bool) -> None:
    """A child row goes with its parent, as an order's items do.

    The target keeps its rows. So do the tables above it, but for an undated row whose parent came too late.
    """
    above = [database.target]
    for name in above:
        above += {key.space for key in database.tables[name].ties.values()} & (database.tables.keys() - above)
    children = [
        table
        for name, table in database.tables.items()
        if name != database.target and (table.times is None or (dated_too and name not in above))
    ]
    dating = dating_keys(database)

    def binds(table: Table, column: str, parent: str) -> bool:
        if column in dating[table.name]:
            return True
        return table.name not in above and parent != table.name and (dated_too or parent == database.target)

    for _ in children:  # no chain of tables is longer
        for table in children:
            for key in (key for name, key in table.ties.items() if key.space in kept and binds(table, name, key.space)):
                parents = kept[key.space]
                kept[table.name] &= np.pad(parents, (0, 1), constant_values=True)[np.minimum(key.codes, len(parents))]


def _only(table: Table, kept: np.ndarray, new_codes: dict[str, np.ndarray]) -> Table:
    rows = np.flatnonzero(kept)
    return replace(
        table,
        size=len(rows),
        keys={column: Key(key.space, new_codes[key.space][key.codes[rows]]) for column, key in table.keys.items()},
        attributes=pl.DataFrame([column[rows] for column in table.attributes]),
        times=None if table.times is None else table.times[rows],
    )
