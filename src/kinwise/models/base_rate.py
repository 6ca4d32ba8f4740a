"""Labels whose classes were sampled at different rates, weighted back to the population."""

from numbers import Real
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.learning.classes import find_class
from kinwise.network import Network


def at_base_rate(network: Network, positive: Any, base_rate: Any) -> Network:
    """The network with its labels weighted so that `positive` has the share that it has among the nodes to predict.

    This is the weighting of Manski and Lerman (1977) for choice-based samples.
    """
    labels = network.labels
    if labels.type != "class":
        raise InputError(f"--base-rate is for classes, not for a {labels.type}. Use --sample-weight.")
    if positive is None:
        raise InputError("--base-rate is the share of one class. Name it with --positive (positive= in Python).")
    if not (isinstance(base_rate, Real) and 0 < float(base_rate) < 1):
        raise InputError(f"The base rate is a share above 0 and below 1, such as 0.02, so it cannot be {base_rate!r}.")
    is_positive = labels.codes == find_class(positive, network.classes)
    is_negative = (labels.codes >= 0) & ~is_positive
    share = float(base_rate)
    # A table loses the rows that were not sampled. A network keeps them as nodes, through their links.
    if network.database is None:
        left, unlabelled = share * len(network) - is_positive.sum(), len(network) - len(labels.known)
        share = left / unlabelled if 0 < left < unlabelled else share
    weights = np.ones(len(network)) if labels.weights is None else labels.weights.astype(float)
    settled = network.settled
    for own, due in ((is_positive, share), (is_negative, 1 - share)):
        weights[own] *= due * settled.sum() / (weights[own & settled].sum() or 1)
    return network.with_weights(weights)
