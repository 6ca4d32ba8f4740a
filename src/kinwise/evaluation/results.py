"""The outcome of a comparison, as tidy tables."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.evaluation import verdict
from kinwise.evaluation.evaluator import Evaluator, Run
from kinwise.evaluation.metrics import METRICS
from kinwise.evaluation.models import GUESS
from kinwise.evaluation.plan import at_arrival, require_choice
from kinwise.evaluation.statistics import Estimate, estimate
from kinwise.forks import fork_safe
from kinwise.network import Network
from kinwise.report import Reportable

KEY = {"known": pl.Float64, "model": pl.String}
MEANS = KEY | {"metric": pl.String} | dict.fromkeys(("mean", "low", "high"), pl.Float64) | {"splits": pl.Int64}
TESTED = ("difference", "low", "high", "p_value", "p_better", "error_reduction")
COMPARISONS = KEY | {"baseline": pl.String, "metric": pl.String} | dict.fromkeys(TESTED, pl.Float64)
REVIEW = KEY | dict.fromkeys(("reviewed", "precision", "recall", "saving"), pl.Float64)
RELIABILITY = KEY | {"bin": pl.Int64, "predicted": pl.Float64, "observed": pl.Float64, "count": pl.Int64}


@dataclass(frozen=True, eq=False, repr=False)
class Results(Reportable):
    """Every table has `known`, the share of the scored part's labels that were shown, and `model`."""

    network: Network
    by: str
    design: str
    models: list[str]
    baseline: str
    evaluator: Evaluator
    notes: list[str]

    @property
    def metric(self) -> str:
        """The metric that the verdict goes by."""
        return self.evaluator.metric

    @property
    def metrics(self) -> list[str]:
        return self.evaluator.metrics

    @property
    def positive(self) -> Any:
        """The class that ranking and calibration are about, or None for all of them."""
        return None if self.evaluator.focus is None else self.network.classes[self.evaluator.focus]

    @property
    def top(self) -> int | None:
        return self.evaluator.top

    @cached_property
    def scores(self) -> pl.DataFrame:
        """A row per split and model: the labels `learned` from, the nodes `scored`, and each metric."""
        rows = [
            _key(run)
            | {"learned": run.learned, "scored": run.scored}
            | {metric: float(values[0]) for metric, values in run.values.items()}
            for run in self.evaluator.runs
        ]
        return _frame(rows)

    @cached_property
    def means(self) -> pl.DataFrame:
        """Each metric's `mean` over the splits, with its 95% interval from `low` to `high`."""
        rows = []
        for (known, model), runs in self._runs.items():
            for metric in self.metrics:
                found = pooled(self.evaluator, runs, metric)
                low, high = np.clip(found.interval(), METRICS[metric].least, METRICS[metric].most)
                rows.append((known, model, metric, found.mean, low, high, found.splits))
        return _frame(rows, MEANS)

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """`against` the baseline."""
        return self.against(self.baseline)

    def against(self, baseline: str) -> pl.DataFrame:
        """Paired tests of every other model: its `difference` from `baseline` with a 95% interval, the two-tailed
        `p_value`, the one-tailed `p_better`, and the share of the baseline's error that it removes."""
        require_choice("baseline", baseline, self.models)
        rows = [
            (known, model, baseline, metric, *paired(self.evaluator, runs, self._runs[known, baseline], metric))
            for (known, model), runs in self._runs.items()
            for metric in self.metrics
            if model != baseline and METRICS[metric].higher_is_better is not None
        ]
        return _frame(rows, COMPARISONS)

    @cached_property
    def reliability(self) -> pl.DataFrame:
        """For each tenth of probability, the mean that was `predicted` beside the share `observed`, over all splits."""
        rows = []
        for key, runs in self._runs.items():
            for tenth, (count, predicted, observed) in enumerate(np.sum([run.reliability for run in runs], axis=0).T):
                rows += [(*key, tenth, predicted / count, observed / count, round(count))] if count else []
        return _frame(rows, RELIABILITY)

    @cached_property
    def review(self) -> pl.DataFrame:
        """`precision`, `recall` and `saving` against the number `reviewed` in a split, as means over the splits."""
        rows = []
        for key, runs in self._runs.items():
            reviewed, hits, saving = np.mean([run.review for run in runs], axis=0)
            for at in np.flatnonzero(np.diff(reviewed, prepend=0)):
                rows.append((*key, reviewed[at], hits[at] / reviewed[at], hits[at] / (hits[-1] or np.nan), saving[at]))
        return _frame(rows, REVIEW)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """A row per split, model and scored node, with its true `label` and its probabilities."""
        if not self.evaluator.keep_predictions:
            raise InputError("The predictions were not kept. Pass keep_predictions=True to evaluate.")
        return pl.concat(
            pl.DataFrame([_key(run)]).join(run.predictions, how="cross", maintain_order="right")
            for run in self.evaluator.runs
            if run.predictions is not None
        )

    def to_polars(self) -> pl.DataFrame:
        """`means`, with each row's test against the baseline beside it."""
        tests = self.comparisons.rename({"low": "difference_low", "high": "difference_high"})
        return self.means.join(tests, on=["known", "model", "metric"], how="left", maintain_order="left")

    def verdict(self) -> list[str]:
        """Which model is best, and whether the splits can tell, in a few sentences."""
        return [*verdict.verdict(self.means, self.against, self.metric, self._title), *verdict.saving(self.review)]

    def summary(self) -> str:
        table = verdict.table(self.means, self.comparisons, self.metric, self._title)
        return "\n".join([self.design, "", table, "", *self.verdict(), *self.notes])

    def figures(self) -> dict[str, Any]:
        """Everything but the single splits, as plain values."""
        leaders = verdict.ranked(self.means, self.metric, self.scores["known"].max())
        return {
            **self.network.figures(),
            **{
                name: getattr(self, name)
                for name in ("by", "design", "models", "baseline", "metric", "positive", "top")
            },
            "score_at": ("arrival" if at_arrival(self.network) else "now") if self.by == "time" else None,
            "test": "corrected" if self.evaluator.corrected else "plain",
            "splits": len(self.scores) // len(self.models),
            "best": leaders["model"].first(),
            "verdict": self.verdict(),
            "notes": self.notes,
            "means": self.means.to_dicts(),
            "review": self.review.to_dicts(),
            "comparisons": self.comparisons.to_dicts(),
        }

    def __repr__(self) -> str:
        return self.summary()

    @property
    def _title(self) -> str:
        return f"precision in the top {self.top:,}" if self.metric == "precision_at_top" else METRICS[self.metric].title

    @cached_property
    def _runs(self) -> dict[tuple[float, str], list[Run]]:
        grouped = defaultdict(list)
        for run in sorted(self.evaluator.runs, key=lambda run: run.known):
            grouped[run.known, run.model].append(run)
        return dict(grouped)


