"""Tell graph files from tables, and send each to its reader."""

import os
from pathlib import Path

from kinwise.tables.streams import format_suffix

_READERS = {".gml": "gml", ".graphml": "graphml", ".gexf": "gexf", ".net": "pajek", ".mtx": "market", ".arff": "netkit"}


def is_graph_file(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and format_suffix(Path(path)) in _READERS
