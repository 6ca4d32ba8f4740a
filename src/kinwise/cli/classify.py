"""`kinwise classify`."""

from kinwise.cli.choosing import DEFAULT_CHOICE, ModelChoice
from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.on_spark import classify_on_spark
from kinwise.cli.output import GraphOutputPath, JsonFlag, ReportPath, emit, say


def classify(
    nodes: NodesPath = None,
    /,
    *,
    precision: float | None = None,
    replay_from: str | None = None,
    output: GraphOutputPath = None,
    report: ReportPath = None,
    json: JsonFlag = False,
    choice: ModelChoice = DEFAULT_CHOICE,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Predict the unknown labels: one row per unlabelled node, with a probability for each class.

    Args:
        precision: Mark as accepted the predictions that are expected to be right this often, such as 0.95.
        replay_from: Score every row from this date on, labelled or not, as it would have been scored on arrival.
    """
    from kinwise.learning.decisions import check_precision
    from kinwise.models.classify import finished
    from kinwise.spark.session import as_url
    from kinwise.tables import check_output
    from kinwise.tables.output import PAGE_SUFFIXES, TABLE_OR_GRAPH_SUFFIXES

    inputs.refuse_overwriting(nodes, output, report, *choice.files)
    check_output(None if inputs.spark and as_url(output) else output, TABLE_OR_GRAPH_SUFFIXES)
    check_output(report, PAGE_SUFFIXES)
    check_precision(precision)
    model = choice.chosen()
    network = inputs.read(nodes, output)
    if precision is None and report is None and classify_on_spark(model, network, choice, replay_from, output, json):
        return
    prediction = finished(choice.predict(model, network, inputs, replay_from), precision, replay_from)
    emit(prediction.to_polars(), output, prediction.figures() if json else None, network)
    if report:
        prediction.report(report)
    say(prediction.summary())
