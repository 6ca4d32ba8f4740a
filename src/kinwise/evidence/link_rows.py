"""Ridge regression on a node's own row of links, which works where friends of friends are alike but friends are not."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import NodeView, View
from kinwise.kernels.dense import column_sums, rowwise
from kinwise.kernels.solve import conjugate_gradients
from kinwise.network import Relation

PENALTY = 1.0


def link_rows(seen: Seen) -> Iterator[Signal]:
    if seen.network.relations:
        yield _ridge(seen, "own row of links, rare neighbours first", rarity=0.5)
        if not seen.lean:
            yield _ridge(seen, "own row of links", rarity=0.0)


def _ridge(seen: Seen, name: str, rarity: float) -> Signal:
    """Solved in the dual, on the labelled rows alone. Rows have unit length, and a column weighs degree ** -rarity."""
    network, labels = seen.network, seen.labels
    relations = [relation.plain for relation in network.relations]
    weights = network.links.remember(
        ("column weights", rarity), lambda: [(r.back.strength[:, None] + 1) ** np.float32(-rarity) for r in relations]
    )

    def squared_length(view: View) -> np.ndarray:
        return view.features(("row length", rarity), lambda v: _total(v, relations, weights))

    floor = network.links.remember(("row floor", rarity), lambda: squared_length(NodeView(network)).mean() / 10)

    def scale(view: View) -> np.ndarray:
        return 1 / np.sqrt(squared_length(view) + floor)

    @cache
    def solve() -> tuple[list[np.ndarray], np.ndarray]:
        labelled = NodeView(network, labels.known)
        scales = scale(labelled)
        backs = [seen.once(("from labelled", r), lambda r=r: r.back.only_columns(labels.known)) for r in relations]  # type: ignore[misc]

        def coefficients(dual: np.ndarray) -> list[np.ndarray]:
            spread = dual * scales
            return [rowwise(np.multiply, back.sum(spread), weight) for back, weight in zip(backs, weights, strict=True)]

        def system(dual: np.ndarray) -> np.ndarray:
            return _centred(scales * _total(labelled, relations, coefficients(_centred(dual)))) + PENALTY * dual

        target = _centred(seen.one_hot.take(labels.known, axis=0))
        found = coefficients(conjugate_gradients(system, target, steps=3 if seen.lean else 8)[0])
        return found, _means(scales * _total(labelled, relations, found))

    def read(view: View) -> np.ndarray:
        found, offset = solve()
        return rowwise(lambda total, scales: total * scales - offset, _total(view, relations, found), scale(view))

    return Signal(name, read, prior=0.1)


def _total(view: View, relations: list[Relation], values: list[np.ndarray]) -> np.ndarray:
    sums = [view.sum(relation, x) for relation, x in zip(relations, values, strict=True)]
    return sum(sums[1:], sums[0])


def _means(x: np.ndarray) -> np.ndarray:
    return (column_sums(x) / max(len(x), 1)).astype(np.float32)


def _centred(x: np.ndarray) -> np.ndarray:
    return x - _means(x)
