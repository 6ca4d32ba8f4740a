"""A model's scores as plain data: what explanations, pages and queues work on."""

from kinwise.scores.ranking import RankScores
from kinwise.scores.scores import Scores

__all__ = ["RankScores", "Scores"]
