"""Paths and features in words. A reason states a fact that can be checked against the tables."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from kinwise.graph.hashing import text_keys
from kinwise.graph.labels import Labels
from kinwise.learning.text import category_keys, words
from kinwise.relational.features import INDICATORS, Condition, Feature, Join, Path, Value, fan_outs
from kinwise.relational.reading import DAY, columns, is_date, parents_of
from kinwise.relational.summaries import COMPARISONS, Statistic
from kinwise.schema.database import Database, Table
from kinwise.tables.raw import counted

OWN_ATTRIBUTES = "own attributes"
EPOCH = datetime(1970, 1, 1)
USUAL_ROWS = 2_000  # the first rows are a random sample, and the usual value is their median
VERBS = {"mean": "averages", "sum": "totals", "min": "goes down to", "max": "goes up to", "std": "varies by"}
NOUNS = {"mean": "mean", "sum": "total", "min": "least", "max": "greatest", "std": "spread of the"}


def path_name(database: Database, path: Path) -> str:
    """Such as `claims → patients`. A key is named where the tables alone would leave it open."""
    starts = [database.target, *(join.table for join in path)]
    hops = (_hop(database, database.tables[start], join) for start, join in zip(starts, path, strict=False))
    return " → ".join(hops) or OWN_ATTRIBUTES


def _hop(database: Database, start: Table, join: Join) -> str:
    if join.to == "siblings":
        return f"{join.table} with the same {' and '.join(join.near)}"
    child, column = (start, join.near[0]) if join.to == "parent" else (database.tables[join.table], join.far[0])
    if join.to == "children" and join.near != (start.id,):
        return f"{join.table} whose {column} is the {join.near[0]}"
    rivals = sum(key.space == child.keys[column].space for key in child.ties.values())
    return join.table + f" as {column}" * (rivals > 1 or child is start is database.tables[join.table])


def value_name(value: Value) -> str:
    if value.kind == "days":
        return "number of days from {} to {}".format(*value.columns)
    return " per ".join(value.columns) or {"row": "number of rows", "label": "labels", "age": "age"}[value.kind]


@dataclass(frozen=True, eq=False)
class Reasons:
    database: Database
    labels: Labels
    classes: pl.Series

    def of(self, feature: Feature, nodes: np.ndarray) -> list[str]:
        """What this feature is for each of these rows, before any shrinkage."""
        feature = replace(feature, strength=0)
        if not feature.statistics:
            return self._single(feature, nodes)
        first = next(index for index, join in enumerate(feature.path) if join.to != "parent")
        lead, join, rest = feature.path[:first], feature.path[first], feature.path[first + 1 :]
        statistic, value = feature.statistics[0], feature.value
        counts = self._read(Feature((*lead, join), Value("row"), ("count",), where=feature.where), nodes)
        with_own = join.to == "siblings" and statistic in ("distinct", "min", "max", "std")
        only = self._only(feature.where, self._table((*lead, join)))
        rows = [among + only for among in self._rows(lead, join, nodes, counts + with_own, with_own)]
        if fan_outs(rest):
            facts = self._summary(feature, nodes, rows, self._quantity(lead, join, rest, feature))
        elif statistic in COMPARISONS:
            facts = self._comparison(feature, Feature((*lead, *rest), value), nodes, rows)
        elif value.kind in ("row", "key"):
            facts = self._count(feature, nodes, rows)
        elif self._is_share(value):
            facts = self._shares(feature, nodes, rows, counts, rest)
        else:
            facts = self._summary(feature, nodes, rows, self._subject(value, rest))
        absent = f"{_of(' or '.join(join.near), lead, 'its')} is missing"
        alone = f"it has no {'other ' * (join.to == 'siblings')}{self._noun(lead, join)}{_of('', lead, 'its', True)}"
        alone += only
        return [absent if np.isnan(n) else fact if n else alone for fact, n in zip(facts, counts, strict=True)]

    def _read(self, feature: Feature, nodes: np.ndarray) -> np.ndarray:
        return next(columns(self.database, [feature], nodes, self.labels))

    def _with_usual(self, feature: Feature, nodes: np.ndarray) -> tuple[np.ndarray, float]:
        values = self._read(feature, np.r_[nodes, : min(USUAL_ROWS, self.database.rows.size)])
        sample = values[len(nodes) :][~np.isnan(values[len(nodes) :])]
        return values[: len(nodes)], float(np.median(sample)) if len(sample) else np.nan

    def _table(self, path: Path) -> Table:
        return self.database.tables[path[-1].table] if path else self.database.rows

    def _noun(self, before: Path, join: Join) -> str:
        return _hop(self.database, self._table(before), join)

    def _cells(self, parents: Path, name: str, nodes: np.ndarray) -> pl.Series:
        """A column of the rows that these parents lead to, with null where there is none."""
        table, rows = self._table(parents), parents_of(self.database, parents, nodes)
        if key := table.keys.get(name):
            cells, rows = self.database.spaces[key.space], np.append(key.codes, -1)[rows]
        else:
            cells = table.attributes[name]
        return cells.gather(pl.Series(rows).replace(-1, None))

    def _rows(self, lead: Path, join: Join, nodes: np.ndarray, counts: np.ndarray, with_own: bool) -> list[str]:
        """The rows that the first join to several leads to, as a phrase that starts with `its` or `the`."""
        if join.to == "children":
            noun = self._noun(lead, join) + _of("", lead, "its", True)
            return [f"{'the' if lead else 'its'} {_counted(count, noun)}" for count in counts]
        named = ([f"{name} {cell}" for cell in self._cells(lead, name, nodes)] for name in join.near)
        return [
            f"the {_counted(count, join.table, not with_own)} with {' and '.join(shared)}"
            for count, *shared in zip(counts, *named, strict=True)
        ]

    def _only(self, where: Condition | None, table: Table) -> str:
        if where is None:
            return ""
        if where.value.kind in INDICATORS:
            return f" with {self._condition(where.value, table, ())}"
        is_time = where.value.kind == "age" or is_date(self.database, table, value_name(where.value))
        cut = self._text(table, where.value, where.cut) if is_time else f"{where.cut:,.10g}"
        return f" with {value_name(where.value)} {'above' if where.above else 'at most'} {cut}"

    def title(self, feature: Feature) -> str:
        """A name for the feature's column."""
        value = feature.value
        what = self._condition(value, self._table(feature.path), ()) if self._is_share(value) else value_name(value)
        statistics = feature.statistics[: -1 if value.kind == "row" else None]
        title = " ".join([*statistics, *["log"] * (value.kind == "log"), what])
        return f"{path_name(self.database, feature.path)}: {title}"

    def _single(self, feature: Feature, nodes: np.ndarray) -> list[str]:
        """A value of the row itself, or of a parent."""
        value, path = feature.value, feature.path
        subject = _of("label" if value.kind == "label" else value_name(value), path, "its")
        if value.kind in ("category", "missing"):
            if (cells := self._cells(path, value.columns[0], nodes)).dtype.is_float():
                return self._single(Feature(path, Value("number", value.columns)), nodes)
            return [f"{subject} is {cell or 'missing'}" for cell in cells]
        values = self._read(feature, nodes)
        if value.kind == "word":
            word = self._level(self._table(path), value)
            return [f"{subject} {'contains' if x > 0 else 'lacks'} {word}" for x in values]
        if self._is_share(value):
            name = self.classes[value.level]
            return [f"{subject} is {'unknown' if x != x else name if x else f'not {name}'}" for x in values]
        none = "missing or not above 0" if value.kind == "log" else "missing"
        return [f"{subject} is {self._text(self._table(path), value, x) if x == x else none}" for x in values]

    def _count(self, feature: Feature, nodes: np.ndarray, rows: list[str]) -> list[str]:
        values, usual = self._with_usual(feature, nodes)
        if feature.value.kind == "key":
            name = value_name(feature.value)
            facts = [
                f"among {among}, {name} has {counted(int(x), 'value')}"
                for among, x in zip(rows, np.nan_to_num(values), strict=True)
            ]
        else:
            facts = [f"it {'has' if among.startswith('its') else 'is tied to'} {among[4:]}" for among in rows]
        return [f"{fact}, against a usual {_number(usual)}" for fact in facts]

    def _comparison(self, feature: Feature, own: Feature, nodes: np.ndarray, rows: list[str]) -> list[str]:
        medians = self._read(own, nodes) - self._read(replace(feature, statistics=("deviation",)), nodes)
        texts = [None if np.isnan(x) else self._text(self._table(own.path), own.value, x) for x in medians]
        return [
            f"{fact}, against a median of {median} among {among}" if median else fact
            for fact, median, among in zip(self._single(own, nodes), texts, rows, strict=True)
        ]

    def _shares(self, feature: Feature, nodes: np.ndarray, rows: list[str], sizes: np.ndarray, rest: Path) -> list[str]:
        value = feature.value
        hits, counts = (self._read(replace(feature, statistics=(s,)), nodes) for s in ("sum", "count"))
        what = self._condition(value, self._table(feature.path), rest)
        known = "labelled" if value.kind == "label" else "filled in"
        overall = f"{100 * value.centre:.2g}%" if value.centre < 0.1 else f"{value.centre:.0%}"

        def fact(among: str, size: float, hit: float, count: float) -> str:
            if not count:
                return f"among {among}, {self._subject(value, rest)} is never known"
            part = _number(hit) + f" of the {_number(count)} {known}" * bool(count < size)
            return f"among {among}, {part} {'has' if hit == 1 else 'have'} {what}, against {overall} overall"

        return list(map(fact, rows, sizes, hits, counts))

    def _summary(self, feature: Feature, nodes: np.ndarray, rows: list[str], subject: str) -> list[str]:
        values, usual = self._with_usual(feature, nodes)
        statistic, value = feature.statistics[0], feature.value
        verb = "is known this many times:" if statistic == "count" else VERBS[statistic]
        if value.kind == "log" and not {*COMPARISONS} & {*feature.statistics}:
            verb = {"mean": "has a geometric mean of", "std": "varies by a factor of"}.get(statistic, verb)
        texts = [self._text(self._table(feature.path), value, x, feature.statistics) for x in (*values, usual)]
        return [
            f"over {among}, {subject} " + (f"{verb} {text}, against a usual {texts[-1]}" if x == x else "is undefined")
            for among, x, text in zip(rows, values, texts, strict=False)
        ]

    def _quantity(self, lead: Path, join: Join, rest: Path, feature: Feature) -> str:
        """What the joins beyond `join` give for each of the rows that it leads to."""
        at = next(index for index, further in enumerate(rest) if further.to != "parent")
        before, further, beyond = (*lead, join, *rest[:at]), rest[at], rest[at + 1 :]
        rows = "other " * (further.to == "siblings") + self._noun(before, further) + _of("", rest[:at], "the", True)
        statistic, value = feature.statistics[-1 - fan_outs(beyond)], feature.value
        if fan_outs(beyond):
            return f"the {NOUNS[statistic]}, over the {rows}, of {self._quantity(before, further, beyond, feature)}"
        if value.kind in ("row", "key"):
            return f"the number of {f'different {value_name(value)} among the ' * (value.kind == 'key')}{rows}"
        if statistic in COMPARISONS:
            return f"the {statistic} of {value_name(value)} among the {rows}"
        if self._is_share(value):
            return f"the share of {rows} that have {self._condition(value, self._table(feature.path), beyond)}"
        return f"the {NOUNS[statistic]} {self._subject(value, beyond).removeprefix('the ')} of the {rows}"

    def _subject(self, value: Value, parents: Path) -> str:
        return _of("label" if value.kind == "label" else value_name(value), parents, "the")

    def _condition(self, value: Value, table: Table, parents: Path) -> str:
        """What a row has where an indicator is 1."""
        if value.kind == "label":
            return f"the label {self.classes[value.level]}{_of('', parents, 'the', True).replace(' of ', ' on ', 1)}"
        name, where = value.columns[0], _of("", parents, "the", True).replace(" of ", " on ", 1)
        if value.kind == "missing":
            return f"an empty {name}{where}"
        level = self._level(table, value)
        return (f"{level} in {name}" if value.kind == "word" else f"{name} {level}") + where

    def _level(self, table: Table, value: Value) -> str:
        """A model holds only the hash of a category or a word, so its text comes from the table at hand."""
        cells = table.attributes[value.columns[0]].drop_nulls().unique()
        texts = words(cells)["word"].unique() if value.kind == "word" else cells
        found = texts.filter((text_keys if value.kind == "word" else category_keys)(texts) == np.uint64(value.level))
        return "(one that these tables lack)" if found.is_empty() else f'"{found[0]}"'

    def _is_share(self, value: Value) -> bool:
        return value.kind in INDICATORS or (value.kind == "label" and self.labels.type != "number")

    def _text(self, table: Table, value: Value, x: float, statistics: tuple[Statistic, ...] = ()) -> str:
        if {*statistics} & {"count", "distinct", *COMPARISONS} or x != x:
            return _number(x)
        if value.kind == "number" and is_date(self.database, table, value.columns[0]):
            is_span = {*statistics} & {"std", "sum"}
            return f"{_number(x / DAY)} days" if is_span else (EPOCH + timedelta(seconds=x)).date().isoformat()
        if value.kind == "age" and not self.database.in_steps:
            return f"{_number(x / DAY)} days"
        if self._is_share(value):
            return f"{x:.0%}"
        return _number(np.exp(min(x, 700)) if value.kind == "log" else x)


def _of(name: str, parents: Path, article: str, bare: bool = False) -> str:
    """`its country`, or `the country of the bank of its payer`. If `bare`, only what follows the name."""
    nouns = [re.sub(r"(?i)(?<=.)_id$", "", join.near[0]) for join in parents]
    owners = "".join(f" of {'the' if index else article} {noun}" for index, noun in reversed(list(enumerate(nouns))))
    return owners if bare else f"{'the' if parents else article} {name}{owners}"


def _counted(count: float, rows: str, other: bool = False) -> str:
    """Tables are mostly named in the plural."""
    return f"{_number(count)} {'other ' * other}{'row of ' * bool(count == 1)}{rows}".replace("row of rows", "row")


def _number(x: float) -> str:
    return f"{x:,.0f}" if 999.5 <= abs(x) < 1e15 else f"{x:.3g}"
