"""A published claim beside our figure, and the sums that claims are checked with."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from kinwise.evaluation.statistics import estimate

LEVEL = 0.05


@dataclass(frozen=True)
class Claim:
    """`checks` has one outcome for each case that the claim covers."""

    published: str
    found: str
    checks: list[bool]

    @property
    def verdict(self) -> str:
        if all(self.checks):
            return "held"
        return "held in part" if 2 * sum(self.checks) >= len(self.checks) else "did not hold"


@dataclass(frozen=True)
class Scores:
    """A table of AUC by data, share known, split, repeat and model."""

    table: pl.DataFrame

    def by_split(self, data: str, model: str, known: float | None = None) -> np.ndarray:
        """One AUC for each split, over its draws; or for each draw, where the splits are random."""
        rows = self.table.filter(data=data, model=model, **({} if known is None else {"known": known}))
        unit = "split" if rows["split"].n_unique() > 1 else "repeat"
        return rows.group_by(unit).agg(pl.col("auc").mean()).sort(unit)["auc"].to_numpy()

    def mean(self, data: str, model: str, known: float | None = None) -> float:
        return estimate(self.by_split(data, model, known)).mean

    def beats(self, data: str, model: str, other: str, known: float | None = None) -> bool:
        """By the one-tailed paired t-test that the shrinkage paper uses."""
        return estimate(self.by_split(data, model, known) - self.by_split(data, other, known)).p_above_zero() < LEVEL

    def reduction(self, data: str, model: str, baseline: str, known: float | None = None) -> float:
        """The share of the baseline's error, 1 - AUC, that the model removes."""
        error = 1 - self.mean(data, baseline, known)
        return 1 - (1 - self.mean(data, model, known)) / error if error else np.nan

    @property
    def shares(self) -> list[float]:
        return self.table["known"].unique().sort().to_list()


def span(shares: Iterable[float]) -> str:
    values = list(shares)
    return f"{round(100 * min(values))}% to {round(100 * max(values))}%"


def tally(checks: list[bool], noun: str) -> str:
    return f"{sum(checks)} of {len(checks)} {noun}"
