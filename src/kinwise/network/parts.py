"""What a network is made of, and the same at another moment or for fewer nodes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kinwise.errors import InputError
from kinwise.graph import cutting, summary
from kinwise.graph.label_delay import (
    counts_steps,
    known_by,
    refuse_one_dated_class,
    settled,
    spoken_span,
    spoken_time,
    with_delay,
    with_label_times,
)
from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes
from kinwise.schema import summary as tables_summary
from kinwise.schema.cutting import cut
from kinwise.schema.database import Database
from kinwise.schema.graph import LazyLinks
from kinwise.tables.raw import shown


class Parts(NamedTuple):
    nodes: Nodes
    links: Links | LazyLinks
    notes: tuple[str, ...] = ()  # what reading merged, dropped or assumed
    database: Database | None = None
    # With the labels that become known after now, which a later `as_of` reveals. None once cut at a date.
    recorded: Nodes | None = None


def in_time(parts: Parts, label_delay: Any, score_at: str | None) -> Parts:
    """Apply the rules of time to labels that were just read. None keeps the network's own setting."""
    database, was_cut = parts.database, parts.nodes.now is not None and parts.recorded is None
    if (score_at := score_at or (database.score_at if database else "now")) not in ("arrival", "now"):
        raise InputError(f"--score-at must be 'arrival' or 'now', not {shown(score_at)}.")
    if score_at == "arrival" and parts.nodes.times is None:
        raise InputError("--score-at arrival needs each row's time. Name the column of times with --time.")
    recorded = with_delay(parts.nodes, label_delay)
    if database is not None or recorded.label_delay is not None:
        recorded = with_label_times(recorded)
    else:
        refuse_one_dated_class(recorded)
    nodes = recorded
    if recorded.now is not None and (database is not None or recorded.label_delay is not None):
        nodes = known_by(recorded, recorded.now)
    if database is not None:
        database = replace(database, label_delay=nodes.label_delay, now=nodes.now, score_at=score_at)  # type: ignore[arg-type]
    return Parts(nodes, parts.links, parts.notes, database, None if was_cut else recorded)


def among(parts: Parts, kept: np.ndarray) -> Parts:
    if not kept.any():
        raise InputError("That leaves no nodes.")
    database = parts.database and cut(parts.database, kept)
    if isinstance(parts.links, Links):
        nodes, links = cutting.among(parts.nodes, parts.links, kept)
    else:
        nodes = parts.nodes.take(np.flatnonzero(kept))
    recorded = nodes if parts.recorded is parts.nodes else parts.recorded and parts.recorded.take(np.flatnonzero(kept))
    if database is not None and isinstance(parts.links, LazyLinks):
        return Parts(nodes, LazyLinks(database, nodes.keys), (), database, recorded)
    return Parts(nodes, links, (), database, recorded)


def until(parts: Parts, moment: float) -> Parts:
    """As if the rows dated after `moment` had been deleted. It becomes now."""
    before, database = parts.recorded or parts.nodes, parts.database
    if parts.recorded is None and before.now is not None:  # what an earlier cut deleted is gone
        moment = min(moment, before.now) if database or before.label_delay is not None else moment
    if isinstance(parts.links, Links):
        nodes, links = cutting.until(before, parts.links, moment)
        if database is not None:
            database = replace(cut(database, np.isin(before.arrival, nodes.arrival), moment), now=moment)
        return Parts(nodes, links, (), database)
    assert database is not None
    if before.label_times is None and all(table.times is None for table in database.tables.values()):
        raise InputError(cutting.UNDATED)
    kept = np.ones(len(before.keys), bool) if before.times is None else before.times <= moment
    if not kept.any():
        raise InputError("No node existed by that date.")
    nodes = replace(known_by(before if kept.all() else before.take(np.flatnonzero(kept)), moment), now=moment)
    database = replace(cut(database, kept, moment, orphans=True), now=moment)
    return Parts(nodes, LazyLinks(database, nodes.keys), (), database)


def paused(parts: Parts, moment: float) -> Parts:
    """`until`, for a model that `stops_at_now`. One table is then not copied."""
    nodes, database = parts.recorded, parts.database
    if not (nodes and database and len(database.tables) == 1 and database.rows.times is not None):
        return until(parts, moment)
    if database.rows.times.min() > moment or database.target in (key.space for key in database.rows.ties.values()):
        return until(parts, moment)
    nodes, database = replace(known_by(nodes, moment), now=moment), replace(database, now=moment)
    return Parts(nodes, LazyLinks(database, nodes.keys), (), database)


def describe(parts: Parts) -> list[str]:
    """The lines of the summary. The graph of a database is not built for them."""
    nodes, links = parts.nodes, parts.links
    ties = summary.describe(nodes, links) if isinstance(links, Links) else tables_summary.describe(links.database)
    return [*summary.describe_labels(nodes), *_describe_time(parts), *ties, *parts.notes]


def _describe_time(parts: Parts) -> list[str]:
    nodes, database = parts.nodes, parts.database
    if nodes.times is None or nodes.now is None or (database is None and nodes.label_delay is None):
        return []
    in_steps = counts_steps(nodes.times)
    first, now = (spoken_time(moment, in_steps) for moment in (np.nanmin(nodes.times), nodes.now))
    when = "as of its own time" if database and database.score_at == "arrival" else "with all that is known now"
    lines = [f"times: from {first} to {now} (now); each row is scored {when}"]
    known = np.count_nonzero(nodes.codes >= 0)
    if waiting := np.count_nonzero((parts.recorded or nodes).codes >= 0) - known:
        lines.append(f"{waiting:,} labels are not yet known by now, so their rows are scored too")
    if nodes.label_delay and (young := known - np.count_nonzero(settled(nodes))):
        delay = spoken_span(nodes.label_delay, in_steps)
        lines.append(f"{young:,} known labels are of rows younger than {delay}: they are evidence, but not trained on")
    return lines
