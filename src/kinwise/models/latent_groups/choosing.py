"""Settings that were left open, chosen step by step on held-out labels."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.learning.metrics import log_loss
from kinwise.models.latent_groups.em import Types
from kinwise.models.latent_groups.link_terms import Rates
from kinwise.models.latent_groups.membership import Membership
from kinwise.models.latent_groups.recipe import Effort, Recipe, State
from kinwise.progress import track

FOLDS = 5
# Folds are scored only until this many labels have been held out.
ENOUGH_HELD_OUT = 2_000
# A change must explain the held-out labels better by this much in all, or by the cost of naming it among the
# others tried, if that is more: the best of many is partly luck.
LEAST_NATS = 1.0
TRIAL = Effort(restarts=1, tolerance=1e-4, link_tolerance=1e-2, most_steps=20)
# Finer levels than this are too slow to try.
MOST_GROUPS = 100_000
# Besides 0 and 1, the link weights tried make a group's links count as this many observations, on average.
LINKS_COUNTED = (2, 8, 32)
SOFTNESS = (0.0, 0.5, 0.9)
ATTRIBUTE_WEIGHTS = (1.0, 0.2, 0.04, 0.002)
# The settings of one step are tried in every combination.
STEPS = ("attribute_weight", "link_weight", "soft", "level", "soft", "k", "link_weight", "level")
# Fine groups hold too few labels to be typed without the links, so neither change may gain until both are made.
LAST_STEPS = ("level link_weight", "attribute_weight", "soft", "k", "link_weight")
# Regrouping merges small groups along the labels, which changes the best level, so it gets a search of its own.
# Every trial then passes over all the links several times: too slow past this many.
REGROUPINGS, MOST_REGROUPED_LINKS = 2, 250_000
MOST_TYPES_TRIED, LEAST_GROUPS_PER_TYPE = 100, 5

Trial = tuple[Recipe, Membership]


def choose(
    recipe: Recipe, open_settings: Sequence[str], levels: list[Membership], labels: Labels, keys: np.ndarray
) -> Trial:
    """Start from `recipe` and the first of `levels`, and change what held-out labels say is better."""
    levels = [levels[0], *(other for other in levels[1:] if other.groups <= MOST_GROUPS)]
    if len(labels.known) < 2 * FOLDS or not open_settings:
        return recipe, levels[0]
    folds = _folds(labels, keys, recipe.seed)
    is_small = levels[0].base.entries <= 2 * MOST_REGROUPED_LINKS
    if not (is_small and (recipe.regroup or "regroup" in open_settings)):
        return _best(recipe, [name for name in open_settings if name != "regroup"], levels, labels, folds)
    base = levels[0].base.fetched()  # trying regroupings takes a thousand short passes, and each would be a Spark job
    copies = [replace(level, base=base) for level in levels]
    recipe, best = _best(recipe, open_settings, copies, labels, folds)
    return recipe, levels[copies.index(best)]


def _best(
    recipe: Recipe, open_settings: Sequence[str], levels: list[Membership], labels: Labels, folds: Sequence[np.ndarray]
) -> Trial:
    @cache
    def loss(recipe: Recipe, level: Membership) -> float:
        def learned(visible: Labels) -> State:
            state = recipe.learn(level, visible, TRIAL)
            if recipe.link_weight:  # mean field may settle elsewhere when it starts afresh, as it will in predicting
                return recipe.infer(level, visible, state.types, state.rates, TRIAL)
            return state

        return _held_out_loss(recipe, learned, labels, folds)

    def better(current: Trial, trials: list[Trial]) -> Trial:
        best = min(trials, key=lambda trial: round(loss(*trial), 2))
        return best if loss(*best) < loss(*current) - max(LEAST_NATS, np.log(len(trials))) else current

    def search(current: Trial, steps: Sequence[str]) -> Trial:
        for step in track(steps, "Choosing settings"):
            trials = [current]
            for setting in (name for name in step.split() if name in open_settings):
                trials = [varied for trial in trials for varied in _varied(trial, setting, levels, labels)]
            current = better(current, trials)
        return current

    plain = search((recipe, levels[0]), STEPS + LAST_STEPS)
    if "regroup" not in open_settings:
        return plain
    return better(plain, [search((replace(recipe, regroup=REGROUPINGS), levels[0]), STEPS)])


def links_mislead(
    recipe: Recipe, level: Membership, labels: Labels, keys: np.ndarray, types: Types, rates: Rates
) -> bool:
    """Whether this network's labels speak against link rates that may have been learned on another.

    Links far outnumber labels, so wrong rates can pull every group to one type.
    """
    if not recipe.link_weight or len(labels.known) < 2 * FOLDS:
        return False
    folds = _folds(labels, keys, recipe.seed)

    def loss(weight: float) -> float:
        trial = replace(recipe, link_weight=weight, regroup=0)
        return _held_out_loss(trial, lambda visible: trial.infer(level, visible, types, rates, TRIAL), labels, folds)

    return loss(0.0) < loss(recipe.link_weight) - LEAST_NATS


def _folds(labels: Labels, keys: np.ndarray, seed: int) -> Sequence[np.ndarray]:
    folds = labels.folds(keys, FOLDS, seed)
    return folds[: -(-ENOUGH_HELD_OUT // len(folds[0]))]


def _held_out_loss(
    recipe: Recipe, state_from: Callable[[Labels], State], labels: Labels, folds: Sequence[np.ndarray]
) -> float:
    """In nats, over all the held-out labels."""
    total = 0.0
    for held in folds:
        probabilities = recipe.class_probabilities(state_from(labels.hiding(held)), labels.n_classes, held)
        total += len(held) * log_loss(probabilities, labels.codes[held])
    return total


def _varied(trial: Trial, setting: str, levels: list[Membership], labels: Labels) -> list[Trial]:
    recipe, level = trial
    if setting == "level":
        return [(recipe, other) for other in levels]
    return [(replace(recipe, **{setting: value}), level) for value in _values(setting, level, labels)]


def _values(setting: str, level: Membership, labels: Labels) -> Sequence[Any]:
    if setting == "k":
        most = min(MOST_TYPES_TRIED, max(2 * labels.n_classes, level.groups // LEAST_GROUPS_PER_TYPE))
        return [k for times in (1, 2, 4) if (k := times * labels.n_classes) <= most or times == 1]
    if setting == "link_weight":
        per_group = max(level.base.total / level.groups, 1)
        return [0.0, 1.0, *(min(1.0, float(f"{counted / per_group:.2g}")) for counted in LINKS_COUNTED)]
    return {"soft": SOFTNESS, "attribute_weight": ATTRIBUTE_WEIGHTS}[setting]
