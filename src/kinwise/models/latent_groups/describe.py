"""A network's groups, found from its links, with their types."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from kinwise.groups.ties import ties_of
from kinwise.models.latent_groups.model import LatentGroups
from kinwise.models.latent_groups.table import Grouping
from kinwise.network import Network, require_network
from kinwise.report.page import Page

SAMPLES = 3


class GroupTable(Grouping):
    """What `group_table` returns."""

    def _page(self) -> Page:
        from kinwise.models.latent_groups.page import page

        return page(self)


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
    require_network(network)
    if network.database is not None:  # groups describe the network as it is now
        network = network.from_parts(network.parts._replace(database=replace(network.database, score_at="now")))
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
    if network.labels.type != "class" or len(network.classes) < 2:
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
