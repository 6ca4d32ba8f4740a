"""A first schema for a database or a folder of tables, from declared keys, names and values."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.errors import InputError, hint
from kinwise.graph.label_delay import DAY, parse_delay
from kinwise.schema.leakage import TELLING_WORDS, Labelled
from kinwise.schema.profiling import ID_WORDS, ROLE_WORDS, TIME_WORDS, Column, Sample, words_of
from kinwise.schema.sections import toml_key, toml_value
from kinwise.schema.sql import DeclaredKey, Postgres, is_database, open_sql, server_at
from kinwise.tables import Columns, ReadOptions
from kinwise.tables.labels import check_labels
from kinwise.tables.parquet import is_parquet
from kinwise.tables.read import open_table
from kinwise.tables.roles import NODES, folded
from kinwise.tables.streams import format_suffix, reading

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")
# Dates that are not when a row came to be.
OTHER_DATES = {"birth", "dob", "born", "birthday", "updated", "modified", "last", "end", "expiry", "expires", "due"}
MOST_CATEGORIES = 50  # a column with more values, which repeat, is taken for an id
# The share of a column's distinct values that a parent must hold, where the column's name points to it and where not.
LEAST_FOUND_IF_NAMED, LEAST_FOUND = 0.5, 0.9


class Draft(NamedTuple):
    text: str
    notes: list[str]  # what the user should decide or check


@dataclass(eq=False)
class Plan:
    """What is proposed for one table."""

    sample: Sample
    place: dict[str, str]  # the keys that say where it is
    id: Column | None = None
    time: Column | None = None
    refers: dict[str, "Plan"] = field(default_factory=dict)
    shared: list[str] = field(default_factory=list)
    attributes: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # the reason, by column
    leaks: list[str] = field(default_factory=list)
    doubt: str | None = None  # why it has no time, although it seems dated
    dropped: str | None = None  # why the whole table is left out

    @property
    def name(self) -> str:
        return self.sample.name

    def leak(self, column: Column, reason: str) -> None:
        self.left_out[column.name] = f"seems to give the label away: {reason}"
        self.leaks.append(column.name)


def draft_schema(source: str, label: str, folder: Path, options: ReadOptions, label_delay: str | None = None) -> Draft:
    """`label` is TABLE.COLUMN. Paths in the draft start from `folder`."""
    if label_delay is not None:
        parse_delay(label_delay)
    plans, declared, notes = _open(source, folder, options, label)
    target, label_column = _find_label(plans, label)
    _choose_ids(plans, declared, target, label_column)
    _choose_foreign_keys(plans, declared, target, label_column)
    labels, label_type = _labels(label_column, options)
    judge = _Judge(plans, target, label_column, Labelled(labels, label_type == "number"))
    for plan in plans.values():
        _choose_time(plan, judge)
    judge.drop_telling_ties()
    _drop_unconnected(plans, target)
    for plan in (plan for plan in plans.values() if not plan.dropped):
        _choose_columns(plan, judge)

    own = {"label": label_column.name, "label_type": label_type, "label_delay": label_delay if target.time else None}
    spelling = {key: value for key, value in vars(options).items() if value is not None and key != "label_type"}
    referred = {parent for plan in plans.values() if not plan.dropped for parent in plan.refers.values()}
    sections = [
        _section(plan, (own if plan is target else {}) | spelling, plan is target or plan in referred)
        for plan in sorted(plans.values(), key=lambda plan: (plan is not target, bool(plan.dropped), plan.name))
    ]
    if target.time is not None:
        sections[0] += _timing_advice(target, label_delay, notes)
    for plan in plans.values():
        notes += [f"The table {plan.name} is drafted as undated: {plan.doubt}."] * bool(plan.doubt and not plan.dropped)
        notes += [f"Left out the table {plan.name}: {plan.dropped}."] * bool(plan.dropped)
        notes += [f"Left out {plan.name}.{name}, which {plan.left_out[name]}." for name in plan.leaks]
    return Draft("\n\n".join("\n".join(lines) for lines in sections) + "\n", notes)


def _open(
    source: str, folder: Path, options: ReadOptions, label: str
) -> tuple[dict[str, Plan], list[DeclaredKey], list[str]]:
    plans, notes, declared = {}, [], []
    if is_database(source) or "://" in source or "password=" in source:
        server = server_at(source, Path())
        address = server.name if isinstance(server, Postgres) else _relative(Path(source).expanduser(), folder)
        if isinstance(server, Postgres) and server.name != server.address:
            notes.append("The draft holds no password. Give it in PGPASSWORD or in ~/.pgpass.")
        declared, places = server.declared_keys(), {name: {"database": address} for name in server.tables()}
    else:
        files = _files(Path(source).expanduser())
        places = {name: {"file": _relative(path, folder)} for name, path in files.items()}
    for name, place in places.items():
        try:
            table = open_sql(server, name) if "database" in place else files[name]
            raw, spelling = open_table(table, NODES, Columns(), replace(options, header=True))
            plans[name] = Plan(Sample(name, raw, spelling), place)
        except InputError as error:
            if len(places) == 1 or label.casefold().startswith(f"{name.casefold()}."):
                raise
            notes.append(f"Left out the table {name}. {error}")
    return plans, declared, notes


def _files(path: Path) -> dict[str, Path]:
    with reading(path):
        paths = sorted(path.iterdir()) if path.is_dir() else [path] * bool(path.stat())
    files: dict[str, Path] = {}
    for file in paths:
        is_table = any(file.glob("**/*.parquet")) if file.is_dir() else is_parquet(file)
        if not file.name.startswith((".", "_", "~$")) and (is_table or format_suffix(file) in TABLE_SUFFIXES):
            if (name := file.name.split(".")[0]) in files:
                raise InputError(f"{path} has both {files[name].name} and {file.name}. Keep one.")
            files[name] = file
    if not files:
        raise InputError(f"{path} is no SQLite or DuckDB database, and holds no CSV, Parquet or xlsx table.")
    return files


def _relative(path: Path, folder: Path) -> str:
    """Absolute where the two lie far apart, so that the schema can be moved."""
    relative = Path(os.path.relpath(path.resolve(), folder.resolve()))
    return (path.resolve() if relative.parts[:2] == ("..", "..") else relative).as_posix()


def _find_label(plans: dict[str, Plan], label: str) -> tuple[Plan, Column]:
    columns = {f"{name}.{column.name}": (plan, column) for name, plan in plans.items() for column in plan.sample}
    found = [columns[label]] if label in columns else []
    found = found or [pair for name, pair in columns.items() if folded(label) in (folded(name), folded(pair[1].name))]
    if len(found) != 1:
        raise InputError(f"--label takes TABLE.COLUMN, and {label!r} names no one column. {hint(label, columns)}")
    return found[0]


def _labels(column: Column, options: ReadOptions) -> tuple[pl.Series, str | None]:
    try:
        return check_labels(column.cells(), options, [], column.name), options.label_type
    except InputError as error:
        if options.label_type is None and "--label-type number" in str(error):
            return _labels(column, replace(options, label_type="number"))
        raise


def _names_of(table: str) -> set[str]:
    """`categories` may be called a category in a column's name."""
    name = "".join(words_of(table.rpartition(".")[2]))
    return {name, name.removesuffix("s"), name.removesuffix("es"), name.removesuffix("ies") + "y"}


