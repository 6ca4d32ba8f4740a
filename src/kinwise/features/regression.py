"""Class scores from label-free features, by ridge regression on the visible labels."""

from collections.abc import Callable

import numpy as np

from kinwise.features.signal import Seen, Signal
from kinwise.features.view import NodeView, View
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import column_means, rowwise
from kinwise.kernels.logistic import fit_logistic
from kinwise.kernels.solve import Operator, conjugate_gradients

MOST_ROWS, LEAN_MOST_ROWS = 20_000, 10_000
PENALTIES = 2.0 ** np.arange(-2, 8, 0.25)  # per feature
LOGISTIC_PENALTY = 0.2  # the ridge penalty times a typical variance of a label
BLURRED_OVER = 5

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


def ridge(x: np.ndarray, codes: np.ndarray, classes: int, penalty: float | None) -> tuple[np.ndarray, float]:
    """Slopes on centred `x`, and the penalty: generalised cross-validation chooses it if none is given."""
    y = np.eye(classes, dtype=x.dtype)[codes]
    y -= y.mean(axis=0)
    spread, axes = np.linalg.eigh((x.T @ x).astype(float))
    projected = axes.T @ (x.T @ y)
    if penalty is None:
        candidates = PENALTIES[:, None] * x.shape[1]
        explained = ((spread + 2 * candidates) / (spread + candidates) ** 2) @ (projected**2).sum(axis=1)
        # Counting each degree of freedom 1.4 times is the usual guard against choosing too small a penalty.
        freedom = np.maximum(len(x) - 1 - 1.4 * (spread / (spread + candidates)).sum(axis=1), 1e-3)
        penalty = float(candidates[np.argmin(((y**2).sum(dtype=float) - explained) / freedom**2), 0])
    return axes @ (projected / (spread + penalty)[:, None]), penalty


def _logistic(x: np.ndarray, codes: np.ndarray, classes: int, penalty: float) -> np.ndarray:
    """A few Newton steps are enough, since the scale is fitted afterwards. An absent class keeps slopes of 0."""
    present, renumbered = np.unique(codes, return_inverse=True)
    slopes = np.zeros((x.shape[1], classes))
    if len(present) > 1:
        products = (lambda w: x @ w.astype(x.dtype)), (lambda r: x.T @ r.astype(x.dtype))
        slopes[:, present] = fit_logistic(*products, renumbered, penalty, steps=4, tolerance=0.02).weights
    return slopes


def regression(
    seen: Seen,
    name: str,
    features: Features,
    penalty: float | None = None,
    *,
    expand: Operator = np.asarray,
    carries: bool = True,
    logistic: bool = False,
) -> Signal:
    """`expand` widens the features a slice at a time. `carries` says whether they mean the same in another network."""

    def sample() -> tuple[NodeView, np.ndarray]:
        labels = seen.labels
        most = max(LEAN_MOST_ROWS if seen.lean else MOST_ROWS, 20 * labels.n_classes)
        nodes, _ = capped_per_class(labels.known, labels, most)
        return NodeView(seen.network, nodes), labels.codes[nodes]

    def fit() -> np.ndarray:
        (view, codes), classes = seen.once("regression sample", sample), seen.labels.n_classes
        x = expand(features(view))
        if not len(codes):
            return np.zeros((x.shape[1] + 1, classes), np.float32)
        centre = x.mean(axis=0)
        slopes, chosen = ridge(x - centre, codes, classes, penalty)
        if logistic:
            slopes = _logistic(x - centre, codes, classes, chosen * LOGISTIC_PENALTY)
        return np.vstack([slopes, -centre @ slopes]).astype(np.float32)

    coefficients = seen.learn(name, fit) if carries else fit()
    return Signal(
        name, lambda view: rowwise(lambda x: expand(x) @ coefficients[:-1] + coefficients[-1], features(view))
    )


def solve_dual(seen: Seen, gram: Operator, penalty: float, steps: int) -> np.ndarray:
    """Ridge regression with an intercept, as a row of coefficients per labelled node. `gram(a)` is `X @ X.T @ a`."""

    def centred(x: np.ndarray) -> np.ndarray:
        return x - column_means(x)

    labels = seen.labels
    target = centred(np.eye(labels.n_classes, dtype=np.float32)[labels.codes[labels.known]])
    return centred(conjugate_gradients(lambda a: centred(gram(centred(a))) + penalty * a, target, steps=steps)[0])


def _squared_distances(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)[:, None] - 2 * x @ centres.T + np.einsum("ij,ij->i", centres, centres)


def bumps(centres: np.ndarray, width: float) -> Operator:
    """A Gaussian bump around each centre, on which a linear fit can follow a curve."""
    return lambda x: np.exp(_squared_distances(x, centres) * np.float32(-1 / width))


def blurred(x: np.ndarray, count: int) -> np.ndarray:
    """The first `count` rows, each as a mean of the rows most like it, so that a saved model holds no node's own."""
    nearest = np.argsort(_squared_distances(x[:count].astype(float), x.astype(float)), axis=1, kind="stable")
    return x[nearest[:, :BLURRED_OVER]].mean(axis=1)
