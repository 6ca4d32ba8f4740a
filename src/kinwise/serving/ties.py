"""The links and memberships that a node's dict may list beside its columns."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from kinwise.errors import InputError, hint
from kinwise.serving.layout import LINKS, MEMBERSHIPS, NODES, Layout
from kinwise.serving.ledger import Rows

INCOMING = "incoming"
TIE_KEYS = (LINKS, INCOMING, MEMBERSHIPS)


class Listed(NamedTuple):
    """A node's ties of one kind and direction."""

    key: str  # one of TIE_KEYS
    kind: str | None
    weights: dict[str, float]  # by neighbour or entity


def listed_ties(layout: Layout, row: Mapping[str, Any]) -> list[Listed]:
    return [
        tie for key in TIE_KEYS if key not in layout.section.attributes for tie in _by_kind(layout, key, row.get(key))
    ]


def tie_rows(layout: Layout, row: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The same, as rows of the links and memberships tables."""
    tables: dict[str, list[dict[str, Any]]] = {}
    node, time = row.get(layout.section.id or ""), row.get(layout.section.time or "time")
    for key, kind, weights in listed_ties(layout, row):
        table = MEMBERSHIPS if key == MEMBERSHIPS else LINKS
        section = layout.sections[table]
        near, far = section.ties[::-1] if key == INCOMING else section.ties
        for other, weight in weights.items():
            values = {"kind": kind, "weight": weight, "time": time}
            used = {name: value for name, value in values.items() if name in (*section.attributes, section.time)}
            tables.setdefault(table, []).append({near: node, far: other, **used})
    return tables


def shared_ties(layout: Layout, node: Rows) -> list[Listed]:
    """The memberships in the shared columns of one node."""
    kinds = (kind for kind in layout.shared_kinds if node.get(kind, [None])[0] is not None)
    return [Listed(MEMBERSHIPS, kind, {node[kind][0]: 1.0}) for kind in kinds]


def with_shared_ties(layout: Layout, given: dict[str, Rows]) -> dict[str, Rows]:
    """The same rows, with a membership for each value in the nodes' shared columns."""
    nodes = given.get(NODES, {})
    if not (kinds := [kind for kind in layout.shared_kinds if kind in nodes]):
        return given
    ids = nodes[layout.section.id or ""]
    filled = [(id_, entity, kind) for kind in kinds for id_, entity in zip(ids, nodes[kind], strict=True) if entity]
    ties = {name: [tie[at] for tie in filled] for at, name in enumerate(("id", "entity", "kind"))}
    ties |= {"time": [None] * len(filled)} if layout.sections[MEMBERSHIPS].time else {}
    if others := given.get(MEMBERSHIPS):
        ties = {name: [*values, *others[name]] for name, values in ties.items() if name in others}
    return given | {MEMBERSHIPS: ties}


def _by_kind(layout: Layout, key: str, given: Any) -> Iterator[Listed]:
    if given is None or (isinstance(given, list | tuple | dict) and not given):
        return
    table = MEMBERSHIPS if key == MEMBERSHIPS else LINKS
    kinds = (layout.kinds or {}).get(table, []) if key != INCOMING or layout.directed else []
    if not kinds:
        raise InputError(f"This network has no {key.replace(INCOMING, 'directed links, so none is incoming')}.")
    if not isinstance(given, Mapping) and len(kinds) > 1:
        raise InputError(f"This network has several kinds. Give {key} as a dict, by {', '.join(map(str, kinds))}.")
    for kind, items in given.items() if isinstance(given, Mapping) else [(kinds[0], given)]:
        if (name := None if kind is None else str(kind)) not in kinds:
            raise InputError(f"This network has no {key} of the kind {kind!r}. {hint(kind, kinds)}")
        yield Listed(key, name, _weights(items, table, "weight" in layout.sections[table].attributes))


def _weights(items: Any, table: str, weighted: bool) -> dict[str, float]:
    """Repeats merge as they do in a table."""
    if isinstance(items, Mapping):
        items = items.items()
    elif isinstance(items, str) or not isinstance(items, Iterable):
        items = [items]
    weights: dict[str, float] = {}
    for item in items:
        name, weight = item if isinstance(item, tuple | list) and len(item) == 2 else (item, 1.0)
        if name is None or not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise InputError(f"A tie is an id, or an id and a weight of at least 0, not {item!r}.")
        if name is not item and not weighted:
            raise InputError(f"The network's {table} have no weights, so {item!r} cannot have one.")
        if weight:
            weights[str(name).strip()] = weights.get(str(name).strip(), 0) + float(weight) if weighted else 1.0
    return weights
