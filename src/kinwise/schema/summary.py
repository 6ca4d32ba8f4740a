"""What a database holds, in words and in figures."""

from typing import Any

import numpy as np

from kinwise.graph.summary import describe_attributes
from kinwise.schema.database import Database, Key
from kinwise.schema.graph import kind_of
from kinwise.schema.placeholders import placeholders
from kinwise.tables.raw import shown

MOST_NAMED = 8


def figures(database: Database) -> dict[str, Any]:
    keys = [key for table in database.tables.values() for key in table.ties.values()]
    return {
        "rows_per_table": {name: table.size for name, table in database.tables.items()},
        "keys_without_parent": sum(_without_parent(database, key) for key in keys),
    }


def describe(database: Database) -> list[str]:
    lines, several = [], len(database.tables) > 1
    for name, table in database.tables.items():
        own = []
        for column, key in table.ties.items():
            if key.space in database.tables:
                lost = _without_parent(database, key)
                line = f"{column} refers to {key.space}" + f"; {lost:,} rows name an id that it lacks" * (lost > 0)
            else:
                line = f"shared {column}: {len(database.spaces[key.space]):,} values"
                if others := [other.name for other, _, _ in database.keys_in(key.space) if other is not table]:
                    line += f", here and in {' and '.join(others)}"
            empty = int(np.count_nonzero(key.codes < 0))
            own.append(line + f"; empty in {empty:,} rows" * (empty > 0))
        if table.attributes.width:
            own.append(f"attributes: {describe_attributes(table.attributes)}")
        lines += [f"{name}: {table.size:,} rows{', dated' * (table.times is not None)}"] * several
        lines += ["  " * several + line for line in own]
    # In a dated table they are judged from earlier rows only, and the prediction names them.
    return lines + (describe_placeholders(database) if database.rows.times is None else [])


def describe_placeholders(database: Database) -> list[str]:
    named = [
        f"{kind_of(database, space)} {shown(value)}"
        for space, codes in placeholders(database).items()
        for value in database.spaces[space].gather(codes)
    ]
    listing = ", ".join(named[:MOST_NAMED]) + ", ..." * (len(named) > MOST_NAMED)
    return [f"taken for placeholders, which make no neighbours: {listing}"] if named else []


def _without_parent(database: Database, key: Key) -> int:
    parent = database.tables.get(key.space)
    return 0 if parent is None else int(np.count_nonzero(key.codes >= parent.size))
