"""What a schema says of each table. docs/schemas.md has the format."""

import json
import os
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.graph.label_delay import parse_delay
from kinwise.schema.sql import is_database, open_sql, server_at
from kinwise.tables import ReadOptions
from kinwise.tables.raw import shown
from kinwise.tables.roles import folded, telltale
from kinwise.tables.streams import reading

ROLES = ("id", "label", "time", "label_time", "sample_weight")
SOURCE_KEYS = ("file", "database", "table", "query")
TIMING_KEYS = ("label_delay", "score_at")
OPTION_KEYS = tuple(option.name for option in fields(ReadOptions))
KEYS = (*SOURCE_KEYS, *ROLES, *TIMING_KEYS, "shared", "refers", "attributes", "types", *OPTION_KEYS)
TYPES = ("number", "category", "date")


@dataclass(frozen=True)
class Section:
    """The columns of one table that are in use, and how they are spelt. It does not say where the table is."""

    id: str | None = None
    label: str | None = None
    time: str | None = None
    label_time: str | None = None
    sample_weight: str | None = None
    shared: tuple[str, ...] = ()
    refers: dict[str, str] = field(default_factory=dict)  # the table that each foreign key refers to
    attributes: tuple[str, ...] = ()
    types: dict[str, str] = field(default_factory=dict)  # of attributes; the values decide where none is given
    options: ReadOptions = field(default_factory=ReadOptions)

    def __post_init__(self) -> None:
        for role in ("label", "label_time", "sample_weight", "id"):
            used = self.attributes if role == "id" else (*self.ties, *self.attributes)
            for column in used if (name := getattr(self, role)) else ():
                if folded(column) == folded(name):
                    raise telltale(column, role)
        for column in self.shared:
            if column in self.refers or column == self.id:
                raise InputError(f"{column!r} is already an id or a foreign key, so it cannot be shared too.")
        for column, kind in self.types.items():
            if column not in self.attributes:
                raise InputError(f"types names {column!r}, which is no attribute. {hint(column, self.attributes)}")
            if kind not in TYPES:
                raise InputError(f"The type of {column!r} must be 'number', 'category' or 'date', not {shown(kind)}.")

    @property
    def ties(self) -> tuple[str, ...]:
        return (*self.refers, *self.shared)

    @classmethod
    def from_dict(cls, entry: Mapping[str, Any]) -> "Section":
        """From a section of a schema, or from `as_dict`."""
        for key in (key for key in entry if key not in KEYS):
            raise InputError(f"There is no key {key!r}. {hint(key, KEYS, most=14)}")
        entry = {key: value for key, value in entry.items() if value is not None}
        named: dict[str, Any] = {role: _name(role, entry[role]) for role in ROLES if role in entry}
        for key in OPTION_KEYS:
            if key in entry and key != "missing" and not isinstance(entry[key], bool if key == "header" else str):
                raise InputError(f"{key} must be {'true or false' if key == 'header' else 'text in quotes'}.")
        named |= {key: column_names(key, entry.get(key, ())) for key in ("shared", "attributes")}
        named |= {key: _by_column(key, entry.get(key, {})) for key in ("refers", "types")}
        return cls(**named, options=ReadOptions(**{key: entry[key] for key in OPTION_KEYS if key in entry}))

    def as_dict(self) -> dict[str, Any]:
        """As a section of a schema: plain values, which can be saved."""
        entry = asdict(self)
        entry |= entry.pop("options")
        return {key: value for key, value in entry.items() if value not in (None, (), {})}

    def describing(self, attributes: pl.DataFrame, dates: Collection[str] = ()) -> "Section":
        """With these checked columns as its attributes, so that more rows are read in the same types."""
        types = {name: "category" if dtype == pl.String else "number" for name, dtype in attributes.schema.items()}
        types |= {name: "date" for name in types if name in dates or self.types.get(name) == "date"}
        return replace(self, attributes=tuple(types), types=types)

    def for_checked_rows(self) -> "Section":
        """The section under which the result of `read_rows` reads back as it is."""
        exact = ReadOptions(time_unit="seconds", label_case="keep", label_type=self.options.label_type)
        return replace(self, options=exact)


class Schema(NamedTuple):
    sections: dict[str, Section]
    sources: dict[str, Any]  # for each table, whatever `open_table` takes
    target: str
    label_delay: Any = None  # as the user gave it
    score_at: str | None = None


def is_schema(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".toml")


def parse_schema(given: Any, overrides: Mapping[str, Any]) -> Schema:
    """A TOML file or a dict. Of `overrides`, spelling applies to every table, and the rest to the predicted one."""
    name, folder, entries = _entries(given)
    for table, entry in entries.items():
        if not isinstance(entry, Mapping):
            raise InputError(f"{name}: {table!r} is not a section. Each key belongs under a table, such as [orders].")
    target = _target(name, entries)
    spelling = {key: value for key, value in overrides.items() if key in OPTION_KEYS and not key.startswith("label")}
    sections, sources = {}, {}
    for table, entry in entries.items():
        try:
            merged = {**entry, **(overrides if table == target else spelling)}
            section = sections[table] = Section.from_dict(merged)
            if "missing" in entry and "missing" in overrides:
                both = (*(section.options.missing or ()), *(ReadOptions(missing=entry["missing"]).missing or ()))
                sections[table] = replace(section, options=replace(section.options, missing=both))
            sources[table] = _source(table, entry, folder)
            _check_section(table, merged, entries, table == target)
        except InputError as error:
            raise InputError(f"{name}, [{table}]: {error}") from None
    _require_connected(name, sections, target)
    timing = {**entries[target], **overrides}
    return Schema(sections, sources, target, timing.get("label_delay"), timing.get("score_at"))


