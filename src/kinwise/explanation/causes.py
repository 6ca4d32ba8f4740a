"""What lies behind some nodes' scores, as a table with a row for each tie and each trait."""

from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.shares import share_out
from kinwise.explanation.target import Target, amount_text
from kinwise.features.base import DEGREE, GROUPS, OWN, ROLE
from kinwise.features.local_estimates import LocalEstimates, Prior
from kinwise.features.ties import Ties, layers
from kinwise.graph.relation import Relation
from kinwise.groups import find_groups
from kinwise.network import Network
from kinwise.stacking.scoring import Scoring, Shares

NEIGHBOUR, ENTITY = "neighbour", "entity"
ESTIMATES = ("local_estimate", "global_estimate", "local_weight", "global_weight")
SCHEMA = pl.Schema(
    {
        **{"node": pl.Int64, "source": pl.String, "name": pl.String, "relation": pl.String},
        **{"contribution": pl.Float64, "value": pl.String, "others": pl.Int64, "labelled": pl.Int64},
        "positives": pl.Int64,
    }
)
# Without a model's own account, a tie is judged by its counts under this many labels' worth of the usual share.
PLAIN_STRENGTH = 2.0


def ties_of(target: Target, nodes: np.ndarray) -> Ties:
    """With the weights that the model saw, which may have faded."""
    return Ties.of(target.scorings[0].network if target.scorings else target.network, nodes)


def causes(target: Target, ties: Ties) -> tuple[pl.DataFrame, Shares | None]:
    """The ties come first, in their own order. If the model cannot explain itself, contributions only order them."""
    table = pl.concat([pl.DataFrame(schema=SCHEMA), *_tie_rows(target, ties)], how="diagonal_relaxed")
    if not target.scorings:
        return table.with_columns(contribution=_plain_lift(target)), None
    shares = share_out(target, ties)
    traits = [
        pl.DataFrame({"node": ties.nodes, "contribution": values, "source": trait[0], **_facts(target, ties, *trait)})
        for trait, values in shares.by_trait.items()
    ]
    return pl.concat([table.with_columns(contribution=shares.by_tie), *traits], how="diagonal_relaxed"), shares


def _tie_rows(target: Target, ties: Ties) -> list[pl.DataFrame]:
    network, parts = target.network, []
    for number, (relation, layer) in enumerate(zip(ties.network.relations, layers(network), strict=True)):
        own = ties.relation == number
        if not own.any():
            continue
        columns = ties.column[own]
        distinct, place = np.unique(columns, return_inverse=True)
        counts = relation.back.plain.only(distinct).count(target.outcomes, 2)[place].astype(np.int64)
        rows = {
            "node": ties.nodes[ties.owner[own]],
            "source": ENTITY if relation.is_membership else NEIGHBOUR,
            "name": (network.ids if layer.entities is None else layer.entities).gather(columns).cast(pl.String),
            "relation": relation.name,
            "value": None if relation.is_membership else _labels(network, columns),
            "others": relation.back.degree[columns] - 1,
            "labelled": counts.sum(axis=1),
            "positives": counts[:, 1],
        }
        parts.append(pl.DataFrame(rows))
    return parts


def _labels(network: Network, nodes: np.ndarray) -> pl.Series:
    labels, names = network.labels, np.array([*map(str, network.classes), None])
    if labels.values is None:
        return pl.Series(names.tolist(), dtype=pl.String).gather(labels.codes[nodes])
    rows, is_number = labels.rows(nodes), labels.type == "number"
    texts = [amount_text(row[0]) if is_number else ", ".join(names[:-1][row > 0]) for row in rows]
    return pl.Series(texts, dtype=pl.String).set(pl.Series(labels.codes[nodes] < 0), None)


def _facts(target: Target, ties: Ties, source: str, name: str) -> dict[str, Any]:
    """The columns that describe a trait as the user would recognise it."""
    network, nodes = ties.network, ties.nodes
    if source == DEGREE and name:
        degree = next(relation.degree for relation in network.relations if relation.name == name)
        return {"relation": name, "value": pl.Series(degree[nodes]).cast(pl.String)}
    if source == ROLE:
        count, theirs = (ties.totals(x) for x in (ties.count, network.links.whole.degree[ties.vertex] - 1))
        others = np.round(theirs / np.maximum(count, 1)).astype(np.int64)
        return {"value": pl.Series(count.astype(np.int64)).cast(pl.String), "others": others}
    if source == GROUPS:
        group = find_groups(network).chosen
        counted = {"others": np.ones(len(group)), "labelled": target.outcomes >= 0, "positives": target.outcomes == 1}
        counts = {key: np.bincount(group, x)[group[nodes]].astype(np.int64) for key, x in counted.items()}
        return counts | {"others": counts["others"] - 1}
    if source == OWN and network.nodes.attributes is not None and name in network.nodes.attributes.columns:
        values = network.nodes.attributes[name].gather(nodes)
        texts = values.round_sig_figs(7).cast(pl.String).str.strip_suffix(".0") if values.dtype.is_float() else values
        return {"name": name, "value": texts.cast(pl.String).fill_null("missing")}
    return {"name": name or None}


def _plain_lift(target: Target) -> pl.Expr:
    usual, seen = target.usual, pl.col("others" if target.only_positives else "labelled")
    lift = ((pl.col("positives") + PLAIN_STRENGTH * usual) / (seen + PLAIN_STRENGTH) / usual).log()
    return pl.when(pl.col("value") == str(target.name)).then(lift.clip(0) - np.log(usual)).otherwise(lift)


def _prior(scoring: Scoring, links: Relation) -> Prior:
    for feature in scoring.ensemble.features:
        if isinstance(feature, LocalEstimates) and (feature.relation, feature.weighted) == (links.id, False):
            return feature.prior
    return Prior.fit(scoring.observed, links)


def local_and_global(target: Target, ties: Ties, table: pl.DataFrame) -> pl.DataFrame:
    """For each tie in a table of `causes`, the two estimates that the model mixes, and the weight on each."""
    if target.network.labels.type != "class":
        return pl.DataFrame(schema=dict.fromkeys(ESTIMATES, pl.Float64))
    sums = np.zeros((len(ties), 4))
    for scoring, part in target.rounds(ties.nodes):
        for number, relation in enumerate(ties.network.relations):
            if (own := np.flatnonzero(ties.relation == number)).size:
                prior, column = _prior(scoring, relation.plain), target.column_in(scoring)
                estimated = prior.estimates(scoring.observed, relation.plain)
                rows = ties.column[own]
                counts, overall = estimated.counts[rows], estimated.overall[estimated.codes[rows], column]
                values = counts[:, column], counts.sum(axis=1), overall, np.full(len(own), prior.strength)
                sums[own] += part[ties.owner[own], None] * np.column_stack(values)
    positives, labelled, usual, strength = sums.T
    weight = labelled / (labelled + strength)
    if target.only_positives:  # as with the scores: against all the unlabelled nodes, and not one round's stand-ins
        positives, labelled = table[: len(ties), ["positives", "others"]].to_numpy().T
        usual = usual / (usual + len(target.scorings) * (1 - usual))
    local = np.divide(positives, labelled, out=np.full(len(ties), np.nan), where=labelled > 0)
    return pl.DataFrame(dict(zip(ESTIMATES, (local, usual, weight, 1 - weight), strict=True))).fill_nan(None)
