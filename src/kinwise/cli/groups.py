"""`kinwise groups`."""

from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import GraphOutputPath, JsonFlag, ReportPath, emit, say
from kinwise.errors import InputError


def groups(
    nodes: NodesPath = None,
    /,
    *,
    output: GraphOutputPath = None,
    report: ReportPath = None,
    json: JsonFlag = False,
    groups: str = "modularity",
    types: str | None = None,
    resolution: float | None = None,
    largest: int | None = None,
    seed: int = 0,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Find groups from the links, and their types from the labels: one row per node.

    Args:
        groups: How to find them: modularity, spectral, or a column of the nodes table that already gives them.
        types: The number of types: a number, C for one per class, or 2C. By default, held-out labels choose.
        resolution: Higher gives smaller groups. By default, the links choose.
        largest: The most nodes that a group may hold.
        seed: The same seed gives the same groups.
    """
    from kinwise.models.latent_groups import group_table
    from kinwise.tables import check_output
    from kinwise.tables.output import PAGE_SUFFIXES, TABLE_OR_GRAPH_SUFFIXES

    inputs.refuse_overwriting(nodes, output, report)
    check_output(output, TABLE_OR_GRAPH_SUFFIXES)
    check_output(report, PAGE_SUFFIXES)
    k = int(types) if types and types.isdecimal() else types
    if k not in (None, "C", "2C") and not (isinstance(k, int) and k > 0):
        raise InputError(f"--types must be a whole number above 0, 'C' or '2C', not {types!r}.")
    network = inputs.read(nodes, output)
    table = group_table(network, groups, k=k, resolution=resolution, largest=largest, seed=seed)
    if report:
        table.report(report)
    emit(table.to_polars(), output, table.figures() if json else None, network)
    say(table.summary())
