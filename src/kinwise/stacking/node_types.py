"""Labels that were added because of their class, such as a blocklist of devices in a network of orders.

If every labelled device is fraud, a model learns that being a device is fraud. So the unlisted devices stand in as
examples of the commonest class, as in learning from positive and unlabelled examples (Elkan and Noto, 2008).
"""

import numpy as np

from kinwise.caching import per_links
from kinwise.graph.components import components
from kinwise.graph.hashing import mix
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.network import Network

FEWEST = 5  # labels, and unlabelled nodes, of the type
LEAST_SURPRISE = np.log(1e4)  # that the type's labels all have one class, given its share among the other labels
LEAST_Z, LEAST_RATIO = 4.0, 2.0  # between the labelled share of the type and of the other nodes
MOST_STEPS = 16
LINKS_NEARBY = 1 << 16


@per_links(1)
def node_types(network: Network) -> np.ndarray:
    """A number shared by nodes on the same side of a bipartite network, with the same kinds of tie, and attributes."""
    marks = [relation.degree > 0 for relation in network.relations] * (len(network.relations) > 1)
    if (attributes := network.nodes.attributes) is not None and attributes.width:
        marks.append(np.any([column.is_not_null().to_numpy() for column in attributes], axis=0))
    types = _sides(network).astype(np.uint64)
    for mark in marks:
        types = mix(types, 0) + mark
    return np.unique(types, return_inverse=True)[1] if types.any() else np.zeros(len(network), int)


def _sides(network: Network) -> np.ndarray:
    """2 for the smaller side of each component of a bipartite network, 1 for the larger, and otherwise 0."""
    whole, none = network.links.whole.plain, np.zeros(len(network), int)
    if not network.relations or any(relation.is_membership for relation in network.relations):
        return none
    if _has_odd_cycle_nearby(whole, int(whole.degree.argmax())):
        return none
    _, first, part = np.unique(components(whole), return_index=True, return_inverse=True)
    if (parity := _parities(whole, first)) is None:
        return none
    sign = np.select([parity == 0, parity == 1], [1, -1])
    return np.array([0, 1, 2])[np.sign(np.bincount(part, sign)[part] * sign).astype(int)]


def _has_odd_cycle_nearby(whole: Relation, start: int) -> bool:
    """Whether two rows at one distance from `start` are linked. It settles most networks without a full pass."""
    seen = level = np.array([start])
    for _ in range(MOST_STEPS):
        within_budget = level[: np.cumsum(whole.degree[level]).searchsorted(LINKS_NEARBY) + 1]
        beside = whole.rows(within_budget).indices
        if np.isin(beside, level).any():
            return True
        if len(within_budget) < len(level) or not len(level := np.setdiff1d(beside, seen)):
            break
        seen = np.r_[seen, level]
    return False


def _parities(whole: Relation, starts: np.ndarray) -> np.ndarray | None:
    """Of each row's distance in a short breadth-first search, or -1 beyond it. None if it finds an odd cycle."""
    parity = np.full(whole.shape[0], -1, np.int16)
    parity[starts] = 0
    for _ in range(MOST_STEPS):
        beside = whole.count(parity, 2) > 0
        if (beside[:, 0] & (parity == 0)).any() or (beside[:, 1] & (parity == 1)).any():
            return None
        if not (new := (parity < 0) & beside.any(axis=1)).any():
            break
        parity[new] = beside[new, 0]
    return parity


def unlisted(network: Network, labels: Labels) -> np.ndarray:
    """The unlabelled nodes of each type whose labels are such a list."""
    found = np.zeros(len(network), bool)
    if labels.values is not None or labels.weights is not None:
        return np.flatnonzero(found)
    types = node_types(network)
    of_known, codes = types[labels.known], labels.codes[labels.known]
    sizes, labelled = np.bincount(types), np.bincount(of_known, minlength=types.max() + 1)
    for type in np.flatnonzero((labelled >= FEWEST) & (sizes - labelled >= FEWEST) & (labelled < len(codes))):
        own, others = codes[of_known == type], codes[of_known != type]
        share = np.mean(others == own[0])
        if (own != own[0]).any() or not 0 < share < 0.5 or -len(own) * np.log(share) < LEAST_SURPRISE:
            continue
        expected = sizes[type] * len(others) / (len(network) - sizes[type])
        ratio = max(len(own) / expected, expected / len(own))
        if ratio >= LEAST_RATIO and abs(len(own) - expected) >= LEAST_Z * np.sqrt(expected):
            found |= (types == type) & (labels.codes < 0)
    return np.flatnonzero(found)
