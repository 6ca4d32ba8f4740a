"""Weights raised to a power and capped, for the features that pool every kind of tie."""

from typing import NamedTuple

import numpy as np

from kinwise.graph.blocks import LEAST_WEIGHT, Block, row_weights
from kinwise.graph.relation import Relation

# No tie counts for more than this many typical ones. It spares all but the far tail of log-normal amounts.
MOST_TYPICAL = 30.0


class Tempering(NamedTuple):
    """Maps weights to `min((weight / typical) ** power, MOST_TYPICAL) / unit`, whose mean is 1."""

    power: float
    typical: float  # the geometric mean
    unit: float = 1.0

    @classmethod
    def fit(cls, relation: Relation, power: float) -> "Tempering":
        if not power:
            return cls(0.0, 1.0)
        entries = int(relation.degree.sum(dtype=np.int64))
        # Summed row by row first, so that the result does not depend on the blocks.
        tempering = cls(power, float(np.exp(np.concatenate(relation.blocks.map(_row_logs)).sum() / entries)))
        return tempering._replace(unit=float(tempering.relation(relation).strength.sum(dtype=float)) / entries)

    def weights(self, weights: np.ndarray) -> np.ndarray:
        return np.minimum((weights.astype(float) / self.typical) ** self.power, MOST_TYPICAL) / self.unit

    def relation(self, relation: Relation) -> Relation:
        return relation.reweighted(_tempered, *self) if self.power else relation.plain


def _row_logs(block: Block) -> np.ndarray:
    return row_weights(block._replace(weights=np.log(block.weights, dtype=float)))


def _tempered(block: Block, *tempering: float) -> Block:
    weights = Tempering(*tempering).weights(block.weights)
    return block._replace(weights=np.maximum(weights, LEAST_WEIGHT).astype(np.float32))
