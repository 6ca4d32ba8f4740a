"""Labels spread over many steps along every kind of link, for nodes with few labels nearby."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from kinwise.features.signal import Seen, Signal
from kinwise.features.view import View
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import column_sums, row_sums, rowwise
from kinwise.kernels.threads import over_rows

DECAY = np.float32(0.95)
TINY = np.float32(1e-6)
SAMPLE_ROWS = 20_000  # nodes are in random order, so the first ones are a sample
# A lean that is this share of the typical one counts half.
FAINT, FAINT_WHEN_FAR = 0.3, 0.03
ROUNDING = 1e-3  # of the typical mass: a walk that has mixed leans less, and says nothing


@dataclass(frozen=True)
class Spread:
    """What each row of `links.whole` passes on, and the usual make-up of what arrives."""

    passed_on: np.ndarray
    arrived: np.ndarray  # one step earlier
    usual: np.ndarray
    faint: np.float32

    def lean(self, mass: np.ndarray) -> np.ndarray:
        """The mass above or below each class's usual share, as in Poisson learning."""
        return mass - row_sums(mass) * self.usual

    def direction(self, mass: np.ndarray) -> np.ndarray:
        """`lean` at about unit length, so that a node far from every label still has an opinion."""
        lean = self.lean(mass)
        return lean / (np.sqrt(row_sums(lean * lean)) + self.faint)


def _described(seen: Seen, passed_on: np.ndarray, arrived: np.ndarray, faint: float) -> Spread:
    shares = seen.labels.shares
    totals = column_sums(arrived) + 1e-20 * shares
    usual = (0.99 * totals / totals.sum() + 0.01 * shares).astype(np.float32)
    lean = arrived[:SAMPLE_ROWS] - row_sums(arrived[:SAMPLE_ROWS]) * usual
    least = faint * np.sqrt(row_sums(lean * lean).mean()) + ROUNDING * totals.sum() / len(arrived)
    return Spread(passed_on, arrived, usual, np.float32(least))


def _steps(seen: Seen) -> int:
    """Enough for a walk to meet some dozens of labels, several times over."""
    whole = seen.network.links.whole
    branching = max(float(whole.degree.mean()), 2.5)
    hops = np.log(20 * whole.shape[0] / max(len(seen.labels.known), 1)) / np.log(branching)
    return int(np.clip(np.ceil(hops * (2.2 if seen.lean else 6)), 3, 12 if seen.lean else 30))


def _step(whole: Relation, mass: np.ndarray, kept: np.ndarray) -> np.ndarray:
    summed = whole.sum(mass)
    over_rows(lambda rows: np.multiply(summed[rows], kept[rows], out=summed[rows]), len(summed))
    return summed


def _inverse_strength(whole: Relation) -> np.ndarray:
    return (1 / np.maximum(whole.strength, TINY))[:, None]


def spread(seen: Seen) -> Spread:
    return seen.once("spread", lambda: _walk(seen))


def _walk(seen: Seen) -> Spread:
    whole, labels = seen.network.links.whole, seen.labels
    inverse, sources = _inverse_strength(whole), labels.known[whole.degree[labels.known] > 0]
    seeded, seeds, kept = (sources, labels.codes[sources]), np.sqrt(inverse[sources, 0]), DECAY * inverse
    mass = np.zeros((whole.shape[0], labels.n_classes), np.float32)
    for _ in range(_steps(seen) - 1):  # the view takes the last step
        mass[seeded] += seeds
        mass = _step(whole, mass, kept)
    arrived = mass[: len(seen.network)].copy()
    mass[seeded] += seeds
    return _described(seen, mass, arrived, FAINT)


def _walk_on(seen: Seen) -> Spread:
    """As far again with no fresh labels, so that the nearest label no longer drowns out those of a sparse region."""
    whole, mass = seen.network.links.whole, spread(seen).passed_on
    inverse = _inverse_strength(whole)
    for _ in range(_steps(seen)):
        mass = _step(whole, mass, inverse)
    return _described(seen, mass, mass[: len(seen.network)], FAINT_WHEN_FAR)


def diffusion(seen: Seen) -> Iterator[Signal]:
    whole = seen.network.links.whole

    def signal(name: str, walked: Callable[[], Spread]) -> Signal:
        def read(view: View) -> np.ndarray:
            found = walked()
            totals, strength = view.sum(whole, found.passed_on), np.maximum(view.strength(whole), TINY)
            return rowwise(lambda total, size: found.direction(total / size), totals, strength)

        return Signal(name, read)

    yield signal("diffusion", lambda: spread(seen))
    if not seen.lean:
        yield signal("diffusion, far out", cache(lambda: _walk_on(seen)))
