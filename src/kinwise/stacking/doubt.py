"""A last correction for labels that no evidence can foresee.

A softmax grows ever surer as evidence mounts, but some nodes defy their surroundings however plain those are. So a
share of the probability goes back to the class shares, and the rest is sharpened to match.
"""

import numpy as np

from kinwise.kernels.dense import rowwise, softmax

SHARPNESS = 2.0 ** np.arange(0, 1.7, 0.125)
DEFIANT = 0.6 * 0.8 ** np.arange(20)
# In log-likelihood, for the two values that are fitted.
LEAST_GAIN = 3.0


def _sharpened(logits: np.ndarray, prior: np.ndarray, sharpness: float) -> np.ndarray:
    return softmax(logits * np.float32(sharpness) + np.float32(1 - sharpness) * np.log(prior, dtype=np.float32))


def doubted(logits: np.ndarray, prior: np.ndarray, doubt: np.ndarray) -> np.ndarray:
    """Probabilities, given the sharpness and the defiant share."""
    sharpness, defiant = map(float, doubt)
    floor = (defiant * prior).astype(np.float32)
    return rowwise(lambda rows: (1 - defiant) * _sharpened(rows, prior, sharpness) + floor, logits)


def fit_doubt(logits: np.ndarray, prior: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sharpness and the defiant share that held-out rows call for: 1 and 0 unless others are clearly better."""
    said = np.array([_sharpened(logits, prior, sharpness)[np.arange(len(codes)), codes] for sharpness in SHARPNESS])
    fits = np.array([np.log((1 - share) * said + share * prior[codes]) @ weights for share in DEFIANT])
    if fits.max() < np.log(said[0] + 1e-300) @ weights + LEAST_GAIN:
        return np.array([1.0, 0.0])
    belief = softmax(fits.reshape(1, -1)).reshape(fits.shape)
    return np.array([belief.sum(axis=0) @ SHARPNESS, belief.sum(axis=1) @ DEFIANT])
