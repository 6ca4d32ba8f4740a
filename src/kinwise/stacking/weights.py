"""The stack's weights: one for each feature, shared by all classes, in a generalised linear model.

For classes this is softmax regression. With few labels the likeliest weights back whichever feature was lucky, so each
weight is its posterior mean under a sparse prior, by expectation propagation (Minka, 2001) on a Laplace approximation.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from kinwise.learning.splits import fold_numbers
from kinwise.learning.targets import Target
from kinwise.stacking.cross_validation import HeldOut

# The priors below were chosen by the mean score and calibration error on public networks.
# A weight is drawn from one of these half-normals, in units of its feature's spread.
SPREADS, SHARES = np.array([0.003, 0.1, 0.5]), np.array([0.66, 0.24, 0.1])
# Evidence that seems to point the wrong way is nearly always noise, so this precision relaxes only with many labels.
NEGATIVE_PRECISION, NEGATIVE_PRECISION_WHEN_FEW = 15.0, 3e6
# This normal prior only chooses the point at which the likelihood is approximated.
EXPECTED, PRECISION, OFFSET_PRECISION = 0.03, 30.0, 4.0
# Weights stay above zero, so their noise can only make a fit bolder. The factor that undoes it is expected below 1.
EXPECTED_FACTOR, FACTOR_PRECISION = 0.95, 20.0
UNSEEN_SPREAD = 1.0  # stands in for a feature that a handful of labels never set off
# A family is worth its last pass if it adds this much log-likelihood per label, and this share of all.
LEAST_WORTH, LEAST_SHARE = 0.001, 0.003

# A feature with a `usual_weight` draws it from a half-normal of that mean, in place of the widest one above.
SHARES_WITH_USUAL = np.array([0.1, 0.1, 0.8])
# Such a feature is calibrated as it is, so with few rows the offsets and the other features only add noise. Their
# priors tighten below about this many rows. Chosen on generated chains and grids.
FEW_BESIDE_USUAL, OFFSET_PRECISION_BESIDE_USUAL = 150, 130.0
# Importance weights are flattened to this power for the fit (Shimodaira, 2000), and count in full for calibration.
FLATTENING = 0.5
# The work grows with the cube of the features. This many are what a dozen kinds of tie give.
MOST_FEATURES = 96
FEWEST_ROWS_TO_DROP = 1_000  # with fewer, a family may look worthless only because no label set it off

NEWTON_STEPS, EP_ROUNDS, EP_DAMPING = 30, 20, 0.4
INNER_FOLDS, MANY_ROWS = 8, 4_000  # half as many folds do for many rows

_erfc = np.vectorize(math.erfc, otypes=[float])


class Fit(NamedTuple):
    weights: np.ndarray
    offsets: np.ndarray
    hessian: np.ndarray  # of the loss in the weights, when the offsets follow them
    following: np.ndarray  # margins x features: how the offsets follow
    loss: float = np.nan  # the negative log posterior at the mode

    def moved_to(self, weights: np.ndarray) -> "Fit":
        return self._replace(weights=weights, offsets=self.offsets + self.following @ (weights - self.weights))


@dataclass(frozen=True)
class SharedRegression:
    """A regression with one weight per feature, one offset per margin, and a normal prior on each."""

    target: Target
    scores: np.ndarray  # rows x margins x features
    y: np.ndarray
    row_weights: np.ndarray
    expected: float = EXPECTED
    precision: float = PRECISION
    information: float = 1.0  # the effective share of the rows
    offset_precision: float = OFFSET_PRECISION
    usual: np.ndarray | float = 0.0  # each feature's usual weight, or 0
    odds: np.ndarray | float = 1.0  # that each feature matters, against the usual odds

    def rows(self, chosen: np.ndarray) -> "SharedRegression":
        return replace(self, scores=self.scores[chosen], y=self.y[chosen], row_weights=self.row_weights[chosen])

    def screened(self) -> tuple["SharedRegression", np.ndarray]:
        """With only the features that score tests rank highest (Fan and Lv, 2008), and which those are."""
        features = self.scores.shape[2]
        if features <= MOST_FEATURES:
            return self, np.arange(features)
        errors = (self.y - np.average(self.y, axis=0, weights=self.row_weights)) * self.row_weights[:, None]
        usual, odds = (np.broadcast_to(values, features) for values in (self.usual, self.odds))
        kept = np.sort(np.lexsort((-np.abs(np.tensordot(errors, self.scores, 2)), usual == 0))[:MOST_FEATURES])
        return replace(self, scores=self.scores[:, :, kept], usual=usual[kept], odds=odds[kept]), kept

    def fit(self, start: Fit | None = None) -> tuple[Fit, np.ndarray, np.ndarray]:
        """The mode among the screened features, and the posterior mean of all the weights and of the offsets."""
        screened, kept = self.screened()
        mode, weights = screened.mode(start if screened is self else None), np.zeros(self.scores.shape[2])
        weights[kept], offsets = screened.posterior(mode)[:2]
        return mode, weights, offsets

    def margins(self, weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        rows, width, features = self.scores.shape
        summed = (self.scores.reshape(rows * width, features) @ weights).reshape(rows, width)
        return summed + (self.target.base + offsets)

    def mode(self, start: Fit | None = None) -> Fit:
        """The posterior mode, by Newton's method."""
        _, width, features = self.scores.shape
        weights, offsets = start[:2] if start else (np.zeros(features) + self._centre, np.zeros(width))
        loss, margins = self._loss(weights, offsets)
        for _ in range(NEWTON_STEPS):
            step = self._newton_step(weights, offsets, self.target.mean(margins))
            for length in 0.5 ** np.arange(12):
                trial = weights + length * step.weights, offsets + length * step.offsets
                new_loss, margins = self._loss(*trial)
                if new_loss <= loss:
                    break
            (weights, offsets), gain, loss = trial, loss - new_loss, new_loss
            if gain < 0.05:
                break
        return step._replace(weights=weights, offsets=offsets, loss=loss)

    def posterior(self, mode: Fit) -> Fit:
        """The posterior mean, with the sparse prior in place of the normal one."""
        hessian = mode.hessian - self.precision * np.eye(len(mode.weights))
        pull = mode.hessian @ mode.weights - self.precision * self._centre
        prior = sparse_prior(self.target.class_counts(self.y) * self.information, self.usual, self.odds)
        return mode.moved_to(posterior_mean(hessian, pull, prior))

    def out_of_fold(self, mode: Fit, fold: np.ndarray) -> np.ndarray:
        """Each row's margins, under weights fitted on the other folds."""
        margins = np.empty(self.scores.shape[:2])
        for number in np.unique(fold):
            margins[fold == number] = self.rows(fold == number).margins(*self.rows(fold != number).fit(mode)[1:])
        return margins

    @property
    def _centre(self) -> np.ndarray | float:
        return self.expected + self.usual / 2

    def _loss(self, weights: np.ndarray, offsets: np.ndarray) -> tuple[float, np.ndarray]:
        margins = self.margins(weights, offsets)
        penalty = self.precision * np.sum((weights - self._centre) ** 2) + self.offset_precision * np.sum(offsets**2)
        return self.target.loss(margins, self.y, self.row_weights) + float(penalty) / 2, margins

    def _newton_step(self, weights: np.ndarray, offsets: np.ndarray, p: np.ndarray) -> Fit:
        rows, width, features = self.scores.shape
        flat, errors = self.scores.reshape(rows * width, features), (p - self.y) * self.row_weights[:, None]
        # A softmax's Hessian is diag(p) less the outer product of p.
        diagonal = (p if self.target.exclusive else self.target.variance(p)) * self.row_weights[:, None]
        tilted = flat * diagonal.reshape(-1, 1)
        hessian = tilted.T @ flat + self.precision * np.eye(features)
        crossed = tilted.reshape(rows, width, features).sum(axis=0)
        of_offsets = np.diag(diagonal.sum(axis=0) + self.offset_precision)
        if self.target.exclusive:
            means = (p[:, None, :] @ self.scores)[:, 0]
            hessian -= (means.T * self.row_weights) @ means
            crossed -= diagonal.T @ means
            of_offsets -= diagonal.T @ p

        # The Schur complement solves the offsets out, which leaves a small problem in the weights.
        solved = -np.linalg.solve(of_offsets, np.c_[crossed, errors.sum(axis=0) + self.offset_precision * offsets])
        following, alone = solved[:, :-1], solved[:, -1]
        hessian += crossed.T @ following
        slope = errors.ravel() @ flat + self.precision * (weights - self._centre) + crossed.T @ alone
        step = -np.linalg.solve(hessian, slope)
        return Fit(step, alone + following @ step, hessian, following)


