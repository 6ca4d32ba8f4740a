"""The three ways to get groups."""

from numbers import Integral, Real

import numpy as np
import polars as pl

from kinwise.caching import per_links
from kinwise.errors import InputError, hint
from kinwise.groups.louvain import Louvain
from kinwise.groups.partition import Groups, renumbered
from kinwise.groups.settings import DEFAULTS, LouvainSettings
from kinwise.groups.ties import ties_of, with_unshared_entities
from kinwise.network import Network, require_network

METHODS = ("modularity", "spectral")


def find_groups(
    network: Network,
    method: str = "modularity",
    resolution: float | None = None,
    largest: int | None = None,
    seed: int = 0,
    fast: bool | None = None,
    settings: LouvainSettings = DEFAULTS,
) -> Groups:
    """Nested groups from the links alone, worked out once for each network and setting.

    Args:
        network: Links of every kind and direction count alike, and a membership is a link to its entity.
        method: `modularity` for the Louvain method, or `spectral` for recursive bisection.
        resolution: Modularity's resolution; higher gives smaller groups. By default the links choose it.
        largest: The most nodes that a group may hold.
        seed: The same seed gives the same groups, on any number of threads.
        fast: Take fewer and rougher steps. By default, only past a million links.
        settings: The constants of the Louvain search.
    """
    require_network(network)
    if method not in METHODS:
        raise InputError(f"There is no way to find groups called {method!r}. {hint(method, METHODS)}")
    if resolution is not None and not (isinstance(resolution, Real) and 0 < resolution < np.inf):
        raise InputError(f"resolution must be a number above 0, not {resolution!r}.")
    if resolution is not None and method == "spectral":
        raise InputError("Spectral bisection has no resolution. Use largest to get smaller groups.")
    if method == "spectral" and not network.links.is_local:
        raise InputError("Spectral bisection runs on one machine only. Find groups by modularity instead.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number of at least 0, not {seed!r}.")
    if largest is not None and not (isinstance(largest, Integral) and largest >= 1):
        raise InputError(f"largest must be a whole number above 0, not {largest!r}.")
    return _found(network, method, None if resolution is None else float(resolution), largest, seed, fast, settings)


@per_links(8)
def _found(
    network: Network,
    method: str,
    resolution: float | None,
    largest: int | None,
    seed: int,
    fast: bool | None,
    settings: LouvainSettings,
) -> Groups:
    graph, most = ties_of(network), None if largest is None else min(largest, len(network))
    if method == "spectral":
        from kinwise.groups.spectral import bisected

        return with_unshared_entities(bisected(graph, most, seed), network)
    fast = graph.entries > 2 * settings.fast_links if fast is None else fast
    return with_unshared_entities(Louvain(graph, resolution, most, seed, fast, settings).groups(), network)


def quick_groups(network: Network, settings: LouvainSettings = DEFAULTS) -> Groups | None:
    """Only the best level of a fast `find_groups`, in less time and memory; None if there are no small groups."""
    return _quick(network, settings)


@per_links(1)
def _quick(network: Network, settings: LouvainSettings) -> Groups | None:
    best = Louvain(ties_of(network), None, None, 0, True, settings).best_if_quick()
    return None if best is None else with_unshared_entities(Groups([best], 0, len(network)), network)


def observed_groups(network: Network, column: str) -> Groups:
    """One level, from a column of the nodes table. A node with no value, and every entity, is a group by itself."""
    require_network(network)
    try:
        given = network.column(column)
    except InputError as error:
        raise InputError(f"Groups come from modularity, spectral, or a column of the nodes table. {error}") from None
    values = given.cast(pl.String).str.strip_chars().replace("", None)
    rank = values.rank("dense").fill_null(0).to_numpy()
    if not rank.any():
        raise InputError(f"The column {column!r} is empty, so it gives no groups.")
    group = np.arange(len(network.links.vertex_keys)) + len(network) + 1
    group[np.flatnonzero(rank)] = rank[rank > 0]
    return Groups([renumbered(group)], 0, len(network))


def named_groups(
    network: Network, name: str, resolution: float | None = None, largest: int | None = None, seed: int = 0
) -> Groups:
    """`find_groups` if `name` is one of its methods, and otherwise `observed_groups` from the column of that name."""
    if name in METHODS:
        return find_groups(network, name, resolution, largest, seed)
    if not isinstance(name, str):
        raise InputError(f"groups must be 'modularity', 'spectral' or the name of a column, not {name!r}.")
    if resolution is not None or largest is not None:
        raise InputError(f"resolution and largest shape groups that are found, not those in the column {name!r}.")
    return observed_groups(network, name)
