"""How far the weights of links count, and how fast old links fade. Both are chosen on held-out labels."""

from collections.abc import Mapping, Sequence

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.graph.links import Links
from kinwise.kernels.dense import softmax
from kinwise.learning.targets import Target
from kinwise.network import Network
from kinwise.stacking.cross_validation import cross_validate
from kinwise.stacking.hold_out import HoldOut
from kinwise.stacking.weights import standardised

SHARES_OF_THE_PERIOD = (1 / 3, 1 / 10, 1 / 30, 1 / 100)
CHEAP_FAMILIES = ("neighbours' labels", "local estimates")
LEAST_GAIN = 5.0  # in log-likelihood: chance rarely gives as much
POWERS = np.array([0, 0.5, 1])


def reweighted(network: Network, half_life: float | None, powers: Mapping[str, float]) -> Network:
    network = network if half_life is None else network.faded(half_life)
    return _with_links(network, network.links.tempered(tuple(sorted(powers.items())))) if powers else network


def _with_links(network: Network, links: Links) -> Network:
    return network.from_parts(network.parts._replace(links=links, notes=()))


def _loss(network: Network, labels: Labels, target: Target, families: Sequence[str], plan: HoldOut) -> float:
    regression = standardised(cross_validate(network, labels, target, families, plan, lean=True), target)[0]
    # Where a noise level is fitted too, a better fit shows in the rows' weights.
    return regression.screened()[0].mode().loss - float(np.log(regression.row_weights.mean())) * len(regression.y) / 2


def best_powers(network: Network, labels: Labels, target: Target, plan: HoldOut) -> dict[str, float]:
    """For each kind of tie with weights, the power at which they serve diffusion best; 0 ignores them.

    It is the posterior mean, to the nearest quarter, so that labels which cannot tell give the square root.
    """
    powers = {}
    for layer in network.links.layers:
        if (first := layer.relations[0]).weighted:
            alone = (Links([layer], network.nodes.keys, ((first.id, power),)) for power in POWERS.tolist())
            losses = [_loss(_with_links(network, links), labels, target, ["diffusion"], plan) for links in alone]
            powers[first.id] = round(4 * float(softmax(-np.array([losses]))[0] @ POWERS)) / 4
    return powers


def best_half_life(network: Network, labels: Labels, target: Target, plan: HoldOut) -> float | None:
    """In seconds, or None if links have no dates or fading them does not clearly help. Stops once it gets worse."""
    spans = [layer.period[1] - layer.period[0] for layer in network.links.layers if layer.dated]
    period = max((span for span in spans if span > 0), default=0)
    if not period:
        return None

    def loss(candidate: Network) -> float:
        return _loss(candidate, labels, target, CHEAP_FAMILIES, plan)

    # An endless half-life changes no weight, but has as many features as the rest, which keeps the contest fair.
    unfaded = least = loss(network.faded(float("inf")))
    best = None
    for half_life in (share * period for share in SHARES_OF_THE_PERIOD):
        if (current := loss(network.faded(half_life))) >= least:
            break
        best, least = half_life, current
    return best if least < unfaded - LEAST_GAIN else None