class Prior(NamedTuple):
    """A mixture of half-normals. A negative spread stands for the half below zero."""

    spreads: np.ndarray
    shares: np.ndarray


def sparse_prior(counts: np.ndarray, usual: np.ndarray | float = 0.0, odds: np.ndarray | float = 1.0) -> Prior:
    """For this many labels in each class, with a row for each feature's `usual` weight and `odds`."""
    informative = max(counts.sum() - counts.max(), 1) / np.sqrt(len(counts) - 1)
    below = (NEGATIVE_PRECISION + NEGATIVE_PRECISION_WHEN_FEW / informative**2) ** -0.5
    mean = np.asarray(usual)[..., None]
    spreads = np.where((mean > 0) & (np.arange(4) == 2), mean * np.sqrt(np.pi / 2), np.r_[SPREADS, -below])
    others = np.r_[SHARES[0], SHARES[1:] * (1 - _reliance(counts.sum(), usual)), below]
    others = others * np.asarray(odds)[..., None] ** np.array([0, 1, 1, 0])
    return Prior(spreads, np.where(mean > 0, np.append(SHARES_WITH_USUAL, below), others))


def _reliance(rows: float, usual: np.ndarray | float) -> float:
    """How far a fit leans on the usual weights: from 1 without rows to 0 with many, and 0 if there are none."""
    return float(np.any(usual)) / (1 + (rows / FEW_BESIDE_USUAL) ** 2 + 1e-3)


