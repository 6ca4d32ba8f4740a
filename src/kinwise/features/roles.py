"""What a node's place says by itself: how many links it has, and how well linked its neighbours are."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinwise.features.regression import Features, bumps, regression
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import View, first_nodes
from kinwise.graph.relation import Relation

TRAITS = ("degree", "no links", "neighbours' mean degree", "share of neighbours' attention", "two-step reach", "weight")
LANDMARKS = 48
ROWS_FOR_SCALE = 20_000


def _traits(seen: Seen, relation: Relation | None, view: View) -> np.ndarray:
    if relation is None:  # a kind of link that the fitted model knows and this network lacks
        nothing = 0 * view.strength(seen.network.links.whole)
        return np.hstack([nothing, nothing + 1, *[nothing] * (len(TRAITS) - 2)])

    def of_neighbours() -> np.ndarray:
        theirs = relation.back.plain.strength
        return np.stack([np.log1p(theirs), 1 / np.maximum(theirs, 1), theirs], axis=1)

    degree = view.strength(relation.plain)
    around = view.sum(
        relation.plain, seen.network.links.remember(("neighbours' degrees", relation.name), of_neighbours)
    )
    logs = np.log1p(np.maximum(np.hstack([around[:, 1:], view.strength(relation)]), 0))
    return np.hstack([np.log1p(degree), degree == 0, around[:, :1] / np.maximum(degree, 1), logs], dtype=np.float32)


def degrees(seen: Seen) -> Iterator[Signal]:
    """Degree alone, which the published rules let in by accident."""
    for relation in seen.network.relations:

        def features(view: View, relation: Relation = relation) -> np.ndarray:
            degree = np.log1p(view.strength(relation.plain))
            return np.hstack([degree, degree**2 / 4, degree == 0], dtype=np.float32)

        yield regression(seen, f"degree: {relation.name}", features, penalty=5)


def traits(seen: Seen, names: Sequence[str]) -> Features:
    """`TRAITS` for each of these relations."""
    by_name = {relation.name: relation for relation in seen.network.relations}
    return lambda view: view.features(
        ("roles", *names), lambda v: np.hstack([_traits(seen, by_name.get(name), v) for name in names])
    )


def scale_of_traits(seen: Seen) -> np.ndarray:
    """For the network's own relations: a row of centres, a row of spreads, and some nodes' rows on that scale."""
    network = seen.network

    def scale() -> np.ndarray:
        sample = traits(seen, [relation.name for relation in network.relations])(first_nodes(network, ROWS_FOR_SCALE))
        centre, spread = sample.mean(axis=0), np.maximum(sample.std(axis=0), 0.05)
        return np.vstack([centre, spread, (sample[:LANDMARKS] - centre) / spread])

    return network.links.remember("role scale", scale)


def standard(x: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.clip((x - scale[0]) / scale[1], -6, 6)


def roles(seen: Seen) -> Iterator[Signal]:
    names = seen.learn("role relations", lambda: [relation.name for relation in seen.network.relations])
    if not names:
        return
    raw, scale = traits(seen, names), seen.learn("role scale", lambda: scale_of_traits(seen))
    curves = bumps(scale[2:], scale.shape[1])
    yield regression(seen, "role", raw, penalty=10, expand=lambda x: standard(x, scale))
    yield regression(seen, "role, curved", raw, penalty=2, expand=lambda x: curves(standard(x, scale)))
    yield Signal("role traits", raw, columns=tuple(f"{trait}: {name}" for name in names for trait in TRAITS))
