"""Which column of a user's table plays which role."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kinwise.errors import InputError, hint
from kinwise.tables.options import Columns, flag
from kinwise.tables.raw import EXTRA, RawTable, shown


@dataclass(frozen=True)
class Shape:
    """The roles in one kind of table. Without a header, the first two stand in the first two columns."""

    noun: str
    required: tuple[str, ...]
    optional: tuple[str, ...]

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional


NODES = Shape("nodes", ("id",), ("label", "time", "label_time"))
LINKS = Shape("links", ("source", "target"), ("weight", "kind", "time"))
MEMBERSHIPS = Shape("memberships", ("id", "entity"), ("kind", "time"))

# A name given for one of these need only be found in one of the tables.
SHARED_ROLES = ("weight", "kind", "time")

_DATE_LIKE = re.compile(r"\d{9,}|(19|20)\d\d(\d{4})?|\d+[-/]\d+[-/].*")
_OTHER_NAMES = {
    "id": ("node", "nodeid"),
    "source": ("from", "src", "fromnodeid", "sourceid", "fromid", "node1", "id1"),
    "target": ("to", "dst", "tonodeid", "targetid", "toid", "node2", "id2"),
    "entity": ("entityid",),
}


def folded(heading: str) -> str:
    """`Label Time`, `label_time` and `labelTime` are one heading."""
    return re.sub(r"[\s_-]", "", heading).casefold()


def spellings(role: str, columns: Columns) -> tuple[str, ...]:
    """The folded headings that mean `role`, best first."""
    named = getattr(columns, role)
    return (folded(role), *_OTHER_NAMES.get(role, ())) if named is None else (folded(str(named)),)


def find_columns(raw: RawTable, shape: Shape, columns: Columns) -> dict[str, int]:
    """The position of each role that the table has."""
    named = {role: str(name) for role in shape.roles if (name := getattr(columns, role)) is not None}
    found = {}
    for role, name in named.items():
        if (position := _position(raw, name)) is not None:
            found[role] = position
        elif role not in SHARED_ROLES:
            raise _no_column(raw, name, f"({flag(role)})")
    for role in shape.roles:
        # One table may call its dates `year` and another `time`. Leaving either undated would let the future in.
        if role not in found:
            positions = (_position(raw, name) for name in (role, *_OTHER_NAMES.get(role, ())))
            if free := [position for position in positions if position is not None and position not in found.values()]:
                found[role] = free[0]
    _fill_by_position(raw, shape, found, named)
    for role in shape.required:
        if role not in found:
            if shape is not LINKS and all(has_column(raw.headings, name) for name in LINKS.required):
                raise _no_column(raw, role, f"(if it holds links, give it as --links; or else pass {flag(role)})")
            raise _no_column(raw, role, f"(name it with {flag(role)}{_other_way(raw, role)})")
    if len({found[role] for role in shape.required}) < len(shape.required):
        raise InputError(f"{raw.name}: {' and '.join(map(flag, shape.required))} name the same column.")
    return {role: found[role] for role in shape.roles if role in found}


def _other_way(raw: RawTable, role: str) -> str:
    if raw.sample is None:
        return "; a pandas index counts once it has a name" * (role == "id" and raw.name.endswith(" table"))
    if raw.headings[:1] == [""]:  # how pandas and R write an index
        return f"; {flag(role)} 1 is the column with no heading"
    return ", or pass --no-header if the first row is data" * raw.has_header


def has_column(headings: Sequence[str], name: str) -> bool:
    return folded(name) in map(folded, headings) or _numbered(headings, name) is not None


def _numbered(headings: Sequence[str], name: str) -> int | None:
    return int(name) - 1 if re.fullmatch(r"[1-9][0-9]{0,5}", name) and int(name) <= len(headings) else None


def find_extra(raw: RawTable, names: Sequence[str], roles: dict[str, int], as_attributes: bool) -> dict[str, int]:
    """The position of each further column, under the name that it has in a batch."""
    found = {}
    for name in names:
        if (position := _position(raw, str(name))) is None:
            raise _no_column(raw, name, "(--attributes)" * as_attributes)
        for role in ("label", "label_time", "id") if as_attributes else ("label", "label_time"):
            if position == roles.get(role):
                raise telltale(name, role)
        found[EXTRA + name] = position
    return found


def telltale(name: str, role: str) -> InputError:
    return InputError(f"{name!r} is the {role} column; using it here would give the answer away.")


def _position(raw: RawTable, name: str) -> int | None:
    if raw.headings.count(name) == 1:
        return raw.headings.index(name)
    key = folded(name)
    matches = [position for position, heading in enumerate(raw.headings) if folded(heading) == key]
    if len(matches) > 1:
        places = " and ".join(str(position + 1) for position in matches)
        raise InputError(f"{raw.name}: columns {places} are each called {name!r}. Rename all but one.")
    return matches[0] if matches else _numbered(raw.headings, name)


def _no_column(raw: RawTable, name: str, advice: str = "") -> InputError:
    problem = f"{raw.name} has no column {name!r} {advice}".rstrip()
    return InputError(f"{problem}. {hint(name, filter(None, raw.headings))}")


def _fill_by_position(raw: RawTable, shape: Shape, found: dict[str, int], named: dict[str, str]) -> None:
    free = [position for position in range(len(raw.headings)) if position not in found.values()]
    if raw.has_header:
        if shape is MEMBERSHIPS and "id" in found and "entity" not in found and len(free) == 1:
            found["entity"] = free[0]
            raw.notes.append(f"took {raw.headings[free[0]]!r} as the entity")
        return
    # LINQS lists the cited paper first, and ends each row of a paper's words with its class.
    suffixes = raw.name.lower().split(".")[1:]
    for role in reversed(shape.required) if "cites" in suffixes else shape.required:
        if role not in found and free:
            found[role] = free.pop(0)
    if shape is NODES and "label" not in found and free:
        if len(free) > 1 and "content" not in suffixes:
            raise InputError(f"{raw.name} has no header. Give the label's column by number, such as --label 2.")
        found["label"] = free.pop()
    if shape is LINKS and 2 in free and "weight" not in named and _third_is_weight(raw):
        found["weight"] = free.pop(free.index(2))
    roles = ", ".join(f"{position + 1} as {role}" for role, position in sorted(found.items(), key=lambda item: item[1]))
    raw.notes.append(f"no header: took column {roles}" + (f", and left {len(free)} unused" if free else ""))


def _third_is_weight(raw: RawTable) -> bool:
    third = [row[2] for row in raw.sample or [] if len(row) > 2]
    if set(third) <= {"{}"}:  # how NetworkX writes a link with no data
        return False
    if not re.match(r"[-+.0-9]", third[0]) or all(_DATE_LIKE.fullmatch(value) for value in third):
        raise InputError(
            f"{raw.name} has no header, and its third column ({shown(third[0])}, ...) may not be a weight. "
            "Say what it is with --weight 3, --time 3 or --kind 3."
        )
    return True
