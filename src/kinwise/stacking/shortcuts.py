"""How much evidence to read. A large network starts with the cheap kinds, and held-out labels say whether more pays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinwise.features.base import ROLE
from kinwise.features.counts import labels_are_sparse
from kinwise.graph.labels import Labels
from kinwise.learning.targets import Target, fit_target
from kinwise.network import Network
from kinwise.stacking.cross_validation import HeldOut, cross_validate
from kinwise.stacking.hold_out import plan_hold_out
from kinwise.stacking.link_weights import best_half_life, best_powers, reweighted
from kinwise.stacking.weights import FEWEST_ROWS_TO_DROP, Worth

# In links and nodes, times classes where those are many. Past the first, shortcuts are tried, and kept only if groups
# explain the labels. Past the second, they are kept for every family that more work would not improve.
TRIED_FROM, LEAN_FROM = 100_000, 1_000_000
# The families that read all kinds of tie at once, and so need one answer to how far weights count.
POOLING = {"groups", "diffusion", "long range", "collective", "position", "friends of friends", "attributes"}
NEAREST = ("groups", "neighbours' labels")
# These take most of the passes over the links. They added to a score only where the cheap `SIGNS` of two-step patterns
# and of roles added over this share of the log-likelihood, on public networks and on generated ones.
COSTLY, SIGNS = ("position", "own row of links"), ("local estimates", "role", "degree")
NEGLIGIBLE_SHARE = 0.025
# Evidence is read again in full if a far-reaching family adds this much log-likelihood per label, and this share of
# what all add together. Below that, more work gained under 2 points on generated communities.
WORTH_MORE_WORK, SHARE_WORTH_MORE_WORK = 0.003, 0.05
FAR_REACHING = ("collective", *COSTLY)
DEEPENED = (*FAR_REACHING, "friends of friends")
TRIGGERS = (("position",), ("own row of links", "local estimates"))  # those two hide each other's worth
# Further rounds of collective inference cost little, so below this share they are all that it sets off.
SHARE_WORTH_ALL_WORK = 0.1


@dataclass(frozen=True, eq=False)
class Evidence:
    """Features as they were read on held-out labels. `network` has its links faded and their weights tempered."""

    network: Network
    labels: Labels
    target: Target
    half_life: float | None
    powers: dict[str, float]
    held: HeldOut
    lean: bool
    read: frozenset[str]  # the families
    in_full: frozenset[str] = frozenset()  # those that take no shortcuts even if `lean`

    @cached_property
    def worth(self) -> Worth:
        return Worth.of(self.held, self.target)

    def is_negligible(self, families: Collection[str]) -> bool:
        """Not if the role changes what other evidence means, as where the hubs and leaves of a group differ."""
        return self.worth.added_by(families) + self._interaction < NEGLIGIBLE_SHARE * self.worth.explained

    @cached_property
    def _interaction(self) -> float:
        """The most log-likelihood per label that the predictions times one trait of the role add, by a score test."""
        held, means = self.held, self.worth.means
        errors = self.target.encode(held.truth) - means
        errors /= errors.std(axis=0) + 1e-3
        is_trait = [feature.family == ROLE for feature in held.tree_features for _ in feature.columns]
        gains = [0.0]
        for trait in held.columns.T[is_trait]:
            x = means * ((trait - trait.mean()) / (trait.std() + 1e-3))[:, None]
            crossed = x.T @ errors
            explained = np.sum(crossed * np.linalg.solve(x.T @ x + np.eye(len(crossed)), crossed))
            gains.append((explained - crossed.size) / (2 * len(x)))  # less what chance explains
        return max(gains)

    def pays(self, families: Collection[str], share: float = SHARE_WORTH_MORE_WORK) -> bool:
        return self.worth.added_by(families) > max(WORTH_MORE_WORK, share * self.worth.explained)

    def reading(self, families: Sequence[str], *, in_full: bool) -> "Evidence":
        if not families:
            return self
        deep = self.in_full.union(families) if in_full else self.in_full
        more = cross_validate(self.network, self.labels, self.target, families, self.held.plan, self.lean, deep)
        return replace(self, held=self.held.replacing(more), read=self.read.union(families), in_full=deep)


def read_evidence(network: Network, labels: Labels, families: Sequence[str], seed: int, lean: bool | None) -> Evidence:
    """With `lean` None, the size of the network decides whether to start with shortcuts."""
    if lean is None:
        work = (sum(layer.size for layer in network.links.layers) + len(network)) * max(1, labels.n_classes / 8)
        if TRIED_FROM <= work < LEAN_FROM and _groups_may_suffice(network, labels, families):
            tried = _first_read(network, labels, families, seed, lean=True, small=True)
            if tried.is_negligible({*families} - {*NEAREST}):
                return tried
        lean = bool(work >= LEAN_FROM)
    evidence = _first_read(network, labels, families, seed, lean)
    return _as_far_as_pays(evidence, families) if lean and evidence.held.features else evidence


def _labels_can_tell(network: Network, labels: Labels) -> bool:
    """Whether the cheap families would show a pattern, if there were one."""
    return len(labels.known) >= FEWEST_ROWS_TO_DROP and labels.type != "set" and not labels_are_sparse(network)


def _groups_may_suffice(network: Network, labels: Labels, families: Sequence[str]) -> bool:
    has_more = any(part is not None for part in (network.nodes.attributes, network.nodes.matrix, network.database))
    return "groups" in families and not has_more and labels.type == "class" and _labels_can_tell(network, labels)


def _first_read(
    network: Network, labels: Labels, families: Sequence[str], seed: int, lean: bool, *, small: bool = False
) -> Evidence:
    """A `small` network can afford the usual folds, and a full search for groups, even if `lean`."""
    plan = plan_hold_out(network, labels, families, seed, lean, small=small)
    target = fit_target(plan.taught)
    half_life = best_half_life(network, labels, target, plan)
    powers = best_powers(reweighted(network, half_life, {}), labels, target, plan) if POOLING & {*families} else {}
    if lean and {*SIGNS} <= {*families} and _labels_can_tell(network, labels):
        families = [name for name in families if name not in COSTLY]
    network = reweighted(network, half_life, powers)
    in_full = frozenset(["groups"] * small)
    held = cross_validate(network, labels, target, families, plan, lean, in_full)
    return Evidence(network, labels, target, half_life, powers, held, lean, frozenset(families), in_full)


def _with_large_groups(evidence: Evidence) -> Evidence:
    """The quick search gives up where there are no small groups. Large ones often leave the rest nothing to add."""
    gave_up = "groups" in evidence.read - evidence.in_full and "groups" not in evidence.held.families
    if gave_up and evidence.held.features and evidence.pays(["diffusion", *FAR_REACHING]):
        return evidence.reading(["groups"], in_full=True)
    return evidence


def _as_far_as_pays(evidence: Evidence, families: Sequence[str]) -> Evidence:
    evidence = _with_large_groups(evidence)
    if (unread := [name for name in families if name not in evidence.read]) and not evidence.is_negligible(SIGNS):
        evidence = _with_large_groups(evidence.reading(unread, in_full=False))
    if any(map(evidence.pays, TRIGGERS)) or evidence.pays(["collective"], SHARE_WORTH_ALL_WORK):
        return evidence.reading([name for name in DEEPENED if name in families], in_full=True)
    return evidence.reading(["collective"], in_full=True) if evidence.pays(["collective"]) else evidence
