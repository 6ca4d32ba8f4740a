"""Class scores from label-free columns, by ridge regression on the visible labels."""

import numpy as np

from kinwise.features.base import Observed, per_labels
from kinwise.features.query import NodeQuery
from kinwise.kernels.dense import column_means
from kinwise.kernels.logistic import fit_logistic
from kinwise.kernels.solve import Operator, conjugate_gradients
from kinwise.learning.splits import capped_per_class

MOST_ROWS, LEAN_MOST_ROWS = 20_000, 10_000  # dozens of rows for each of at most a few hundred columns
PENALTIES = 2.0 ** np.arange(-2, 8, 0.25)  # per column
LOGISTIC_PENALTY = 0.2  # the ridge penalty times a typical variance of a label
BLURRED_OVER = 5
RADIAL_ROWS = 1 << 11  # whose basis functions fit the cache


@per_labels
def training_rows(observed: Observed, most: int) -> NodeQuery:
    labels = observed.examples
    return NodeQuery(observed.network, capped_per_class(labels.known, labels, max(most, 20 * labels.n_classes))[0])


def ridge(x: np.ndarray, y: np.ndarray, penalty: float | None) -> tuple[np.ndarray, float]:
    """Slopes on centred `x`, and the penalty. Generalised cross-validation (Golub et al., 1979) can choose it."""
    y = y - y.mean(axis=0)
    spread, axes = np.linalg.eigh((x.T @ x).astype(float))
    projected = axes.T @ (x.T @ y)
    if penalty is None:
        candidates = PENALTIES[:, None] * x.shape[1]
        explained = ((spread + 2 * candidates) / (spread + candidates) ** 2) @ (projected**2).sum(axis=1)
        # Counting each degree of freedom 1.4 times is the usual guard against choosing too small a penalty.
        freedom = np.maximum(len(x) - 1 - 1.4 * (spread / (spread + candidates)).sum(axis=1), 1e-3)
        penalty = float(candidates[np.argmin(((y**2).sum(dtype=float) - explained) / freedom**2), 0])
    return axes @ (projected / (spread + penalty)[:, None]), penalty


def _logistic(x: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """A few Newton steps are enough, since the scale is fitted afterwards. An absent class keeps slopes of 0."""
    present, renumbered = np.unique(y.argmax(axis=1), return_inverse=True)
    slopes = np.zeros((x.shape[1], y.shape[1]))
    if len(present) > 1:
        products = (lambda w: x @ w.astype(x.dtype)), (lambda r: x.T @ r.astype(x.dtype))
        slopes[:, present] = fit_logistic(*products, renumbered, penalty, steps=4, tolerance=0.02).weights
    return slopes


def fit_linear(
    observed: Observed, rows: NodeQuery, x: np.ndarray, penalty: float | None = None, *, logistic: bool = False
) -> np.ndarray:
    """A row of slopes for each column of `x`, which describes the labelled `rows`, and then the intercepts."""
    assert rows.nodes is not None
    y = observed.examples.rows(rows.nodes)
    if not len(y):
        return np.zeros((x.shape[1] + 1, y.shape[1]), np.float32)
    centre = x.mean(axis=0)
    slopes, chosen = ridge(x - centre, y, penalty)
    if logistic and observed.labels.values is None:
        slopes = _logistic(x - centre, y, chosen * LOGISTIC_PENALTY)
    return np.vstack([slopes, -centre @ slopes]).astype(np.float32)


def linear(x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return x @ coefficients[:-1] + coefficients[-1]


def solve_dual(observed: Observed, gram: Operator, penalty: float, steps: int) -> np.ndarray:
    """Ridge regression with an intercept, as a row of coefficients per labelled node. `gram(a)` is `X @ X.T @ a`."""

    def centred(x: np.ndarray) -> np.ndarray:
        return x - column_means(x)

    y = centred(observed.labels.rows(observed.labels.known))
    return centred(conjugate_gradients(lambda a: centred(gram(centred(a))) + penalty * a, y, steps=steps)[0])


def _squared_distances(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = -2 * x @ centres.T
    distances += np.einsum("ij,ij->i", x, x)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return distances


def radial_basis(x: np.ndarray, centres: np.ndarray, width: float) -> np.ndarray:
    """Gaussian radial basis functions, on which a linear fit can follow a curve."""
    exponents = _squared_distances(x, centres)
    exponents *= np.float32(-1 / width)
    return np.exp(exponents, out=exponents)


def microaggregated(x: np.ndarray, count: int) -> np.ndarray:
    """The first `count` rows, each as a mean of the rows most like it, so that a saved model holds no node's own."""
    nearest = np.argsort(_squared_distances(x[:count].astype(float), x.astype(float)), axis=1, kind="stable")
    return x[nearest[:, :BLURRED_OVER]].mean(axis=1)
