"""Ridge regression on a node's own row of links, which works where friends of friends are alike but friends are not."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from kinwise.features.regression import solve_dual
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import NodeView, View, sum_over
from kinwise.kernels.dense import column_means, rowwise


def link_rows(seen: Seen) -> Iterator[Signal]:
    if seen.network.relations:
        yield _ridge(seen, "own row of links", rarity=0.0)
        if not seen.lean:
            yield _ridge(seen, "own row of links, rare neighbours first", rarity=0.5)
            # A light penalty lets a faint pattern through where a strong, unrelated one shapes the links.
            yield _ridge(seen, "own row of links, closely fitted", rarity=0.0, penalty=0.15, steps=12)


def _ridge(seen: Seen, name: str, rarity: float, penalty: float = 1.0, steps: int = 8) -> Signal:
    """Solved in the dual, on the labelled rows alone. Rows have unit length, and a column weighs degree ** -rarity."""
    network, labels = seen.network, seen.labels
    relations = [relation.plain for relation in network.relations]
    weights = network.links.remember(
        ("column weights", rarity), lambda: [(r.back.strength[:, None] + 1) ** np.float32(-rarity) for r in relations]
    )

    def squared_length(view: View) -> np.ndarray:
        return view.features(("row length", rarity), lambda v: sum_over(v, relations, weights))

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

        def fitted(found: list[np.ndarray]) -> np.ndarray:
            return scales * sum_over(labelled, relations, found)

        found = coefficients(solve_dual(seen, lambda dual: fitted(coefficients(dual)), penalty, steps))
        return found, column_means(fitted(found))

    def read(view: View) -> np.ndarray:
        found, offset = solve()
        return rowwise(lambda total, scales: total * scales - offset, sum_over(view, relations, found), scale(view))

    return Signal(name, read)
