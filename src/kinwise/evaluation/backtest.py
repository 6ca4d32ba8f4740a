"""Walk-forward backtests, in which each row is scored with what was known on its arrival."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.evaluation.evaluator import Evaluator, Task
from kinwise.evaluation.models import NUMBER_COLUMNS, Guess, Predicted, in_columns_of, unfitted
from kinwise.evaluation.plan import Plan, can_teach, only_positives
from kinwise.evaluation.time_splits import Period, periods_at_arrival
from kinwise.learning.splits import forward_split
from kinwise.network import Network
from kinwise.progress import track

QUESTION = (
    "Each row was scored on its arrival, with only the rows and labels known by then, by a model fitted before its "
    "period. To use all that was known at the end of each period, add --score-at now."
)


def backtest(
    network: Network, models: dict[str, Any], plan: Plan, evaluator: Evaluator
) -> tuple[str, list[str], list[str]]:
    """Returns the design in words, notes on it, and the name of each period that was left out."""
    if only_positives(network):
        raise InputError("A backtest at arrival needs labels of two classes. Add some, or add --score-at now.")
    for name, model in models.items():
        if not (isinstance(model, Guess) or hasattr(model, "backtest")):
            raise InputError(f"The {name} model cannot score rows as of their arrival. Use auto or --score-at now.")
    periods, design = periods_at_arrival(network, plan)
    tasks = {}
    for period in periods:
        scored, taught = _split(network, period)
        if can_teach(network.labels, taught, network):
            tasks[period] = Task(0.0, period.name, 0, int(taught.sum()), scored)
    answers, seconds = {}, {}
    for name, model in track(models.items(), "Backtesting"):
        started = time.perf_counter()
        try:
            answers[name] = list(_predictions(model, network, tasks)) if tasks else []
        except InputError as error:
            raise InputError(f"{name}, in the backtest: {error}") from error
        seconds[name] = (time.perf_counter() - started) / max(len(tasks), 1)
    recorded = []
    for task, *predictions in zip(tasks.values(), *answers.values(), strict=True):
        if all(predictions):
            recorded.append(task.split)
            for name, predicted in zip(models, predictions, strict=True):
                evaluator.record(task, name, predicted, seconds[name])
    return f"{design}.", [QUESTION], [period.name for period in periods if period.name not in recorded]


def _split(network: Network, period: Period) -> tuple[np.ndarray, np.ndarray]:
    """The period's settled rows, and a mask of those that had settled before it began."""
    nodes, settled = network.nodes, network.settled
    assert nodes.times is not None and nodes.label_times is not None
    settled_at = np.maximum(nodes.label_times, nodes.times + (nodes.label_delay or 0))
    scored, hidden = forward_split(nodes.times, settled_at, period.start, period.end)
    return np.flatnonzero(scored & settled), settled & ~hidden


def _predictions(model: Any, network: Network, tasks: dict[Period, Task]) -> Iterator[Predicted | None]:
    """None for a period before which the model had too little to learn from."""
    names = list(NUMBER_COLUMNS if network.labels.type == "number" else map(str, network.classes))
    if isinstance(model, Guess):
        for period, task in tasks.items():
            guess = Guess().learn(network.labels.hiding(~_split(network, period)[1]))
            yield in_columns_of(network, names, np.tile(guess.row_, (len(task.nodes), 1)), guess.target_)
        return
    answers = unfitted(model).backtest(network, [(period.start, period.end) for period in tasks])
    for task, answer in zip(tasks.values(), answers, strict=True):
        if answer is None:
            yield None
        else:
            nodes, outputs, target = answer
            yield in_columns_of(network, names, outputs[nodes.searchsorted(task.nodes)], target)
