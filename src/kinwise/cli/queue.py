"""`kinwise queue`."""

from pathlib import Path

from kinwise.cli.choosing import DEFAULT_CHOICE, ModelChoice
from kinwise.cli.excluding import Exclude, files_and_ids
from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, PageOutputPath, ReportPath, emit, say, table_and_report
from kinwise.errors import InputError


def queue(
    nodes: NodesPath = None,
    /,
    *,
    top: int = 100,
    exclude: Exclude = (),
    rings: bool = False,
    since: str | None = None,
    output: PageOutputPath = None,
    members: Path | None = None,
    report: ReportPath = None,
    json: JsonFlag = False,
    choice: ModelChoice = DEFAULT_CHOICE,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """List the unlabelled nodes likeliest to be --positive: one row each, with its reasons.

    Args:
        top: How many nodes, or rings, to list.
        rings: List groups in place of single nodes.
        since: List only the rings that formed or grew on or after this date.
        members: Also write one row for each node to review, with its ring's rank.
    """
    from kinwise import review
    from kinwise.explanation.target import NAME_THE_CLASS
    from kinwise.review.arguments import check_top
    from kinwise.review.excluding import excluded_ids
    from kinwise.review.rings import start_of
    from kinwise.tables import check_output, write_table

    files, ids = files_and_ids(exclude)
    inputs.refuse_overwriting(nodes, choice.save_model, choice.use_model, *files, output, members, report)
    table_path, report = table_and_report(output, report)
    check_output(members)
    check_top(top)
    if choice.positive is None and not choice.use_model:
        raise InputError(NAME_THE_CLASS)
    model = choice.chosen()
    network = inputs.read(nodes)
    reviewed = excluded_ids([*files, *ids], network)
    start_of(network, since)  # a slip should not wait for the fitting
    prediction = choice.fitted(model, network, inputs).predict(network)
    result = review.queue(prediction, choice.positive, top, exclude=reviewed, rings=rings, since=since)
    if members:
        write_table(result.members, members)
    if report:
        result.report(report)
    emit(result.table if table_path == output else None, table_path, result.figures() if json else None)
    say(prediction.summary())
    say(result.summary())
