"""The outcome of a comparison, as tidy tables."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.display import Reportable
from kinwise.errors import InputError
from kinwise.evaluation import wording
from kinwise.evaluation.judge import Judge, Trial
from kinwise.evaluation.metrics import METRICS
from kinwise.evaluation.plan import require_choice
from kinwise.evaluation.pooling import paired, pooled
from kinwise.forks import fork_safe
from kinwise.network import Network

KEY = {"known": pl.Float64, "model": pl.String}
MEANS = KEY | {"metric": pl.String} | dict.fromkeys(("mean", "low", "high"), pl.Float64) | {"splits": pl.Int64}
TESTED = ("difference", "low", "high", "p_value", "p_better", "error_reduction")
COMPARISONS = KEY | {"baseline": pl.String, "metric": pl.String} | dict.fromkeys(TESTED, pl.Float64)
RELIABILITY = KEY | {"bin": pl.Int64, "predicted": pl.Float64, "observed": pl.Float64, "count": pl.Int64}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Reportable):
    """Every table has `known`, the share of the scored part's labels that were shown, and `model`."""

    network: Network
    by: str
    design: str
    models: list[str]
    baseline: str
    judge: Judge
    notes: list[str]

    @property
    def metric(self) -> str:
        """The metric that the verdict goes by."""
        return self.judge.metric

    @property
    def metrics(self) -> list[str]:
        return self.judge.metrics

    @property
    def positive(self) -> Any:
        """The class that ranking and calibration are about, or None for all of them."""
        return None if self.judge.focus is None else self.network.classes[self.judge.focus]

    @property
    def top(self) -> int | None:
        return self.judge.top

    @cached_property
    def scores(self) -> pl.DataFrame:
        """A row per split and model: the labels `learned` from, the nodes `scored`, and each metric."""
        rows = [
            _key(trial)
            | {"learned": trial.learned, "scored": trial.scored}
            | {metric: float(values[0]) for metric, values in trial.values.items()}
            for trial in self.judge.trials
        ]
        return pl.DataFrame(rows).fill_nan(None)

    @cached_property
    def means(self) -> pl.DataFrame:
        """Each metric's `mean` over the splits, with its 95% interval from `low` to `high`."""
        rows = []
        for (known, model), trials in self._trials.items():
            for metric in self.metrics:
                found = pooled(self.judge, trials, metric)
                low, high = np.clip(found.interval(), 0, METRICS[metric].most)
                rows.append((known, model, metric, found.mean, low, high, found.splits))
        return _frame(rows, MEANS)

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """`against` the baseline."""
        return self.against(self.baseline)

    @fork_safe
    def against(self, baseline: str) -> pl.DataFrame:
        """Paired tests of every other model: its `difference` from `baseline` with a 95% interval, the two-tailed
        `p_value`, the one-tailed `p_better`, and the share of the baseline's error that it removes."""
        require_choice("baseline", baseline, self.models)
        rows = [
            (known, model, baseline, metric, *paired(self.judge, trials, self._trials[known, baseline], metric))
            for (known, model), trials in self._trials.items()
            for metric in self.metrics
            if model != baseline and metric != "seconds"
        ]
        return _frame(rows, COMPARISONS)

    @cached_property
    def reliability(self) -> pl.DataFrame:
        """For each tenth of probability, the mean that was `predicted` beside the share `observed`, over all splits."""
        rows = []
        for key, trials in self._trials.items():
            if bins := [trial.reliability for trial in trials if trial.reliability is not None]:
                for tenth, (count, predicted, observed) in enumerate(np.sum(bins, axis=0).T):
                    rows += [(*key, tenth, predicted / count, observed / count, int(count))] if count else []
        return _frame(rows, RELIABILITY)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """A row per split, model and scored node, with its true `label` and its probabilities."""
        if not self.judge.keep_predictions:
            raise InputError("The predictions were not kept. Pass keep_predictions=True to evaluate.")
        return pl.concat(
            pl.DataFrame([_key(trial)]).join(trial.predictions, how="cross", maintain_order="right")
            for trial in self.judge.trials
            if trial.predictions is not None
        )

    @fork_safe
    def to_polars(self) -> pl.DataFrame:
        """`means`, with each row's test against the baseline beside it."""
        tests = self.comparisons.rename({"low": "difference_low", "high": "difference_high"})
        return self.means.join(tests, on=["known", "model", "metric"], how="left", maintain_order="left")

    @fork_safe
    def verdict(self) -> list[str]:
        """Which model is best, and whether the splits can tell, in a few sentences."""
        return wording.verdict(self.means, self.against, self.metric, self._title)

    @fork_safe
    def summary(self) -> str:
        table = wording.table(self.means, self.comparisons, self.metric, self._title)
        return "\n".join([self.design, "", table, "", *self.verdict(), *self.notes])

    @fork_safe
    def figures(self) -> dict[str, Any]:
        """Everything but the single splits, as plain values."""
        leaders = wording.ranked(self.means, self.metric, self.scores["known"].max())
        return {
            **self.network.figures(),
            **{
                name: getattr(self, name)
                for name in ("by", "design", "models", "baseline", "metric", "positive", "top")
            },
            "test": "corrected" if self.judge.corrected else "plain",
            "splits": len(self.scores) // len(self.models),
            "best": leaders["model"].first(),
            "verdict": self.verdict(),
            "notes": self.notes,
            "means": self.means.to_dicts(),
            "comparisons": self.comparisons.to_dicts(),
        }

    def __repr__(self) -> str:
        return self.summary()

    @property
    def _title(self) -> str:
        return f"precision in the top {self.top:,}" if self.metric == "precision_at_top" else METRICS[self.metric].title

    @cached_property
    def _trials(self) -> dict[tuple[float, str], list[Trial]]:
        grouped = defaultdict(list)
        for trial in sorted(self.judge.trials, key=lambda trial: trial.known):
            grouped[trial.known, trial.model].append(trial)
        return dict(grouped)


def _key(trial: Trial) -> dict[str, Any]:
    return {"known": trial.known, "split": trial.split, "repeat": trial.repeat, "model": trial.model}


@fork_safe
def _frame(rows: list[Any], schema: dict[str, Any]) -> pl.DataFrame:
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)
