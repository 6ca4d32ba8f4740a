"""What a label is and how it is scored: one file for each type."""

from kinwise.graph.labels import Labels
from kinwise.learning.targets.base import Estimate, Target
from kinwise.learning.targets.classes import Classes
from kinwise.learning.targets.numbers import Numbers
from kinwise.learning.targets.sets import LabelSets

__all__ = ["Classes", "Estimate", "LabelSets", "Numbers", "Target", "fit_target"]

TYPES: dict[str, type[Target]] = {kind.type: kind for kind in (Classes, Numbers, LabelSets)}


def fit_target(labels: Labels) -> Target:
    return TYPES[labels.type].fit(labels)
