"""One model's trials pooled into a mean, and two models' into a paired test."""

from dataclasses import replace

import numpy as np

from kinwise.evaluation.contestants import GUESS
from kinwise.evaluation.judge import Judge, Trial
from kinwise.evaluation.metrics import METRICS
from kinwise.evaluation.statistics import Estimate, estimate


def pooled(judge: Judge, trials: list[Trial], metric: str, less: list[Trial] | None = None) -> Estimate:
    """The mean of a metric, or of its lead over the trials in `less`."""
    values = np.array([trial.values[metric] for trial in trials])
    if less:
        values = values - [trial.values[metric] for trial in less]
    parts = np.array([trial.split for trial in trials])
    units = parts if len(set(parts)) > 1 else None
    if not judge.corrected or metric == "seconds":
        return estimate(values, None, units)
    # A week of three nodes should not count as one of 3,000.
    sizes = np.array([trial.scored for trial in trials])
    sizes = np.minimum(sizes, judge.top or 0) if metric == "precision_at_top" else sizes
    found = estimate(values, sizes, units)
    if trials[0].model == GUESS and not less:  # its AUC is exact
        return found
    # A handful of nodes can all come out alike by chance: no figure is known more finely than to one node.
    return replace(found, error=float(np.maximum(found.error, 1 / sum(dict(zip(parts, sizes, strict=True)).values()))))


def paired(judge: Judge, ours: list[Trial], theirs: list[Trial], metric: str) -> tuple[float, ...]:
    """The difference, its interval, the two-tailed and one-tailed p-values, and the share of their error removed."""
    base, gap = pooled(judge, theirs, metric).mean, pooled(judge, ours, metric, theirs)
    gain, error = (gap, 1 - base) if METRICS[metric].higher_is_better else (replace(gap, mean=-gap.mean), base)
    return gap.mean, *gap.interval(), gap.p_value(), gain.p_above_zero(), gain.mean / error if error > 0 else np.nan
