"""Missing values of an attribute, from a group's type and from the values that its members are known to have."""

import numpy as np
import polars as pl

from kinwise.kernels.dense import row_sums
from kinwise.models.latent_groups.attributes import Coding, attribute
from kinwise.network import Network

# How many members a group's type may count for, from the most: in a tie, the type alone decides.
STRENGTHS = (1e9, *4.0 ** np.arange(4, -3, -1))


def with_own_values(by_type: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each group's `counts`, shrunk to its type's shares as far as best predicts each value from the other members'.

    Types are few and chosen for the labels, so they can miss an attribute that follows the groups closely.
    """
    members = row_sums(counts)
    group, value = np.nonzero(counts)
    seen, others, expected = counts[group, value], members[group, 0] - 1, by_type[group, value]
    strength = max(STRENGTHS, key=lambda s: round(seen @ np.log((seen - 1 + s * expected) / (others + s)), 6))
    return (counts + strength * by_type) / (members + strength)


def missing_from(network: Network, coding: Coding) -> np.ndarray:
    return np.flatnonzero(attribute(network, coding).is_null().to_numpy())


def likeliest_values(network: Network, coding: Coding, nodes: np.ndarray, shares: np.ndarray) -> pl.DataFrame:
    """A row for each of `nodes`, in the order of the nodes table."""
    table = pl.DataFrame(
        {
            "id": network.ids.gather(nodes),
            "attribute": pl.repeat(coding["name"], len(nodes), eager=True),
            "value": pl.Series(coding["values"]).gather(shares.argmax(axis=1)),
            "probability": shares.max(axis=1),
        }
    )
    return table[np.argsort(network.nodes.arrival[nodes])]
