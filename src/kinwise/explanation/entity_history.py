"""The dated rows that share an entity with one row, as they were known when it was scored."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinwise.explanation.target import Target
from kinwise.explanation.wording import counted
from kinwise.graph.label_delay import spoken_time


class History(NamedTuple):
    """The other rows in which an entity appears in one column, oldest first."""

    entity: str  # such as "card c12"
    where: str  # the table and column, unless they are the row's own
    times: np.ndarray
    outcomes: np.ndarray | None  # as in `Target.outcomes`; None for a table without labels

    @property
    def name(self) -> str:
        return f"{self.entity} {self.where}".strip()


def histories(target: Target, node: int) -> Iterator[History]:
    """A row that is scored on arrival sees only earlier rows, and the labels that were known before it.

    A placeholder is no entity, and has no history.
    """
    database, nodes = target.network.database, target.network.nodes
    if database is None:
        return
    rows, outcomes = database.rows, target.outcomes
    end = np.inf if database.now is None else np.nextafter(database.now, np.inf)
    if database.score_at == "arrival" and rows.times is not None and nodes.label_times is not None:
        end = rows.times[node]
        outcomes = np.where(nodes.label_times < end, outcomes, -1)
    for own_column, own in rows.keys.items():
        if (code := int(own.codes[node])) < 0:
            continue
        if (value := database.spaces[own.space][code]) in target.prediction.placeholders().get(own_column, ()):
            continue
        entity = f"{own_column} {value}"
        for table, column, key in database.keys_in(own.space):
            if table.times is None:
                continue
            found = np.flatnonzero((key.codes == code) & (table.times < end))
            found = found[found != node] if table is rows else found
            found = found[np.argsort(table.times[found], kind="stable")]
            if table is not rows and len(found):
                yield History(entity, f"in {table.name}.{column}", table.times[found], None)
            elif key is own or len(found):
                yield History(entity, f"as {column}" * (key is not own), table.times[found], outcomes[found])


def describe(history: History, target: Target) -> str:
    """Such as "card c12: 14 other rows from 2024-01-02 to 2024-03-01; 2 known to be fraud, the last on 2024-02-20"."""
    if not len(history.times):
        return f"{history.name}: not seen before"
    in_steps = bool(target.network.database and target.network.database.in_steps)
    first, last = (spoken_time(time, in_steps) for time in history.times[[0, -1]])
    text = f"{history.name}: {counted(len(history.times), 'other row')}, " + (
        f"at {first}" if first == last else f"from {first} to {last}"
    )
    if history.outcomes is None:
        return text
    if not len(positives := history.times[history.outcomes == 1]):
        return f"{text}; none known to be {target.word}"
    return f"{text}; {len(positives):,} known to be {target.word}, the last at {spoken_time(positives[-1], in_steps)}"
