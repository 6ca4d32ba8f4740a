"""`kinwise classify`."""

from kinwise.cli.choosing import DEFAULT_CHOICE, ModelChoice
from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, OutputPath, ReportPath, emit, say


def classify(
    nodes: NodesPath = None,
    /,
    *,
    output: OutputPath = None,
    report: ReportPath = None,
    json: JsonFlag = False,
    choice: ModelChoice = DEFAULT_CHOICE,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Predict the unknown labels: one row per unlabelled node, with a probability for each class."""
    from kinwise.tables import check_output

    inputs.refuse_overwriting(nodes, output, report, choice.save_model, choice.use_model)
    if output:
        check_output(output)
    if report:
        check_output(report, suffixes=None)
    model = choice.chosen()
    network = inputs.read(nodes)
    prediction = choice.fitted(model, network, inputs).predict(network)
    emit(prediction.to_polars(), output, prediction.figures() if json else None)
    if report:
        prediction.report(report)
    say(prediction.summary())
