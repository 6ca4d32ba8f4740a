"""What was read, in words and in figures."""

from typing import Any

import numpy as np

from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes

MOST_CLASSES_SHOWN = 12


def figures(nodes: Nodes, links: Links) -> dict[str, Any]:
    labelled = np.flatnonzero(nodes.codes >= 0)
    counts = np.bincount(nodes.codes[labelled], minlength=len(nodes.classes))
    return {
        "nodes": len(nodes.keys),
        "labelled": len(labelled),
        "labels_per_class": dict(zip(map(str, nodes.classes), counts.tolist(), strict=True)),
        "links": sum(layer.size for layer in links.layers if layer.entities is None),
        "memberships": sum(layer.size for layer in links.layers if layer.entities is not None),
        "labelled_without_links": int(np.count_nonzero(~links.linked[labelled])),
    }


def headline(counted: dict[str, Any]) -> str:
    shown = ["nodes", "labelled", *(name for name in ("links", "memberships") if counted[name])]
    return ", ".join(f"{counted[name]:,} {name}" for name in shown)


def describe(nodes: Nodes, links: Links, notes: tuple[str, ...]) -> str:
    counted = figures(nodes, links)
    lines = [f"Read {headline(counted)}."]
    if per_class := sorted(counted["labels_per_class"].items(), key=lambda pair: -pair[1]):
        listing = ", ".join(f"{name} {count:,}" for name, count in per_class[:MOST_CLASSES_SHOWN])
        more = len(per_class) - MOST_CLASSES_SHOWN
        lines.append(f"labels: {listing}" + (f", and {more:,} more classes" if more > 0 else ""))
    for layer in links.layers:
        if layer.entities is not None:
            lines.append(f"{layer.name}: {layer.size:,} memberships of {len(layer.entities):,} entities")
        else:
            traits = ["undirected" if layer.backward is None else "directed"] + ["weighted"] * layer.weighted
            lines.append(f"{layer.name}: {layer.size:,}, {', '.join(traits + ['dated'] * layer.dated)}")
    if nodes.attributes is not None:
        columns = nodes.attributes.schema.items()
        kinds = [f"{name} ({'number' if dtype.is_float() else 'category'})" for name, dtype in columns]
        lines.append(
            f"attributes: {', '.join(kinds[:MOST_CLASSES_SHOWN])}{', ...' * (len(kinds) > MOST_CLASSES_SHOWN)}"
        )
    if unlisted := np.count_nonzero(~nodes.listed):
        lines.append(f"{unlisted:,} nodes occur only in links")
    lines.append(f"labelled ids that occur in no link: {counted['labelled_without_links']:,}")
    return "\n  ".join([*lines, *notes])
