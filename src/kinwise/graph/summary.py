"""What was read, in words and in figures."""

from typing import Any

import numpy as np
import polars as pl

from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes

MOST_CLASSES_SHOWN = 12


def label_figures(nodes: Nodes) -> dict[str, Any]:
    labels = nodes.labels
    counts = [] if nodes.label_type == "number" else labels.counts.astype(int).tolist()
    return {
        "nodes": len(nodes.keys),
        "labelled": len(labels.known),
        "labels_per_class": dict(zip(map(str, nodes.classes), counts, strict=False)),
    }


def figures(nodes: Nodes, links: Links) -> dict[str, Any]:
    return label_figures(nodes) | {
        "links": sum(layer.size for layer in links.layers if layer.entities is None),
        "memberships": sum(layer.size for layer in links.layers if layer.entities is not None),
        "labelled_without_links": int(np.count_nonzero(~links.linked & (nodes.codes >= 0))),
    }


def headline(counted: dict[str, Any]) -> str:
    shown = ["nodes", "labelled", *(name for name in ("links", "memberships") if counted.get(name))]
    tables = len(counted.get("rows_per_table", ()))
    return ", ".join(f"{counted[name]:,} {name}" for name in shown) + f", {tables} tables" * (tables > 1)


def describe(nodes: Nodes, links: Links) -> list[str]:
    lines = []
    for layer in links.layers:
        if layer.entities is not None:
            lines.append(f"{layer.name}: {layer.size:,} memberships of {len(layer.entities):,} entities")
        else:
            traits = ["undirected" if layer.backward is None else "directed"] + ["weighted"] * layer.weighted
            lines.append(f"{layer.name}: {layer.size:,}, {', '.join(traits + ['dated'] * layer.dated)}")
    if nodes.attributes is not None:
        lines.append(f"attributes: {describe_attributes(nodes.attributes)}")
    if unlisted := np.count_nonzero(~nodes.listed):
        lines.append(f"{unlisted:,} nodes occur only in links")
    return [*lines, f"labelled ids that occur in no link: {figures(nodes, links)['labelled_without_links']:,}"]


def describe_labels(nodes: Nodes) -> list[str]:
    if nodes.label_type == "number" and len(known := nodes.labels.known):
        least, median, most = np.quantile(nodes.labels.rows(known), [0, 0.5, 1])
        return [f"labels: numbers from {least:,.6g} to {most:,.6g}, with a median of {median:,.6g}"]
    per_class = sorted(label_figures(nodes)["labels_per_class"].items(), key=lambda pair: -pair[1])
    listing = ", ".join(f"{name} {count:,}" for name, count in per_class[:MOST_CLASSES_SHOWN])
    more, are_sets = len(per_class) - MOST_CLASSES_SHOWN, nodes.label_type == "set"
    listing += f", and {more:,} more{' classes' * (not are_sets)}" * (more > 0)
    return [f"labels{' in sets' * are_sets}: {listing}"] if per_class else []


def describe_attributes(attributes: pl.DataFrame) -> str:
    kinds = [f"{name} ({'number' if dtype.is_float() else 'category'})" for name, dtype in attributes.schema.items()]
    return f"{', '.join(kinds[:MOST_CLASSES_SHOWN])}{', ...' * (len(kinds) > MOST_CLASSES_SHOWN)}"
