"""From whatever the user gave to the parts of a network."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from kinwise import tables
from kinwise.errors import InputError, hint
from kinwise.graph.attributes import names_or_matrix, with_other_attributes
from kinwise.graph.label_delay import parse_delay
from kinwise.graph.memory import require_room_to_read
from kinwise.graph.nodes import Nodes
from kinwise.network.on_spark import OnSpark
from kinwise.network.options import Settings, split_options
from kinwise.network.parts import Parts, in_time
from kinwise.network.three_tables import load_three_tables, with_database
from kinwise.prepared import is_prepared, open_prepared
from kinwise.schema.building import read_database
from kinwise.schema.database import Database
from kinwise.schema.graph import LazyLinks
from kinwise.schema.sections import Schema, Section, column_names, is_schema, parse_schema
from kinwise.spark import session_for
from kinwise.tables import Columns, ReadOptions, Table
from kinwise.tables.frames import pinned
from kinwise.tables.options import flag
from kinwise.tables.raw import RawTable
from kinwise.tables.read import NO_LABEL_COLUMN, check_named, open_table
from kinwise.tables.roles import NODES, find_columns

WIDE_TABLE = "rows"  # the same for every file, since saved models know tables by name


def load_schema(source: Any, overrides: Mapping[str, Any]) -> Parts | OnSpark:
    given = {key: value for key, value in overrides.items() if value is not None and key != "spark"}
    schema = parse_schema(source, given)
    if session := session_for(overrides.get("spark"), schema.sources.values()):
        from kinwise.spark.frames import opened

        schema = schema._replace(sources={name: opened(session, one, name) for name, one in schema.sources.items()})
    return _read_or_leave(schema, session)


def _read_or_leave(schema: Schema, session: Any, opened: dict[str, RawTable] | None = None) -> Parts | OnSpark:
    if session and OnSpark.suits(schema):
        return OnSpark(session, schema, partial(_collected, schema, opened))
    return _from_schema(schema, opened)


def _collected(schema: Schema, opened: dict[str, RawTable] | None) -> Parts:
    from kinwise.spark.collecting import before_collecting

    before_collecting(schema)
    return _from_schema(schema, opened)


def _from_schema(schema: Schema, opened: dict[str, RawTable] | None = None) -> Parts:
    database, nodes, notes = read_database(schema, opened)
    score_at = schema.score_at or ("now" if nodes.times is None else "arrival")
    return in_time(Parts(nodes, LazyLinks(database, nodes.keys), tuple(notes), database), schema.label_delay, score_at)


def _load_wide(
    source: Any, attributes: Any, session: Any, columns: Columns, options: ReadOptions, settings: Settings
) -> Parts | OnSpark:
    """One table whose rows are tied by its shared columns: a schema with one section."""
    names, matrix = names_or_matrix(attributes)
    if matrix is not None:
        raise InputError("With shared columns, attributes must be names of columns, not a matrix.")
    raw, _ = open_table(source, NODES, columns, options)
    roles = {role: raw.headings[at] or str(at + 1) for role, at in find_columns(raw, NODES, columns).items()}
    check_named(columns, [Table(raw.name, tuple(roles), {}, [], raw.headings, lambda: iter(()))])
    if "label" not in roles:
        raw.notes.append(f"{NO_LABEL_COLUMN}. {hint('label', filter(None, raw.headings))}")
    section = Section(
        **roles,  # type: ignore[arg-type]
        sample_weight=settings.sample_weight,
        shared=column_names("shared", settings.shared),
        attributes=tuple(names),
        options=options,
    )
    schema = Schema({WIDE_TABLE: section}, {WIDE_TABLE: source}, WIDE_TABLE, settings.label_delay, settings.score_at)
    return _read_or_leave(schema, session, {WIDE_TABLE: raw})


def load(
    nodes: Any, links: Any, memberships: Any, directed: bool | None, attributes: Any, spark: Any = None, **given: Any
) -> Parts | OnSpark:
    """The one place that picks a back end: Spark if `spark` is given or a table is a Spark frame, else this machine."""
    columns, options, settings = split_options(given)
    if is_schema(nodes):
        if links is not None or memberships is not None or directed is not None:
            raise InputError(f"{nodes} describes every table. Add links or memberships to it, as a table with refers.")
        return load_schema(nodes, given | {"attributes": attributes, "spark": spark})
    if folder := next(filter(is_prepared, (nodes, links, memberships)), None):
        if folder is not nodes or links is not None or memberships is not None:
            raise InputError(
                f"{folder} is a whole prepared network. Give it alone, in place of the nodes table. "
                "For other labels, use --labels (with_labels in Python)."
            )
        if spark is not None:
            raise InputError(f"{folder} is prepared for one machine. On Spark, read the tables themselves.")
        return _load_prepared(Path(folder).expanduser(), directed, attributes, columns, options, settings)
    nodes, links, memberships, declared = _unpack_graph_files(nodes, links, memberships, columns, options)
    if nodes is None and links is None and memberships is None:
        raise InputError("Give at least one of nodes, links and memberships.")
    if settings.link_attributes is not None and links is None:
        raise InputError("--link-attributes names columns of the links table. Give that with --links.")
    if session := session_for(spark, (nodes, links, memberships)):
        from kinwise.spark.frames import opened

        sources = {"nodes": nodes, "links": links, "memberships": memberships}
        nodes, links, memberships = (opened(session, source, noun) for noun, source in sources.items())
    else:
        require_room_to_read((nodes, links, memberships))
    nodes = pinned(nodes, "the nodes table")
    if settings.shared is not None and links is None and memberships is None:
        return _load_wide(nodes, attributes, session, columns, options, settings)
    directed = declared if directed is None else directed
    return load_three_tables((nodes, links, memberships), directed, attributes, session, columns, options, settings)


def _load_prepared(
    folder: Path, directed: bool | None, attributes: Any, columns: Columns, options: ReadOptions, settings: Settings
) -> Parts:
    nodes, links, notes, database, was_cut = open_prepared(folder, directed, columns, options)
    _refuse_other_settings(folder, nodes, database, settings)
    if attributes is not None:
        nodes = with_other_attributes(nodes, attributes)
        database = database and database.with_attributes(nodes.attributes)
    if links is None:
        assert database is not None
        parts = Parts(nodes, LazyLinks(database, nodes.keys), notes, database)
    else:
        parts = Parts(nodes, links, notes, database)
        if database is None and settings.score_at == "arrival":
            parts = with_database(parts, links, None, settings.score_at)
    return in_time(parts._replace(recorded=None if was_cut else nodes), settings.label_delay, settings.score_at)


def _refuse_other_settings(folder: Path, nodes: Nodes, database: Database | None, settings: Settings) -> None:
    """The folder no longer has the columns that they would read."""
    delay, sections = settings.label_delay, [] if database is None else list(database.schema.values())
    held = {
        "shared": {name for section in sections for name in section.shared},
        "link_attributes": {name for section in sections if section.refers for name in section.attributes},
    }
    differs = {key: not names.issuperset(column_names(key, vars(settings)[key] or ())) for key, names in held.items()}
    differs["sample_weight"] = settings.sample_weight is not None and nodes.weights is None
    if delay is not None and (database is not None or nodes.label_delay is not None):
        differs["label_delay"] = parse_delay(delay)[0] != nodes.label_delay
    for name in filter(differs.__getitem__, differs):
        raise InputError(
            f"{folder} was not prepared with this {flag(name)}. Prepare it again, or leave the option out."
        )


def _unpack_graph_files(
    nodes: Any, links: Any, memberships: Any, columns: Columns, options: ReadOptions
) -> tuple[Any, ...]:
    """A graph file stands for several tables, and may declare a direction."""
    if tables.is_graph_file(nodes):
        if links is not None:
            raise InputError(f"{nodes} holds its own links. To use other labels with it, give it as the links.")
        nodes, links = None, nodes
    if not tables.is_graph_file(links):
        return nodes, links, memberships, None
    graph = tables.read_graph(links, columns, options)
    if memberships is not None and graph.memberships is not None:
        raise InputError(f"{links} holds its own memberships, so no others can be given.")
    memberships = graph.memberships if memberships is None else memberships
    return graph.nodes if nodes is None else nodes, graph.links, memberships, graph.directed
