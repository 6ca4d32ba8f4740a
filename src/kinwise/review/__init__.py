"""The reviewer's work: what to look at first, and what to label next."""

from kinwise.review.queueing import Queue, queue
from kinwise.review.suggesting import Suggestions, suggest

__all__ = ["Queue", "Suggestions", "queue", "suggest"]
