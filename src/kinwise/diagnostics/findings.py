"""The tables of a diagnosis, and its verdict in words."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.diagnostics.label_column import label_column
from kinwise.diagnostics.stationarity import SIGNIFICANCE, Stationarity
from kinwise.network import Network
from kinwise.report import Reportable
from kinwise.report.page import number, share_text
from kinwise.schema.graph import LazyLinks
from kinwise.schema.summary import describe_placeholders

NOTABLE_REGIONS = 12
# Conventions of wording only. The first is how far autocorrelation has come from its shuffled value towards 1.
STRENGTHS = ((0.6, "strong"), (0.25, "moderate"), (0.0, "weak"))
LEAST_NOTABLE_GAP = 0.02  # the least homophily, or lead in autocorrelation, that is worth a word
LEAST_NOTABLE_SPREAD = 0.01
FEW_PAIRS = 150


@dataclass(frozen=True, eq=False, repr=False)
class Findings(Reportable):
    """A network's signal, its evenness and its coverage. docs/diagnose.md lists each table's columns."""

    network: Network
    by_class: Network  # the same, with numbers or sets split into two classes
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
        """Over linked pairs; for numbers and sets, Moran's I. NaN where it is undefined."""
        return float(self.by_length["autocorrelation"].to_numpy()[0])

    @property
    def statistic(self) -> str:
        """What the verdict calls `autocorrelation`."""
        return "autocorrelation" if self.network.labels.type == "class" else "Moran's I"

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

    def to_polars(self) -> pl.DataFrame:
        """One row per node: `id`, `label`, `nearest_label`, and its region's number and figures."""
        nodes = self.network.nodes
        label = label_column(self.network, np.arange(len(self.network)))
        rows = pl.DataFrame([nodes.ids.rename("id"), label, self.nearest_label, self.region])
        figures = self.regions.select("autocorrelation", "agreement", "excess", "differs")
        return rows.hstack(figures.select(pl.all().gather(self.region)))[nodes.arrival.argsort()]

    def verdict(self) -> list[str]:
        """The answer, in a few plain sentences."""
        return [
            *_signal(self.by_length, self.by_kind, self.statistic),
            _stationarity(self.stationarity, self.regions),
            reach(self.coverage),
            *_placeholders(self.network),
            *_two_classes(self.network, self.by_class),
        ]

    def figures(self) -> dict[str, Any]:
        """The headline figures and the small tables, after those of the network."""
        linked, test, local = self.by_length.row(0, named=True), self.stationarity, pl.col("autocorrelation")
        snowballs = self.snowballs.group_by("size", maintain_order=True).agg(
            snowballs=local.count(), low=local.quantile(0.25), median=local.median(), high=local.quantile(0.75)
        )
        return {
            **self.network.figures(),
            "autocorrelation": linked["autocorrelation"],
            "morans_i": None if self.network.labels.type == "class" else linked["autocorrelation"],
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
        return "\n".join([*_table_lines(self.by_length, self.by_kind, self.statistic), *self.verdict()])

    def __repr__(self) -> str:
        return self.summary()


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.{3 if p_value < 0.1 else 2}f}"


def strength(row: dict[str, Any]) -> str | None:
    """How strong one measurement's signal is, or None if shuffled labels could have given it."""
    if row["undefined"] or row["p_value"] >= SIGNIFICANCE:
        return None
    return next((word for least, word in STRENGTHS if _beyond_chance(row) > least), "weak")


def _signal(by_length: pl.DataFrame, by_kind: pl.DataFrame, statistic: str) -> list[str]:
    linked, two_apart = by_length.head(2).to_dicts()
    if linked["undefined"]:
        sentences = [f"Autocorrelation is undefined: {linked['undefined']}."]
    elif word := strength(linked):
        direction = _direction(linked["homophily" if statistic == "autocorrelation" else "autocorrelation"])
        sentences = [f"The links carry a {word} signal{direction}: {_against_chance(linked, statistic)}."]
    else:
        sentences = [f"Linked labels show no more than chance: {_against_chance(linked, statistic)}."]
    to_beat = abs(linked["autocorrelation"]) if strength(linked) else two_apart["shuffled"]
    if strength(two_apart) and two_apart["autocorrelation"] > to_beat + LEAST_NOTABLE_GAP:
        sentences.append(f"Nodes two steps apart say more than neighbours do: {_against_chance(two_apart, statistic)}.")
    telling = sorted(filter(strength, by_kind.to_dicts()), key=_beyond_chance, reverse=True)
    if telling and len(by_kind) > 1:
        best = f"{telling[0]['kind']} ({telling[0]['autocorrelation']:.2f})"
        sentences.append(f"Of the {len(by_kind)} kinds of tie, the most telling is {best}.")
    return sentences


