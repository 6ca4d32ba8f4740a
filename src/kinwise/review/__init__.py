"""The reviewer's work: what to look at first, why, and what to label next."""

from kinwise.explanation.explaining import Explanation, explain
from kinwise.explanation.newcomers import score_newcomer
from kinwise.review.queueing import Queue, queue
from kinwise.review.suggesting import Suggestions, suggest

__all__ = ["Explanation", "Queue", "Suggestions", "explain", "queue", "score_newcomer", "suggest"]
