"""`kinwise classify`."""

from kinwise.cli.choosing import DEFAULT_CHOICE, ModelChoice
from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import GraphOutputPath, JsonFlag, ReportPath, emit, say


def classify(
    nodes: NodesPath = None,
    /,
    *,
    output: GraphOutputPath = None,
    report: ReportPath = None,
    json: JsonFlag = False,
    choice: ModelChoice = DEFAULT_CHOICE,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Predict the unknown labels: one row per unlabelled node, with a probability for each class."""
    from kinwise.tables import check_output
    from kinwise.tables.output import PAGE_SUFFIXES, TABLE_OR_GRAPH_SUFFIXES

    inputs.refuse_overwriting(nodes, output, report, choice.save_model, choice.use_model)
    check_output(output, TABLE_OR_GRAPH_SUFFIXES)
    check_output(report, PAGE_SUFFIXES)
    model = choice.chosen()
    network = inputs.read(nodes, output)
    prediction = choice.fitted(model, network, inputs).predict(network)
    emit(prediction.to_polars(), output, prediction.figures() if json else None, network)
    if report:
        prediction.report(report)
    say(prediction.summary())
