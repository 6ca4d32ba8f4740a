"""Where a node lies in the network's main directions of variation, found from the links alone."""

from collections.abc import Iterator

import numpy as np

from kinwise.evidence.regression import bumps, regression
from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import NodeView, View
from kinwise.kernels.dense import row_sums
from kinwise.network import Network

DIRECTIONS = 16
ITERATIONS = 8
LANDMARKS = 128


def _directions(network: Network) -> np.ndarray:
    """Leading eigenvectors of the regularised, normalised links, by subspace iteration, ready to be summed."""
    whole = network.links.whole
    scale = 1 / np.sqrt(whole.strength + whole.strength.mean() / 2)[:, None]
    basis = np.random.default_rng(0).standard_normal((whole.shape[0], DIRECTIONS), np.float32)
    for _ in range(ITERATIONS):
        basis = np.linalg.qr(scale * whole.sum(scale * basis))[0]
    return scale * basis


def position(seen: Seen) -> Iterator[Signal]:
    network = seen.network
    if seen.lean or not network.relations:
        return
    directions = network.links.remember("directions", lambda: _directions(network))

    def on_sphere(view: View) -> np.ndarray:
        place = view.sum(network.links.whole, directions)
        return place * (np.float32(DIRECTIONS**0.5) / (np.sqrt(row_sums(place * place)) + np.float32(1e-9)))

    def place(view: View) -> np.ndarray:
        return view.features("position", on_sphere)

    landmarks = place(NodeView(network, np.arange(min(len(network), LANDMARKS))))
    yield regression(seen, "position", place, penalty=20, carries=False)
    yield regression(seen, "position, curved", place, penalty=1, expand=bumps(landmarks, DIRECTIONS), carries=False)
