"""How much signal a network's links carry, and whether it is the same everywhere."""

from kinwise.diagnostics.linked import autocorrelation, local_autocorrelation
from kinwise.diagnostics.snowballs import snowballs

__all__ = ["autocorrelation", "local_autocorrelation", "snowballs"]
