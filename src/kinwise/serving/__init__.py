"""Scoring rows as they arrive."""

from kinwise.serving.scorer import Scorer

__all__ = ["Scorer"]
