"""How much signal a network's links carry, and whether it is the same everywhere."""

from kinwise.diagnostics.diagnosing import diagnose
from kinwise.diagnostics.diagnosis import Diagnosis
from kinwise.diagnostics.evenness import stationarity
from kinwise.diagnostics.linked import autocorrelation, local_autocorrelation
from kinwise.diagnostics.snowballing import snowballs

__all__ = ["Diagnosis", "autocorrelation", "diagnose", "local_autocorrelation", "snowballs", "stationarity"]
