"""GML, GraphML and GEXF. NetworkX reads them, once they are known to be within limits and safe to parse."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_NESTING
from kinwise.tables.formats.graph import GraphTables
from kinwise.tables.formats.objects import from_networkx
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.streams import document_chunks, read_text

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
        _check_nesting(path.name, depth)
        if token.startswith("graph") and depth == 1:
            return f"{token} multigraph 1 "  # or NetworkX refuses a repeated link
        if token[0].isdigit():
            return f"{token}.0"  # or it reads 1e-05 as 1
        return "NAN" if token == "NaN" else token

    text = _GML_TOKEN.sub(mend, read_text(path, options.encoding))
    graph = _parsed(path.name, "GML", lambda: from_networkx(networkx.parse_gml(text, label=None)))
    links = graph.links
    # The field's classic files call a link's weight its value.
    if links is not None and "weight" not in links and "value" in links and links["value"].dtype.is_numeric():
        graph = replace(graph, links=links.with_columns(weight=pl.col("value").fill_null(1)))
    return graph


def read_graphml(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    import networkx

    return _read_xml(path, "GraphML", lambda file: networkx.read_graphml(file, force_multigraph=True))


def read_gexf(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    import networkx

    def read(file: io.BytesIO) -> Any:
        # NetworkX would overwrite an attribute titled `label` with the node's caption.
        graph = networkx.read_gexf(io.BytesIO(file.read().replace(b'title="label"', b'title="label attribute"')))
        titled = any("label attribute" in data for _, data in graph.nodes(data=True))
        for node, data in graph.nodes(data=True):
            if data.get("label") == node:  # what writers put where a node has no label
                del data["label"]
            if titled:
                data.setdefault("name", data.get("label"))
                data["label"] = data.pop("label attribute", None)
        for data in [data for _, data in graph.nodes(data=True)] + [data for *_, data in graph.edges(data=True)]:
            starts = [data.get("start"), *(start for start, _ in data.get("spells", ()))]
            if starts := [start for start in starts if start is not None]:
                data.setdefault("time", min(starts))
        return graph

    return _read_xml(path, "GEXF", read)


def _check_nesting(name: str, depth: int) -> None:
    if depth > MOST_NESTING:
        raise InputError(f"{name} is nested deeper than the limit of {MOST_NESTING} levels.")


def _parsed(name: str, format_name: str, parse: Callable[[], Any]) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse()
    except (InputError, MemoryError):
        raise
    except Exception as error:  # on a damaged file, NetworkX raises whatever its code happens to meet
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"Cannot read {name} as {format_name}: {problem}") from None


class _Survey:
    """Counts elements as a parser meets them, and builds nothing."""

    def __init__(self, name: str) -> None:
        self.name, self.depth, self.counts = name, 0, Counter[str]()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.depth += 1
        _check_nesting(self.name, self.depth)
        tag = tag.rpartition("}")[2]
        self.counts[tag] += 1
        for needed in {"node": ("id",), "edge": ("source", "target")}.get(tag, ()):
            if needed not in attributes:
                raise InputError(f"{self.name}: {tag} number {self.counts[tag]} has no {needed}.")

    def end(self, tag: str) -> None:
        self.depth -= 1


def _read_xml(path: Path, format_name: str, read: Callable[[io.BytesIO], Any]) -> GraphTables:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import DefusedXMLParser

    def parse() -> GraphTables:
        data = b"".join(document_chunks(path, None))  # XML names its own encoding
        survey = _Survey(path.name)
        parser = DefusedXMLParser(target=survey)
        try:
            parser.feed(data)
            parser.close()
        except DefusedXmlException:
            raise InputError(f"{path.name} declares XML entities, which kinwise does not read.") from None
        graph = read(io.BytesIO(data))
        if len(graph) < survey.counts["node"] or graph.number_of_edges() < survey.counts["edge"]:
            raise InputError(f"{path.name} repeats an id, or holds several or nested graphs. Save one flat graph.")
        return from_networkx(graph)

    return _parsed(path.name, format_name, parse)
