"""`kinwise suggest`."""

from kinwise.cli.choosing import DEFAULT_CHOICE, ModelChoice
from kinwise.cli.excluding import Exclude, files_and_ids
from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, OutputPath, emit, say


def suggest(
    nodes: NodesPath = None,
    /,
    *,
    top: int = 50,
    exclude: Exclude = (),
    output: OutputPath = None,
    json: JsonFlag = False,
    choice: ModelChoice = DEFAULT_CHOICE,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Choose the nodes whose labels would help the model most, spread over the groups: one row each.

    Args:
        top: How many nodes to list.
    """
    from kinwise import review
    from kinwise.review.arguments import can_fit, check_top
    from kinwise.review.excluding import excluded_ids
    from kinwise.tables import check_output

    files, ids = files_and_ids(exclude)
    inputs.refuse_overwriting(nodes, *choice.files, *files, output)
    check_output(output)
    check_top(top)
    model = choice.chosen()
    network = inputs.read(nodes)
    skipped = excluded_ids([*files, *ids], network)
    # With too few labels to fit anything, the links alone choose.
    can_predict = can_fit(network) or choice.positive or choice.use_model or choice.learn_from
    subject = choice.predict(model, network, inputs) if can_predict or choice.save_model else network
    result = review.suggest(subject, top, exclude=skipped)
    emit(result.table, output, result.figures() if json else None)
    say(result.summary())