def spaces_of(sections: Mapping[str, Section], target: str) -> dict[str, dict[str, str]]:
    """The id space of each table's ties. Shared columns of one name have one space, as in "orders.device"."""
    homes: dict[str, str] = {}
    for table in (target, *sorted(sections)):
        homes = dict.fromkeys(sections[table].shared, table) | homes
    return {
        table: {column: section.refers.get(column) or f"{homes[column]}.{column}" for column in section.ties}
        for table, section in sections.items()
    }


def _require_connected(name: str, sections: Mapping[str, Section], target: str) -> None:
    """Any other table would be read, and then silently count for nothing."""
    apart = {table: {table, *spaces.values()} for table, spaces in spaces_of(sections, target).items()}
    reached = apart.pop(target)
    while near := [table for table, spaces in apart.items() if spaces & reached]:
        reached = reached.union(*map(apart.pop, near))
    for table in apart:
        raise InputError(
            f"{name}, [{table}]: Nothing ties this table to [{target}]. Add a foreign key, as in "
            'refers = { column = "table" }, or a shared column of the same name in both.'
        )


def files_of(schema: Path) -> list[Path]:
    """The files that a schema reads."""
    _, folder, entries = _entries(schema)
    named = (entry.get(key) for entry in entries.values() if isinstance(entry, Mapping) for key in ("file", "database"))
    return [folder / Path(name).expanduser() for name in named if isinstance(name, str)]


def as_toml(entries: Mapping[str, Mapping[str, Any]]) -> str:
    sections = (
        "\n".join([f"[{toml_key(table)}]", *(f"{key} = {toml_value(value)}" for key, value in entry.items())])
        for table, entry in entries.items()
    )
    return "\n\n".join(sections) + "\n"


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{toml_key(key)} = {toml_value(item)}' for key, item in value.items())} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # TOML's text and lists are JSON's


def column_names(key: str, given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping) or not hasattr(given, "__iter__"):
        raise InputError(f'{key} takes a list of columns, such as ["card", "device"], not {shown(given)}.')
    return tuple(dict.fromkeys(_name(key, name) for name in ([given] if isinstance(given, str) else given)))


def _name(key: str, given: Any) -> str:
    if isinstance(given, bool) or not isinstance(given, str | int) or given == "":
        raise InputError(f"{key} takes the name of a column, not {shown(given)}.")
    return str(given)


def _by_column(key: str, given: Any) -> dict[str, str]:
    if not isinstance(given, Mapping) or not all(isinstance(value, str) for value in given.values()):
        example = 'customer_id = "customers"' if key == "refers" else 'status = "category"'
        raise InputError(f"{key} takes a table such as {{ {example} }}, not {shown(given)}.")
    return {str(column): value for column, value in given.items()}


def _entries(given: Any) -> tuple[str, Path, Mapping[str, Any]]:
    """What to call the schema, the folder that its paths start from, and its sections."""
    if isinstance(given, Mapping):
        return "The schema", Path(), given
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A schema is the path of a TOML file or a dict, not a {type(given).__name__}.")
    path = Path(given).expanduser()
    with reading(path):
        data = path.read_bytes()
    try:
        return path.name, path.parent, tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML: {error}.") from None


def _target(name: str, entries: Mapping[str, Any]) -> str:
    labelled = [table for table, entry in entries.items() if entry.get("label") is not None]
    if len(labelled) > 1:
        raise InputError(f"{name}: both [{labelled[0]}] and [{labelled[1]}] have a label. Keep one.")
    if not labelled:
        for table, key in ((table, key) for table, entry in entries.items() for key in entry if key not in KEYS):
            raise InputError(f"{name}, [{table}]: There is no key {key!r}. {hint(key, KEYS, most=14)}")
        raise InputError(f'{name}: no table has a label. Add one to the table to predict, as in label = "is_fraud".')
    return labelled[0]


def _source(table: str, entry: Mapping[str, Any], folder: Path) -> Any:
    given = {key: entry[key] for key in SOURCE_KEYS if entry.get(key) is not None}
    if ("file" in given) == ("database" in given):
        raise InputError('Say where the table is, with either file = "..." or database = "...".')
    if "database" in given:
        if "table" in given and "query" in given:
            raise InputError("Give either table or query, not both.")
        for key in (key for key, value in given.items() if not isinstance(value, str | os.PathLike)):
            raise InputError(f"{key} must be text in quotes.")
        return open_sql(server_at(given["database"], folder), given.get("table", table), given.get("query"))
    if len(given) > 1:
        raise InputError('table and query go with database = "...", not with file.')
    source = given["file"]
    if isinstance(source, str | os.PathLike) and is_database(source, folder):
        raise InputError('That is a database. Name it with database = "...", in place of file.')
    is_path = isinstance(source, os.PathLike) or (isinstance(source, str) and "://" not in source)  # Spark reads URLs
    return folder / Path(source).expanduser() if is_path else source


def _check_section(table: str, entry: Mapping[str, Any], entries: Mapping[str, Any], is_target: bool) -> None:
    if is_target and entry.get("id") is None:
        raise InputError('The table with the label needs an id, as in id = "order_id".')
    for key in () if is_target else ("label_time", "label_type", "sample_weight", *TIMING_KEYS):
        if entry.get(key) is not None:
            raise InputError(f"{key} belongs to the table that has the label.")
    if entry.get("label_delay") is not None:
        parse_delay(entry["label_delay"])
    for column, parent in (entry.get("refers") or {}).items():
        if parent not in entries:
            raise InputError(f"{column!r} refers to {parent!r}, which is not in the schema. {hint(parent, entries)}")
        if (entry if parent == table else entries[parent]).get("id") is None:
            raise InputError(f"{column!r} refers to [{parent}], which has no id. Add one there.")
