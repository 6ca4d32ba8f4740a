"""How fast old links lose their say, chosen on held-out labels."""

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.learning.targets import Target
from kinwise.network import Network
from kinwise.stacking.cross_validation import cross_validate
from kinwise.stacking.weights import standardised

SHARES_OF_THE_PERIOD = (1 / 3, 1 / 10, 1 / 30, 1 / 100)
CHEAP_FAMILIES = ("neighbours' labels", "local estimates")
LEAST_GAIN = 5.0  # in log-likelihood: chance rarely gives as much


def best_half_life(network: Network, labels: Labels, target: Target, seed: int) -> float | None:
    """In seconds, or None if links have no dates or fading them does not clearly help. Stops once it gets worse."""
    spans = [layer.period[1] - layer.period[0] for layer in network.links.layers if layer.dated]
    period = max((span for span in spans if span > 0), default=0)
    if not period:
        return None

    def loss(candidate: Network) -> float:
        regression = standardised(cross_validate(candidate, labels, target, CHEAP_FAMILIES, seed, lean=True), target)[0]
        # Where a noise level is fitted too, a better fit shows in the rows' weights.
        return regression.mode().loss - float(np.log(regression.row_weights.mean())) * len(regression.y) / 2

    # An endless half-life changes no weight, but has as many features as the rest, which keeps the contest fair.
    unfaded = least = loss(network.faded(float("inf")))
    best = None
    for half_life in (share * period for share in SHARES_OF_THE_PERIOD):
        if (current := loss(network.faded(half_life))) >= least:
            break
        best, least = half_life, current
    return best if least < unfaded - LEAST_GAIN else None
