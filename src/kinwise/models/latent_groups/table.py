"""Every node's group and type, and the paper's table 1."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kinwise.display import Reportable
from kinwise.forks import fork_safe
from kinwise.groups.ties import ties_of
from kinwise.models.latent_groups.model import LatentGroups
from kinwise.network import Network

SAMPLES = 3
_MOST_CLASSES_SHOWN = 3


@dataclass(frozen=True, eq=False, repr=False)
class GroupTable(Reportable):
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

    @fork_safe
    def to_polars(self) -> pl.DataFrame:
        """One row per node: `id`, `group`, `type` and the type's `probability`. Without labels there are no types."""
        order = np.argsort(self.network.nodes.arrival)
        rows = self.groups.select("group", "type", "probability")[self.group[order]]
        return rows.insert_column(0, self.network.ids.gather(order).rename("id"))

    @fork_safe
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

    @fork_safe
    def summary(self) -> str:
        """The groups in two sentences, then table 1."""
        figures = self.figures()
        way = self.method if self.resolution is None else f"{self.method} at resolution {self.resolution:.3g}"
        lines = [
            f"Groups by {way}: {figures['groups']:,}, with a median size of {figures['median_size']:g}. "
            f"The largest has {figures['largest']:,} nodes; single nodes: {figures['singletons']:,}.",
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


@fork_safe
def group_table(
    network: Network,
    groups: str = "modularity",
    *,
    k: int | str | None = None,
    resolution: float | None = None,
    largest: int | None = None,
    seed: int = 0,
) -> GroupTable:
    """Find the network's groups from its links alone, and their types from its labels and attributes.

    The settings are those of `LatentGroups`.
    """
    # Without link terms the posterior is exact. Mean field can predict well and still be far too sure of a type.
    plain: dict[str, Any] = {"level": "links", "soft": 0, "link_weight": 0, "regroup": 0}
    model = LatentGroups(k, groups, resolution=resolution, largest=largest, seed=seed, **plain)
    found = model.find_groups(network)
    sizes = np.bincount(found.chosen)
    by_size = np.argsort(-sizes, kind="stable")
    group = np.argsort(by_size).astype(np.int32).take(found.chosen)
    labelled = np.bincount(group[network.labels.known], minlength=len(sizes))
    table = pl.DataFrame(
        {"group": np.arange(len(sizes), dtype=np.int32), "nodes": sizes[by_size], "labelled": labelled}
    )
    if len(network.classes) < 2:
        table = table.with_columns(type=pl.lit(None, pl.Int32), probability=pl.lit(None, pl.Float32))
        types = _totals(table).clear().with_columns(samples=pl.lit(None, pl.List(pl.String)))
    else:
        table, types = _typed(network, model.fit(network), table, group, by_size)
    graph = ties_of(network).contracted(found.levels[found.best])
    return GroupTable(network, group, table, types, model.grouping, found.resolution, graph.inside, graph.modularity())


def _totals(table: pl.DataFrame) -> pl.DataFrame:
    return table.group_by("type").agg(pl.len().alias("groups"), pl.col("nodes", "labelled").sum()).sort("type")


def _typed(
    network: Network, model: LatentGroups, table: pl.DataFrame, group: np.ndarray, by_size: np.ndarray
) -> tuple[pl.DataFrame, pl.DataFrame]:
    posterior = model.infer(network).posterior[by_size]
    likeliest, probability = posterior.argmax(axis=1), posterior.max(axis=1).astype(np.float32)
    by_nodes = np.argsort(-np.bincount(likeliest, table["nodes"].to_numpy()), kind="stable")
    type_ = np.argsort(by_nodes).astype(np.int32).take(likeliest)
    table = table.with_columns(type=type_, probability=probability)
    types = _totals(table)
    shares = dict(zip(model.classes_, model.type_classes_[by_nodes[: len(types)]].T, strict=True))
    # The best-linked member of each of the type's surest groups.
    nodes = np.lexsort((-network.links.whole.degree[: len(network)], group))
    hubs = nodes[np.cumsum(table["nodes"].to_numpy()) - table["nodes"].to_numpy()]
    surest = np.argsort(-probability.round(2), kind="stable")
    samples = [network.ids.gather(hubs[surest[type_[surest] == t][:SAMPLES]]).cast(pl.String) for t in types["type"]]
    columns = [pl.Series(f"p_{name}", shares[name]) for name in network.classes]
    return table, types.with_columns(*columns, pl.Series("samples", samples))