def posterior_mean(hessian: np.ndarray, pull: np.ndarray, prior: Prior) -> np.ndarray:
    """For the log-likelihood `pull @ w - w @ hessian @ w / 2`."""
    # Each weight's prior is replaced by a normal site, which is adjusted until the moments match.
    own_precision, own_pull = np.full(len(pull), 30.0), np.ones(len(pull))
    for _ in range(EP_ROUNDS):
        covariance = np.linalg.inv(hessian + np.diag(own_precision))
        precision = 1 / np.diag(covariance)
        other_precision = np.maximum(precision - own_precision, 0)
        other_pull = covariance @ (pull + own_pull) * precision - own_pull
        mean, variance = _moments(other_precision[:, None], other_pull[:, None], prior)
        matched = np.maximum(1 / variance - other_precision, 1)
        own_pull += EP_DAMPING * (mean * (matched + other_precision) - other_pull - own_pull)
        own_precision += EP_DAMPING * (matched - own_precision)
    return np.linalg.solve(hessian + np.diag(own_precision), pull + own_pull)


def _moments(precision: np.ndarray, pull: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
    """The exact mean and variance of each weight, given a normal likelihood of its own."""
    spread = np.sign(prior.spreads) / np.sqrt(precision + prior.spreads**-2)
    z = np.maximum(pull * spread, -30)  # erfc underflows soon after
    log_mass = z**2 / 2 + np.log(_erfc(-z / np.sqrt(2)))
    hazard = np.sqrt(2 / np.pi) * np.exp(-log_mass)
    means, variances = spread * (z + hazard), spread**2 * (1 - hazard * (z + hazard))
    log_mass += np.log(prior.shares * spread / prior.spreads)
    belief = np.exp(log_mass - np.logaddexp.reduce(log_mass, axis=1, keepdims=True))
    mean = (belief * means).sum(axis=1)
    return mean, (belief * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)


class Weighed(NamedTuple):
    weights: np.ndarray  # of the features as they are read
    offsets: np.ndarray
    margins: np.ndarray  # for each held-out row, under weights that were fitted without it
    influence: np.ndarray  # what each row adds to its own margins by being among those that the weights are fitted on
    fold: np.ndarray
    shares: dict[str, float]  # of the weight, by family
    by_feature: np.ndarray


def _margin_shares(target: Target) -> np.ndarray:
    """How much each margin counts in a feature's spread."""
    usual = target.mean(target.base[None])[0]
    usual = usual if target.exclusive else target.variance(usual)
    return usual / usual.sum()


def standardised(held: HeldOut, target: Target) -> tuple[SharedRegression, np.ndarray]:
    """The regression on features that are divided by their spread, and that spread."""
    shares = _margin_shares(target)
    centred = held.scores - (shares @ held.scores)[:, None] * target.exclusive
    spread = np.sqrt((held.weights @ (shares @ centred**2) + UNSEEN_SPREAD) / (len(centred) + UNSEEN_SPREAD))
    usual = spread * [feature.usual_weight for feature in held.features]
    firmness = OFFSET_PRECISION + OFFSET_PRECISION_BESIDE_USUAL * _reliance(len(centred), usual)
    y, (row_weights, information) = target.encode(held.truth), held.effective_weights(FLATTENING)
    odds = np.array([feature.odds for feature in held.features]) if target.exclusive else 1.0  # chosen for classes
    regression = SharedRegression(
        target,
        centred / spread,
        y,
        row_weights,
        information=information,
        offset_precision=firmness,
        usual=usual,
        odds=odds,
    )
    if target.has_dispersion:
        screened = regression.screened()[0]
        dispersion = target.dispersion(screened.margins(*screened.mode()[:2]), regression.y, held.weights)
        regression = replace(regression, row_weights=row_weights / dispersion)
    return regression, spread


def weigh(held: HeldOut, target: Target, seed: int) -> Weighed:
    """By nested cross-validation, so that the margins that calibrate the weights were not fitted on their own rows."""
    regression, spread = standardised(held, target)
    mode, weights, offsets = regression.fit()
    rows, strata = np.arange(len(held.nodes), dtype=np.uint64), held.truth.argmax(axis=1) * target.exclusive
    fold = fold_numbers(rows, INNER_FOLDS // 2 if len(rows) > MANY_ROWS else INNER_FOLDS, seed, strata)
    if (blocks := held.blocks) is not None and blocks.max() >= 2:
        fold = blocks
    # A row without evidence would say only that its class is rarer in the other folds, which is no evidence either.
    said = (regression.out_of_fold(mode, fold) - target.base) * np.reshape(held.scores.any(axis=(1, 2)), (-1, 1))

    # Temperature scaling: the prior leaves the weights too small where the signal is strong, and too large without one.
    scaling = replace(
        regression, scores=said[:, :, None], expected=EXPECTED_FACTOR, precision=FACTOR_PRECISION, usual=0.0, odds=1.0
    )
    full, flattened = held.effective_weights()[0], held.effective_weights(FLATTENING)[0]
    scaling = replace(scaling, row_weights=full * (regression.row_weights.sum() / flattened.sum()))
    calibration = scaling.mode()
    calibration = calibration.moved_to(np.maximum(calibration.weights, 0))
    factor = calibration.weights[0]

    terms, families = regression.scores * weights, held.families
    along = np.einsum("rc,rck->k", terms.sum(axis=2) * _margin_shares(target), terms)
    by_family = {name: max(float(along[np.equal(families, name)].sum()), 0) for name in dict.fromkeys(families)}
    return Weighed(
        weights=factor * weights / spread,
        offsets=target.base + factor * offsets + calibration.offsets,
        margins=scaling.margins(calibration.weights, calibration.offsets),
        influence=factor * (regression.margins(weights, offsets) - target.base - said),
        fold=fold,
        shares={name: part / (sum(by_family.values()) or 1) for name, part in by_family.items()},
        by_feature=np.maximum(along, 0) / (np.maximum(along, 0).sum() or 1),
    )


class Worth(NamedTuple):
    """What features add to a fit, in log-likelihood per label."""

    families: np.ndarray  # of each weight
    weights: np.ndarray
    covariance: np.ndarray  # of the weights, times the number of labels
    explained: float  # by all the features, over the base rate
    means: np.ndarray  # what the fit expects of each row

    @classmethod
    def of(cls, held: HeldOut, target: Target) -> "Worth":
        regression, kept = standardised(held, target)[0].screened()
        fit, rows = regression.mode(), len(held.nodes)
        margins = regression.margins(fit.weights, fit.offsets)
        before, after = (
            target.loss(x, regression.y, regression.row_weights) for x in (0 * margins + target.base, margins)
        )
        covariance = rows * np.linalg.inv(fit.hessian)
        return cls(
            np.array(held.families)[kept], fit.weights, covariance, (before - after) / rows, target.mean(margins)
        )

    def added_by(self, families: Collection[str]) -> float:
        """To the other families, by Wald's statistic."""
        gone = np.isin(self.families, list(families))
        return float(self.weights[gone] @ np.linalg.solve(self.covariance[np.ix_(gone, gone)], self.weights[gone])) / 2


def needed_families(held: HeldOut, worth: Worth) -> list[str]:
    """Backward elimination: drop families while the others can make up for them."""
    families, dropped = list(dict.fromkeys(held.families)), list[str]()
    if np.count_nonzero(held.scores.any(axis=(1, 2))) < FEWEST_ROWS_TO_DROP:
        return families
    while len(families) > 1:
        least = min(families, key=lambda family: worth.added_by([*dropped, family]))
        if worth.added_by([*dropped, least]) > max(LEAST_WORTH, LEAST_SHARE * worth.explained):
            break
        dropped.append(least)
        families.remove(least)
    return families