def _stem(column: Column) -> str:
    return "".join(word for word in words_of(column.name) if word not in ID_WORDS)


def _choose_ids(plans: dict[str, Plan], declared: list[DeclaredKey], target: Plan, label: Column) -> None:
    for name, plan in plans.items():
        # What others are declared to refer to comes before the primary key.
        keys = [key.parent_column for key in declared if key.parent == name]
        keys += [key.column for key in declared if key.table == name and key.parent is None]
        columns = [column for column in plan.sample if column is not label]
        ranked = [column for key in keys for column in columns if column.name.casefold() == str(key).casefold()]
        ranked += [column for column in columns if _stem(column) in {"", *_names_of(name)} and column.words]
        ranked += [column for column in columns if column.position == 0 or folded(column.name).endswith("id")]
        ranked += columns if plan is target else []
        plan.id = next((column for column in ranked if _could_be_ids(column) and column.is_unique), None)
    if not target.sample.size:
        raise InputError(f"The table {target.name} has no rows.")
    if target.id is None:
        raise InputError(f"The table {target.name} needs an id, but none of its columns differs in every row. Add one.")


def _choose_foreign_keys(plans: dict[str, Plan], declared: list[DeclaredKey], target: Plan, label: Column) -> None:
    for key in declared:
        plan, parent = plans.get(key.table), plans.get(key.parent or "")
        if (
            plan
            and parent
            and parent.id
            and str(key.parent_column or parent.id.name).casefold() == parent.id.name.casefold()
        ):
            column = plan.sample.columns.get(key.column)
            if column is not None and column is not label and column.ids is not None:
                plan.refers[key.column] = parent
    for plan in plans.values():
        for column in plan.sample:
            if (
                column.name not in plan.refers
                and column is not label
                and column.ids is not None
                and column.times is None
            ):
                fits = [(_fit(column, plan, parent), parent is target, parent.name) for parent in plans.values()]
                if (best := max(fits))[0] > 0:
                    plan.refers[column.name] = plans[best[2]]


