"""Class scores from label-free features, by ridge regression on the visible labels."""

from collections.abc import Callable

import numpy as np

from kinwise.evidence.signal import Seen, Signal
from kinwise.evidence.view import NodeView, View
from kinwise.kernels.dense import rowwise
from kinwise.network import Labels

MOST_ROWS = 20_000
PENALTIES = 4.0 ** np.arange(-1, 5)  # per feature

Features = Callable[[View], np.ndarray]


def capped_per_class(nodes: np.ndarray, labels: Labels, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most about `most` of these labelled nodes, sparing the rare classes, and how many each stands for."""
    if len(nodes) <= most:
        return nodes, np.ones(len(nodes))
    codes = labels.codes[nodes]
    sizes = np.bincount(codes)
    order = np.argsort(codes, kind="stable")
    rank = np.empty(len(nodes), int)
    rank[order] = np.arange(len(nodes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    cap = np.sort(rank)[most]
    kept = rank <= cap  # the first nodes are a random sample, as nodes are ordered by hash
    return nodes[kept], (sizes / np.clip(sizes, 1, cap + 1))[codes[kept]]


def ridge(x: np.ndarray, codes: np.ndarray, weights: np.ndarray, classes: int, penalty: float | None) -> np.ndarray:
    """Coefficients for `[x, 1]`. Without a `penalty`, generalised cross-validation chooses it."""
    weights = (weights / weights.mean())[:, None]
    root, y = np.sqrt(weights), np.eye(classes)[codes]
    centre = (weights * x).mean(axis=0)
    x, y = (x - centre) * root, (y - (weights * y).mean(axis=0)) * root
    spread, axes = np.linalg.eigh(x.T @ x)
    projected = axes.T @ (x.T @ y)
    if penalty is None:
        candidates = PENALTIES[:, None] * x.shape[1]
        explained = ((spread + 2 * candidates) / (spread + candidates) ** 2) @ (projected**2).sum(axis=1)
        freedom = np.maximum(len(x) - 1 - 1.4 * (spread / (spread + candidates)).sum(axis=1), 1e-3)
        penalty = float(candidates[np.argmin(((y**2).sum() - explained) / freedom**2), 0])
    slopes = axes @ (projected / (spread + penalty)[:, None])
    return np.vstack([slopes, -centre @ slopes]).astype(np.float32)


def regression(
    seen: Seen, name: str, features: Features, penalty: float | None = None, *, carries: bool = True
) -> Signal:
    """`carries` says whether the features mean the same in another network."""

    def fit() -> np.ndarray:
        labels = seen.labels
        nodes, weights = seen.once("regression rows", lambda: capped_per_class(labels.known, labels, MOST_ROWS))
        x = features(NodeView(seen.network, nodes))
        if not len(nodes):
            return np.zeros((x.shape[1] + 1, labels.n_classes), np.float32)
        return ridge(x, labels.codes[nodes], weights, labels.n_classes, penalty)

    coefficients = seen.learn(name, fit) if carries else fit()
    return Signal(name, lambda view: rowwise(lambda x: x @ coefficients[:-1] + coefficients[-1], features(view)))


def bumps(x: np.ndarray, centres: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian bump around each centre, on which a linear fit can follow a curve."""
    lengths = np.einsum("ij,ij->i", centres, centres)

    def of_slice(rows: np.ndarray) -> np.ndarray:
        distances = np.einsum("ij,ij->i", rows, rows)[:, None] - 2 * rows @ centres.T + lengths
        return np.exp(distances * np.float32(-1 / width))

    return rowwise(of_slice, x)
