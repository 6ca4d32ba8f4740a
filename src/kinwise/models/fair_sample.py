"""Whether the labels outside the positive class came from reviewing the positives' neighbours.

Such labels teach a classifier that being near a positive is a good sign, and its queue then falls to chance or below.
"""

import numpy as np

from kinwise.learning.metrics import placements
from kinwise.network import Network

STEPS = 3
NEARER_THAN = 0.9  # of the unlabelled nodes, for the average negative
LEAST_Z = 4.0


def negatives_were_picked(network: Network, positive: int) -> bool:
    """In a fair sample, one class may lie near the positives, but the labelled nodes as a whole lie like the rest."""
    if network.database is not None:  # its learners hold labels out in their own way, and its graph may be huge
        return False
    codes, whole = network.labels.codes, network.links.whole.plain
    positives, unlabelled = np.flatnonzero(codes == positive), codes < 0
    if not unlabelled.any():
        return False
    # A column for each half of the positives, so that the other half can be measured without its own label.
    halves, step = (positives[::2], positives[1::2]), np.zeros((whole.shape[0], 2), np.float32)
    step[positives, np.arange(len(positives)) % 2] = 1
    near = np.zeros((len(network), 2), np.float32)
    for _ in range(STEPS):
        step = whole.sum(step) / np.maximum(whole.strength, 1)[:, None]
        near += step[: len(network)]
    negatives = placements(near[~unlabelled & (codes != positive)].sum(axis=1), near[unlabelled].sum(axis=1))
    held_out = [placements(near[half, 1 - own], near[unlabelled, 1 - own]) for own, half in enumerate(halves)]
    labelled = np.concatenate([negatives, *held_out])
    z = (labelled.mean() - 0.5) * np.sqrt(12 / (1 / len(labelled) + 1 / unlabelled.sum()))  # Mann and Whitney's
    return bool(negatives.mean() >= NEARER_THAN and z >= LEAST_Z)
