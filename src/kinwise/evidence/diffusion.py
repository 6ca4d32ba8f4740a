"""Labels spread over many steps along every kind of link, for nodes with few labels nearby."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinwise.evidence.shrink import log_ratio
from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import View
from kinwise.kernels.dense import column_sums, row_sums, rowwise

DECAY = np.float32(0.95)
TINY = np.float32(1e-20)


@dataclass(frozen=True)
class Spread:
    """What each row of `links.whole` passes on, and the usual size and make-up of what arrives."""

    passed_on: np.ndarray
    arrived: np.ndarray  # one step earlier
    usual: np.ndarray
    typical_mass: np.float32
    typical_lean: np.float32

    def lean(self, mass: np.ndarray) -> np.ndarray:
        """The mass above or below each class's usual share, as in Poisson learning."""
        return mass - row_sums(mass) * self.usual

    def direction(self, mass: np.ndarray) -> np.ndarray:
        """`lean` at about unit length, so that a node far from every label still has an opinion."""
        lean = self.lean(mass)
        return lean / (np.sqrt(row_sums(lean * lean)) + self.typical_lean * np.float32(0.3))


def steps_needed(seen: Seen) -> int:
    """Enough for a walk to meet some dozens of labels, several times over."""
    whole = seen.network.links.whole
    branching = max(float(whole.degree.mean()), 2.5)
    hops = np.log(20 * whole.shape[0] / max(len(seen.labels.known), 1)) / np.log(branching)
    return int(np.clip(np.ceil(hops * (2 if seen.lean else 6)), 3, 10 if seen.lean else 30))


def spread(seen: Seen, steps: int) -> Spread:
    return seen.once("spreads", lambda: _walk(seen, {3, steps_needed(seen)}))[steps]


def _walk(seen: Seen, stops: set[int]) -> dict[int, Spread]:
    whole, labels = seen.network.links.whole, seen.labels
    inverse = (1 / np.maximum(whole.strength, np.float32(1e-6)))[:, None]
    sources = labels.known[whole.degree[labels.known] > 0]
    seeds = (sources, labels.codes[sources]), np.sqrt(inverse[sources, 0])
    passed_on = np.zeros((whole.shape[0], labels.n_classes), np.float32)
    passed_on[seeds[0]] = seeds[1]
    spreads, kept = {}, DECAY * inverse
    for step in range(2, max(stops) + 1):
        passed_on = rowwise(np.multiply, whole.sum(passed_on), kept)
        arrived = passed_on[: len(seen.network)].copy() if step in stops else None
        passed_on[seeds[0]] += seeds[1]
        if arrived is not None:
            spreads[step] = _described(passed_on, arrived, labels.shares)
    return spreads


def _described(passed_on: np.ndarray, arrived: np.ndarray, shares: np.ndarray) -> Spread:
    totals = column_sums(arrived) + TINY * shares
    usual = (0.99 * totals / totals.sum() + 0.01 * shares).astype(np.float32)
    sample = arrived[:20_000]
    lean = sample - row_sums(sample) * usual
    typical_lean = np.sqrt(row_sums(lean * lean).mean()) + np.float32(1e-6)
    return Spread(passed_on, arrived, usual, np.float32(totals.sum() / len(arrived) + 1e-6), typical_lean)


def diffusion(seen: Seen) -> Iterator[Signal]:
    whole, far = seen.network.links.whole, steps_needed(seen)

    def mass(view: View, steps: int) -> np.ndarray:
        return view.sum(whole, spread(seen, steps).passed_on)

    def strength(view: View) -> np.ndarray:
        return np.maximum(view.strength(whole), np.float32(1e-6))

    def shares(view: View, steps: int) -> np.ndarray:
        walked = spread(seen, steps)
        prior = float(walked.typical_mass) / 20
        return rowwise(
            lambda total, size: log_ratio(total / size, walked.usual, prior), mass(view, steps), strength(view)
        )

    def direction(view: View) -> np.ndarray:
        walked = spread(seen, far)
        return rowwise(lambda total, size: walked.direction(total / size), mass(view, far), strength(view))

    if not seen.lean:
        yield Signal("diffusion, three steps", lambda view: shares(view, 3), prior=0.03)
    yield Signal("diffusion, many steps", lambda view: shares(view, far), prior=0.03)
    yield Signal("diffusion, direction", direction, prior=0.03)