def _fit(column: Column, plan: Plan, parent: Plan) -> float:
    """How well a column fits as a foreign key to `parent`: 0 for not at all."""
    if parent.id is None or parent.id is column or column.ids is None:
        return 0
    values, stem = column.ids.drop_nulls().unique(), _stem(column)
    by_table = any(stem.endswith(name) for name in _names_of(parent.name))
    by_id = bool(_stem(parent.id)) and folded(column.name).endswith(folded(parent.id.name))
    are_numbers = values.str.contains(r"^-?\d+$").all()
    if values.is_empty() or (column is plan.id and (not (by_table or by_id) or stem in _names_of(plan.name))):
        return 0
    if not (by_table or by_id) and (len(values) < 5 or (are_numbers and not column.is_named_like_an_id)):
        return 0
    found = float(values.is_in(parent.id.all_ids.implode()).to_numpy().mean())
    if by_table or by_id:
        return (found >= LEAST_FOUND_IF_NAMED) * (2 * by_table + by_id + found)
    if are_numbers:
        # Any small counter lies among a table's numbers. A payer's reach their top; a bare `drug_id` must meet most.
        ours, theirs = (ids.cast(pl.Float64, strict=False).to_numpy() for ids in (values, parent.id.all_ids))
        reach, met = float(np.mean(theirs <= np.nanmax(ours))), found * len(ours) / max(len(theirs), 1)
        is_key = reach > 0.5 if column.words & ROLE_WORDS else met >= LEAST_FOUND and parent is not plan
        return (is_key and found >= LEAST_FOUND) * reach * found
    return (found >= LEAST_FOUND) * found


