"""A node's attributes, and those of the nodes one, two and many steps out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kinwise.features.counts import member_means
from kinwise.features.regression import blurred, bumps, regression, solve_dual
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import NodeView, View, first_nodes
from kinwise.kernels.dense import column_means, rowwise
from kinwise.learning.encoding import Encoded, encode, learn_recipe
from kinwise.network import Network

DIRECTIONS = 64
DIRECTIONS_FOR_TREES = 16
FAR_STEPS = 8
LANDMARKS = 200
SAMPLE_ROWS = 2_000


def _main_directions(wide: Any) -> np.ndarray:
    """The leading right singular vectors, scaled so that the projections have about unit variance."""
    sample = wide[:100_000]
    basis = np.random.default_rng(0).standard_normal((wide.shape[1], min(DIRECTIONS, *sample.shape)), np.float32)
    for _ in range(5):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    projected = sample @ basis
    basis = basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1]
    return basis / max(float(projected.std(axis=0).mean()), 1e-6)


def passed_on(network: Network, x: np.ndarray) -> np.ndarray:
    """A row for each row of `links.whole`: a node's own values, and for an entity the mean of its members'."""
    means = [member_means(relation, x) for relation in network.relations if relation.is_membership]
    return np.vstack([x, *means]) if means else x


def attributes(seen: Seen) -> Iterator[Signal]:
    for signal in _regressions(seen):
        yield signal if signal.columns else _at_unit_spread(seen, signal)


def _at_unit_spread(seen: Seen, signal: Signal) -> Signal:
    """The penalty, and with it the size of a fit's scores, changes from fold to fold. Their weight must not."""
    sample = seen.once("first nodes", lambda: first_nodes(seen.network, SAMPLE_ROWS))
    factor = np.float32(seen.learn(f"scale: {signal.name}", lambda: 1 / max(float(signal.read(sample).std()), 1e-4)))
    return replace(signal, read=lambda view: signal.read(view) * factor)


def _regressions(seen: Seen) -> Iterator[Signal]:
    network, remember = seen.network, seen.network.links.remember
    recipe = seen.learn("attribute recipe", lambda: remember("attribute recipe", lambda: learn_recipe(network.nodes)))
    if not (recipe["numbers"] or recipe["levels"] or recipe["matrix"] is not None):
        return
    key = recipe["fingerprint"]
    encoded: Encoded = remember(("encoded", key), lambda: encode(network.nodes, recipe))
    own, names = encoded.narrow, list(encoded.names)
    if encoded.wide is not None:
        basis = seen.learn(
            "attribute directions", lambda: remember(("basis", key), lambda: _main_directions(encoded.wide))
        )
        own = remember(("reduced", key), lambda: np.hstack([encoded.narrow, encoded.wide @ basis]))
        names += [f"attribute direction {index}" for index in range(min(basis.shape[1], DIRECTIONS_FOR_TREES))]
        yield _wide_ridge(seen, encoded.wide)
    if not own.shape[1]:
        return
    whole = network.links.whole

    def mean_of(name: str, values: Callable[[], np.ndarray]) -> Callable[[View], np.ndarray]:
        def compute(view: View) -> np.ndarray:
            said = remember(("said", name, key), lambda: passed_on(network, values()))
            return rowwise(np.divide, view.sum(whole, said), np.maximum(view.strength(whole), np.float32(1e-6)))

        return lambda view: view.features((name, key), compute)

    def smoothed() -> np.ndarray:
        step, total, size = own, 0 * own, whole.strength[: len(network), None] + 1
        for _ in range(FAR_STEPS):
            step = (whole.sum(passed_on(network, step))[: len(network)] + step) / size
            total += step
        return total / max(float(total.std(axis=0).mean()), 1e-6)

    near = mean_of("near", lambda: own)
    farther = mean_of("farther", lambda: near(NodeView(network)))

    def together(view: View) -> np.ndarray:
        """Averaging shrinks the spread, so the farther parts are scaled up to meet the same penalty."""
        return np.hstack([view.own(own), 2 * near(view), 3 * farther(view)])

    yield regression(seen, "attributes", lambda view: view.own(own))
    yield regression(seen, "attributes, with the neighbours'", together, logistic=True)
    if 0 < (narrow := encoded.narrow.shape[1]) < own.shape[1]:
        # Apart from the many directions, among which a few labels could not find them.
        yield regression(
            seen,
            "attributes, narrow",
            lambda view: np.hstack([view.own(own)[:, :narrow], near(view)[:, :narrow]]),
            penalty=5,
        )
    if not seen.lean:
        landmarks = seen.learn(
            "attribute landmarks", lambda: blurred(together(first_nodes(network, SAMPLE_ROWS)), LANDMARKS)
        )
        width = max(float(landmarks.var(axis=0).sum()), 1e-3)
        yield regression(seen, "attributes, curved", together, penalty=0.5, expand=bumps(landmarks, width))
        yield regression(seen, "attributes, far out", mean_of("far", smoothed))

    def plain(view: View) -> np.ndarray:
        parts = [view.own(own), near(view), farther(view), near(view) * view.strength(whole)]
        return np.hstack([part[:, : len(names)] for part in parts])

    scopes = ("{}", "{}, mean of neighbours", "{}, mean two steps out", "{}, sum of neighbours")
    yield Signal("attribute values", plain, columns=tuple(scope.format(name) for scope in scopes for name in names))


def _wide_ridge(seen: Seen, wide: Any) -> Signal:
    """Ridge regression on every wide column, which keeps the rare words and categories that the directions lose."""

    def fit() -> np.ndarray:
        rows = wide[seen.labels.known]
        slopes = rows.T @ solve_dual(seen, lambda dual: rows @ (rows.T @ dual), penalty=1.0, steps=8)
        return np.vstack([slopes, -column_means(rows @ slopes)])

    coefficients = seen.learn("attributes, wide", fit)
    scores = cache(lambda: wide @ coefficients[:-1] + coefficients[-1])
    return Signal("attributes, wide", lambda view: view.own(scores()))
