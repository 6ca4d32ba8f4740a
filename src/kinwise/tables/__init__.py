"""Files and frames in, checked tables out, and back again. Names load on first use, to keep polars out of `--help`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kinwise.tables.options import Columns, ReadOptions, Source

if TYPE_CHECKING:
    from kinwise.tables.checks import check_batch as check_batch
    from kinwise.tables.dates import parse_date as parse_date
    from kinwise.tables.formats.files import is_graph_file as is_graph_file
    from kinwise.tables.formats.files import read_graph as read_graph
    from kinwise.tables.formats.graph import GraphTables as GraphTables
    from kinwise.tables.formats.objects import from_networkx as from_networkx
    from kinwise.tables.formats.objects import from_pyg as from_pyg
    from kinwise.tables.formats.objects import from_scipy as from_scipy
    from kinwise.tables.formats.write import write_graph as write_graph
    from kinwise.tables.output import atomic_path as atomic_path
    from kinwise.tables.output import check_output as check_output
    from kinwise.tables.read import Table as Table
    from kinwise.tables.read import check_named as check_named
    from kinwise.tables.read import read_links as read_links
    from kinwise.tables.read import read_memberships as read_memberships
    from kinwise.tables.read import read_nodes as read_nodes
    from kinwise.tables.write import write_table as write_table

__all__ = ["Columns", "ReadOptions", "Source"]

_MODULES = {
    "checks": ("check_batch",),
    "dates": ("parse_date",),
    "formats.files": ("is_graph_file", "read_graph"),
    "formats.graph": ("GraphTables",),
    "formats.objects": ("from_networkx", "from_pyg", "from_scipy"),
    "formats.write": ("write_graph",),
    "output": ("atomic_path", "check_output"),
    "read": ("Table", "check_named", "read_links", "read_memberships", "read_nodes"),
    "write": ("write_table",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