class _Judge:
    """Brings a column's values to the rows of the target's sample, to see whether it gives their labels away."""

    def __init__(self, plans: dict[str, Plan], target: Plan, label: Column, labelled: Labelled) -> None:
        self.plans, self.target, self.label, self._labelled = plans, target, label, labelled
        self._telling = TELLING_WORDS | {word for word in label.words if len(word) > 3} - {"flag", "type", "class"}

    def reason(self, plan: Plan, column: Column, values: pl.Series, only_presence: bool = False) -> str | None:
        is_named = bool(column.words & self._telling)
        reasons = (self._labelled.gives_away(seen, is_named, only_presence) for seen in self._on_target(plan, values))
        return next(filter(None, reasons), None)

    def drop_telling_ties(self) -> None:
        """A table of chargebacks, or a key to a case file, tells by being there at all."""
        target = self.target
        assert target.id is not None and target.id.ids is not None
        for name in list(target.refers):
            column = target.sample.columns[name]
            if column.ids is not None and (reason := self.reason(target, column, column.ids, only_presence=True)):
                del target.refers[name]
                target.leak(column, reason)
        for plan in (plan for plan in self.plans.values() if self._is_unguarded_child(plan)):
            for name in (name for name, parent in plan.refers.items() if parent is target):
                has_rows = target.id.ids.is_in(plan.sample.columns[name].all_ids.drop_nulls().implode())
                is_named = bool({*words_of(plan.name), *_names_of(plan.name)} & self._telling)
                if self._labelled.gives_away(has_rows, is_named):
                    plan.dropped = "it seems to give the label away, by which rows it refers to"

    def _is_unguarded_child(self, plan: Plan) -> bool:
        """Where both tables are dated, no row sees a later one."""
        return plan is not self.target and not (plan.time and self.target.time)

    def _on_target(self, plan: Plan, values: pl.Series) -> list[pl.Series]:
        target = self.target
        if plan is target:
            return [values]
        joins: list[tuple[Any, Any]] = [
            (target.sample.columns[name], plan.id) for name, parent in target.refers.items() if parent is plan
        ]
        if self._is_unguarded_child(plan):
            joins += [
                (target.id, plan.sample.columns[name]) for name, parent in plan.refers.items() if parent is target
            ]
        # Of several children, the one with the rarest category or the largest number speaks.
        rank = pl.col("value") if values.dtype.is_float() else -pl.len().over("value").cast(pl.Int64)
        seen = []
        for ours, theirs in joins:
            held = pl.DataFrame({"id": theirs.ids, "value": values}).drop_nulls().sort(rank).unique("id", keep="last")
            seen.append(pl.DataFrame({"id": ours.ids}).join(held, "id", "left", maintain_order="left")["value"])
        return seen


def _choose_time(plan: Plan, judge: _Judge) -> None:
    """The earliest of the dates that every row has, since the others follow from it."""
    dates = [
        (not column.words & TIME_WORDS, column.times.median(), column.position, column)
        for column in plan.sample
        if column is not judge.label and column.times is not None and column.name not in plan.refers
        if not column.words & OTHER_DATES and column.is_always_dated
    ]
    plan.time = min(dates)[-1] if dates else None
    for column in () if dates else plan.sample:
        is_named = set() < column.words <= TIME_WORDS or (column.words & TIME_WORDS and column.times is not None)
        if is_named and not column.words & OTHER_DATES and column.values.count() > 0.9 * len(column.values):
            plan.doubt = f"{toml_value(column.name)} may be its time, but does not hold a date in every row"


def _drop_unconnected(plans: dict[str, Plan], target: Plan) -> None:
    reached = [target]
    for plan in reached:
        near = [other for other in plans.values() if other in plan.refers.values() or plan in other.refers.values()]
        reached += [other for other in near if other not in reached and not other.dropped]
    for plan in plans.values():
        plan.dropped = plan.dropped or (None if plan in reached else f"no key ties it to {target.name}")
    for plan in reached:
        plan.refers = {name: parent for name, parent in plan.refers.items() if parent in reached}


def _choose_columns(plan: Plan, judge: _Judge) -> None:
    for column in plan.sample:
        if column in (plan.id, plan.time, judge.label) or column.name in plan.refers or column.name in plan.left_out:
            continue
        is_shared = _is_shared(column)
        values = column.ids if is_shared else column.attribute
        if not isinstance(values, pl.Series):
            plan.left_out[column.name] = f"cannot be read: {values}"
        elif values.n_unique() < 2:
            plan.left_out[column.name] = "is the same in every row"
        elif reason := judge.reason(plan, column, values, only_presence=is_shared):
            plan.leak(column, reason)
        elif _is_later(column, plan.time or (judge.target.time if column.words & {"last", "updated"} else None)):
            plan.leak(column, "it is dated after its row")
        elif is_shared:
            plan.shared.append(column.name)
        elif _tells_rows_apart(column):
            plan.left_out[column.name] = "is different in every row"
        else:
            plan.attributes.append(column.name)


