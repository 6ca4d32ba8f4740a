"""GML. NetworkX reads it, once the text is within limits and spelt as it expects."""

import re
from pathlib import Path

from kinwise.errors import InputError
from kinwise.tables.formats.graph import GraphTables, check_nesting, with_values_as_weights
from kinwise.tables.formats.objects import from_networkx
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.streams import read_text

_GML_TOKEN = re.compile(r'"[^"]*"|#[^\n]*|\bgraph\s*\[|[\[\]]|(?<![\w.])\d+(?=[eE][-+]?\d)|\bNaN\b')


def read_gml(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    import networkx

    depth = 0

    def mend(match: re.Match[str]) -> str:
        nonlocal depth
        token = match[0]
        if token.startswith('"'):
            return re.sub(r"[\n\x0b-\x1e\x85\u2028\u2029]", lambda end: f"&#{ord(end[0])};", token)
        if token.startswith("#"):
            return ""
        depth += token.endswith("[") - (token == "]")
        check_nesting(path.name, depth)
        if token.startswith("graph") and depth == 1:
            return f"{token} multigraph 1 "  # or NetworkX refuses a repeated link
        if token[0].isdigit():
            return f"{token}.0"  # or it reads 1e-05 as 1
        return "NAN" if token == "NaN" else token

    text = _GML_TOKEN.sub(mend, read_text(path, options.encoding))
    try:
        graph = networkx.parse_gml(text, label=None)
    except MemoryError:
        raise
    except Exception as error:  # on a damaged file, NetworkX raises whatever its code happens to meet
        raise InputError(f"Cannot read {path.name} as GML: {str(error)[:200]}") from None
    return with_values_as_weights(from_networkx(graph))
