"""Everything that `kinwise diagnose` measures, in one call."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import get_type_hints

import numpy as np
import polars as pl

from kinwise.diagnostics.autocorrelation import local_autocorrelation, pair_table
from kinwise.diagnostics.findings import Findings
from kinwise.diagnostics.morans_i import as_two_classes, morans_i, with_morans_i
from kinwise.diagnostics.paths import Paths, Walks
from kinwise.diagnostics.permutations import Measurement, measure
from kinwise.diagnostics.snowballs import snowball_table, usual_sizes
from kinwise.diagnostics.stationarity import Stationarity, stationarity
from kinwise.errors import InputError
from kinwise.graph.links import Links
from kinwise.graph.relation import Relation
from kinwise.network import Network, require_network
from kinwise.report.page import Page

LENGTHS = (1, 2, 3)
SAMPLE_MEMBERS = 3
DISTANCES = pl.Enum(["own", "one hop", "two hops", "farther", "none"])


class Diagnosis(Findings):
    """What `diagnose` returns."""

    def _page(self) -> Page:
        from kinwise.diagnostics.page import page

        return page(self)


def diagnose(network: Network, *, sizes: int | Iterable[int] | None = None, seed: int = 0) -> Diagnosis:
    """Measure how much signal the links carry, whether it is the same everywhere, and how far the labels reach.

    Args:
        network: Its linked pairs count alike, whatever their weight and direction.
        sizes: Numbers of nodes in a snowball. By default 25 to 400, or more where labels are scarce.
        seed: The same seed gives the same samples and shuffles.

    >>> import kinwise as kw
    >>> diagnosis = diagnose(kw.generate(500, variance="none", shown=1.0).network())
    >>> diagnosis.autocorrelation > 0.4, diagnosis.stationarity_p < 0.05
    (True, False)
    """
    require_network(network)
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number from 0, not {seed!r}.")
    given, network = network, as_two_classes(network)
    sizes = usual_sizes(network) if sizes is None else sizes
    snowballs = snowball_table(network, sorted(set(sizes)) if isinstance(sizes, Iterable) else [sizes], seed)
    rng, labels, whole = np.random.default_rng(seed), network.labels, network.links.whole.plain
    table = pair_table(whole, labels)

    def measured(paths: Paths, relation: Relation | None = None) -> tuple[Measurement, np.ndarray]:
        """Given the relation whose links the paths are, the figures are exact even if the paths are a sample."""
        counted = None if relation is None else table if relation is whole else pair_table(relation, labels)
        found, p_values = measure(paths, labels, rng, counted)
        if given.labels.type != "class":
            exact = None if relation is None else morans_i(relation, given.labels)
            found = with_morans_i(found, paths, given.labels, rng, exact)
        return found, p_values

    walks, layers = Walks(whole, labels), network.links.layers
    linked = walks.paths(1, rng)
    adjacent, cell_p_values = measured(linked, whole)
    farther = [measured(walks.paths(length, rng))[0] for length in LENGTHS[1:]]
    alone = (Links([layer], network.nodes.keys).whole.plain for layer in layers)
    kinds = [adjacent] if len(layers) == 1 else [measured(Walks(one, labels).paths(1, rng), one)[0] for one in alone]
    names = pl.Series("kind", [layer.name for layer in layers], pl.String)

    test = stationarity(network, seed, linked)
    regions, region = _region_table(network, test)
    return Diagnosis(
        given,
        network,
        by_length=_measurement_table(pl.Series("length", LENGTHS), [adjacent, *farther]),
        by_kind=_measurement_table(names, kinds),
        class_table=_class_pairs(network, table, cell_p_values),
        snowballs=snowballs,
        stationarity=test,
        regions=regions,
        region=region,
        nearest_label=_nearest_label(network, walks),
    )


def _measurement_table(key: pl.Series, measurements: list[Measurement]) -> pl.DataFrame:
    """A row for each measurement, named by `key`. Paths can outnumber any integer type, so `pairs` is a float."""
    schema = get_type_hints(Measurement) | {"pairs": float}
    rows = pl.DataFrame([asdict(measurement) for measurement in measurements], schema)
    return rows.select(key, pl.exclude("undefined"), "undefined")


def _class_pairs(network: Network, table: np.ndarray, p_values: np.ndarray) -> pl.DataFrame:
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


def _nearest_label(network: Network, walks: Walks) -> pl.Series:
    """How far each node is from a known label, as one of `DISTANCES`."""
    within = [*(walks.count(length) > 0 for length in range(3)), network.reaches_a_label[: len(network)]]
    return pl.Series("nearest_label", DISTANCES.categories, DISTANCES).gather(np.select(within, range(4), 4))


def _region_table(network: Network, test: Stationarity) -> tuple[pl.DataFrame, pl.Series]:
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
