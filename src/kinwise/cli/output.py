"""Where results go: tables to a file or standard output, figures to JSON, and words to standard error."""

import json
import math
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

if TYPE_CHECKING:
    import polars as pl

    from kinwise.network import Network

OutputPath = Annotated[
    Path | None,
    Parameter(name=["--output", "-o"], help="Write the table here (.csv, .parquet, .xlsx), not to standard output."),
]
GraphOutputPath = Annotated[
    Path | None,
    Parameter(
        name=["--output", "-o"],
        help="Write the table here (.csv, .parquet, .xlsx), or the network with it for Gephi (.graphml, .gexf).",
    ),
]
PageOutputPath = Annotated[
    Path | None,
    Parameter(name=["--output", "-o"], help="Write the table here (.csv, .parquet, .xlsx), or the report (.html)."),
]
JsonFlag = Annotated[
    bool, Parameter(name="--json", help="Print the figures as one JSON object, in place of the table.")
]
ReportPath = Annotated[Path | None, Parameter(name="--report", help="Also write a self-contained HTML report.")]


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def table_and_report(output: Path | None, report: Path | None) -> tuple[Path | None, Path | None]:
    """Where each of the two goes, once it is seen to be writable. An output that ends in .html is the report."""
    from kinwise.tables import check_output
    from kinwise.tables.output import PAGE_SUFFIXES, TABLE_SUFFIXES

    check_output(output, TABLE_SUFFIXES if report else (*TABLE_SUFFIXES, ".html"))
    check_output(report, PAGE_SUFFIXES)
    return (None, output) if output and not report and output.suffix.lower() == ".html" else (output, report)


def emit(
    table: "pl.DataFrame | None", output: Path | None, figures: dict[str, Any] | None, network: "Network | None" = None
) -> None:
    """Write the table, and print the figures if they were asked for. Standard output gets only one of the two.

    Given the `network` whose nodes the rows are about, the output may be a graph file.
    """
    from kinwise.network.export import write_results
    from kinwise.tables import write_table

    if table is not None and (output is not None or figures is None):
        if network is None:
            write_table(table, output)
        else:
            write_results(table, output, network)
    if figures is not None:
        print(json.dumps(_plain(figures), allow_nan=False))


def _plain(value: Any) -> Any:
    """JSON has no NaN and no NumPy types."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


@cache
def announce_compiling() -> None:
    """Explain the wait, the first time that numba finds a kernel missing from its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        announced = False

        def on_start(self, _event: Any) -> None:
            if not self.announced:
                self.announced = True
                say("Compiling the kernels. This takes some seconds, and later runs skip it.")

        def on_end(self, _event: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
