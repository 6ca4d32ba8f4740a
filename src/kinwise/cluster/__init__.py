"""Dated tables on Spark, through the DataFrame API alone, with the rows on the executors from reading to writing.

This file imports no PySpark, so that any model can ask.
"""

from typing import Any

from kinwise.network import Network


def fits(model: Any, network: Network) -> bool:
    """Whether this model is fitted on this network's executors. If not, the rows come to the driver."""
    is_auto = f"{type(model).__module__}.{type(model).__name__}" == "kinwise.models.auto.Auto"
    return is_auto and getattr(network, "on_spark", None) is not None


def serves(model: Any, network: Network) -> bool:
    """The same, for scoring with a fitted model."""
    if not (fits(model, network) and hasattr(model, "history_")):
        return False
    return not any(reading.through or reading.later for reading in model.history_.plan.readings)
