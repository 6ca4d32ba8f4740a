"""The paths that a database offers, and the features that are worth trying along each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, islice, pairwise

import numpy as np

from kinwise.graph.hashing import mix
from kinwise.graph.labels import Labels
from kinwise.learning.text import is_text
from kinwise.relational.features import INDICATORS, Condition, Feature, Join, Path, Value, fan_outs
from kinwise.relational.reading import categories_of, codes_of, is_date, values_of, words_of
from kinwise.relational.summaries import COMPARISONS, Statistic
from kinwise.schema.database import Database, Table

MOST_PARENTS = 2  # in one path, which is what makes circular references end
# These limits bound the work, and were not tuned for accuracy.
MOST_CATEGORIES, MOST_WORDS, MOST_RATIOS, MOST_CONDITIONS, MOST_LABEL_COLUMNS = 24, 500, 3, 40, 8
FEWEST_ROWS = 5  # of a category or a word
SAMPLE_ROWS = 50_000
# These only say what is offered to the test on held-out labels, so they are loose.
POSITIVE_SHARE = 0.9  # of a column's values, for it to be compared by ratios
LEAST_CORRELATION = 0.3  # of two columns' logarithms, for their ratio to be tried
MOST_CENTRE_FOR_SUMS = 2.0  # in standard deviations
CUTS = (0.02, 0.1, 0.5, 0.9, 0.98)  # the quantiles at which conditions cut a number
STRENGTH, LABEL_STRENGTH = 1.0, 2.0  # not tuned: the trees also see the number of rows, and can correct them


class Synthesis:
    """Lists paths and features in an order that owes nothing to the order of tables, columns or rows."""

    def __init__(self, database: Database, labels: Labels) -> None:
        self.database, self.labels = database, labels
        tables = database.tables.values()
        self._keys = {table.name: _grouping_columns(table) for table in tables}
        self._values = {
            table.name: [self._fitted(table, value) for value in _values(database, table)] for table in tables
        }
        self._groups = cache(partial(_count_groups, database.rows))
        self._labels = [self._fitted(database.rows, Value("label", level=level)) for level in _label_columns(labels)]

    def _fitted(self, table: Table, value: Value) -> Value:
        rows = self.labels.known if value.kind == "label" else slice(SAMPLE_ROWS)
        x = values_of(self.database, table, value, self.labels, rows)
        x = x[~np.isnan(x)]
        return replace(value, centre=float(x.mean()), scale=float(x.std()) or 1.0) if len(x) else value

    def _end(self, path: Path) -> Table:
        return self.database.tables[path[-1].table] if path else self.database.rows

    def _joins(self, path: Path) -> Iterator[Join]:
        """The joins that go on from the end of a path. None goes back by the column that it came by."""
        table, came_by = self._end(path), path[-1].far if path else ()
        for column in self._keys[table.name]:
            if column not in came_by:
                yield Join((column,), table.name, (column,), "siblings")
        for column, key in sorted(table.keys.items()):
            if column in came_by:
                continue
            if column != table.id and (parent := self.database.tables.get(key.space)) and parent.id is not None:
                yield Join((column,), parent.name, (parent.id,), "parent")
            for name, far in sorted((other.name, far) for other, far, _ in self.database.keys_in(key.space)):
                if (name, far) != (table.name, column):
                    yield Join((column,), name, (far,), "children")

    def with_parents(self, path: Path) -> Iterator[Path]:
        """The path, and those that go on from it to parents only."""
        yield path
        for join in self._joins(path) if len(path) - fan_outs(path) < MOST_PARENTS else ():
            if join.to == "parent" and not (fan_outs(path) and join in path):
                yield from self.with_parents((*path, join))

    def longer(self, path: Path) -> Iterator[Path]:
        """The paths with one more join to several rows."""
        for join in () if self._is_coarse(path) else self._joins(path):
            if join.to != "parent":
                yield from [(*path, join)] if self._is_coarse((*path, join)) else self.with_parents((*path, join))

    def _is_coarse(self, path: Path) -> bool:
        """Whether it ends among the rows of one of a few categories, whose summary would only name the category."""
        if not path or len(names := path[-1].far) > 1 or names[0] in (table := self._end(path)).keys:
            return False
        return len(categories_of(table, names[0])[0]) <= MOST_CATEGORIES

    def narrower(self, path: Path) -> Iterator[Path]:
        """For a path to the siblings by some columns, those to the siblings that share one column more."""
        if len(path) == 1 and path[0].to == "siblings":
            table, shared = self.database.rows, path[0].near
            for column in self._keys[table.name]:
                names = tuple(sorted({*shared, column}))
                fewer = combinations(names, len(shared))  # a column that follows from the others splits no group
                if column not in shared and self._groups(names) > max(map(self._groups, fewer)):
                    yield (Join(names, table.name, names, "siblings"),)

    def features(self, path: Path) -> list[Feature]:
        table, depth = self._end(path), fan_outs(path)
        values = [value for value in self._values[table.name] if depth < 2 or value.kind != "word"]
        if path and table is self.database.rows:
            values += self._labels
        if path and path[-1].to != "parent":
            others = [column for column in self._keys[table.name] if column not in path[-1].far]
            values += [Value("row"), *(Value("key", (column,)) for column in others)]
        is_coarse = self._is_coarse(path)
        by_siblings = [join.to == "siblings" for join in path if join.to != "parent"]
        return [
            Feature(path, value, statistics, LABEL_STRENGTH if value.kind == "label" else STRENGTH)
            for value in values
            for statistics in (_statistics(value, by_siblings) if depth else [()])
            if depth or value.kind != "log" or len(value.columns) > 1  # trees see a number as they do its logarithm
            if not is_coarse or statistics[-1] == "z-score"
        ]

    def conditional(self, path: Path) -> list[Feature]:
        """For a path to child rows, or on to their parents: a few features of only the rows that meet a condition."""
        if fan_outs(path) != 1 or (join := next(join for join in path if join.to != "parent")).to != "children":
            return []
        plain = [
            feature
            for feature in self.features(path)
            if feature.value.kind in ("row", "label", "number") and feature.statistics[0] in ("count", "mean")
            if feature.reads_labels or path[-1] is join
        ]
        return [
            replace(feature, where=where)
            for where in islice(self._conditions(self.database.tables[join.table]), MOST_CONDITIONS)
            for feature in plain
            if feature.reads_labels or feature.value != where.value
            if not (feature.value.kind == "row" and where.value.kind == "category")  # that is the category's sum
        ]

    def _conditions(self, table: Table) -> Iterator[Condition]:
        for value in self._values[table.name]:
            if value.kind == "category" and value.centre >= CUTS[0]:
                yield Condition(value, 0.5, True)
            elif value.kind in ("number", "days", "age"):
                x = values_of(self.database, table, value, self.labels, slice(SAMPLE_ROWS))
                if len(x := x[~np.isnan(x)]):
                    cuts = {*np.quantile(x, CUTS, method="lower").tolist(), *[0.0] * bool(x.min() < 0)}
                    for cut in sorted(cut for cut in cuts if cut < x.max()):
                        # The smaller side says more. Near the middle, and at a change of sign, both are tried.
                        below = np.mean(x <= cut)
                        sides = (False, True) if cut == 0 or 0.25 < below < 0.75 else (bool(below > 0.5),)
                        yield from (Condition(value, cut, above) for above in sides)


def _statistics(value: Value, by_siblings: list[bool]) -> list[tuple[Statistic, ...]]:
    """What to take of a value at each join to several rows. Further out, fewer statistics are tried."""
    siblings, depth = by_siblings[-1], len(by_siblings)
    innermost: tuple[Statistic, ...]
    match value.kind:
        case "row":
            innermost = ("count",)
        case "key":
            innermost = ("distinct",)
        case "label":
            innermost = ("mean", "count", "sum") if depth == 1 else ("mean",)
        case "word":
            innermost = () if siblings else ("mean",)
        case "category" | "missing":
            innermost = ("mean", "sum") if depth == 1 and not siblings else ("mean",)
        case _ if siblings:
            innermost = ("mean", "std", *COMPARISONS) if depth == 1 else ("mean", "z-score")
        case "log" if len(value.columns) == 1:
            innermost = ("mean", "std") if depth == 1 else ()
        case _:
            innermost = ("mean", "sum", "min", "max", "std") if depth == 1 else ("mean", "min", "max")
    if depth == 1:
        # The sum of values that are all much alike, such as dates, is only their count again.
        adds_up = value.kind in ("label", *INDICATORS) or abs(value.centre) < MOST_CENTRE_FOR_SUMS * value.scale
        return [(statistic,) for statistic in innermost if (adds_up and value.kind != "age") or statistic != "sum"]
    found: list[tuple[Statistic, ...]] = []
    for inner in innermost:
        outers: tuple[Statistic, ...] = ("mean",) if value.kind == "category" else ("mean", "min", "max")
        between: Statistic = inner if inner in ("min", "max") else "mean"
        found += [(outer, *[between] * (depth - 2), inner) for outer in outers if between in ("mean", outer)]
    return found


def _grouping_columns(table: Table) -> list[str]:
    """The ids and categories that put some rows together, and not all. Of columns that group alike, the first."""
    categories = [column.name for column in table.attributes if not column.dtype.is_float() and not is_text(column)]
    found: dict[bytes, str] = {}
    for name in [*sorted(table.ties), *sorted(categories)]:
        codes = codes_of(table, (name,))
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        if 1 < sizes.max() < table.size:
            _, first, group = np.unique(codes[:SAMPLE_ROWS], return_index=True, return_inverse=True)
            found.setdefault(first[group].tobytes() + np.sort(sizes[sizes > 0]).tobytes(), name)
    return list(found.values())


def _count_groups(table: Table, names: tuple[str, ...]) -> int:
    """Among the first rows, which are a random sample."""
    joint = np.zeros(min(table.size, SAMPLE_ROWS), np.uint64)
    for name in names:
        joint = mix(joint + codes_of(table, (name,))[:SAMPLE_ROWS].astype(np.uint64), 0)
    return int(np.count_nonzero(np.diff(np.sort(joint)))) + 1


def _label_columns(labels: Labels) -> list[int]:
    """The commonest classes or labels. Of two classes, the rarer says it all."""
    commonest = np.argsort(-labels.counts, kind="stable").tolist()
    return commonest[1:] if labels.type == "class" and labels.n_classes == 2 else commonest[:MOST_LABEL_COLUMNS]


def _values(database: Database, table: Table) -> Iterator[Value]:
    if table.times is not None:
        yield Value("age")
    logs, dates = {}, {}
    for name in sorted(table.attributes.columns):
        column = table.attributes[name]
        if 0 < column.null_count() < table.size:
            yield Value("missing", (name,))
        if is_text(column):
            row, keys = words_of(table, name)
            yield from (Value("word", (name,), key) for key in _commonest(keys[row < SAMPLE_ROWS], MOST_WORDS))
        elif not column.dtype.is_float():
            keys, codes = categories_of(table, name)
            common = _commonest(keys[codes[codes >= 0]], MOST_CATEGORIES)
            yield from (Value("category", (name,), key) for key in common[len(keys) <= 2 :])
        elif column.drop_nulls().n_unique() > 1:
            yield Value("number", (name,))
            sample = column.head(SAMPLE_ROWS).to_numpy()
            positive = sample[sample > 0]
            if is_date(database, table, name):
                dates[name] = np.median(column.drop_nulls().to_numpy())
            elif len(positive) > POSITIVE_SHARE * np.count_nonzero(~np.isnan(sample)):
                logs[name] = np.log(np.where(sample > 0, sample, np.median(positive)))
                if positive.max() > 10 * np.median(positive):
                    yield Value("log", (name,))
    yield from (Value("log", pair) for pair in _ratios(logs))
    yield from (Value("days", pair) for pair in pairwise(sorted(dates, key=dates.__getitem__)))


def _commonest(keys: np.ndarray, most: int) -> list[int]:
    different, counts = np.unique(keys, return_counts=True)
    order = np.argsort(-counts, kind="stable")[:most]
    return list(different[order[counts[order] >= FEWEST_ROWS]].tolist())


def _ratios(logs: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    """The pairs of amounts that grow together most, the larger first. Trees cannot form a ratio by themselves."""
    names = sorted((name for name, x in logs.items() if x.std() > 0), key=lambda name: -logs[name].mean())
    if len(names) < 2:
        return []
    correlations = np.corrcoef([logs[name] for name in names])
    pairs = sorted(combinations(range(len(names)), 2), key=lambda pair: -correlations[pair])[:MOST_RATIOS]
    return [(names[i], names[j]) for i, j in pairs if correlations[i, j] >= LEAST_CORRELATION]
