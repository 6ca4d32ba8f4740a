"""From held-out evidence to calibrated weights."""

from typing import NamedTuple

import numpy as np

from kinwise.graph.hashing import mix
from kinwise.graph.labels import Labels
from kinwise.stacking.averaging import posterior_mean, prior_given
from kinwise.stacking.held_out import HeldOut
from kinwise.stacking.weights import Fit, Problem

# This normal prior only chooses the point at which the likelihood is approximated. The real one is in `averaging`.
EXPECTED, PRECISION = 0.03, 30.0
UNSEEN_SPREAD = 1.0  # stands in for a signal that a handful of labels never set off
CHECKING_FOLDS, MANY_ROWS = 8, 4_000  # half as many folds do for many rows
# Weights stay above zero, so their noise can only make a fit bolder. The factor that undoes it is expected below 1.
EXPECTED_FACTOR, FACTOR_PRECISION = 0.95, 20.0
# A kind of evidence is worth its passes over a large network if it adds this much log-likelihood per label.
LEAST_WORTH = 0.001


class Weighed(NamedTuple):
    weights: np.ndarray  # of the signals as they are read
    offsets: np.ndarray
    logits: np.ndarray  # for each held-out row, under weights that were fitted without it
    own_pull: np.ndarray  # what each row adds to its own logits by being among those that the weights are fitted on
    fold: np.ndarray
    shares: dict[str, float]  # of the weight, by kind of evidence


def problem_of(held: HeldOut, labels: Labels) -> tuple[Problem, np.ndarray]:
    """The regression on signals that are centred across classes and divided by their spread, and that spread."""
    shares = labels.shares.astype(float)
    centred = held.scores - (shares @ held.scores)[:, None]
    spread = np.sqrt((held.weights @ (shares @ centred**2) + UNSEEN_SPREAD) / (len(centred) + UNSEEN_SPREAD))
    return Problem(centred / spread, held.codes, held.weights, np.log(shares), EXPECTED, PRECISION), spread


def averaged(problem: Problem, mode: Fit) -> Fit:
    prior = prior_given(np.bincount(problem.codes, minlength=len(problem.base)))
    return mode.moved_to(posterior_mean(*problem.likelihood(mode), prior))


def out_of_fold(problem: Problem, mode: Fit, fold: np.ndarray) -> np.ndarray:
    """Each row's logits, under weights fitted on the other folds."""
    logits = np.empty(problem.scores.shape[:2])
    for number in np.unique(fold):
        others = problem.rows(fold != number)
        apart = averaged(others, others.solve(mode))
        logits[fold == number] = problem.rows(fold == number).logits(apart.weights, apart.offsets)
    return logits


def weigh(held: HeldOut, labels: Labels, seed: int) -> Weighed:
    problem, spread = problem_of(held, labels)
    mode = problem.solve()
    fit = averaged(problem, mode)
    # Dealt afresh, with each class spread evenly.
    fold = np.empty(len(held.codes), int)
    count = CHECKING_FOLDS // 2 if len(fold) > MANY_ROWS else CHECKING_FOLDS
    fold[np.lexsort((mix(np.arange(len(fold), dtype=np.uint64), seed), held.codes))] = np.arange(len(fold)) % count
    said = out_of_fold(problem, mode, fold) - problem.base

    # The prior leaves the weights too timid where the signal is strong, and too bold where there is none.
    scaling = Problem(said[:, :, None], held.codes, held.weights, problem.base, EXPECTED_FACTOR, FACTOR_PRECISION)
    calibration = scaling.solve()
    calibration = calibration.moved_to(np.maximum(calibration.weights, 0))
    factor = calibration.weights[0]

    pushes = problem.scores * fit.weights
    along = np.einsum("rc,rck->k", pushes.sum(axis=2) * labels.shares, pushes)
    by_kind = {kind: max(float(along[np.equal(held.kinds, kind)].sum()), 0) for kind in dict.fromkeys(held.kinds)}
    return Weighed(
        weights=factor * fit.weights / spread,
        offsets=problem.base + factor * fit.offsets + calibration.offsets,
        logits=scaling.logits(calibration.weights, calibration.offsets),
        own_pull=factor * (problem.logits(fit.weights, fit.offsets) - problem.base - said),
        fold=fold,
        shares={kind: push / (sum(by_kind.values()) or 1) for kind, push in by_kind.items()},
    )


def needed_kinds(held: HeldOut, labels: Labels) -> list[str]:
    """Drop kinds of evidence, least useful first, while the others can make up for them by Wald's approximation."""
    fit = problem_of(held, labels)[0].solve()
    covariance, kinds = np.linalg.inv(fit.curvature), list(dict.fromkeys(held.kinds))

    def loss_without(dropped: list[str]) -> float:
        gone = np.isin(held.kinds, dropped)
        return float(fit.weights[gone] @ np.linalg.solve(covariance[np.ix_(gone, gone)], fit.weights[gone])) / 2

    dropped: list[str] = []
    while len(kinds) > 1:
        least = min(kinds, key=lambda kind: loss_without([*dropped, kind]))
        if loss_without([*dropped, least]) > LEAST_WORTH * len(held.codes):
            break
        dropped.append(least)
        kinds.remove(least)
    return kinds
