"""Cross-validation: every model is fitted and scored on the same splits."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from kinwise.errors import InputError, hint
from kinwise.evaluation.backtest import backtest
from kinwise.evaluation.evaluator import Evaluator, Task
from kinwise.evaluation.models import GUESS, default_models, fitted, named_models, predicted, seeking
from kinwise.evaluation.plan import Folds, Plan, at_arrival, can_teach, require_choice
from kinwise.evaluation.results import Results
from kinwise.evaluation.splits import Split, make_folds, splits_of
from kinwise.network import Network, require_network
from kinwise.progress import track
from kinwise.report.page import Page


class Evaluation(Results):
    """What `evaluate` returns."""

    def _page(self) -> Page:
        from kinwise.evaluation.page import page

        return page(self)


def evaluate(
    network: Network,
    models: Any = None,
    *,
    baseline: str = GUESS,
    metrics: Sequence[str] = (),
    positive: Any = None,
    top: int | None = None,
    review_cost: float | None = None,
    loss: str | float | None = None,
    test: str = "corrected",
    keep_predictions: bool = False,
    **splitting: Any,
) -> Evaluation:
    """Compare models by cross-validation, on the same splits of the network's labels.

    Args:
        network: The network, with every label that is known.
        models: Names or objects with `fit` and `predict`, in a list or in a dict by name. Guessing is always added.
            By default auto, shrinkage and grf, or auto alone where the others cannot serve.
        baseline: The model that the others are tested against.
        metrics: Measure only these, and judge by the first. By default all are measured, and the verdict goes by
            precision at the top, AUC for two classes, accuracy for more, R² for numbers, or Micro-F1 for sets.
        positive: The class that AUC, average precision and calibration are about.
        top: Also measure precision among this many nodes likeliest to be `positive`.
        review_cost: What one review costs, for the saving in `review`.
        loss: What a missed positive costs: a column of the nodes table, or one number.
        test: "corrected" allows for splits that share nodes; "plain" is the paired t-test over splits.
        keep_predictions: Keep every scored node's probabilities, in `predictions`.
        splitting: `known`, `by_time`, `by_column`, `by_snowball`, `across` and the other fields of `Plan`.

    >>> import kinwise as kw
    >>> evaluate(kw.generate(300, shown=1).network(), ["global"], known=0.5).models
    ['global', 'guess']
    """
    for name in splitting.keys() - (options := [field.name for field in fields(Plan)]):
        raise InputError(f"evaluate has no option {name!r}. {hint(name, options)}")
    plan = Plan(**splitting)
    for given in (network, network if plan.learn_from is None else plan.learn_from):
        require_network(given)
    if plan.learn_from is not None and plan.learn_from.labels.type != network.labels.type:
        raise InputError("Read both networks with the same --label-type.")
    plan, named = plan.suited_to(network), named_models(default_models(network) if models is None else models)
    require_choice("baseline", baseline, list(named))
    network.require_settled()
    evaluator = Evaluator(network, positive, top, metrics, test, keep_predictions, review_cost, loss)
    named = {name: seeking(model, positive) for name, model in named.items()}
    design, notes, skipped = (backtest if at_arrival(network) else _cross_validate)(network, named, plan, evaluator)
    left_out = [_skipping(skipped)] if skipped else []
    if not evaluator.runs:
        raise InputError(f"No split could be scored. {' '.join(left_out)} Label more nodes, or split them another way.")
    return Evaluation(network, plan.by, design, list(named), baseline, evaluator, left_out + notes + evaluator.notes())


def _cross_validate(
    network: Network, models: dict[str, Any], plan: Plan, evaluator: Evaluator
) -> tuple[str, list[str], list[str]]:
    """Returns the design in words, notes on it, and the name of each split that was left out."""
    folds = make_folds(network, plan)
    skipped: list[str] = []
    trained: dict[str, tuple[Any, float]] = {}
    trained_on = None
    for split in _usable_splits(network, folds, plan, skipped):
        if split.train is not trained_on:
            trained_on, trained = split.train, {}
        task = Task(split.known, split.name, split.repeat, int(split.train.settled.sum()), split.origin[split.scored])
        for name, model in models.items():
            try:
                if name not in trained:
                    trained[name] = _timed(fitted, model, split.train)
                fit, fit_seconds = trained[name]
                outputs, predict_seconds = _timed(predicted, fit, split, network)
            except InputError as error:
                raise InputError(f"{name}, on the split {split.name!r}: {error}") from error
            evaluator.record(task, name, outputs, fit_seconds + predict_seconds)
    return folds.design, list(folds.notes), skipped


def _usable_splits(network: Network, folds: Folds, plan: Plan, skipped: list[str]) -> Iterator[Split]:
    """Those with something to learn and something to score. The names of the others go to `skipped`."""
    for name, build in track(folds.by_name.items(), "Evaluating"):
        splits = splits_of(network, name, build(), plan)
        for split in track(splits, "Evaluating") if len(folds.by_name) == 1 else splits:
            if split and len(split.scored) and can_teach(split.train.labels, split.train.settled, network):
                yield split
            else:
                skipped.append(name)


def _timed(function: Any, *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


def _skipping(skipped: list[str]) -> str:
    names = list(dict.fromkeys(skipped))
    return (
        f"Left out {len(skipped)} of the splits ({', '.join(names[:5])}{', ...' * (len(names) > 5)}), "
        "which had no node to score or no differing labels to learn from."
    )
