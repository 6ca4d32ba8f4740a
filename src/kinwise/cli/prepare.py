"""`kinwise prepare`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from kinwise.cli.inputs import DEFAULT_INPUTS, Inputs, NodesPath
from kinwise.cli.output import JsonFlag, emit, say
from kinwise.errors import InputError


def prepare(
    nodes: NodesPath = None,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The folder to make, or to prepare again.")],
    json: JsonFlag = False,
    inputs: Inputs = DEFAULT_INPUTS,
) -> None:
    """Store a network in a folder, which every command then takes in place of the tables."""
    from kinwise.prepared import check_target

    if inputs.spark:
        raise InputError("A prepared folder is for one machine. Leave out --spark.")
    inputs.refuse_overwriting(nodes, output)
    check_target(output)
    network = inputs.read(nodes)
    network.prepare(output)
    say(f"Prepared {output} ({sum(file.stat().st_size for file in output.expanduser().iterdir()) / 2**20:,.1f} MB).")
    emit(None, None, network.figures() if json else None)
