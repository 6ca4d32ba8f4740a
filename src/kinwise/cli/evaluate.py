"""`kinwise evaluate`."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, OutputPath, ReportPath, emit, say
from kinwise.cli.values import number_or_name, numbers_in, parse_settings
from kinwise.errors import InputError
from kinwise.models.registry import MODELS

MODEL_HELP = (
    f"One of {', '.join(MODELS)} or rdn-ceiling, perhaps with settings, as in lgm:k=4,seed=1. "
    "Repeat it, or part plain names with commas. The default is auto, shrinkage and grf, or auto alone at arrival."
)


@Parameter(name="*", group=Group("Comparison", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Comparison:
    """What to compare, and by which measure.

    Args:
        baseline: The model that the others are tested against.
        metrics: Measure only these, parted by commas: auc, accuracy, macro_f1, average_precision, log_loss,
            calibration_error or precision_at_top; for numbers r2, mean_absolute_error, interval_coverage or
            interval_width; for sets micro_f1, mean_auc or calibration_error. The verdict goes by the first.
        positive: The class that AUC, average precision and calibration are about.
        top: Also measure precision among this many nodes likeliest to be positive.
        review_cost: What one review costs, for the saving against the number reviewed.
        loss: What a missed positive costs: a column, or one number.
        test: The paired test: corrected for splits that share nodes, or the plain t-test.
    """

    model: Annotated[tuple[str, ...], Parameter(help=MODEL_HELP, show_default=False)] = ()
    baseline: str = "guess"
    metrics: Annotated[tuple[str, ...], Parameter(name="--metric", show_default=False)] = ()
    positive: str | None = None
    top: int | None = None
    review_cost: float | None = None
    loss: str | None = None
    test: Literal["corrected", "plain"] = "corrected"


@Parameter(name="*", group=Group("Splits", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Splitting:
    """Splits are random unless one of --by-time, --by-column, --by-snowball and --learn-from is given.

    A dated wide table or schema is split by time.

    Args:
        known: Shares of the scored part's labels to show, such as 0.1,0.5. By default 0.2,0.5,0.8 for random splits,
            0.2 across networks, and otherwise 0.
        held_out: Score the same share of the labels whatever is shown. By default all the rest is scored.
        repeats: Random draws at each share.
        by_time: Score one period after another, by this column of dates, each as the network stood then.
        period: The length of a period; each takes every distinct time. By default, chosen from the dates.
        periods: How many of the latest periods to score. By default 10.
        history: Learn from all earlier periods, or from the last alone.
        by_column: Score each value of this column of the nodes table in turn.
        by_snowball: Cut the network into this many snowball samples, and score each in turn.
        across: Cut the links between the scored part and the rest.
        learn_from: Learn on the network in this folder.
        seed: The seed of the splits.
    """

    known: Annotated[tuple[str, ...], Parameter(show_default=False)] = ()
    held_out: float | None = None
    repeats: int = 5
    by_time: str | None = None
    period: Literal["year", "month", "week", "day", "each"] | None = None
    periods: int | None = None
    history: Literal["all", "last"] = "all"
    by_column: str | None = None
    by_snowball: int | None = None
    across: bool = False
    learn_from: Path | None = None
    seed: int = 0

    def keywords(self) -> dict[str, Any]:
        shares = numbers_in(self.known, float, "--known takes shares such as 0.1,0.5")
        return asdict(self) | {"known": shares, "by_time": self.by_time or False}


DEFAULT_COMPARISON, DEFAULT_SPLITTING = Comparison(), Splitting()


def evaluate(
    nodes: NodesPath = None,
    /,
    *,
    output: OutputPath = None,
    scores: Annotated[Path | None, Parameter(help="Also write a table with a row per split and model.")] = None,
    predictions: Annotated[Path | None, Parameter(help="Also write every scored node's probabilities.")] = None,
    json: JsonFlag = False,
    report: ReportPath = None,
    comparison: Comparison = DEFAULT_COMPARISON,
    splitting: Splitting = DEFAULT_SPLITTING,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Compare models on the same splits: a row per model and metric, with its interval and its paired test."""
    from kinwise import evaluation
    from kinwise.evaluation.models import DEFAULT_MODELS, from_name, named_models
    from kinwise.evaluation.plan import Plan, require_choice
    from kinwise.evaluation.time_splits import names_role
    from kinwise.tables import check_output, write_table
    from kinwise.tables.output import PAGE_SUFFIXES, TABLE_SUFFIXES

    inputs.refuse_overwriting(nodes, output, scores, predictions, report)
    for path in (output, scores, predictions):
        check_output(path, TABLE_SUFFIXES)
    check_output(report, PAGE_SUFFIXES)
    options = asdict(comparison) | splitting.keywords()
    options["loss"] = number_or_name(comparison.loss)
    options["metrics"] = _each_name(comparison.metrics)
    specifications = [(text, *text.partition(":")[::2]) for text in _each_name(options.pop("model")) or DEFAULT_MODELS]
    models = named_models({text: from_name(name, **_settings(given)) for text, name, given in specifications})
    # A slip in the options should fail now, and not after a long read.
    require_choice("baseline", comparison.baseline, list(models))
    Plan(**splitting.keywords())

    is_schema = nodes is not None and nodes.suffix.lower() == ".toml"
    if names_role(splitting.by_time, "label_time", inputs.label_time):
        options["by_time"] = "label_time"  # the column may be in --labels
    elif splitting.by_time and not (inputs.time or is_schema or names_role(splitting.by_time, "time", None)):
        inputs = replace(inputs, time=splitting.by_time)  # links and memberships may have the column too
    try:
        network = inputs.read(nodes)
    except InputError as error:
        if inputs.time != splitting.by_time:
            raise
        raise InputError(str(error).replace("(--time)", "(--by-time)")) from error
    if splitting.learn_from is not None:
        options["learn_from"] = inputs.read_folder(splitting.learn_from)
    result = evaluation.evaluate(
        network, models if comparison.model else None, keep_predictions=predictions is not None, **options
    )
    if scores:
        write_table(result.scores, scores)
    if predictions:
        write_table(result.predictions, predictions)
    if report:
        result.report(report)
    emit(result.to_polars(), output, result.figures() if json else None)
    say(result.summary())


def _each_name(given: tuple[str, ...]) -> list[str]:
    """`grf,wvrn` names two models. After a colon, commas part one model's settings."""
    return [name.strip() for text in given for name in ([text] if ":" in text else text.split(","))]


def _settings(text: str) -> dict[str, Any]:
    """Split only at the commas that start another name=value, since a value may be a list."""
    return parse_settings(tuple(re.split(r",(?=\s*[\w-]+=)", text))) if text else {}
