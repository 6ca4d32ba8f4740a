"""The causes of rows that a learner on tables scored, which that learner words itself."""

import numpy as np
import polars as pl

from kinwise.explanation.target import Target
from kinwise.learning.classes import find_class
from kinwise.scores import RankScores


def table_causes(target: Target, nodes: np.ndarray) -> pl.DataFrame:
    """`node`, `source`, `name`, `relation`, `contribution` and `reason`."""
    prediction = target.prediction
    if not isinstance(prediction, RankScores):
        causes: pl.DataFrame = prediction.scoring.causes(nodes, target.column)
        return causes
    # As with the scores, the mean over the rounds in which a row did not stand in for a negative.
    column, rounds = find_class(target.name, prediction.model.fitted_.classes_), prediction.scorings
    scored = [nodes[prediction.stand_ins[nodes] != number] for number in range(len(rounds))]
    parts = [scoring.causes(own, column) for scoring, own in zip(rounds, scored, strict=True) if len(own)]
    by_cause = pl.concat(parts).group_by("node", "source", "name", "relation", maintain_order=True)
    return by_cause.agg(pl.col("contribution").sum() / (len(rounds) - 1), pl.col("reason").first())
