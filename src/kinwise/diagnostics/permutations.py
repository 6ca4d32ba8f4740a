"""Monte Carlo permutation tests of autocorrelation: each figure beside what shuffled labels would give."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kinwise.diagnostics.autocorrelation import adjusted_homophily, contingency_coefficient
from kinwise.diagnostics.paths import Paths
from kinwise.graph.labels import Labels

FEWEST_SHUFFLES, MOST_SHUFFLES = 199, 999  # the customary numbers, for p-values down to 0.005 and 0.001
SHUFFLING_WORK = 20_000_000  # a budget of pairs and cells, which sets the number of shuffles between those two
HALF_SAMPLES = 20  # gives a standard error to within about a sixth
TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Measurement:
    """The association at the ends of one set of paths. Errors are standard errors of sampling, 0 for exact figures."""

    pairs: int
    sampled: bool
    undefined: str | None = None  # why there are no figures
    autocorrelation: float | None = None
    error: float | None = None
    shuffled: float | None = None
    p_value: float | None = None
    homophily: float | None = None
    homophily_error: float | None = None
    homophily_shuffled: float | None = None
    homophily_p_value: float | None = None


def measure(
    paths: Paths, labels: Labels, rng: np.random.Generator, exact: np.ndarray | None = None
) -> tuple[Measurement, np.ndarray]:
    """The figures, and a two-sided p-value for each cell of the class-to-class table.

    `exact` is the table of all the paths, where that is known although `paths` is a sample. Shuffles are always set
    against the very pairs that they relabel.
    """
    cells = labels.codes[paths.first].astype(np.int64) * labels.n_classes + labels.codes[paths.second]
    seen = _table(cells, labels.n_classes)
    table, sampled = (seen, paths.sampled) if exact is None else (exact, False)
    pairs = round(paths.total if exact is None else exact.sum() / 2)
    if reason := _why_undefined(table, labels, sampled):
        return Measurement(pairs, sampled, reason), np.full(table.shape, np.nan)

    null, at_least, at_most = [], np.ones(seen.shape), np.ones(seen.shape)
    for shuffled in _shuffled_tables(paths, labels, rng):
        null.append(_figures(shuffled, paths.sampled))
        at_least += shuffled >= seen
        at_most += shuffled <= seen
    chance = np.mean(null, axis=0)
    p_values = (1 + (np.abs(null) >= np.abs(_figures(seen, paths.sampled)) - TIE_TOLERANCE).sum(axis=0)) / (
        1 + len(null)
    )
    errors = _standard_errors(cells, labels.n_classes, rng) if sampled else np.zeros(2)
    coefficient, homophily = np.transpose([_figures(table, sampled), errors, chance, p_values]).tolist()
    cell_p_values = np.minimum(1, 2 * np.minimum(at_least, at_most) / (1 + len(null)))
    return Measurement(pairs, sampled, None, *coefficient, *homophily), cell_p_values


def _why_undefined(table: np.ndarray, labels: Labels, sampled: bool) -> str | None:
    if labels.n_classes < 2:
        return "only one class is labelled" if labels.n_classes else "no node is labelled"
    if not table.any():
        return f"no {'sampled ' * sampled}pair has both ends labelled"
    return "the labelled pairs hold only one class" if np.count_nonzero(table.sum(axis=1)) < 2 else None


def _table(cells: np.ndarray, classes: int) -> np.ndarray:
    one_way = np.bincount(cells, minlength=classes**2).reshape(classes, classes)
    return one_way + one_way.T


def _figures(table: np.ndarray, sampled: bool) -> np.ndarray:
    """A table of one class shows no association."""
    return np.nan_to_num([contingency_coefficient(table, sampled), adjusted_homophily(table)])


def _shuffled_tables(paths: Paths, labels: Labels, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The table of the same pairs, with the known labels dealt afresh to the labelled nodes."""
    place = np.cumsum(labels.codes >= 0) - 1
    first, second, classes = place[paths.first], place[paths.second], labels.n_classes
    codes = labels.codes[labels.known].astype(np.min_scalar_type(classes**2))
    for shuffled in shuffles(codes, len(first) + classes**2, rng):
        yield _table(shuffled.take(first) * classes + shuffled.take(second), classes)


def shuffles(values: np.ndarray, work: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """As many as the budget allows, if each costs `work`."""
    # A rotation of a long shuffled array is as good as a new shuffle, and far cheaper.
    turns = 1 + len(values) // 2000
    for draw in range(np.clip(SHUFFLING_WORK // work, FEWEST_SHUFFLES, MOST_SHUFFLES)):
        values = np.roll(values, rng.integers(len(values))) if draw % turns else rng.permutation(values)
        yield values


def _standard_errors(cells: np.ndarray, classes: int, rng: np.random.Generator) -> np.ndarray:
    """By random half-samples, which vary around the sample as much as the sample does around the population."""
    halves = (cells.compress(rng.integers(2, size=len(cells), dtype=bool)) for _ in range(HALF_SAMPLES))
    return np.std([_figures(_table(half, classes), True) for half in halves], axis=0, ddof=1)
