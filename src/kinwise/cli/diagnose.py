"""`kinwise diagnose`."""

from pathlib import Path

from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, OutputPath, ReportPath, emit, say
from kinwise.cli.values import numbers_in


def diagnose(
    nodes: NodesPath = None,
    /,
    *,
    output: OutputPath = None,
    per_node: Path | None = None,
    report: ReportPath = None,
    json: JsonFlag = False,
    snowball_size: list[str] | None = None,
    seed: int = 0,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Measure how much signal the links carry, and whether it is the same everywhere: one row per region.

    Args:
        per_node: Also write each node's region, its figures, and the distance to the nearest label.
        snowball_size: Nodes in a snowball, or several sizes such as 25,100. By default 25 to 400.
        seed: The same seed gives the same samples and shuffles.
    """
    import polars as pl

    from kinwise import diagnostics
    from kinwise.tables import check_output, write_table
    from kinwise.tables.output import PAGE_SUFFIXES, TABLE_SUFFIXES

    inputs.refuse_overwriting(nodes, output, per_node, report)
    for path, suffixes in ((output, TABLE_SUFFIXES), (per_node, TABLE_SUFFIXES), (report, PAGE_SUFFIXES)):
        check_output(path, suffixes)
    sizes = numbers_in(snowball_size or (), int, "--snowball-size takes sizes such as 25,100")
    diagnosis = diagnostics.diagnose(inputs.read(nodes), sizes=sizes, seed=seed)
    if per_node:
        write_table(diagnosis.to_polars(), per_node)
    if report:
        diagnosis.report(report)
    regions = diagnosis.regions.with_columns(pl.col("members").list.join(", "))
    emit(regions, output, diagnosis.figures() if json else None)
    say(diagnosis.summary())
