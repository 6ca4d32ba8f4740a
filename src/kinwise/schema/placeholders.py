"""Values such as `unknown` or `0.0.0.0`, told by their behaviour: far too many rows, with nothing else in common.

No label is read. The limits were set between the placeholders of generated orders, from 2,000 rows to a million, and
the busiest true entities of those and of real tables of ratings, claims and sales.
"""

import numpy as np

from kinwise.schema.database import Database, Key, Table

FEWEST_ROWS = 30
LEAST_SHARE, LEAST_SHARE_IF_LISTED = 0.02, 0.1  # of the table; an id with a row of its own is seldom a placeholder
PLAINLY_MANY = 20_000  # rows, whatever their share
TIMES_TYPICAL = 10  # as many rows as the entity of a typical row has
LEAST_VARIETY = 0.5  # distinct partners, as a share of those that as many random rows have
SAMPLE_ROWS = 2000


def placeholders(database: Database) -> dict[str, np.ndarray]:
    """The codes of the placeholders in each space that has any."""
    found: dict[str, set[int]] = {}
    for table in database.tables.values():
        for column, key in table.ties.items():
            listed = database.tables[key.space].size if key.space in database.tables else 0
            for code in _outsized(key, listed) if key.space != database.target else ():
                if _ties_strangers(table, column, code):
                    found.setdefault(key.space, set()).add(int(code))
    return {space: np.array(sorted(codes)) for space, codes in found.items()}


def _outsized(key: Key, listed: int) -> np.ndarray:
    counts = np.bincount(key.codes + 1, minlength=1)[1:]
    large = counts >= np.clip(LEAST_SHARE * len(key.codes), FEWEST_ROWS, PLAINLY_MANY)
    large[:listed] &= counts[:listed] >= LEAST_SHARE_IF_LISTED * len(key.codes)
    # Where most values are large, the column holds categories.
    if not large.any() or counts[~large].sum() < 0.1 * counts.sum():
        return np.empty(0, int)
    rows_by_size = np.cumsum(np.bincount(counts[~large], weights=counts[~large]))
    typical = rows_by_size.searchsorted(rows_by_size[-1] / 2)
    return np.flatnonzero(large & (counts >= TIMES_TYPICAL * typical))


def _ties_strangers(table: Table, column: str, code: int) -> bool:
    rows = np.flatnonzero(table.keys[column].codes == code)[:SAMPLE_ROWS]
    # Rows are in the order of a hash, so the first ones are a random sample.
    variety = [
        len(np.unique(key.codes[rows])) / len(np.unique(key.codes[: len(rows)]))
        for other, key in table.ties.items()
        if other != column
    ]
    return not variety or bool(np.median(variety) >= LEAST_VARIETY)
