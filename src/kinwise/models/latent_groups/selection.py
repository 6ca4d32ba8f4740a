"""Model selection: a coordinate search over the open hyperparameters, by cross-validated log loss."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.learning.metrics import log_loss
from kinwise.learning.splits import Fold, held_out
from kinwise.models.latent_groups.em import Types
from kinwise.models.latent_groups.inference import Convergence, Hyperparameters, State
from kinwise.models.latent_groups.mean_field import Rates
from kinwise.models.latent_groups.membership import Membership
from kinwise.models.prior import FOLDS, first_folds
from kinwise.progress import track

LEAST_NATS = 1.0  # a change must gain this much in all or, as the best of n candidates, log n if that is more

# Budgets of time.
QUICK_FIT = Convergence(restarts=1, tolerance=1e-4, link_tolerance=1e-2, most_steps=20)
MOST_GROUPS = 100_000  # finer levels are not tried
REGROUPINGS, MOST_REGROUPED_LINKS = 2, 250_000  # with regrouping, every candidate passes over the links several times
MOST_TYPES_TRIED, LEAST_GROUPS_PER_TYPE = 100, 5

# The grids span each setting's range. The order of the steps was set on the networks of benchmarks/latent_groups.py.
LINKS_COUNTED = (2, 8, 32)  # besides 0 and 1, link weights that make a group's links count as this many observations
SOFTNESS = (0.0, 0.5, 0.9)
ATTRIBUTE_WEIGHTS = (1.0, 0.2, 0.04, 0.002)
STEPS = ("attribute_weight", "link_weight", "soft", "level", "soft", "k", "link_weight", "level")
# Fine groups hold too few labels to be typed without the links, so those two settings are also tried together.
LAST_STEPS = ("level link_weight", "attribute_weight", "soft", "k", "link_weight")

Candidate = tuple[Hyperparameters, Membership]


def select_settings(
    settings: Hyperparameters, open_settings: Sequence[str], levels: list[Membership], labels: Labels, keys: np.ndarray
) -> Candidate:
    """Start from `settings` and the first of `levels`, and change what held-out labels say is better."""
    levels = [levels[0], *(other for other in levels[1:] if other.groups <= MOST_GROUPS)]
    if len(labels.known) < 2 * FOLDS or not open_settings:
        return settings, levels[0]
    folds = first_folds(labels, keys, settings.seed)
    is_small = levels[0].base.entries <= 2 * MOST_REGROUPED_LINKS
    if not (is_small and (settings.regroup or "regroup" in open_settings)):
        return _best(settings, [name for name in open_settings if name != "regroup"], levels, labels, folds)
    base = levels[0].base.fetched()  # trying regroupings takes a thousand short passes, and each would be a Spark job
    copies = [replace(level, base=base) for level in levels]
    settings, best = _best(settings, open_settings, copies, labels, folds)
    return settings, levels[copies.index(best)]


def _best(
    settings: Hyperparameters,
    open_settings: Sequence[str],
    levels: list[Membership],
    labels: Labels,
    folds: list[Fold],
) -> Candidate:
    @cache
    def loss(settings: Hyperparameters, level: Membership) -> float:
        def learned(visible: Labels) -> State:
            state = settings.learn(level, visible, QUICK_FIT)
            # Mean field may converge elsewhere when it starts afresh, as it will in predicting.
            if settings.link_weight:
                return settings.infer(level, visible, state.types, state.rates, QUICK_FIT)
            return state

        return _held_out_loss(settings, learned, labels, folds)

    def better(current: Candidate, candidates: list[Candidate]) -> Candidate:
        best = min(candidates, key=lambda candidate: round(loss(*candidate), 2))
        return best if loss(*best) < loss(*current) - max(LEAST_NATS, np.log(len(candidates))) else current

    def search(current: Candidate, steps: Sequence[str]) -> Candidate:
        for step in track(steps, "Choosing settings"):
            candidates = [current]
            for setting in (name for name in step.split() if name in open_settings):
                candidates = [
                    varied for candidate in candidates for varied in _varied(candidate, setting, levels, labels)
                ]
            current = better(current, candidates)
        return current

    plain = search((settings, levels[0]), STEPS + LAST_STEPS)
    if "regroup" not in open_settings:
        return plain
    # Regrouping merges small groups along the labels, which changes the best level, so it gets a search of its own.
    return better(plain, [search((replace(settings, regroup=REGROUPINGS), levels[0]), STEPS)])


def links_mislead(
    settings: Hyperparameters, level: Membership, labels: Labels, keys: np.ndarray, types: Types, rates: Rates
) -> bool:
    """Whether this network's labels speak against link rates that may have been learned on another.

    Links far outnumber labels, so wrong rates can pull every group to one type.
    """
    if not settings.link_weight or len(labels.known) < 2 * FOLDS:
        return False
    folds = first_folds(labels, keys, settings.seed)

    def loss(weight: float) -> float:
        candidate = replace(settings, link_weight=weight, regroup=0)
        return _held_out_loss(
            candidate, lambda visible: candidate.infer(level, visible, types, rates, QUICK_FIT), labels, folds
        )

    return loss(0.0) < loss(settings.link_weight) - LEAST_NATS


def _held_out_loss(
    settings: Hyperparameters, state_from: Callable[[Labels], State], labels: Labels, folds: list[Fold]
) -> float:
    """In nats, over all the held-out labels."""
    total = 0.0
    for visible, held in held_out(labels, folds):
        probabilities = settings.class_probabilities(state_from(visible), labels.n_classes, held)
        total += len(held) * log_loss(probabilities, labels.codes[held])
    return total


def _varied(candidate: Candidate, setting: str, levels: list[Membership], labels: Labels) -> list[Candidate]:
    settings, level = candidate
    if setting == "level":
        return [(settings, other) for other in levels]
    return [(replace(settings, **{setting: value}), level) for value in _values(setting, level, labels)]


def _values(setting: str, level: Membership, labels: Labels) -> Sequence[Any]:
    if setting == "k":
        most = min(MOST_TYPES_TRIED, max(2 * labels.n_classes, level.groups // LEAST_GROUPS_PER_TYPE))
        return [k for times in (1, 2, 4) if (k := times * labels.n_classes) <= most or times == 1]
    if setting == "link_weight":
        per_group = max(level.base.total / level.groups, 1)
        return [0.0, 1.0, *(min(1.0, float(f"{counted / per_group:.2g}")) for counted in LINKS_COUNTED)]
    return {"soft": SOFTNESS, "attribute_weight": ATTRIBUTE_WEIGHTS}[setting]
