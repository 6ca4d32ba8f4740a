"""Where a node lies in the network's main directions of variation, found from the links alone."""

from collections.abc import Iterator

import numpy as np

from kinwise.features.regression import bumps, regression
from kinwise.features.roles import scale_of_traits, standard, traits
from kinwise.features.signal import Seen, Signal
from kinwise.features.view import View, first_nodes
from kinwise.graph.relation import Relation
from kinwise.kernels.dense import row_sums, rowwise
from kinwise.kernels.threads import over_rows

DIRECTIONS = 16
ITERATIONS, LEAN_ITERATIONS = 24, 8
LANDMARKS, LEAN_LANDMARKS = 256, 128
ROLE_SIZE, WIDTH = 12, 20  # squared lengths, where a position's is `DIRECTIONS`


def _whitening(x: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The matrix that makes `x * scale`'s columns orthonormal. On a tall array this takes far less time than QR."""

    def gram(rows: slice) -> np.ndarray:
        scaled = x[rows] * scale[rows]
        return (scaled.T @ scaled).astype(float)

    spread, axes = np.linalg.eigh(np.sum(over_rows(gram, len(x)), axis=0))
    return (axes / np.sqrt(spread + 1e-5 * spread[-1] + 1e-30) @ axes.T).astype(np.float32)


def _directions(whole: Relation, iterations: int) -> np.ndarray:
    """Leading eigenvectors of the regularised, normalised links, by subspace iteration, ready to be summed."""
    scale = 1 / np.sqrt(whole.strength + whole.strength.mean() / 2 + np.float32(1e-9))[:, None]

    def step(basis: np.ndarray) -> np.ndarray:
        summed = whole.sum(basis)
        whitening = _whitening(summed, scale)
        over_rows(lambda rows: np.multiply(summed[rows] @ whitening, scale[rows] ** 2, out=summed[rows]), len(summed))
        return summed

    noise = np.frombuffer(np.random.default_rng(0).bytes(whole.shape[0] * DIRECTIONS), np.int8)
    basis = rowwise(np.multiply, noise.reshape(-1, DIRECTIONS), scale)
    for _ in range(iterations):
        basis = step(basis)
    return basis


def position(seen: Seen) -> Iterator[Signal]:
    network = seen.network
    if not network.relations:
        return

    def on_sphere(place: np.ndarray) -> np.ndarray:
        return place * (np.float32(DIRECTIONS**0.5) / (np.sqrt(row_sums(place * place)) + np.float32(1e-9)))

    iterations, count = (LEAN_ITERATIONS, LEAN_LANDMARKS) if seen.lean else (ITERATIONS, LANDMARKS)
    directions = network.links.remember(("directions", seen.lean), lambda: _directions(network.links.whole, iterations))

    def place(view: View) -> np.ndarray:
        return rowwise(on_sphere, view.sum(network.links.whole, directions))

    role, scale = traits(seen, [relation.name for relation in network.relations]), scale_of_traits(seen)

    def with_role(view: View) -> np.ndarray:
        """A hub and a leaf of one region may differ, and in another way than those of the next region."""
        return np.hstack([place(view), standard(role(view), scale) * np.float32(ROLE_SIZE / scale.shape[1]) ** 0.5])

    landmarks = network.links.remember(("landmarks", seen.lean), lambda: with_role(first_nodes(network, count)))
    yield regression(seen, "position", place, penalty=20, carries=False)
    yield regression(seen, "position and role", with_role, penalty=1, expand=bumps(landmarks, WIDTH), carries=False)
