"""Snowball partitions, and the autocorrelation inside them: figure 1 of Angin and Neville (2008)."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from kinwise.diagnostics.autocorrelation import local_autocorrelation
from kinwise.errors import InputError
from kinwise.graph.blocks import Block, joined
from kinwise.graph.hashing import mix
from kinwise.kernels.sampling import roll_snowballs
from kinwise.network import Network

SMALLEST, SIZES, LABELS_WANTED = 25, 5, 5  # these shape a picture, and no test
MOST_SNOWBALLS = 200
FEWEST_SNOWBALLS = 4
# Each snowball depends on all those before it, so links that are kept on a cluster must come to this process.
MOST_FETCHED_LINKS = 25_000_000

SCHEMA = pl.Schema(
    {"size": pl.Int64, "part": pl.Int32, "pairs": pl.Int64, "agreement": pl.Float64, "autocorrelation": pl.Float64}
)


def snowballs(network: Network, size: int, seed: int = 0) -> np.ndarray:
    """A part number per node, as int32, from the links alone. Every part but the last has `size` nodes.

    A part grows breadth first from a random node, through links of any kind and direction and through shared entities.
    If it runs out of free neighbours, it goes on from another random node.
    """
    return next(_partitions(network, [size], len(network), seed))


def snowball_table(network: Network, sizes: Sequence[int], seed: int) -> pl.DataFrame:
    """`local_autocorrelation` in the first `MOST_SNOWBALLS` snowballs of each size."""
    if not sizes:
        return SCHEMA.to_frame()
    tables = [
        local_autocorrelation(network, part).select(pl.lit(size, pl.Int64).alias("size"), pl.all())
        for size, part in zip(sizes, _partitions(network, sizes, MOST_SNOWBALLS, seed), strict=True)
    ]
    return pl.concat(tables)


def usual_sizes(network: Network) -> list[int]:
    """25, 50, 100, ...: from the first that should hold a few labels, while there is room for several snowballs."""
    if not _within_reach(network):
        return []
    labels = len(network.labels.known)
    doubling = (SMALLEST << step for step in range(len(network).bit_length()))
    enough = [size for size in doubling if size * labels >= LABELS_WANTED * len(network)]
    return [size for size in enough[:SIZES] if size * FEWEST_SNOWBALLS <= len(network)]


def _within_reach(network: Network) -> bool:
    return network.links.is_local or sum(layer.size for layer in network.links.layers) <= MOST_FETCHED_LINKS


def _partitions(network: Network, sizes: Sequence[int], count: int, seed: int) -> Iterator[np.ndarray]:
    if not _within_reach(network):
        raise InputError(f"Snowballs grow on one machine, and take at most {MOST_FETCHED_LINKS:,} links from Spark.")
    links = joined(network.links.whole.plain.blocks.map(_itself))
    starts = mix(network.nodes.keys, seed).argsort()
    for size in sizes:
        if not isinstance(size, int | np.integer) or size < 1:
            raise InputError(f"A snowball's size must be a whole number above 0, not {size!r}.")
        part = np.full(len(network), -1, np.int32)
        roll_snowballs(links.indptr, links.indices, starts, int(min(size, len(network))), count, part)
        yield part


def _itself(block: Block) -> Block:
    return block