def _is_later(column: Column, time: Column | None) -> bool:
    if time is None or time.times is None or column.times is None or column.words & {"expiry", "expires", "due"}:
        return False
    return column.table is not time.table or (column.times > time.times).sum() > 0.01 * column.times.count()


def _is_shared(column: Column) -> bool:
    if column.ids is None or column.is_prose or not _could_be_ids(column):
        return False
    filled = column.ids.drop_nulls()
    distinct = filled.n_unique()
    if distinct == len(filled):
        return False
    if column.is_named_like_an_id:
        return distinct > 5 if column.words & ID_WORDS else distinct > MOST_CATEGORIES / 5
    if (numbers := filled.cast(pl.Int64, strict=False)).null_count() == len(filled):
        return distinct > MOST_CATEGORIES
    # Long whole numbers that repeat, and are not round as prices are, are codes.
    are_long = not numbers.has_nulls() and numbers.ge(10_000).sum() > 0.75 * len(numbers)
    return are_long and 5 < distinct < len(numbers) / 3 and (numbers % 10 == 0).sum() < 0.5 * len(numbers)


def _could_be_ids(column: Column) -> bool:
    """Neither dates nor fractions."""
    values = column.attribute
    is_fraction = isinstance(values, pl.Series) and values.dtype.is_float() and (values != values.floor()).any()
    return column.times is None and not is_fraction


def _tells_rows_apart(column: Column) -> bool:
    """A name or a second id, from which nothing can be learned."""
    if column.ids is None or column.is_prose or column.times is not None or column.ids.count() < 20:
        return False
    is_text = isinstance(column.attribute, pl.Series) and column.attribute.dtype == pl.String
    return column.ids.drop_nulls().is_unique().all() and (is_text or column.is_named_like_an_id)


def _section(plan: Plan, more: dict[str, Any], needs_id: bool) -> list[str]:
    entry: dict[str, Any] = plan.place | {
        "id": plan.id.name if plan.id and needs_id else None,
        "time": plan.time and plan.time.name,
    }
    entry |= more | {"refers": {name: parent.name for name, parent in plan.refers.items()}}
    entry |= {"shared": plan.shared, "attributes": plan.attributes}
    lines = [f"[{toml_key(plan.name)}]", *(f"{key} = {toml_value(value)}" for key, value in entry.items() if value)]
    if plan.dropped:
        return [_comment(line) for line in (f"Left out: {plan.dropped}.", *lines)]
    lines += [_comment(f"Undated: {plan.doubt}. If it is, mend those rows and name it as time.")] * bool(plan.doubt)
    return lines + [_comment(f"Left out: {toml_value(name)} {reason}") for name, reason in plan.left_out.items()]


def _timing_advice(target: Plan, label_delay: str | None, notes: list[str]) -> list[str]:
    assert target.time is not None and target.time.times is not None
    lines, delay = [], "60d"
    for column in (target.sample.columns[name] for name in target.leaks):
        if column.times is not None and (lags := (column.times - target.time.times).drop_nulls()).gt(-DAY).all():
            lines.append(_comment(f"label_time = {toml_value(column.name)}  # if this is when the label became known"))
            delay = f"{np.ceil(np.quantile(lags.to_numpy(), 0.99) / DAY):.0f}d" if len(lines) == 1 else delay
    if label_delay is None:
        lines.append(f'# label_delay = "{delay}"  # REQUIRED: how long after its row a label is settled; 0 if at once')
        notes.append(
            f"The table {target.name} is dated, so it needs a label_delay: how long after a row is its label settled? "
            f"Set it in the draft, or pass --label-delay, such as {delay}."
        )
    return lines


def _comment(text: str) -> str:
    return "# " + "".join(letter if letter.isprintable() else " " for letter in text)