def _beyond_chance(row: dict[str, Any]) -> float:
    """With many classes, shuffled labels give nearly 1 themselves, and a plain difference could never be large."""
    return abs(row["autocorrelation"] - row["shuffled"]) / max(1 - row["shuffled"], 1e-9)


def _direction(homophily: float) -> str:
    if abs(homophily) < LEAST_NOTABLE_GAP:
        return ""
    return ", and like links to like" if homophily > 0 else ", and unlike links to unlike"


def _against_chance(row: dict[str, Any], statistic: str) -> str:
    chance = f"{row['shuffled']:z.2f} with shuffled labels ({p_text(row['p_value'])})"
    return f"{statistic} is {row['autocorrelation']:.2f}, against {chance}"


def _stationarity(test: Stationarity, regions: pl.DataFrame) -> str:
    if test.undefined:
        return f"Whether autocorrelation is the same everywhere cannot be tested: {test.undefined}."
    if not test.rejected:
        caution = f", though {test.pairs} independent pairs are few to tell by" if test.pairs < FEW_PAIRS else ""
        return f"There is no sign that autocorrelation differs from place to place ({p_text(test.p_value)}){caution}."
    if test.spread < LEAST_NOTABLE_SPREAD:
        return (
            f"Autocorrelation is nearly the same everywhere: the share of linked pairs that agree varies by under "
            f"1 point from place to place, though that is more than chance ({p_text(test.p_value)})."
        )
    differing, points = regions["differs"].count(), round(100 * test.spread)
    where = {0: "no single region stands", 1: "one region stands"}.get(differing, f"{differing:,} regions stand")
    return (
        f"Autocorrelation is not the same everywhere ({p_text(test.p_value)}): the share of linked pairs that "
        f"agree varies by about {points} point{'s' * (points > 1)} from place to place, and {where} out."
    )


def _placeholders(network: Network) -> list[str]:
    lines = describe_placeholders(links.database) if isinstance(links := network.parts.links, LazyLinks) else []
    return [f"Some values were {line}." for line in lines]


def _two_classes(network: Network, by_class: Network) -> list[str]:
    if network.labels.type == "class" or len(by_class.classes) < 2:
        return []
    sides = "above and below the median" if network.labels.type == "number" else " and ".join(by_class.classes)
    return [f"Homophily, agreement and the regions treat the nodes as two classes: those {sides}."]


def reach(coverage: dict[str, int]) -> str:
    if not (unlabelled := coverage["unlabelled"]):
        return "Every node is labelled."
    one, two = (share_text(coverage[name] / unlabelled) for name in ("within_one_hop", "within_two_hops"))
    beyond = unlabelled - coverage["reachable"]
    rest = f"{beyond:,} can reach none" if beyond else "all can reach one"
    return f"Of the unlabelled nodes, {one} have a label within one hop and {two} within two; {rest}."


def named_rows(by_length: pl.DataFrame, by_kind: pl.DataFrame) -> pl.DataFrame:
    """Both tables as one, with a `name` for each row. A single kind would only repeat length 1."""
    lengths = by_length.select(pl.format("path length {}", "length").alias("name"), pl.exclude("length"))
    return pl.concat([lengths, by_kind.rename({"kind": "name"})]) if len(by_kind) > 1 else lengths


def _table_lines(by_length: pl.DataFrame, by_kind: pl.DataFrame, statistic: str) -> list[str]:
    rows = named_rows(by_length, by_kind).to_dicts()
    width = max(len(row["name"]) for row in rows)
    lines = [f"{'':{width}} {'pairs':>15}  {statistic:15}  shuffled      p  homophily"]
    for row in rows:
        if row["undefined"]:
            figures = f"undefined: {row['undefined']}"
        else:
            value = f"{row['autocorrelation']:.3f}" + f" ±{row['error']:.3f}" * row["sampled"]
            figures = f"{value:15}  {row['shuffled']:z8.3f}  {row['p_value']:.3f}  {number(row['homophily']):>9}"
        lines.append(f"{row['name']:{width}} {row['pairs']:15{',.0f' if row['pairs'] < 1e12 else '.2e'}}  {figures}")
    return lines
