"""How fast old links lose their say, chosen on held-out labels."""

from kinwise.graph.labels import Labels
from kinwise.network import Network
from kinwise.stacking.cross_validation import hold_out
from kinwise.stacking.weighing import problem_of

SHARES_OF_THE_PERIOD = (1 / 3, 1 / 10, 1 / 30, 1 / 100)
JUDGES = ("neighbours' labels", "local estimates")
LEAST_GAIN = 5.0  # in log-likelihood: chance rarely gives as much


def best_half_life(network: Network, labels: Labels, seed: int) -> float | None:
    """In seconds, or None if links have no dates or fading them does not clearly help. Stops once it gets worse."""
    spans = [layer.period[1] - layer.period[0] for layer in network.links.layers if layer.dated]
    period = max((span for span in spans if span > 0), default=0)
    if not period:
        return None

    def loss(candidate: Network) -> float:
        return problem_of(hold_out(candidate, labels, JUDGES, seed, lean=True), labels)[0].solve().loss

    # An endless half-life changes no weight, but has as many signals as the rest, which keeps the contest fair.
    unfaded = least = loss(network.faded(float("inf")))
    best = None
    for half_life in (share * period for share in SHARES_OF_THE_PERIOD):
        if (current := loss(network.faded(half_life))) >= least:
            break
        best, least = half_life, current
    return best if least < unfaded - LEAST_GAIN else None
