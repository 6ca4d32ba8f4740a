"""`kinwise queue`."""

from pathlib import Path

from kinwise.cli.choosing import DEFAULT_CHOICE, ModelChoice
from kinwise.cli.excluding import Exclude, files_and_ids
from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, PageOutputPath, ReportPath, emit, say, table_and_report
from kinwise.cli.values import number_or_name
from kinwise.errors import InputError


def queue(
    nodes: NodesPath = None,
    /,
    *,
    top: int | None = None,
    precision: float | None = None,
    review_cost: float | None = None,
    loss: str | None = None,
    rows_since: str | None = None,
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
        top: How many nodes, or rings, to list: 100, unless --precision or --review-cost ends the list.
        precision: End the list where this share of it is expected to be positive, such as 0.9.
        review_cost: What one review costs. The list ends where a review no longer pays.
        loss: What a missed positive costs: a column, or one number. Ranks by expected saving.
        rows_since: List only the rows that are dated on or after this date.
        rings: List groups in place of single nodes.
        since: List only the rings that formed or grew on or after this date.
        members: Also write one row for each node to review, with its ring's rank.
    """
    from kinwise.explanation.target import NAME_THE_CLASS
    from kinwise.review.queueing import Request
    from kinwise.tables import check_output, write_table

    files, ids = files_and_ids(exclude)
    inputs.refuse_overwriting(nodes, *choice.files, *files, output, members, report)
    table_path, report = table_and_report(output, report)
    check_output(members)
    model = choice.chosen()
    network = inputs.read(nodes)
    if choice.positive is None and not choice.use_model and network.labels.type != "number":
        raise InputError(NAME_THE_CLASS)
    asked = Request.of(
        network, top, [*files, *ids], rings, since, rows_since, precision, review_cost, number_or_name(loss)
    )
    prediction = choice.predict(model, network, inputs)
    result = asked.answer(prediction, choice.positive)
    if members:
        write_table(result.members, members)
    if report:
        result.report(report)
    emit(result.table if table_path == output else None, table_path, result.figures() if json else None)
    say(prediction.summary())
    say(result.summary())
