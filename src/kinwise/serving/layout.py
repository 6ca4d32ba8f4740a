"""Which tables and columns a scorer holds, and how the user spells them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.schema.sections import ROLES, Section, spaces_of
from kinwise.storage.records import record
from kinwise.tables.raw import EXTRA, KEY

# A network of three tables is held as a schema with these names.
NODES, LINKS, MEMBERSHIPS = "nodes", "links", "memberships"
# Unlike the others, these columns of a row may change.
LABEL_ROLES = ("label", "label_time", "sample_weight")
LABEL_SPACE = ":label"


class Field(NamedTuple):
    """One use of a column. Text is held as codes in its `space`, and the rest as floats."""

    role: str  # one of ROLES, or the column after KEY or EXTRA
    column: str
    space: str | None


@record("scorer-layout")
@dataclass(frozen=True, eq=False)
class Layout:
    schema: dict[str, dict[str, Any]]  # each table's `Section.as_dict`
    target: str
    id_type: pl.Series  # empty, of the type that the user's ids have
    label_type: str
    label_delay: float | None
    now: float | None
    score_at: str
    in_steps: bool
    graph_columns: dict[str, Any] | None = None  # for three tables, the names that the user gave to their columns
    directed: bool = False
    kinds: dict[str, list[str | None]] | None = None  # of links and of memberships
    link_attributes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (self.section.id and self.section.label) or not all(self.fields.values()):
            raise ValueError("its tables lack an id or a label")

    @property
    def is_graph(self) -> bool:
        return self.graph_columns is not None

    @cached_property
    def sections(self) -> dict[str, Section]:
        return {name: Section.from_dict(entry) for name, entry in self.schema.items()}

    @property
    def section(self) -> Section:
        return self.sections[self.target]

    @cached_property
    def fields(self) -> dict[str, list[Field]]:
        return {name: self._fields_of(name, section) for name, section in self.sections.items()}

    @cached_property
    def columns(self) -> set[str]:
        """The target table's."""
        return {field.column for field in self.fields[self.target]}

    @cached_property
    def shared_kinds(self) -> list[str]:
        """In three tables, the kinds of entity that a node may also give as columns, as `shared` reads them."""
        return [kind for kind in (self.kinds or {}).get(MEMBERSHIPS, ()) if kind and kind not in self.columns]

    def _fields_of(self, table: str, section: Section) -> list[Field]:
        spaces = {"id": table, "label": None if self.label_type == "number" else LABEL_SPACE}
        fields = [Field(role, column, spaces.get(role)) for role in ROLES if (column := getattr(section, role))]
        if table == self.target and section.time and not section.label_time:
            fields.append(Field("label_time", "", None))  # it follows from the delay
        ties = spaces_of(self.sections, self.target)[table]
        fields += [Field(KEY + column, column, space) for column, space in ties.items()]
        for column in section.attributes:
            is_text = section.types[column] == "category"
            fields.append(Field(EXTRA + column, column, f"{table}:{column}" if is_text else None))
        return fields

    def require_table(self, name: str) -> None:
        if name not in self.sections:
            raise InputError(f"The scorer has no table {name!r}. {hint(name, self.sections)}")
