"""Which column of a user's table plays which role."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from operator import itemgetter

from kinwise.errors import InputError, hint
from kinwise.limits import MOST_KINDS
from kinwise.tables.options import Columns, flag
from kinwise.tables.raw import EXTRA, RawTable, shown


@dataclass(frozen=True)
class Shape:
    """The roles in one kind of table. Without a header, the first two stand in the first two columns."""

    noun: str = field(compare=False)
    required: tuple[str, ...]
    optional: tuple[str, ...]

    @property
    def roles(self) -> tuple[str, ...]:
        return self.required + self.optional


NODES = Shape("nodes", ("id",), ("label", "time", "label_time"))
LINKS = Shape("links", ("source", "target"), ("weight", "kind", "time"))
MEMBERSHIPS = Shape("memberships", ("id", "entity"), ("kind", "time"))

# A name given for one of these need only be found in one of the tables, and `NO_COLUMN` leaves the role out.
SHARED_ROLES = ("weight", "kind", "time")
NO_COLUMN = "none"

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


def shared_names(columns: Columns) -> dict[str, str]:
    return {role: str(name) for role in SHARED_ROLES if (name := getattr(columns, role)) not in (None, NO_COLUMN)}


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
        # One table may call its dates `year` and another `time`. Undated rows would pass every cut-off date.
        if role not in found and named.get(role) != NO_COLUMN:
            positions = (_position(raw, name) for name in (role, *_OTHER_NAMES.get(role, ())))
            if free := [position for position in positions if position is not None and position not in found.values()]:
                found[role] = free[0]
    free = [position for position in range(len(raw.headings)) if position not in found.values()]
    if not raw.has_header or is_numbered(raw.headings):
        _fill_by_position(raw, shape, found, named, free)
    elif shape == MEMBERSHIPS and "id" in found and "entity" not in found and len(free) == 1:
        found["entity"] = free[0]
        raw.notes.append(f"took {raw.headings[free[0]]!r} as the entity")
    for role in shape.required:
        if role not in found:
            if shape != LINKS and all(has_column(raw.headings, name) for name in LINKS.required):
                raise _no_column(raw, role, f"(if it holds links, give it as --links; or else pass {flag(role)})")
            if shape == LINKS and all(has_column(raw.headings, name) for name in ("id", "label")):
                raise _no_column(raw, role, "(nodes come first; if a table holds links, give it as --links)")
            raise _no_column(raw, role, f"(name it with {flag(role)}{_other_way(raw, role, bool(found))})")
    if len({found[role] for role in shape.required}) < len(shape.required):
        raise InputError(f"{raw.name}: {' and '.join(map(flag, shape.required))} name the same column.")
    return {role: found[role] for role in shape.roles if role in found}


def _other_way(raw: RawTable, role: str, has_others: bool) -> str:
    if raw.sample is None:
        if role != "id":
            return "; an adjacency matrix goes to Network.from_scipy" * (len(raw.headings) > 4)
        return "; a pandas index counts once it has a name" * raw.name.endswith(" table")
    if raw.headings[:1] == [""]:  # how pandas and R write an index, which may hold ids or only count the rows
        counts = len(raw.headings) > 2 and [row[0] for row in raw.sample[:2]] in (["0", "1"], ["1", "2"])
        return f"; {flag(role)} 1 is the column with no heading" * (not counts)
    return ", or pass --no-header if the first row is data" * (raw.has_header and not has_others)


def has_column(headings: Sequence[str], name: str) -> bool:
    return folded(name) in map(folded, headings) or _numbered(headings, name) is not None


def _numbered(headings: Sequence[str], name: str) -> int | None:
    return int(name) - 1 if re.fullmatch(r"[1-9][0-9]{0,5}", name) and int(name) <= len(headings) else None


def find_extra(
    raw: RawTable, names: Sequence[str], roles: dict[str, int], as_attributes: bool, advice: str = ""
) -> dict[str, int]:
    """The position of each further column, under the name that it has in a batch."""
    found = {}
    for name in names:
        if (position := _position(raw, str(name))) is None:
            raise _no_column(raw, name, "(--attributes)" if as_attributes else advice)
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


def is_numbered(headings: Sequence[str]) -> bool:
    """Whether these are the headings that pandas gives columns without names, perhaps after that of an index."""
    names = list(headings[not headings[0] :]) if len(headings) > 1 else []
    return bool(names) and names == [str(number) for number in range(len(names))]


def _fill_by_position(
    raw: RawTable, shape: Shape, found: dict[str, int], named: dict[str, str], free: list[int]
) -> None:
    cells = defaultdict(list, enumerate([*filter(None, column)] for column in zip_longest(*raw.sample or ())))
    declined = NO_COLUMN in named.values()
    is_told = bool(found) or declined
    if len(free) > 2 and not raw.headings[free[0]] and all(map(str.isdigit, cells[0])):
        del free[0]  # pandas' index
    if shape == LINKS and not is_told and len(free) > 2 and _is_triples(*(cells[at] for at in free[:3])):
        raise _unnamed_columns(raw, shape, free, dict(zip(("source", "kind", "target"), free, strict=False)))
    # LINQS lists the cited paper first, and ends each row of a paper's words with its class.
    suffixes = raw.name.lower().split(".")[1:]
    for role in reversed(shape.required) if "cites" in suffixes else shape.required:
        if role not in found and free:
            found[role] = free.pop(0)
    if shape == NODES and "label" not in found and free:
        if len(free) > 1 and "content" not in suffixes:
            example = raw.headings[free[0]]
            raise InputError(f"{raw.name} has no header. Give the label's column by number, such as --label {example}.")
        found["label"] = free.pop()
    # NetworkX writes {} for a link with no data.
    guesses = {at: _likely_role(cells[at]) for at in free if raw.sample is None or set(cells[at]) - {"{}"}}
    third = 2 + (not raw.headings[0])
    weighs = shape == LINKS and "weight" not in named and guesses.get(third) == "weight"
    # If a column of times were left out, its rows would pass every cut-off date.
    is_dated = guesses.get(third) == "time" and not declined and "time" not in found
    if shape != NODES and (is_dated or (not is_told and len(guesses) > weighs)):
        likely = {role: at for at, role in guesses.items() if role in shape.roles}
        ends = [found[role] for role in shape.required]
        raise _unnamed_columns(raw, shape, ends, likely if len(likely) == len(guesses) else {})
    if weighs:
        found["weight"] = free.pop(free.index(third))
    roles = ", ".join(f"{raw.headings[at] or 1} as {role}" for role, at in sorted(found.items(), key=itemgetter(1)))
    raw.notes.append(f"no header: took column {roles}" + (f", and left {len(free)} unused" if free else ""))


def _is_triples(first: list[str], second: list[str], third: list[str]) -> bool:
    """Whether the rows are subject, relation and object, as in SIF and in knowledge graphs."""
    relations, objects = set(second), set(third)
    is_word = all(re.search(r"[^\W\d]", relation) for relation in relations) and relations.isdisjoint(first)
    are_ids = bool(objects & set(first)) or _likely_role(third) != "weight"
    return is_word and are_ids and 0 < len(relations) < min(len(objects), len(second) / 2)


def _likely_role(cells: list[str]) -> str:
    if cells and all(map(_DATE_LIKE.fullmatch, cells)):
        return "time"
    is_weight = cells and re.match(r"[+.0-9]", cells[0]) and not any(cell.startswith("-") for cell in cells)
    return "weight" if is_weight else "kind" if 0 < len(set(cells)) <= MOST_KINDS else ""


def _unnamed_columns(raw: RawTable, shape: Shape, ends: list[int], likely: dict[str, int]) -> InputError:
    guess, pair = (
        " ".join(f"{flag(role)} {raw.headings[at]}" for role, at in roles)
        for roles in (likely.items(), zip(shape.required, ends, strict=False))
    )
    pair += f" {flag(shape.optional[0])} {NO_COLUMN}"
    advice = f"Pass {guess} if that is right, or" if likely else "Name them by number, or pass"
    lists = " If each row is a node and its neighbours, end the file's name in .adjlist."
    other = " An adjacency matrix goes to Network.from_scipy." if raw.sample is None else lists
    other *= shape == LINKS and not likely
    example = "".join(f", as in {shown(row)}" for row in (raw.sample or [])[:1])
    return InputError(
        f"{raw.name} has no header to say what its columns are{example}. {advice} {pair} to use two alone.{other}"
    )