def _key(run: Run) -> dict[str, Any]:
    return {"known": run.known, "split": run.split, "repeat": run.repeat, "model": run.model}


@fork_safe  # properties call it
def _frame(rows: list[Any], schema: dict[str, Any] | None = None) -> pl.DataFrame:
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def pooled(evaluator: Evaluator, runs: list[Run], metric: str, less: list[Run] | None = None) -> Estimate:
    """The mean of a metric, or of its lead over the runs in `less`."""
    values = np.array([run.values[metric] for run in runs])
    if less:
        values = values - [run.values[metric] for run in less]
    parts = np.array([run.split for run in runs])
    units = parts if len(set(parts)) > 1 else None
    if not evaluator.corrected or metric == "seconds":
        return estimate(values, None, units)
    # A week of three nodes should not count as one of 3,000.
    sizes = np.array([run.scored for run in runs])
    sizes = np.minimum(sizes, evaluator.top or 0) if metric == "precision_at_top" else sizes
    found = estimate(values, sizes, units)
    if METRICS[metric].has_unit or (runs[0].model == GUESS and not less):  # the AUC of guessing is exact
        return found
    # A handful of nodes can all come out alike by chance: the error is at least one node's share.
    return replace(found, error=float(np.maximum(found.error, 1 / sum(dict(zip(parts, sizes, strict=True)).values()))))


def paired(evaluator: Evaluator, ours: list[Run], theirs: list[Run], metric: str) -> tuple[float, ...]:
    """The difference, its interval, the two-tailed and one-tailed p-values, and the share of their error removed."""
    base, gap = pooled(evaluator, theirs, metric).mean, pooled(evaluator, ours, metric, theirs)
    gain, error = (gap, 1 - base) if METRICS[metric].higher_is_better else (replace(gap, mean=-gap.mean), base)
    return gap.mean, *gap.interval(), gap.p_value(), gain.p_above_zero(), gain.mean / error if error > 0 else np.nan
