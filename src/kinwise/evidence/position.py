"""Where a node lies in the network's main directions of variation, found from the links alone."""

from collections.abc import Iterator

import numpy as np

from kinwise.evidence.regression import bumps, regression
from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import NodeView, View
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.kernels.threads import over_rows
from kinwise.network import Relation

DIRECTIONS = 16
ITERATIONS = 8
LANDMARKS = 128


def _whitening(x: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The matrix that makes `x * scale`'s columns orthonormal. On a tall array this takes far less time than QR."""

    def gram(rows: slice) -> np.ndarray:
        scaled = x[rows] * scale[rows]
        return (scaled.T @ scaled).astype(float)

    spread, axes = np.linalg.eigh(np.sum(over_rows(gram, len(x)), axis=0))
    return (axes / np.sqrt(spread + 1e-5 * spread[-1] + 1e-30) @ axes.T).astype(np.float32)


def _directions(whole: Relation) -> np.ndarray:
    """Leading eigenvectors of the regularised, normalised links, by subspace iteration, ready to be summed."""
    scale = 1 / np.sqrt(whole.strength + whole.strength.mean() / 2 + np.float32(1e-9))[:, None]

    def step(basis: np.ndarray) -> np.ndarray:
        summed = whole.sum(basis)
        whitening = _whitening(summed, scale)
        over_rows(lambda rows: np.multiply(summed[rows] @ whitening, scale[rows] ** 2, out=summed[rows]), len(summed))
        return summed

    basis = scale * (np.random.default_rng(0).random((whole.shape[0], DIRECTIONS), np.float32) - np.float32(0.5))
    for _ in range(ITERATIONS):
        basis = step(basis)
    return basis


def position(seen: Seen) -> Iterator[Signal]:
    network = seen.network
    if not network.relations:
        return

    def on_sphere(place: np.ndarray) -> np.ndarray:
        return place * (np.float32(DIRECTIONS**0.5) / (np.sqrt(row_sums(place * place)) + np.float32(1e-9)))

    directions = network.links.remember("directions", lambda: _directions(network.links.whole))

    def place(view: View) -> np.ndarray:
        return rowwise(on_sphere, view.sum(network.links.whole, directions))

    landmarks = place(NodeView(network, np.arange(min(len(network), LANDMARKS))))
    yield regression(seen, "position", place, penalty=20, carries=False)
    yield regression(seen, "position, curved", place, penalty=1, expand=bumps(landmarks, DIRECTIONS), carries=False)
