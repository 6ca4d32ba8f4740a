"""Scores shared out: among the features, and from there among the ties and traits that each feature read."""

import numpy as np

from kinwise.explanation.target import Target
from kinwise.features.base import BASE
from kinwise.features.ties import Ties
from kinwise.kernels.threads import serial_blas
from kinwise.scores.ranking import known_odds
from kinwise.stacking.scoring import Shares


@serial_blas
def share_out(target: Target, ties: Ties) -> Shares:
    shares = Shares(np.zeros(len(ties)))
    for scoring, part in target.rounds(ties.nodes):
        scoring.share_out(ties, target.column_in(scoring), part, shares)
    if target.only_positives:
        shares.by_trait[BASE, ""] += known_odds(0, len(target.scorings))
        shares.by_feature[BASE, BASE] += known_odds(0, len(target.scorings))
    return shares
