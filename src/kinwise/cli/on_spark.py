"""`kinwise classify`, where the rows of a dated table stay on Spark."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinwise.cli.choosing import ModelChoice
from kinwise.cli.output import emit, say

if TYPE_CHECKING:
    from kinwise.network import Network


def classify_on_spark(
    model: Any, network: "Network", choice: ModelChoice, replay_from: str | None, output: Path | None, json: bool
) -> bool:
    """False if the job needs the rows on the driver."""
    from kinwise.models.classify import finished, fit_on_spark, stays_on_spark
    from kinwise.tables.output import names_a_graph

    others = choice.learn_from, choice.save_scorer, choice.base_rate, choice.only_positives
    if not stays_on_spark(model, network, fitted=bool(choice.use_model)):
        return False
    if any(option is not None for option in others) or names_a_graph(output):
        return False
    if not choice.use_model:
        model = fit_on_spark(model, network, choice.positive, replay_from)
    if choice.save_model:
        model.save(choice.save_model)
    prediction = finished(model.predict(network), None, replay_from)
    if output or not json:
        prediction.write(output)
    emit(None, None, prediction.figures() if json else None)
    say(prediction.summary())
    return True
