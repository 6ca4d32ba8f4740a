"""Moran's I (Moran 1950) for numbers and sets of labels, with row-standardised weights as in PySAL.

Only labelled nodes count. For sets, the products and the squares are summed over the labels.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from kinwise.diagnostics.autocorrelation import vertex_values
from kinwise.diagnostics.paths import Paths
from kinwise.diagnostics.permutations import HALF_SAMPLES, TIE_TOLERANCE, Measurement, shuffles
from kinwise.graph.labels import Labels
from kinwise.graph.relation import Relation
from kinwise.network import Network


def morans_i(whole: Relation, labels: Labels) -> float:
    """Over all the pairs one step apart. NaN unless some pair is labelled, and the labels vary."""
    known, z = labels.known, _standardised(labels)
    x = np.zeros((whole.shape[0], z.shape[1] + 1))
    x[known] = np.column_stack([z, np.ones(len(z))])
    # A step through an entity reaches all of its members, the node itself included.
    is_entity = vertex_values(whole, np.zeros(len(labels.codes)), 1)
    sums = whole.sum(x + is_entity[:, None] * whole.sum(x))[known] - whole.sum(is_entity)[known, None] * x[known]
    tied = sums[:, -1] > 0.5
    return float(np.vdot(z[tied], sums[tied, :-1] / sums[tied, -1:]) / tied.sum()) if tied.any() else np.nan


def with_morans_i(
    measured: Measurement, paths: Paths, labels: Labels, rng: np.random.Generator, exact: float | None = None
) -> Measurement:
    """`measured`, with Moran's I as its autocorrelation and a two-sided permutation test of it."""
    if not len(paths.first) or not (z := _standardised(labels)).any():
        return replace(measured, undefined=measured.undefined and _reason(paths))
    first, second = (labels.known.searchsorted(ends) for ends in (paths.first, paths.second))
    partners = np.bincount(np.r_[first, second])
    weights = 1 / partners[first] + 1 / partners[second]

    def products(order: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", z.take(order[first], axis=0), z.take(order[second], axis=0))

    own, order = products(np.arange(len(z))), np.arange(len(z))
    seen = float(np.average(own, weights=weights))
    null = np.array([weights @ products(one) for one in shuffles(order, len(own) * z.shape[1], rng)]) / weights.sum()
    p_value = (1 + np.sum(np.abs(null - null.mean()) >= abs(seen - null.mean()) - TIE_TOLERANCE)) / (1 + len(null))
    error = 0.0
    if measured.sampled:
        halves = rng.integers(2, size=(HALF_SAMPLES, len(own)), dtype=bool)
        error = float(np.std([np.average(own[half], weights=weights[half]) for half in halves], ddof=1))
    value = seen if exact is None else exact
    return replace(measured, undefined=None, autocorrelation=value, error=error, shuffled=null.mean(), p_value=p_value)


def _reason(paths: Paths) -> str:
    return "the labels do not vary" if len(paths.first) else "no pair has both ends labelled"


def _standardised(labels: Labels) -> np.ndarray:
    """The labelled nodes' rows, centred, and with a mean squared length of 1 unless they are all equal."""
    rows = labels.rows(labels.known).astype(float)
    if not len(rows) or (rows == rows[0]).all():
        return 0 * rows
    rows -= rows.mean(axis=0)
    return rows / np.sqrt(np.vdot(rows, rows) / len(rows))


def as_two_classes(network: Network) -> Network:
    """For the figures that need classes: above the median or not, or with the most divisive label or not."""
    labels = network.labels
    if labels.type == "class":
        return network
    rows, is_high, names = labels.rows(labels.known), np.zeros(len(labels.known), bool), ["high", "low"]
    if rows.size and labels.type == "set":
        column = int(rows.var(axis=0).argmax())
        is_high, names = rows[:, column] > 0, [f"{word} {network.classes[column]}" for word in ("with", "without")]
    elif rows.size:
        median = np.median(rows)
        is_high = rows[:, 0] > median if rows.max() > median else rows[:, 0] == median
    codes = labels.codes.copy()
    codes[labels.known] = ~is_high
    nodes = replace(network.nodes, classes=pl.Series("class", names), label_type="class", values=None)
    return network.with_nodes(nodes.with_codes(codes))
