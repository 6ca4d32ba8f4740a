"""The nodes or rings to review first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.results import Listing
from kinwise.explanation.target import Target, group_numbers
from kinwise.explanation.wording import SEPARATOR, counted, leading_reasons
from kinwise.forks import fork_safe
from kinwise.report import Reportable
from kinwise.report.page import Page, Tile
from kinwise.review.arguments import check_top, network_of, predicted
from kinwise.review.excluding import not_found, open_nodes
from kinwise.review.hits import Hits, expected_hits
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

    def figures(self) -> dict[str, Any]:
        """The figures behind `summary`, after those of the prediction."""
        return {
            **self.target.prediction.figures(),
            **{"positive": self.target.name, "queued": len(self.nodes)},
            **({"rings": len(self.table)} if self.of_rings else {}),
            **dict(zip(("hits_expected", "hits_low", "hits_high"), self.hits or [None] * 3, strict=True)),
            "excluded_not_found": self.unknown_excluded,
        }

    def headline(self) -> str:
        rings = f" in {counted(len(self.table), 'ring')}" * self.of_rings
        return f"{counted(len(self.nodes), 'node')}{rings} to review for {self.target.name}"

    def remarks(self) -> list[str]:
        lines = not_found(self.unknown_excluded)
        if self.hits:
            hits, interval = counted(round(self.hits.expected), "hit"), f"{self.hits.low:,} to {self.hits.high:,}"
            lines.append(f"Expect about {hits} (90% interval {interval}), if the labelled nodes are a fair sample.")
        elif len(self.nodes):
            need = "a fair sample of both classes" if self.target.only_positives else "more labels"
            lines.append(f"Saying how many hits to expect takes {need}.")
        elif self.of_rings:
            grown = " that formed or grew since then" * ("joined" in self.table.columns)
            lines.append(f"No group{grown} has open members with more than the usual share of {self.target.word}.")
        if not self.target.scorings:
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
        lead = [*self.remarks(), " ".join(target.prediction.summary().split())]
        if self.of_rings:
            sections = queue_page.ring_sections(target, self.table, self.members, self.reasons)
        else:
            sections = queue_page.node_sections(target, self.nodes, self.reasons)
        tiles = queue_page.tiles(target, len(self.nodes), *expected)
        return Page("Queue", self.headline(), lead, tiles, sections, target.network)


@fork_safe
def queue(
    network: Any,
    positive: Any = None,
    top: int = 100,
    *,
    exclude: Any = None,
    rings: bool = False,
    since: Any = None,
    model: Any = None,
    base_rate: float | None = None,
    only_positives: bool | None = None,
) -> Queue:
    """The unlabelled nodes likeliest to be `positive`, each with its reasons.

    Args:
        network: A network, or a prediction that was already made.
        positive: The class to look for. It may be the only one known.
        top: How many nodes, or rings, to list.
        exclude: Nodes that were already reviewed: ids, a table or file with an `id` column, an earlier queue or
            suggestion, or a list of those.
        rings: List groups in place of single nodes.
        since: List only the rings that formed or grew on or after this date.
        model: A name or a model object, `auto` by default. A fitted or loaded model is used as it is.
        base_rate: With only positives known, the share of all nodes that is positive.
        only_positives: Rank as if no other class were known. By default, only if the labels are plainly reviewed cases.

    >>> import kinwise as kw
    >>> kw.queue(kw.generate(600, seed=1).network(), "c1", top=10, model="shrinkage").to_polars().columns
    ['id', 'rank', 'score', 'p_c1', 'group', 'reasons']
    """
    check_top(top)
    subject, network = network, network_of(network)
    # Slips in the options fail here, ahead of the fitting.
    is_open, unknown = open_nodes(network, exclude)
    since, of_rings = start_of(network, since), rings or since is not None
    prediction = predicted(subject, model, positive=positive, base_rate=base_rate, only_positives=only_positives)
    target = Target.of(prediction, positive)
    if of_rings:
        found = find_rings(target, is_open, top, since)
        cases = [target.best_first(ring.nodes[is_open[ring.nodes]]) for ring in found]
        leaders, nodes = np.array([case[0] for case in cases], int), np.concatenate([np.empty(0, int), *cases])
        ranks = np.repeat(np.arange(1, len(cases) + 1), [len(case) for case in cases])
    else:
        leaders = nodes = target.best_first(np.flatnonzero(is_open))[:top]
        ranks = np.arange(1, len(nodes) + 1)
    members = pl.DataFrame({"id": network.ids.gather(nodes), "rank": ranks, "score": target.scores[nodes]})
    if target.has_probabilities:
        members = members.with_columns(pl.Series(f"p_{target.name}", target.chances[nodes]))
    table, reasons = members, leading_reasons(target, leaders)
    if of_rings:
        table = ring_table(target, found, members, since is not None)
        reasons = ring_reasons(target, found, table["id"], reasons)
    table = table.with_columns(
        group=group_numbers(network)[leaders], reasons=pl.Series(map(SEPARATOR.join, reasons), dtype=pl.String)
    )
    return Queue(table, target, nodes, members, reasons, of_rings, expected_hits(target, nodes), unknown)
