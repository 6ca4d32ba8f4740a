"""Everything that `kinwise diagnose` measures, in one call."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from kinwise.diagnostics import tabulating
from kinwise.diagnostics.diagnosis import Diagnosis
from kinwise.diagnostics.evenness import stationarity
from kinwise.diagnostics.linked import pair_table
from kinwise.diagnostics.paths import Walks
from kinwise.diagnostics.shuffling import Measurement, measure
from kinwise.diagnostics.snowballing import snowball_table, usual_sizes
from kinwise.errors import InputError
from kinwise.forks import fork_safe
from kinwise.graph.layer import Layer
from kinwise.graph.links import Links
from kinwise.network import Network, require_network

LENGTHS = (1, 2, 3)


@fork_safe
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
    sizes = usual_sizes(network) if sizes is None else sizes
    snowballs = snowball_table(network, sorted(set(sizes)) if isinstance(sizes, Iterable) else [sizes], seed)

    rng, labels, whole = np.random.default_rng(seed), network.labels, network.links.whole.plain
    walks, table = Walks(whole, labels), pair_table(whole, labels)
    linked = walks.paths(1, rng)
    adjacent, cell_p_values = measure(linked, labels, rng, table)
    farther = [measure(walks.paths(length, rng), labels, rng)[0] for length in LENGTHS[1:]]
    layers = network.links.layers
    kinds = [adjacent] if len(layers) == 1 else [_one_kind(network, layer, rng) for layer in layers]
    names = pl.Series("kind", [layer.name for layer in layers], pl.String)

    test = stationarity(network, seed, linked)
    regions, region = tabulating.region_table(network, test)
    return Diagnosis(
        network,
        by_length=tabulating.measurement_table(pl.Series("length", LENGTHS), [adjacent, *farther]),
        by_kind=tabulating.measurement_table(names, kinds),
        class_table=tabulating.class_pairs(network, table, cell_p_values),
        snowballs=snowballs,
        stationarity=test,
        regions=regions,
        region=region,
        nearest_label=tabulating.nearest_label(network, walks),
    )


def _one_kind(network: Network, layer: Layer, rng: np.random.Generator) -> Measurement:
    whole, labels = Links([layer], network.nodes.keys).whole.plain, network.labels
    return measure(Walks(whole, labels).paths(1, rng), labels, rng, pair_table(whole, labels))[0]
