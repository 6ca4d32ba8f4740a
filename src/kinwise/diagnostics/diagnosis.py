"""What `diagnose` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.diagnostics import verdict
from kinwise.diagnostics.evenness import Stationarity
from kinwise.display import Reportable
from kinwise.forks import fork_safe
from kinwise.network import Network

NOTABLE_REGIONS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Reportable):
    """A network's signal, its evenness and its coverage. docs/diagnose.md lists each table's columns."""

    network: Network
    by_length: pl.DataFrame
    by_kind: pl.DataFrame
    class_table: pl.DataFrame
    snowballs: pl.DataFrame
    stationarity: Stationarity
    regions: pl.DataFrame
    region: pl.Series  # per node
    nearest_label: pl.Series  # per node

    @property
    def autocorrelation(self) -> float:
        """Over linked pairs. NaN where it is undefined."""
        return float(self.by_length["autocorrelation"].to_numpy()[0])

    @property
    def stationarity_p(self) -> float:
        """NaN where the network cannot be tested."""
        return self.stationarity.p_value

    @cached_property
    def coverage(self) -> dict[str, int]:
        """The number of unlabelled nodes, and how many have a label within one hop, two hops, or any number."""
        _, *within, unlabelled = np.bincount(self.nearest_label.to_physical().to_numpy(), minlength=5).cumsum().tolist()
        reached = zip(("within_one_hop", "within_two_hops", "reachable"), within, strict=True)
        labelled = len(self.network.labels.known)
        return {"unlabelled": unlabelled - labelled, **{name: nodes - labelled for name, nodes in reached}}

    @property
    def notable_regions(self) -> pl.DataFrame:
        """The few rows of `regions` to show: those that differ, the farthest out first, and then the largest."""
        tested = self.regions.filter(pl.col("pairs") > 0)
        distance = pl.when(pl.col("differs").is_not_null()).then(pl.col("excess").abs() * pl.col("labelled").sqrt())
        return tested.sort(distance, descending=True, nulls_last=True, maintain_order=True).head(NOTABLE_REGIONS)

    @fork_safe
    def to_polars(self) -> pl.DataFrame:
        """One row per node: `id`, `label`, `nearest_label`, and its region's number and figures."""
        nodes = self.network.nodes
        label = nodes.classes.gather(pl.Series(nodes.codes).replace(-1, None))
        rows = pl.DataFrame([nodes.ids.rename("id"), label.rename("label"), self.nearest_label, self.region])
        figures = self.regions.select("autocorrelation", "agreement", "excess", "differs")
        return rows.hstack(figures.select(pl.all().gather(self.region)))[nodes.arrival.argsort()]

    @fork_safe
    def verdict(self) -> list[str]:
        """The answer, in a few plain sentences."""
        return [
            *verdict.signal(self.by_length, self.by_kind),
            verdict.evenness(self.stationarity, self.regions),
            verdict.reach(self.coverage),
        ]

    @fork_safe
    def figures(self) -> dict[str, Any]:
        """The headline figures and the small tables, after those of the network."""
        linked, test, local = self.by_length.row(0, named=True), self.stationarity, pl.col("autocorrelation")
        snowballs = self.snowballs.group_by("size", maintain_order=True).agg(
            snowballs=local.count(), low=local.quantile(0.25), median=local.median(), high=local.quantile(0.75)
        )
        return {
            **self.network.figures(),
            "autocorrelation": linked["autocorrelation"],
            "autocorrelation_shuffled": linked["shuffled"],
            "autocorrelation_p": linked["p_value"],
            "autocorrelation_undefined": linked["undefined"],
            "adjusted_homophily": linked["homophily"],
            "stationarity_p": None if test.undefined else test.p_value,
            "stationarity_spread": None if test.undefined else test.spread,
            "stationarity_undefined": test.undefined,
            **self.coverage,
            "by_length": self.by_length.to_dicts(),
            "by_kind": self.by_kind.to_dicts(),
            "class_table": self.class_table.filter(pl.col("pairs") > 0).to_dicts(),
            "snowballs": snowballs.to_dicts(),
            "regions": self.notable_regions.to_dicts(),
            "verdict": self.verdict(),
        }

    def summary(self) -> str:
        """The autocorrelation of each path length and kind, and then the verdict."""
        return "\n".join([*verdict.table_lines(self.by_length, self.by_kind), *self.verdict()])

    def __repr__(self) -> str:
        return self.summary()
