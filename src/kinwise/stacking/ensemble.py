"""A fitted stack, and how one is fitted: the features that were read on held-out labels are weighed and checked."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinwise.features.base import Feature, Observed, OnRelation, TreeColumns
from kinwise.features.registry import fit_features
from kinwise.learning.forest import Forest
from kinwise.learning.targets import Target
from kinwise.learning.trust import Trust, assess
from kinwise.network import Network
from kinwise.stacking import residual_trees
from kinwise.stacking.cross_validation import HeldOut
from kinwise.stacking.link_weights import reweighted
from kinwise.stacking.shortcuts import Evidence
from kinwise.stacking.weights import needed_families, weigh
from kinwise.storage.records import has_form, record

FEWEST_LABELS_FOR_TREES = 400  # with fewer, they did not help on public networks


@record("ensemble")
@dataclass(frozen=True, eq=False)
class Ensemble:
    """`weights` and the forest's columns name the features by id."""

    features: list[Feature]
    weights: dict[str, float]
    offsets: np.ndarray
    forest: Forest | None
    relations: list[str]  # of the network that it was fitted on
    half_life: float | None  # in seconds
    speaks_without_labels: bool  # whether a node that no label reaches may differ from the usual
    kind_shares: dict[str, float] = field(default_factory=dict)  # of the weight, by kind of tie
    powers: dict[str, float] = field(default_factory=dict)  # of the weights of ties, by relation
    sifts_labels: bool = False  # whether regressions are fitted on `taught_labels`, or on all

    def __post_init__(self) -> None:
        scored = [feature.id for feature in self.features if not isinstance(feature, TreeColumns)]
        of_scores, of_columns = self.places
        columns = {c.id for feature in self.features if isinstance(feature, TreeColumns) for c in feature.columns}
        for id in sorted(({*scored} ^ {*self.weights}) | ({*scored} ^ {*of_scores}) | ({*of_columns} - columns)):
            raise ValueError(f"it needs the feature {id[:60]!r}, which this kinwise does not have")
        if not (
            has_form(self.offsets, (None,)) and has_form(self.weights, {str: float}) and len(scored) == len({*scored})
        ):
            raise ValueError("its weights are damaged")
        if not all(0 <= power <= 1 for power in self.powers.values()):
            raise ValueError("its powers of the weights of links are damaged")

    @cached_property
    def places(self) -> tuple[dict[str, int], dict[str, int]]:
        """Where the trees expect each feature's scores, and each plain column."""
        ids = list(self.weights) if self.forest is None else self.forest.columns
        scores = [id for id in ids if id in self.weights]
        columns = [id for id in ids if id not in self.weights and not id.startswith(residual_trees.OWN_INPUT)]
        return {id: at for at, id in enumerate(scores)}, {id: at for at, id in enumerate(columns)}

    def reweighted(self, network: Network) -> Network:
        """With its links faded and their weights tempered, as they were for the fit."""
        return reweighted(network, self.half_life, self.powers)


class Fitted(NamedTuple):
    """With the ensemble come its held-out rows and their margins, from weights and trees that never saw them."""

    ensemble: Ensemble
    held: HeldOut
    margins: np.ndarray
    pessimistic: np.ndarray  # the same, without what weights that were fitted to noise gain by chance
    shares: dict[str, float]

    def calibrated(self, target: Target, unlabelled: int) -> tuple[Target, np.ndarray, Trust]:
        """The calibrated target, its outputs for the held-out rows, and the score that they promise."""
        held, plan = self.held, self.held.plan
        calibrated = target.calibrated(self.margins, held.truth, held.effective_weights()[0], held.support)
        outputs = calibrated.outputs(self.margins, held.support)
        pessimistic = (target if target.exclusive else calibrated).outputs(self.pessimistic, held.support)
        trust = assess(calibrated, outputs, held.truth, held.weights, unlabelled, self.shares, pessimistic, held.design)
        trust = replace(trust, scope=plan.scope)
        return calibrated, outputs, trust.withholding(plan.withheld) if plan.withheld else trust


def fit_ensemble(evidence: Evidence, *, seed: int, trees: bool | None, speaks_without_labels: bool) -> Fitted:
    """With `trees` None, the number of labels decides whether to try them."""
    network, labels, target, held = evidence.network, evidence.labels, evidence.target, evidence.held
    plan, lean, in_full = held.plan, evidence.lean, evidence.in_full
    if trees is None:
        trees = len(held.nodes) >= FEWEST_LABELS_FOR_TREES and (
            "attributes" in held.families or not lean or "position" in in_full
        )
    trees = trees and bool(held.features)
    if lean and held.features:  # trees may find a use for columns that the weights have none for
        held = held.only([*needed_families(held, evidence.worth), *(f.family for f in held.tree_features if trees)])
    weighed = weigh(held, target, seed)
    forest, margins = residual_trees.grow(held, target, weighed, seed, lean) if trees else (None, weighed.margins)

    kept: list[Feature] = [*held.features, *(held.tree_features if forest else ())]
    if len(held.folds) > 1 or not plan.at_random:  # where one fold was enough, so were the labels outside it
        observed, ids = (
            Observed(network, target.soft_labels(labels), target.soft_labels(plan.taught)),
            {feature.id for feature in kept},
        )
        refitted = fit_features(observed, dict.fromkeys(feature.family for feature in kept), lean, in_full)
        kept = list(({f.id: f for f in kept} | {f.id: f for f in refitted if f.id in ids}).values())
    weights = dict(zip((feature.id for feature in held.features), weighed.weights.tolist(), strict=True))
    relations = list(network.links.by_id)
    kinds = _kind_shares(network, held.features, weighed.by_feature)
    half_life, powers = evidence.half_life, evidence.powers
    ensemble = Ensemble(
        kept, weights, weighed.offsets, forest, relations, half_life, speaks_without_labels, kinds, powers, True
    )

    y = target.encode(held.truth)
    before, after = (target.loss(x, y, held.weights) for x in (weighed.margins, margins))
    clear_gain = before - after > residual_trees.GAIN_BEYOND_CHANCE * target.dispersion(margins, y, held.weights)
    # A label also pulls on the weights as evidence in its neighbours' rows, by up to as much as through its own.
    pessimistic = (margins if clear_gain else weighed.margins) - weighed.influence
    return Fitted(ensemble, held, margins, pessimistic, weighed.shares)


def _kind_shares(network: Network, features: list[Feature], shares: np.ndarray) -> dict[str, float]:
    """A feature that reads all ties at once counts for each kind in proportion to its ties."""
    layers, pairs = network.links.layers, list(zip(features, shares.tolist(), strict=True))
    pooled = sum(share for f, share in pairs if not isinstance(f, OnRelation) and f.family != "attributes")
    kinds: dict[str, float] = {}
    for layer in layers:
        ids, name = [relation.id for relation in layer.relations], layer.kind or layer.name
        own = sum(share for f, share in pairs if isinstance(f, OnRelation) and f.relation in ids)
        kinds[name] = kinds.get(name, 0) + own + pooled * layer.size / sum(other.size for other in layers)
    return kinds
