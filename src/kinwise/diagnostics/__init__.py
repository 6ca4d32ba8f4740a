"""How much signal a network's links carry, and whether it is the same everywhere."""

from kinwise.diagnostics.diagnosis import Diagnosis, diagnose

__all__ = ["Diagnosis", "diagnose"]
