"""Grows one tree from histograms of the loss's derivatives, by XGBoost's rules (Chen and Guestrin, 2016).

XGBoost sums every column at every node. This sums only those that were drawn for the node, often a tenth of them.
"""

from typing import NamedTuple

import numpy as np

from kinwise.kernels.jit import kernel

MISSING = 255  # the bin of NaN
# A row of `splits`. Rows up to the last bin go to the left child, which is -1 for a leaf; the right one comes next.
LEFT, COLUMN, LAST_BIN, MISSING_LEFT = range(4)
# A row of `figures`: the node's step, its split's gain, the sums of its rows' derivatives, and the step's bounds.
STEP, GAIN, SLOPE, CURVE, LOW, HIGH = range(6)
_LEAST_GAIN = 1e-6
_TOGETHER = 4  # columns that are summed in one pass, so that a run of equal bins does not stall it


class Rules(NamedTuple):
    """Floats, under XGBoost's names."""

    eta: float
    reg_alpha: float
    reg_lambda: float
    min_child_weight: float
    max_delta_step: float


@kernel
def fill_bins(x: np.ndarray, cuts: np.ndarray, start: int, stop: int, bins: np.ndarray) -> None:
    """Counts the cuts up to each value of these rows, as columns by rows. The width of `cuts` is a power of 2."""
    for first in range(start, stop, 64):
        values = np.empty(min(64, stop - first), np.float32)
        found = np.empty(len(values), np.uint32)
        for column in range(x.shape[1]):
            own, step = cuts[column], cuts.shape[1] // 2
            for row in range(len(values)):
                values[row], found[row] = x[first + row, column], 0
            while step:
                for row in range(len(values)):
                    found[row] += step * (values[row] >= own[np.uint64(found[row] + step - 1)])
                step //= 2
            for row in range(len(values)):
                bins[column, first + row] = MISSING if np.isnan(values[row]) else found[row]


@kernel
def _step(slope: float, curve: float, low: float, high: float, rules: Rules) -> tuple[float, float]:
    """Newton's step within the bounds, and twice the loss that it removes."""
    curve += rules.reg_lambda
    step = min(max((min(max(slope, -rules.reg_alpha), rules.reg_alpha) - slope) / curve, low), high)
    return step, -(2 * slope * step + curve * step * step + 2 * rules.reg_alpha * abs(step))


@kernel
def _sum_bins(bins: np.ndarray, columns: np.ndarray, rows: np.ndarray, pairs: np.ndarray, sums: np.ndarray) -> None:
    last = len(columns) - 1
    a, b, c, d = bins[columns[0]], bins[columns[min(1, last)]], bins[columns[min(2, last)]], bins[columns[last]]
    for row in rows:
        pair = pairs[row]
        sums[0, a[row]] += pair
        sums[1, b[row]] += pair
        sums[2, c[row]] += pair
        sums[3, d[row]] += pair


@kernel
def _try_column(
    sums: np.ndarray,
    width: int,
    column: int,
    direction: int,
    rules: Rules,
    node: int,
    tree: tuple[np.ndarray, np.ndarray],
) -> None:
    """Makes the column's best split the node's, if it is better. The last row of `figures` notes its left side."""
    splits, figures = tree
    slope, curve, low, high = figures[node, SLOPE], figures[node, CURVE], figures[node, LOW], figures[node, HIGH]
    unsplit = _step(slope, curve, low, high, rules)[1]
    for missing_left in range(1 + (sums[MISSING].imag > 0)):
        left = 0j
        for last in range(-missing_left, width):
            joining = sums[MISSING if last < 0 else last]
            left += joining
            if not joining.imag or min(left.imag, curve - left.imag) < rules.min_child_weight:
                continue
            left_step, left_gain = _step(left.real, left.imag, low, high, rules)
            right_step, right_gain = _step(slope - left.real, curve - left.imag, low, high, rules)
            gain = left_gain + right_gain - unsplit
            if gain > figures[node, GAIN] and direction * (right_step - left_step) >= 0:
                splits[node, COLUMN], splits[node, LAST_BIN], splits[node, MISSING_LEFT] = column, last, missing_left
                figures[node, GAIN], figures[-1, SLOPE], figures[-1, CURVE] = gain, left.real, left.imag
                figures[-1, STEP] = (left_step + right_step) / 2


