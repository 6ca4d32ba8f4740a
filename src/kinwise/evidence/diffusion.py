"""Labels spread over many steps along every kind of link, for nodes with few labels nearby."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import View
from kinwise.kernels.dense import column_sums, row_sums, rowwise
from kinwise.kernels.threads import over_rows

DECAY = np.float32(0.95)
TINY = np.float32(1e-6)
SAMPLE_ROWS = 20_000  # nodes are in random order, so the first ones are a sample


@dataclass(frozen=True)
class Spread:
    """What each row of `links.whole` passes on, and the usual make-up of what arrives."""

    passed_on: np.ndarray
    arrived: np.ndarray  # one step earlier
    usual: np.ndarray
    typical_lean: np.float32

    def lean(self, mass: np.ndarray) -> np.ndarray:
        """The mass above or below each class's usual share, as in Poisson learning."""
        return mass - row_sums(mass) * self.usual

    def direction(self, mass: np.ndarray) -> np.ndarray:
        """`lean` at about unit length, so that a node far from every label still has an opinion."""
        lean = self.lean(mass)
        return lean / (np.sqrt(row_sums(lean * lean)) + self.typical_lean * np.float32(0.3))


def _steps(seen: Seen) -> int:
    """Enough for a walk to meet some dozens of labels, several times over."""
    whole = seen.network.links.whole
    branching = max(float(whole.degree.mean()), 2.5)
    hops = np.log(20 * whole.shape[0] / max(len(seen.labels.known), 1)) / np.log(branching)
    return int(np.clip(np.ceil(hops * (2.2 if seen.lean else 6)), 3, 12 if seen.lean else 30))


def spread(seen: Seen) -> Spread:
    return seen.once("spread", lambda: _walk(seen))


def _walk(seen: Seen) -> Spread:
    whole, labels = seen.network.links.whole, seen.labels
    inverse = (1 / np.maximum(whole.strength, TINY))[:, None]
    sources = labels.known[whole.degree[labels.known] > 0]
    seeded, seeds, kept = (sources, labels.codes[sources]), np.sqrt(inverse[sources, 0]), DECAY * inverse
    mass = np.zeros((whole.shape[0], labels.n_classes), np.float32)
    for _ in range(_steps(seen) - 1):  # the view takes the last step
        mass[seeded] += seeds
        mass = whole.sum(mass)
        over_rows(lambda rows, mass=mass: np.multiply(mass[rows], kept[rows], out=mass[rows]), len(mass))  # type: ignore[misc]
    arrived = mass[: len(seen.network)].copy()
    mass[seeded] += seeds

    totals = column_sums(arrived) + 1e-20 * labels.shares
    usual = (0.99 * totals / totals.sum() + 0.01 * labels.shares).astype(np.float32)
    lean = arrived[:SAMPLE_ROWS] - row_sums(arrived[:SAMPLE_ROWS]) * usual
    typical_lean = np.sqrt(row_sums(lean * lean).mean()) + TINY
    return Spread(mass, arrived, usual, typical_lean)


def diffusion(seen: Seen) -> Iterator[Signal]:
    whole = seen.network.links.whole

    def read(view: View) -> np.ndarray:
        walked = spread(seen)
        totals, strength = view.sum(whole, walked.passed_on), np.maximum(view.strength(whole), TINY)
        return rowwise(lambda total, size: walked.direction(total / size), totals, strength)

    yield Signal("diffusion", read)
