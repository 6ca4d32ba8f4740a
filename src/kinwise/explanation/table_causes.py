"""The causes of rows that a learner on tables scored. It words them itself, but for its network's part."""

from dataclasses import replace

import numpy as np
import polars as pl

from kinwise.explanation.causes import causes, ties_of
from kinwise.explanation.target import Target
from kinwise.features.base import BASE, COMBINATION, OWN
from kinwise.learning.classes import find_class
from kinwise.relational.scoring import NETWORK
from kinwise.scores import RankScores

MOST_GAIN = 1.5  # where the ties cancel out, their shares of the network's part are not blown up beyond this


def table_causes(target: Target, nodes: np.ndarray) -> pl.DataFrame:
    """`node`, `source`, `name`, `relation`, `contribution` and `reason`, which is null in the rows of `causes`."""
    prediction = target.prediction
    if not isinstance(prediction, RankScores):
        table = prediction.scoring.causes(nodes, target.column)
    else:  # as with the scores, the mean over the rounds in which a row did not stand in for a negative
        column, rounds = find_class(target.name, prediction.model.fitted_.classes_), prediction.scorings
        scored = [nodes[prediction.stand_ins[nodes] != number] for number in range(len(rounds))]
        parts = [scoring.causes(own, column) for scoring, own in zip(rounds, scored, strict=True) if len(own)]
        by_cause = pl.concat(parts).group_by("node", "source", "name", "relation", maintain_order=True)
        table = by_cause.agg(pl.col("contribution").sum() / (len(rounds) - 1), pl.col("reason").first())
    return _with_ties(target, nodes, table) if prediction.read_the_graph else table


def _with_ties(target: Target, nodes: np.ndarray, table: pl.DataFrame) -> pl.DataFrame:
    """The network's one row, shared out among the ties and traits as the network's own score would be."""
    graphs = [scoring.graph for scoring in target.prediction.scorings]
    of_graph = replace(target.prediction, scoring=graphs if target.only_positives else graphs[0])
    inner, push = Target(of_graph, target.column), pl.col("contribution")
    ties = causes(inner, ties_of(inner, nodes))[0].filter(~pl.col("source").is_in([BASE, COMBINATION]))
    whole = table.filter(source=NETWORK).select("node", whole=push)
    gain = (pl.col("whole") / push.sum().over("node")).fill_nan(0).clip(0, MOST_GAIN)
    ties = ties.join(whole, "node", maintain_order="left").with_columns(push * gain).drop("whole")
    used = pl.col("node").replace_strict(dict(ties.group_by("node").agg(push.sum()).rows()), default=0.0)
    is_rest = pl.col("source").is_in([NETWORK, COMBINATION])
    rest = table.filter(is_rest).group_by("node", maintain_order=True).agg(push.sum())
    rest = rest.with_columns(push - used, source=pl.lit(COMBINATION))
    table = pl.concat([table.filter(~is_rest), ties, rest], how="diagonal_relaxed")
    # Both the trees and the network may read an attribute of the row's own.
    own = table.filter(source=OWN).with_columns(push.sum().over("node", "name"))
    return pl.concat(
        [table.filter(pl.col("source") != OWN), own.unique(["node", "name"], keep="first", maintain_order=True)]
    )