@kernel
def _goes_right(bin_: int, splits: np.ndarray, node: int) -> int:
    return (bin_ > splits[node, LAST_BIN]) - ((bin_ == MISSING) & splits[node, MISSING_LEFT])


@kernel
def grow(
    bins: np.ndarray,
    widths: np.ndarray,
    rows: np.ndarray,
    pairs: np.ndarray,
    drawn: np.ndarray,
    directions: np.ndarray,
    rules: Rules,
    added: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The `splits` and `figures` of a tree on `rows`, which are reordered. Every row's leaf is put in `added`.

    `pairs` has each row's slope and curvature as one complex number, and `widths` each column's number of bins.
    `drawn` has the columns to try for each place in a full tree that has children, level by level.
    """
    most = 2 * len(drawn) + 1
    splits, figures = np.zeros((most, 4), np.int32), np.zeros((most + 1, 6))
    spans = np.zeros((most, 3), np.int64)  # each node's start and stop in `rows`, and its place in a full tree
    sums, spare, count = np.zeros((_TOGETHER, MISSING + 1), np.complex128), np.empty_like(rows), 1
    for row in rows:
        figures[0, SLOPE] += pairs[row].real
        figures[0, CURVE] += pairs[row].imag
    spans[0, 1], figures[0, LOW], figures[0, HIGH] = len(rows), -rules.max_delta_step, rules.max_delta_step
    for node in range(most):
        if node == count:
            break
        own, (start, stop, place) = figures[node], spans[node]
        own[STEP] = rules.eta * _step(own[SLOPE], own[CURVE], own[LOW], own[HIGH], rules)[0]
        own[GAIN], splits[node, LEFT] = _LEAST_GAIN, -1
        can_split = place < len(drawn) and own[CURVE] >= 2 * rules.min_child_weight
        for first in range(0, drawn.shape[1] * can_split, _TOGETHER):
            columns = drawn[place, first : first + _TOGETHER]
            sums.fill(0)
            _sum_bins(bins, columns, rows[start:stop], pairs, sums)
            for lane, column in enumerate(columns):
                _try_column(sums[lane], widths[column], column, directions[column], rules, node, (splits, figures))
        if own[GAIN] == _LEAST_GAIN:
            own[GAIN] = 0
            continue

        tested, middle, moved = bins[splits[node, COLUMN]], start, 0
        for row in rows[start:stop]:
            right = _goes_right(tested[row], splits, node)
            rows[middle] = spare[moved] = row
            middle, moved = middle + 1 - right, moved + right
        for at in range(moved):
            rows[middle + at] = spare[at]
        splits[node, LEFT], direction, best = count, directions[splits[node, COLUMN]], figures[-1]
        for right in range(2):
            child, span = figures[count], spans[count]
            span[0], span[1], span[2] = middle if right else start, stop if right else middle, 2 * place + 1 + right
            for total in (SLOPE, CURVE):
                child[total] = own[total] - best[total] if right else best[total]
            child[LOW], child[HIGH] = own[LOW], own[HIGH]
            if direction:  # no leaf below may cross the middle of the two steps
                child[LOW if (direction > 0) == right else HIGH] = best[STEP]
            count += 1

    for row in range(len(added)):
        node = 0
        while splits[node, LEFT] >= 0:
            node = splits[node, LEFT] + _goes_right(bins[splits[node, COLUMN], row], splits, node)
        added[row] = figures[node, STEP]
    return splits[:count], figures[:count]
