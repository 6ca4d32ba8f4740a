"""`kinwise explain`."""

from kinwise.cli.choosing import DEFAULT_CHOICE, ModelChoice
from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, PageOutputPath, ReportPath, emit, say, table_and_report


def explain(
    nodes: NodesPath = None,
    /,
    *,
    node: str,
    output: PageOutputPath = None,
    report: ReportPath = None,
    json: JsonFlag = False,
    choice: ModelChoice = DEFAULT_CHOICE,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Break one node's score into its causes: one row per neighbour, shared entity and trait.

    The score is the log-odds of --positive, by default of the node's likeliest class; or the predicted number.

    Args:
        node: The node's id. If it has a label, that is hidden first.
    """
    from kinwise.diagnostics.label_column import label_column

    inputs.refuse_overwriting(nodes, output, report, *choice.files)
    table_path, report = table_and_report(output, report)
    model = choice.chosen()
    network = inputs.read(nodes)
    place = network.locate([node])
    if (code := network.labels.codes[place[0]]) >= 0:
        label = label_column(network, place).to_list()[0]
        is_last = network.labels.type == "class" and network.labels.counts[code] == 1
        alone = ", which leaves no label of that class" * bool(is_last)
        say(f"{node} is labelled {label}. It is scored as if that were unknown{alone}.")
        network = network.hiding(place)
    result = choice.predict(model, network, inputs).explain(node, choice.positive)
    if report:
        result.report(report)
    emit(result.table if table_path == output else None, table_path, result.figures() if json else None)
    say(result.summary())
