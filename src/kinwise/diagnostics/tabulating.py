"""The tables of a diagnosis."""

from dataclasses import asdict
from typing import get_type_hints

import numpy as np
import polars as pl

from kinwise.diagnostics.evenness import Stationarity
from kinwise.diagnostics.linked import local_autocorrelation
from kinwise.diagnostics.paths import Walks
from kinwise.diagnostics.shuffling import Measurement
from kinwise.network import Network

SAMPLE_MEMBERS = 3
DISTANCES = pl.Enum(["own", "one hop", "two hops", "farther", "none"])


def measurement_table(key: pl.Series, measurements: list[Measurement]) -> pl.DataFrame:
    """A row for each measurement, named by `key`. Paths can outnumber any integer type, so `pairs` is a float."""
    schema = get_type_hints(Measurement) | {"pairs": float}
    rows = pl.DataFrame([asdict(measurement) for measurement in measurements], schema)
    return rows.select(key, pl.exclude("undefined"), "undefined")


def class_pairs(network: Network, table: np.ndarray, p_values: np.ndarray) -> pl.DataFrame:
    """A row per class and neighbour's class: the pairs, their `share` of the class's, and that share if shuffled."""
    classes, counts = network.nodes.classes, network.labels.counts
    own, other = np.divmod(np.arange(table.size), max(len(classes), 1))
    return pl.DataFrame(
        {
            "class": classes.gather(own),
            "neighbour": classes.gather(other),
            "pairs": table.ravel().astype(np.int64),
            "share": pl.Series(table.ravel()) / table.sum(axis=1)[own],
            "shuffled": pl.Series(counts[other] - (own == other)) / (counts.sum() - 1),
            "p_value": p_values.ravel(),
        }
    ).fill_nan(None)


def nearest_label(network: Network, walks: Walks) -> pl.Series:
    """How far each node is from a known label, as one of `DISTANCES`."""
    within = [*(walks.count(length) > 0 for length in range(3)), network.reaches_a_label[: len(network)]]
    return pl.Series("nearest_label", DISTANCES.categories, DISTANCES).gather(np.select(within, range(4), 4))


def region_table(network: Network, test: Stationarity) -> tuple[pl.DataFrame, pl.Series]:
    """A row per region of two nodes or more, largest first, and each node's row. Members are the best linked."""
    sizes = np.bincount(test.region)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 1)]
    number = np.full(len(sizes), -1, np.int32)
    number[order] = np.arange(len(order))
    region = number[test.region]
    table = pl.DataFrame(
        {
            "region": number[order],
            "nodes": sizes[order],
            "labelled": np.bincount(test.region[network.labels.known], minlength=len(sizes))[order],
            "excess": pl.Series(test.excess[order], nan_to_null=True),
            "differs": test.differs[order],
            "members": _sample_members(network, region, sizes[order]),
        }
    )
    inside = local_autocorrelation(network, region).rename({"part": "region"})
    side = pl.when(pl.col("excess") > 0).then(pl.lit("higher")).otherwise(pl.lit("lower"))
    table = table.join(inside, "region", "left", maintain_order="left").select(
        "region",
        "nodes",
        "labelled",
        pl.col("pairs").fill_null(0),
        "autocorrelation",
        "agreement",
        "excess",
        pl.when("differs").then(side).alias("differs"),
        "members",
    )
    return table, pl.Series("region", region).replace(-1, None)


def _sample_members(network: Network, region: np.ndarray, sizes: np.ndarray) -> pl.Series:
    placed = np.flatnonzero(region >= 0)
    ranked = placed[np.argsort((region[placed].astype(np.int64) << 32) - network.links.whole.degree[placed])]
    chosen = ranked[np.arange(len(ranked)) - np.repeat(np.cumsum(sizes) - sizes, sizes) < SAMPLE_MEMBERS]
    members = pl.DataFrame({"region": region[chosen], "id": network.ids.gather(chosen).cast(pl.String)})
    return members.group_by("region", maintain_order=True).agg("id")["id"]
