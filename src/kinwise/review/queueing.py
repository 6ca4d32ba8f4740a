"""The nodes or rings to review first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.explanation.results import Listing
from kinwise.explanation.target import Target, group_numbers
from kinwise.explanation.wording import SEPARATOR, counted, leading_reasons
from kinwise.learning.recalibration import Hits
from kinwise.network import Network
from kinwise.prediction import Prediction
from kinwise.report import Reportable
from kinwise.report.page import Page, Tile
from kinwise.review.arguments import network_of, predicted
from kinwise.review.cutoff import Cutoff, why_unchecked
from kinwise.review.excluding import not_excluded, not_found
from kinwise.review.hits import expected_hits
from kinwise.review.ring_listing import ring_reasons, ring_table
from kinwise.review.rings import find_rings, start_of


@dataclass(frozen=True, eq=False, repr=False)
class Queue(Listing, Reportable):
    """`table` has a row for each node or ring, and `members` one for each node to review: its `id` and `rank`."""

    target: Target
    nodes: np.ndarray  # to review, in the order of `members`
    members: pl.DataFrame
    reasons: list[list[str]]
    of_rings: bool
    hits: Hits | None
    unknown_excluded: int
    cutoff: Cutoff

    def figures(self) -> dict[str, Any]:
        """The figures behind `summary`, after those of the prediction."""
        return {
            **self.target.prediction.figures(),
            **{"positive": None if self.target.is_number else self.target.name, "queued": len(self.nodes)},
            **({"rings": len(self.table)} if self.of_rings else {}),
            **dict(zip(("hits_expected", "hits_low", "hits_high"), self.hits or [None] * 3, strict=True)),
            **({} if self.cutoff.precision is None else {"precision": self.cutoff.precision}),
            **({} if self.cutoff.loss is None else {"saving_expected": float(self.table["saving"].sum())}),
            "excluded_not_found": self.unknown_excluded,
        }

    def headline(self) -> str:
        rings = f" in {counted(len(self.table), 'ring')}" * self.of_rings
        target = self.target
        purpose = f"with the highest predicted {target.name}" if target.is_number else f"to review for {target.word}"
        return f"{counted(len(self.nodes), 'node')}{rings} {purpose}"

    def remarks(self) -> list[str]:
        target = self.target
        lines = [*not_found(self.unknown_excluded), *self.cutoff.remarks(target, self.nodes)]
        if self.hits:
            hits, interval = counted(round(self.hits.expected), "hit"), f"{self.hits.low:,} to {self.hits.high:,}"
            caveat = ", if the labelled nodes are a fair sample" * (target.prediction.trust is None)
            lines.append(f"Expect about {hits} (90% interval {interval}){caveat}.")
        elif len(self.nodes) and not target.is_number:
            lines.append(why_unchecked(target))
        elif self.of_rings:
            grown = " that formed or grew since then" * ("joined" in self.table.columns)
            lines.append(f"No group{grown} has open members with more than the usual share of {target.word}.")
        if not target.explains_itself:
            lines.append("This model cannot explain its scores, so the reasons are counts of nearby labels.")
        return lines

    def summary(self) -> str:
        return "\n  ".join([f"{self.headline()}.", *self.remarks()])

    def _page(self) -> Page:
        from kinwise.explanation import queue_page

        target, hits = self.target, self.hits
        expected = (
            [Tile(f"{hits.expected:,.0f}", "Expected hits", f"90% interval {hits.low:,} to {hits.high:,}")]
            if hits
            else []
        )
        lead = [*self.remarks(), *map(str.strip, target.prediction.summary().splitlines())]
        if self.of_rings:
            sections = queue_page.ring_sections(target, self.table, self.members, self.reasons)
        else:
            sections = queue_page.node_sections(
                target, self.nodes, self.reasons, self.table.get_column("saving", default=None)
            )
        tiles = queue_page.tiles(target, len(self.nodes), *expected)
        return Page("Queue", self.headline(), lead, tiles, sections, target.network)


def queue(
    network: Any,
    positive: Any = None,
    top: int | None = None,
    *,
    exclude: Any = None,
    rings: bool = False,
    since: Any = None,
    rows_since: Any = None,
    precision: float | None = None,
    review_cost: float | None = None,
    loss: Any = None,
    model: Any = None,
    base_rate: float | None = None,
    only_positives: bool | None = None,
) -> Queue:
    """The unlabelled nodes likeliest to be `positive`, each with its reasons.

    Args:
        network: A network, or a prediction that was already made.
        positive: The class to look for. It may be the only one known. For a number, the highest come first.
        top: How many nodes, or rings, to list: 100, unless `precision` or `review_cost` ends the list.
        exclude: Nodes that were already reviewed: ids, a table or file with an `id` column, an earlier queue or
            suggestion, or a list of those.
        rings: List groups in place of single nodes.
        since: List only the rings that formed or grew on or after this date.
        rows_since: List only the nodes that are dated on or after this date.
        precision: End the list where this share of it is expected to be positive.
        review_cost: What one review costs. The list ends where a review no longer pays.
        loss: What a missed positive costs: a column of the nodes table, or one number. Ranks by expected saving.
        model: A name or a model object, `auto` by default. A fitted or loaded model is used as it is.
        base_rate: The share of all nodes that is positive, if only positives are known or one class was sampled.
        only_positives: Rank as if no other class were known. By default, only if the labels are plainly reviewed cases.

    >>> import kinwise as kw
    >>> kw.queue(kw.generate(600, seed=1).network(), "c1", top=10, model="shrinkage").to_polars().columns
    ['id', 'rank', 'score', 'p_c1', 'group', 'reasons']
    """
    request = Request.of(network_of(network), top, exclude, rings, since, rows_since, precision, review_cost, loss)
    prediction = predicted(network, model, positive=positive, base_rate=base_rate, only_positives=only_positives)
    return request.answer(prediction, positive)


@dataclass(frozen=True, eq=False)
class Request:
    """What `queue` was asked for. It is checked against the network first, so a slip does not wait for the fitting."""

    cutoff: Cutoff
    is_allowed: np.ndarray
    unknown_excluded: int
    of_rings: bool
    since: float | None

    @classmethod
    def of(
        cls,
        network: Network,
        top: int | None,
        exclude: Any,
        rings: bool,
        since: Any,
        rows_since: Any,
        precision: float | None,
        review_cost: float | None,
        loss: Any,
    ) -> "Request":
        cutoff, of_rings = Cutoff(network, top, precision, review_cost, loss), rings or since is not None
        if of_rings and (cutoff.decides or network.labels.type == "number"):
            raise InputError("Rings are listed by --top, for a class: not by --precision or --loss, or for a number.")
        is_allowed, unknown = not_excluded(network, exclude)
        if rows_since is not None:
            if network.nodes.times is None:
                raise InputError("--rows-since needs a date on each row. Name its column with --time.")
            is_allowed &= network.nodes.times >= network.moment(rows_since, end=False)
        return cls(cutoff, is_allowed, unknown, of_rings, start_of(network, since))

    def answer(self, prediction: Prediction, positive: Any) -> Queue:
        target, is_open = Target.of(prediction, positive), self.is_allowed & prediction.is_scored
        if self.of_rings:
            found = find_rings(target, is_open, self.cutoff.most or len(is_open), self.since)
            cases = [target.best_first(ring.nodes[is_open[ring.nodes]]) for ring in found]
            leaders, nodes = np.array([case[0] for case in cases], int), np.concatenate([np.empty(0, int), *cases])
            ranks = np.repeat(np.arange(1, len(cases) + 1), [len(case) for case in cases])
        else:
            leaders = nodes = self.cutoff.apply(target, is_open)
            ranks = np.arange(1, len(nodes) + 1)
        table = members = ranked_table(target, nodes, ranks)
        if self.cutoff.losses is not None:
            table = members.with_columns(loss=self.cutoff.losses[0][nodes], saving=self.cutoff.savings(target, nodes))
        reasons = leading_reasons(target, leaders)
        if self.of_rings:
            table = ring_table(target, found, members, self.since is not None)
            reasons = ring_reasons(target, found, table["id"], reasons)
        if self.of_rings or prediction.read_the_graph:
            table = table.with_columns(group=group_numbers(prediction.network)[leaders])
        table = table.with_columns(reasons=pl.Series(map(SEPARATOR.join, reasons), dtype=pl.String))
        hits = expected_hits(target, nodes)
        return Queue(table, target, nodes, members, reasons, self.of_rings, hits, self.unknown_excluded, self.cutoff)


def ranked_table(target: Target, nodes: np.ndarray, ranks: np.ndarray) -> pl.DataFrame:
    columns = {"id": target.network.ids.gather(nodes), "rank": ranks, "score": target.scores[nodes]}
    if target.is_number:
        columns |= dict(zip(("low", "high"), target.prediction.probabilities[nodes, 1:].T, strict=True))
    if target.has_probabilities:
        columns[f"p_{target.name}"] = target.chances[nodes]
    return pl.DataFrame(columns)
