"""GraphML and GEXF, in any namespace. NetworkX's readers drop times, kinds and some defaults, and are slower."""

import io
import math
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError
from zoneinfo import ZoneInfo

import polars as pl

from kinwise.errors import InputError
from kinwise.tables.formats.graph import GraphTables, check_nesting, link_frame, one_direction
from kinwise.tables.options import Columns, ReadOptions
from kinwise.tables.pandas_frames import frame_of, series_of
from kinwise.tables.roles import folded
from kinwise.tables.streams import document_chunks

Row = dict[str, Any]

_TYPES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("int", "integer", "long", "short", "byte"), int),
    **dict.fromkeys(("float", "double"), float),
    "boolean": lambda text: {"true": True, "1": True, "false": False, "0": False}[text.strip().lower()],
}


def read_graphml(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    def is_arc(edge: Element, graph: Element) -> bool:
        return edge.get("directed", graph.get("edgedefault")) in ("true", "1", "directed")

    return _read(path, "GraphML", _graphml_rows, is_arc)


def read_gexf(path: Path, columns: Columns, options: ReadOptions) -> GraphTables:
    rows = partial(_gexf_rows, label=folded(str(columns.label or "label")))
    return _read(path, "GEXF", rows, lambda edge, graph: edge.get("type", graph.get("defaultedgetype")) == "directed")


def _graphml_rows(root: Element, tag: str) -> Iterator[Row]:
    def entry(key: Element, text: str | None) -> tuple[str, Any]:
        return key.get("attr.name") or key.attrib["id"], _typed(text, key.get("attr.type"))

    keys = {key.get("id"): key for key in root.findall("key")}
    own = (key for key in keys.values() if key.get("for", "all") in (tag, "all"))
    defaults = dict(entry(key, text) for key in own if (text := key.findtext("default")) is not None)
    for element in root.iter(tag):
        row = defaults | dict(
            entry(keys[data.attrib["key"]], data.text) for data in element.findall("data") if not len(data)
        )
        caption = next(
            (text.text for data in element.findall("data") for text in data.iter(f"{tag.title()}Label")), None
        )
        yield {"label": caption} | row if caption else row  # yEd keeps it in its drawing


def _gexf_rows(root: Element, tag: str, label: str) -> Iterator[Row]:
    (graph,) = root.findall("graph")
    declared = graph.findall(f"attributes[@class='{tag}']/attribute")
    types = {"weight": ("weight", "double")}  # Gephi leaves it undeclared
    types |= {key.attrib["id"]: (key.get("title") or key.attrib["id"], key.get("type", "")) for key in declared}
    texts = {types[key.attrib["id"]]: text for key in declared if (text := key.findtext("default")) is not None}
    defaults = {title: _typed(text, kind) for (title, kind), text in texts.items()}
    caption = "name" if any(folded(title) == "label" for title, _ in types.values()) else "label"
    for element in graph.iter(tag):
        row: Row = {}
        # Of the values that an attribute takes over time, only the earliest is safe under every cut-off date.
        values = [(_start([value], graph), value) for value in element.iterfind("attvalues/attvalue")]
        for start, value in sorted(values, key=lambda pair: _order(pair[0])):
            title, kind = types[value.attrib["for"]]
            typed, is_label = _typed(value.get("value"), kind), tag == "node" and folded(title) == label
            if row.setdefault(title, typed) != typed and is_label:
                raise ValueError(f"the {title} of node {element.get('id')!r} changes over time. Keep one value")
            if is_label and start is not None:
                row.setdefault("label_time", start)
        own = {
            caption: None if element.get("label") == element.get("id") else element.get("label"),
            "weight": _typed(element.get("weight"), "double"),
            "kind": element.get("kind"),
            "time": _start(element.findall("spells/*") + element.findall("slices/*") or [element], graph),
        }
        yield defaults | {name: value for name, value in own.items() if value is not None} | row


def _start(spells: list[Element], graph: Element) -> Any:
    """When the first of these spells begins, or None if one has no beginning."""
    starts = []
    for spell in spells:
        several = spell.get("intervals") or spell.get("timestamps", "").replace(",", ";[")
        found = [(text, bracket == "(") for bracket, text in re.findall(r"(?:^|[<;])\s*([\[(])([^,;\])]+)", several)]
        found += [(text, key == "startopen") for key in ("start", "startopen", "timestamp") if (text := spell.get(key))]
        starts += [_moment(text.strip(), is_open, graph) for text, is_open in found] or [None]
    return min(starts, key=_order)


def _moment(text: str, is_open: bool, graph: Element) -> Any:
    """An open start leaves its own instant, step or day out."""
    if re.fullmatch(r"[-+]?([\d.]+([eE][-+]?\d+)?|Infinity|INF|inf)", text):
        step = 1 if graph.get("timeformat") in ("integer", "long") else math.ulp(float(text))
        return None if float(text) == -math.inf else float(text) + is_open * step
    if not re.match(r"\d{4}-\d\d-\d\d($|[T ]\d\d:)", text):
        return text
    moment, is_day = datetime.fromisoformat(text), len(text) == 10
    zone = UTC if is_day or graph.get("timezone", "UTC") == "UTC" else ZoneInfo(graph.attrib["timezone"])
    moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    return (moment + is_open * (timedelta(days=1) if is_day else timedelta(milliseconds=1))).isoformat()


def _order(moment: Any) -> tuple[Any, ...]:
    return moment is not None, isinstance(moment, str), moment or 0


def _typed(text: str | None, kind: str | None) -> Any:
    return _TYPES.get(kind or "", str)(text) if text and not text.isspace() else None


def _read(
    path: Path, format_name: str, rows: Callable[[Element, str], Iterator[Row]], is_arc: Callable[..., bool]
) -> GraphTables:
    """`rows` gives the attributes of each node or each edge."""
    name = path.name
    try:
        root = _parse(path)
        groups = root.findall(".//node[@yfiles.foldertype='group']/graph")  # yEd's groups only frame a drawing
        if len(graphs := [*root.iter("graph")]) != 1 + len(groups) or root.findall("graph/hyperedge"):
            raise InputError(f"{name} holds no graph, several or nested ones, or hyperedges. Save one flat graph.")
        nodes, links = [*rows(root, "node")], [*rows(root, "edge")]
    except InputError:
        raise
    except (ParseError, ValueError, LookupError, OverflowError) as error:
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"Cannot read {name} as {format_name}: {problem}") from None
    ends = {end: _required(name, root, "edge", end) for end in ("source", "target")}
    if (ids := _required(name, root, "node", "id")).is_duplicated().any():
        raise InputError(f"{name} repeats an id: {ids.filter(ids.is_duplicated())[0]!r}.")
    frame, arcs = (
        link_frame(ends, links),
        pl.Series([is_arc(edge, graphs[0]) for edge in root.iter("edge")], dtype=pl.Boolean),
    )
    all_links, directed = one_direction([frame.filter(arcs)], [frame.filter(~arcs)])
    return GraphTables(frame_of({"id": ids}, nodes), all_links, None, directed)


def _parse(path: Path) -> Element:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import iterparse

    depth, file = 0, io.BytesIO(b"".join(document_chunks(path, None)))  # XML names its own encoding
    try:
        for event, element in iterparse(file, ("start", "end")):
            depth += 1 if event == "start" else -1
            check_nesting(path.name, depth)
            element.tag = element.tag.rpartition("}")[2]
    except DefusedXmlException:
        raise InputError(f"{path.name} declares XML entities, which kinwise does not read.") from None
    return element


def _required(name: str, root: Element, tag: str, key: str) -> pl.Series:
    values = series_of([element.get(key) for element in root.iter(tag)]).cast(pl.String)
    if values.has_nulls():
        raise InputError(f"{name}: {tag} number {values.is_null().arg_true()[0] + 1} has no {key}.")
    return values
