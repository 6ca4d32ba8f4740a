"""A row with no time exists from when its parents do, as an item does from the time of its order."""

from itertools import product

import numpy as np

from kinwise.schema.database import Database


def dating_keys(database: Database) -> dict[str, list[str]]:
    """For each undated table, its keys to tables other than the target that have times, or get them so."""
    tables = database.tables
    parents = {
        name: {key: tie.space for key, tie in table.ties.items() if table.times is None and tie.space in tables}
        for name, table in tables.items()
    }
    joins = {name: np.inf if table.times is None else 0 for name, table in tables.items()}  # to a dated table
    above = {name: {*own.values()} for name, own in parents.items()}
    for _, name in product(tables, tables):  # no chain of tables is longer
        joins[name] = min([joins[name], *(joins[parent] + 1 for parent in parents[name].values())])
        above[name] = above[name].union(*map(above.__getitem__, above[name]))

    def dates(parent: str, name: str) -> bool:
        """In a circle of keys, only those that lead nearer to a dated table count."""
        return parent != database.target and joins[parent] < (joins[name] if name in above[parent] else np.inf)

    return {name: sorted(key for key, parent in own.items() if dates(parent, name)) for name, own in parents.items()}
