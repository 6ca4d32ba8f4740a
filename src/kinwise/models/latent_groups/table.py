"""Every node's group and type, and the paper's table 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kinwise.network import Network
from kinwise.report import Reportable

_MOST_CLASSES_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False)
class Grouping(Reportable):
    """Groups are numbered from the largest, and types from the one with most nodes.

    `groups` has a row per group: `group`, `nodes`, `labelled`, `type` and its `probability`. `types` has a row for each
    type that is some group's likeliest: `type`, `groups`, `nodes`, `labelled`, `p_<class>` and `samples`.
    """

    network: Network
    group: np.ndarray  # per node
    groups: pl.DataFrame
    types: pl.DataFrame
    method: str
    resolution: float | None
    inside: float
    modularity: float

    def to_polars(self) -> pl.DataFrame:
        """One row per node: `id`, `group`, `type` and the type's `probability`. Without labels there are no types."""
        order = np.argsort(self.network.nodes.arrival)
        rows = self.groups.select("group", "type", "probability")[self.group[order]]
        return rows.insert_column(0, self.network.ids.gather(order).rename("id"))

    def figures(self) -> dict[str, Any]:
        """The figures behind `summary`, after those of the network."""
        sizes = self.groups["nodes"].to_numpy()
        return {
            **self.network.figures(),
            "method": self.method,
            "resolution": self.resolution,
            "groups": len(sizes),
            "largest": int(sizes.max()),
            "median_size": float(np.median(sizes)),
            "singletons": int((sizes == 1).sum()),
            "inside": self.inside,
            "modularity": self.modularity,
            "types": self.types.to_dicts(),
        }

    def summary(self) -> str:
        """The groups in two sentences, then table 1."""
        figures = self.figures()
        way = self.method if self.resolution is None else f"{self.method} at resolution {self.resolution:.3g}"
        lines = [
            f"Groups by {way}: {figures['groups']:,}, with a median size of {figures['median_size']:g}. "
            f"The largest has {figures['largest']:,}; single nodes: {figures['singletons']:,}.",
            f"  {self.inside:.0%} of the links lie inside a group (modularity {self.modularity:.3f}).",
        ]
        if self.types.is_empty():
            return "\n".join([*lines, "  Types need known labels of at least two classes."])
        cells = [["type", "groups", "nodes", "labelled", "class shares", "sample members"]]
        cells += [self._cells(row) for row in self.types.iter_rows(named=True)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        for row in cells:
            padded = (f"{cell:{side}{width}}" for cell, side, width in zip(row, ">>>><<", widths, strict=True))
            lines.append("  " + "  ".join(padded).rstrip())
        return "\n".join(lines)

    def _cells(self, row: dict[str, Any]) -> list[str]:
        likeliest = sorted(self.network.classes, key=lambda name: -row[f"p_{name}"])[:_MOST_CLASSES_SHOWN]
        shares = ", ".join(f"{name} {row[f'p_{name}']:.2f}" for name in likeliest)
        return [
            *(f"{row[name]:,}" for name in ("type", "groups", "nodes", "labelled")),
            shares,
            ", ".join(row["samples"]),
        ]

    def __repr__(self) -> str:
        return self.summary()
