"""Scores shared out: among the signals, and from there among the ties and traits that each signal read."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from kinwise.explanation.attribute_shares import AttributeShares
from kinwise.explanation.target import Target
from kinwise.explanation.ties import Ties, joining, nobody, unlinked
from kinwise.features.signal import Signal
from kinwise.features.view import NodeView, View
from kinwise.kernels.dense import softmax
from kinwise.kernels.threads import serial_blas
from kinwise.scores.ranking import known_odds
from kinwise.stacking.scoring import BASE, Scoring

# These kinds of evidence describe the node. All others pass on what its neighbours and entities say.
DEGREE, ROLE, ATTRIBUTES = "degree", "role", "attributes"
GROUPS = "groups"  # speaks both through the ties and of the node's own group
COMBINATION = "combination"
STEPS = 4

Trait = tuple[str, str]  # a source, and the relation or attribute that it is about


@dataclass(frozen=True, eq=False)
class Shares:
    """Two ways to add up to each node's score: `by_signal`, or `by_trait` and its ties' entries of `by_tie`."""

    by_tie: np.ndarray
    by_trait: dict[Trait, np.ndarray] = field(default_factory=dict)
    by_signal: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)


@serial_blas
def share_out(target: Target, ties: Ties) -> Shares:
    shares = Shares(np.zeros(len(ties)), defaultdict(float), defaultdict(float))  # type: ignore[arg-type]
    for scoring, part in target.rounds(ties.nodes):
        _Round(scoring, target.column_in(scoring), ties, part).add_to(shares)
    if target.only_positives:
        shares.by_trait[BASE, ""] += known_odds(0, len(target.scorings))
        shares.by_signal[BASE, BASE] += known_odds(0, len(target.scorings))
    return shares


class _Round:
    """One scoring's `part` of each node's log-odds."""

    def __init__(self, scoring: Scoring, column: int, ties: Ties, part: np.ndarray) -> None:
        self.scoring, self.ties, self.weights = scoring, ties, scoring.model.weights_
        self.contributions, factor = scoring.contributions(NodeView(scoring.network, ties.nodes))
        # The log-odds are the class's logit, less the others' mean under their own softmax, less its entropy.
        rivals = softmax(np.delete(sum(self.contributions.values()), column, axis=1))
        self.entropy = -part * (rivals * np.log(rivals + 1e-300)).sum(axis=1)
        self.direction = part[:, None] * np.insert(-rivals, column, 1, axis=1)
        self.per_reading = factor * self.direction
        # A node that no label reaches may have been given the base rate, whatever the signals read.
        self.heard = np.any([x.any(axis=1) & (name != BASE) for name, x in self.contributions.items()], axis=0)

    def add_to(self, shares: Shares) -> None:
        kind_of = {name: kind for kind, signal in self.scoring.signals for name in signal.columns or [signal.name]}
        signals = {signal.name: signal for _, signal in self.scoring.signals}
        relations = {relation.name for relation in self.scoring.network.relations}
        attributes = AttributeShares(self.scoring, self.ties.nodes) if ATTRIBUTES in kind_of.values() else None
        for name, contribution in self.contributions.items():
            kind = kind_of.get(name, BASE if name == BASE else COMBINATION)
            total = (contribution * self.direction).sum(axis=1) - self.entropy * (kind == BASE)
            shares.by_signal[kind, name] += total
            if kind == ATTRIBUTES and attributes:
                if name not in signals:
                    shares.by_trait[attributes.trait_of(name)] += total
                    continue
                for trait, effect in attributes.effects(signals[name]):
                    effect = self._odds(effect) * self.weights[name]
                    shares.by_trait[trait] += effect
                    total = total - effect
                shares.by_trait[COMBINATION, ""] += total
            elif kind in (DEGREE, ROLE) or name not in signals:
                relation = name.partition(": ")[2]
                shares.by_trait[kind, relation if kind == DEGREE and relation in relations else ""] += total
            else:
                by_tie = self._among_ties(signals[name], total)
                shares.by_tie[:] += by_tie
                start = self._odds(signals[name].read(nobody(self.ties))) * self.weights[name] * self.heard
                shares.by_trait[BASE, ""] += start
                rest = total - start - self.ties.totals(by_tie)
                shares.by_trait[GROUPS if kind == GROUPS else COMBINATION, ""] += rest

    def _odds(self, reading: np.ndarray) -> np.ndarray:
        return (reading * self.per_reading).sum(axis=1)

    def _among_ties(self, signal: Signal, total: np.ndarray) -> np.ndarray:
        """Each tie's Shapley value, with the other ties faded in together, so that the work is linear in the ties.

        What that misses, and what the trees make of the signal, goes to the ties in proportion to those values.
        """
        ties, weight = self.ties, self.weights[signal.name]
        if not len(ties) or not total.any():
            return np.zeros(len(ties))
        effect = np.zeros(len(ties))
        for view, share in _steps(ties):
            without, with_it = np.split(signal.read(view).astype(float), 2)
            effect += share * ((with_it - without) * self.per_reading[ties.owner]).sum(axis=1)
        effect *= self.heard[ties.owner]
        missed = total - weight * (self._odds(signal.read(unlinked(ties))) + ties.totals(effect))
        return weight * effect + np.abs(effect) * (missed / (ties.totals(np.abs(effect)) + 1e-9))[ties.owner]


def _steps(ties: Ties) -> Iterator[tuple[View, np.ndarray]]:
    """A tie may come first, last or anywhere between. It matters most when early, so the steps are shortest there."""
    size = np.bincount(ties.owner)[ties.owner]
    start = np.zeros(len(ties))
    for step in range(STEPS):
        stop = np.minimum(np.maximum(np.round(size ** (step / (STEPS - 1))), step + 1), size)
        if (stop > start).any():
            earlier = np.sqrt((start + 1) * stop) - 1
            yield joining(ties, earlier / np.maximum(size - 1, 1)), (stop - start) / size
        start = stop
