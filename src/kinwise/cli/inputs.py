"""The options that every command shares for reading a network."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from kinwise.cli.output import announce_compiling, say
from kinwise.errors import InputError

if TYPE_CHECKING:
    from kinwise.network import Network

NETWORK = Parameter(group=Group("Network", sort_key=1))
Column = Annotated[str | None, Parameter(group=Group("Column names", sort_key=2))]
READING = Parameter(group=Group("Reading files", sort_key=3))

NodesPath = Annotated[Path | None, Parameter(help="The nodes table, a schema, a graph file, or a prepared folder.")]

NOT_READ_OPTIONS = ("links", "memberships", "labels", "directed", "attributes", "as_of", "spark")
OF_LINKS = ("source", "target", "weight", "kind", "entity", "time")
SPELLING = ("delimiter", "encoding", "header", "sheet", "decimal", "label_case", "missing")
LISTS = ("shared", "link_attributes")
OF_NETWORK = (*OF_LINKS, *LISTS, "sample_weight", "score_at")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Where the network is, and how to read it.

    Args:
        links: The table of links: source, target, and perhaps weight, kind and time.
        memberships: The table of shared entities: id, entity, and perhaps kind and time.
        labels: A table of id and label, whose labels take the place of the network's own.
        directed: Links run from source to target. By default, only if a graph file says so.
        attributes: Columns of the nodes table for auto and lgm to use, separated by commas.
        shared: Columns of the nodes table whose equal values tie rows together, such as card,email,device.
        link_attributes: Columns of the links table for auto to use, separated by commas.
        label_type: Whether a label is one class (the default), a number, or a set of labels.
        label_delay: How long after its row a label is settled if it has no label_time, such as 60d or 0.
        score_at: Score each row with what was known on its arrival, or with all that is known now. The default is
            arrival for a dated table with --shared or in a schema, and otherwise now.
        as_of: Use only what existed, and the labels that were known, by the end of this date.
        spark: Run on this Spark master, such as yarn or local[*], or on a Spark Connect server at sc://HOST.
        id: The heading or number of the column of node ids, in nodes and memberships. Likewise below.
        label: Known labels; empty where unknown.
        source: One end of a link.
        target: The other end.
        weight: A link's weight.
        kind: The kind of a link or entity.
        entity: The shared entity.
        time: When a node, link or membership appeared.
        label_time: When a label became known.
        sample_weight: How many nodes each label stands for, where labels were sampled.
        delimiter: The character between fields, or tab or space. By default, detected.
        encoding: The text encoding, if not UTF-8.
        header: Whether the first row names the columns.
        sheet: The sheet of a workbook.
        decimal: The decimal mark, . or , where a column leaves it in doubt.
        date_order: How to read 01/02/2024.
        time_unit: What the bare numbers in a time column are.
        label_case: Whether Fraud and fraud are one class (fold) or two (keep).
        missing: COLUMN=VALUE: a value that means unknown in that column. May be repeated.
    """

    links: Annotated[Path | None, NETWORK] = None
    memberships: Annotated[Path | None, NETWORK] = None
    labels: Annotated[Path | None, NETWORK] = None
    directed: Annotated[bool | None, NETWORK, Parameter(negative="--undirected")] = None
    attributes: Annotated[str | None, NETWORK] = None
    shared: Annotated[str | None, NETWORK] = None
    link_attributes: Annotated[str | None, NETWORK] = None
    label_type: Annotated[Literal["class", "number", "set"] | None, NETWORK] = None
    label_delay: Annotated[str | None, NETWORK] = None
    score_at: Annotated[Literal["arrival", "now"] | None, NETWORK] = None
    as_of: Annotated[str | None, NETWORK] = None
    spark: Annotated[str | None, NETWORK] = None
    id: Column = None
    label: Column = None
    source: Column = None
    target: Column = None
    weight: Column = None
    kind: Column = None
    entity: Column = None
    time: Column = None
    label_time: Column = None
    sample_weight: Column = None
    delimiter: Annotated[str | None, READING] = None
    encoding: Annotated[str | None, READING] = None
    header: Annotated[bool | None, READING, Parameter(negative="--no-header")] = None
    sheet: Annotated[str | None, READING] = None
    decimal: Annotated[str | None, READING] = None
    date_order: Annotated[Literal["day-first", "month-first"] | None, READING] = None
    time_unit: Annotated[Literal["seconds", "years"] | None, READING] = None
    label_case: Annotated[Literal["fold", "keep"] | None, READING] = None
    missing: Annotated[list[str] | None, READING] = None

    @property
    def options(self) -> dict[str, Any]:
        """The column names and reading options that were given, as keywords of `Network`."""
        given = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in NOT_READ_OPTIONS}
        return {name: _names(value) if name in LISTS else value for name, value in given.items() if value is not None}

    def refuse_overwriting(self, nodes: Path | None, *outputs: Path | None) -> None:
        """No output may replace an input, or another output."""
        from kinwise.schema.sections import files_of, is_schema

        taken = {path.resolve() for path in (nodes, self.links, self.memberships, self.labels) if path}
        taken |= {path.resolve() for path in files_of(nodes)} if nodes and is_schema(nodes) else set()
        for output in filter(None, outputs):
            if output.resolve() in taken:
                raise InputError(f"{output} is already used by this command; writing to it would lose it.")
            taken.add(output.resolve())

    def read(self, nodes: Path | None, output: Path | None = None) -> "Network":
        """Read the network, and say what was read. If `output` is a graph file, check that the network fits in one."""
        from kinwise.network import Network
        from kinwise.network.export import check_drawable
        from kinwise.prepared import is_prepared
        from kinwise.schema.sql import is_database
        from kinwise.tables import ReadOptions, parse_date

        if nodes is None and self.links is None and self.memberships is None:
            raise InputError("Give at least one of the network's tables, as in: nodes.csv --links links.csv")
        if any(is_database(path) for path in (nodes, self.links, self.memberships, self.labels) if path):
            raise InputError(
                "A database is read through a schema. Draft one: kinwise schema SOURCE --label TABLE.COLUMN"
            )
        if nodes and not (self.links or self.memberships or self.shared) and (inside := _table_in(nodes, "nodes")):
            links = _table_in(nodes, "links", "edges") or nodes / "links.csv"
            raise InputError(f"{nodes} is a folder of tables. Name each of them, as in: {inside} --links {links}")
        announce_compiling()
        attributes = _names(self.attributes) if self.attributes else None
        if self.as_of is not None and not is_prepared(nodes):  # a slip should not wait for a long read
            parse_date(self.as_of, ReadOptions(date_order=self.date_order, time_unit=self.time_unit))
        options, of_labels = self._options_by_file(is_prepared(nodes))
        network = Network(nodes, self.links, self.memberships, self.directed, attributes, spark=self.spark, **options)
        if self.labels is not None:
            network = network.with_labels(self.labels, **of_labels)
        say(network.summary())
        if not network.on_spark and network.database is None and not network.relations and not self.attributes:
            say("Warning: nothing ties these nodes together. Name the ties with --shared, --links or --memberships.")
        if self.as_of is not None:
            network = network.as_of(self.as_of)
            if not network.on_spark:
                say(f"As of {self.as_of}: {network.headline()}.")
        check_drawable(network, output)
        return network

    def _options_by_file(self, prepared: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        """The options of the network, and those of --labels. A prepared folder has no spelling of its own."""
        from kinwise.tables.roles import folded

        if self.labels is None:
            return self.options, {}
        only_labels = ("label", "label_time", *(("id", "label_type", *SPELLING) if prepared else ()))
        of_network = {name: value for name, value in self.options.items() if name not in only_labels}
        if missing := of_network.get("missing"):
            of_labels = {folded(name) for name in ("label", "label_time", self.label, self.label_time) if name}
            of_network["missing"] = [pair for pair in missing if folded(pair.partition("=")[0]) not in of_labels]
        return of_network, {name: value for name, value in self.options.items() if name not in OF_NETWORK}

    def read_folder(self, folder: Path) -> "Network":
        """Read another network: prepared, or as tables named nodes, links (or edges) and memberships."""
        from kinwise.prepared import is_prepared

        if is_prepared(folder):
            return Inputs(attributes=self.attributes, as_of=self.as_of, date_order=self.date_order).read(folder)
        if not folder.is_dir() or not (nodes := _table_in(folder, "nodes")):
            raise InputError(f"{folder} must be a folder with a nodes table, and a links or memberships table.")
        links, memberships = _table_in(folder, "links", "edges"), _table_in(folder, "memberships")
        return replace(self, links=links, memberships=memberships, labels=None).read(nodes)


def _names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


def _table_in(folder: Path, *stems: str) -> Path | None:
    from kinwise.tables.streams import reading

    with reading(folder):
        found = sorted(path for path in folder.glob("*") if path.name.split(".")[0].lower() in stems)
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


DEFAULT_INPUTS = Inputs()
