"""Placeholders and other hubs in a table's keys, whose pairs would outnumber all the others."""

from dataclasses import replace

import numpy as np

from kinwise.network import Network
from kinwise.report.page import short
from kinwise.schema.database import EMPTY, Key
from kinwise.schema.graph import LazyLinks

FEWEST_HUB_ROWS = 50  # not tuned: it spares small tables, where the cutoff is a handful of rows


def without_hubs(network: Network) -> tuple[Network, list[str]]:
    """The network without the values above the structural cutoff, and their names, the largest first.

    The cutoff is the square root of a column's rows, from where one value alone has about as many pairs as the column
    has rows. A column that is mostly such values is a category, and keeps them.
    """
    if not isinstance(network.parts.links, LazyLinks):
        return network, []
    database, tables, found = network.parts.links.database, {}, []
    for name, table in database.tables.items():
        keys = dict(table.keys)
        for column, key in table.ties.items():
            sizes = np.bincount(key.codes[key.codes >= 0])
            hubs = np.flatnonzero(sizes > max(np.sqrt(sizes.sum()), FEWEST_HUB_ROWS))
            if key.space != database.target and 0 < sizes[hubs].sum() < sizes.sum() / 2:
                keys[column] = Key(key.space, np.where(np.isin(key.codes, hubs), np.int32(EMPTY), key.codes))
                found += [(-sizes[hub], f"{column} {short(database.spaces[key.space][int(hub)])}") for hub in hubs]
        tables[name] = replace(table, keys=keys)
    if found:
        links = LazyLinks(replace(database, tables=tables), network.nodes.keys)
        network = network.from_parts(network.parts._replace(links=links))
    return network, [name for _, name in sorted(found)]
