"""Chooses the features for a database: the ties to follow, what to read along each, and on which time scales."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.history.attributes import MOST_CATEGORIES, Category, Number, Word
from kinwise.history.logs import OWN
from kinwise.history.plan import CALENDAR, DAY, EVER, INSTANT, LATEST, Feature, Layout, Lookup, Plan, Reading, Tie
from kinwise.kernels.history import NEVER
from kinwise.learning.text import is_text
from kinwise.schema.database import Database, Table
from kinwise.schema.dating import dating_keys
from kinwise.schema.placeholders import placeholders

SAMPLE_ROWS, TEXT_ROWS = 20_000, 100_000
MOST_COLUMNS, FEWEST_PER_READING = 500, 8
MOST_PAIRED_KEYS = 6
MOST_SUMMARISED = 8  # attributes of a table, along each tie
MOST_LABEL_COLUMNS = 24
HALF_LIVES = 4
WIDEST_SPAN = 2_000  # from the shortest half-life to the longest
PRIOR_ROWS = 2.0
RATIO_FLOOR = 0.02  # in standard deviations; keeps a ratio to almost nothing finite
# A hub has this many rows at least, and this many times as many as 19 entities in 20 have. On tables with placeholders
# factors from 10 to 30 scored alike, and on one of busy traders a factor of 5 cost a point of average precision.
HUB_ROWS, HUB_FACTOR, LEAST_HUB_FACTOR, HUB_QUANTILE = 50, 30, 5, 0.95


def outline(database: Database, labels: Labels) -> Plan:
    """A plan with its tables and ties, and with readings that only measure how the rows are spaced in time."""
    target = database.rows
    spaces = {name: key.space for name, key in target.ties.items()}
    hops = dict(_hops(database, spaces))
    spaces |= {tie.id: space for tie, space in hops.items()}
    if target.id and any(database.keys_in(target.name)):
        spaces = {target.id: target.name, **spaces}
    ties, readings = list(hops), [one for tie, space in spaces.items() for one in _readings(database, tie, space)]
    for first, second in _pairs(target):
        if spaces[first] == spaces[second]:
            ties += (both := [Tie("pair", (first, second)), Tie("pair", (second, first))])
            readings += [_pilot(both[0].id, target.name, key.id, of) for key in both for of in (None, OWN)]
    sample = database.first_rows(target, SAMPLE_ROWS)
    for name, column in target.attributes.to_dict().items():
        if not column.dtype.is_float() and column[sample].drop_nulls().n_unique() > MOST_CATEGORIES:
            ties.append(Tie("category", (name,)))
            readings.append(_pilot(ties[-1].id, target.name, ties[-1].id, OWN))
    used = {target.name, *(one.table for one in readings), *(tie.inputs[1] for tie in hops)}
    parents = {name: dict(_parents(database, name, readings)) for name in used}
    used |= {parent for by_key in parents.values() for parent in by_key.values()}
    dated_by = dating_keys(database)
    for _ in dated_by:  # no chain of tables is longer
        used |= {database.tables[name].keys[key].space for name in used for key in dated_by[name]}
    past = _keys_by_now(database)
    known = placeholders(past)
    layouts = {name: _layout(past, name, labels, known) for name in database.tables if name in used}
    layouts |= {name: _looking_up(layouts, name, by_key) for name, by_key in parents.items()}
    layouts = {name: replace(layout, dated_by=dated_by[name]) for name, layout in layouts.items()}
    scale = Number.fit("label", labels.rows(labels.known[:SAMPLE_ROWS])[:, 0]) if labels.type == "number" else None
    width = labels.n_classes if labels.type == "set" else 1
    return Plan(target.name, layouts, ties, _calendar(database, sample), readings, width, scale)


def _keys_by_now(database: Database) -> Database:
    """Only the ties of the rows that are there by now, so they no longer line up with the other columns."""
    tables = {}
    for name, table in database.tables.items():
        rows = slice(None) if (arrived := database.arrived(table)).all() else arrived
        ties = {column: replace(key, codes=key.codes[rows]) for column, key in table.ties.items()}
        tables[name] = replace(table, keys=table.keys | ties)
    return replace(database, tables=tables)


def _calendar(database: Database, sample: np.ndarray) -> list[str]:
    """The cycles that the history has been through a few times."""
    times = database.rows.times
    if database.in_steps or times is None:
        return []
    has_hours = (times[sample] % DAY).any()
    span = times.max(initial=-np.inf, where=database.arrived(database.rows)) - times.min()
    return [name for name, (period, _) in CALENDAR.items() if span >= 3 * period and (has_hours or name != "hour")]


def _pairs(table: Table) -> list[tuple[str, str]]:
    return list(combinations(list(table.ties)[:MOST_PAIRED_KEYS], 2))


def _layout(database: Database, name: str, labels: Labels, known: dict[str, np.ndarray]) -> Layout:
    """`database` is from `_keys_by_now`, and `known` has the codes of the placeholders in each space."""
    table = database.tables[name]
    rows = database.first_rows(table, SAMPLE_ROWS)
    types = database.schema[name].types if name in database.schema else {}
    attributes: list[Number | Category] = []
    for title, column in table.attributes.to_dict().items():
        sample = column[rows]
        if column.dtype.is_float():
            attributes.append(
                Number.fit(title, sample.to_numpy(), types.get(title) == "date" and not database.in_steps)
            )
        elif not is_text(sample):
            attributes.append(Category.fit(title, sample))
        elif name == database.target:
            labelled = labels.known[:TEXT_ROWS]
            attributes += Word.best(title, column[labelled], labels.rows(labelled))
        else:
            attributes += Word.best(title, sample, None)
    # With only one other key, a busy entity has many partners too, and cannot be told from a placeholder.
    known = known if len(table.ties) > 2 else {}
    hub_rows = {title: _hub_rows(key.codes, known.get(key.space)) for title, key in table.ties.items()}
    spaces = {title: key.space for title, key in table.keys.items()}
    return Layout(name, table.id, table.times is not None, spaces, attributes, _pairs(table), hub_rows)


def _parents(database: Database, name: str, readings: list[Reading]) -> Iterator[tuple[str, str]]:
    """The keys and parents of a table that is summarised along another key, as purchases are by customer."""
    table = database.tables[name]
    along = {one.key for one in readings if one.table == name and one.key != table.id and not one.labels_of}
    for key, tie in table.ties.items() if table is not database.rows else ():
        parent = database.tables.get(tie.space)
        if along - {key} and parent and parent.id and parent is not database.rows and parent.attributes.width:
            yield key, parent.name


def _looking_up(layouts: dict[str, Layout], name: str, parents: dict[str, str]) -> Layout:
    lookups = [
        Lookup(key, column)
        for key, parent in parents.items()
        for column, attribute in _summarised(layouts[parent])
        if not (isinstance(attribute, Number) and attribute.is_date)
    ]
    return replace(layouts[name], lookups=lookups)


def _numbers_first(layout: Layout) -> list[tuple[int, Number | Category]]:
    return sorted(enumerate(layout.attributes), key=lambda item: isinstance(item[1], Category))


def _summarised(layout: Layout) -> list[tuple[int, Number | Category]]:
    return [item for item in _numbers_first(layout) if not isinstance(item[1], Word)][:MOST_SUMMARISED]


def _keys_in(database: Database, space: str) -> list[tuple[Table, str]]:
    """The table whose ids these are, and then every column that holds them, the target's first."""
    parent = database.tables.get(space)
    others = [(table, column) for table, column, _ in database.keys_in(space)]
    others.sort(key=lambda found: found[0].name != database.target)
    return [(parent, parent.id), *others] if parent and parent.id else others


def _hops(database: Database, spaces: dict[str, str]) -> Iterator[tuple[Tie, str]]:
    """The ties of a row's parents and of their parents, and those of the latest child row of each of its entities."""
    level = spaces
    for depth in range(2):
        found = {}
        for start, space in level.items():
            for table, key in _keys_in(database, space):
                is_parent = key == table.id
                if is_parent or (not depth and table.times is not None and table.name != database.target):
                    for partner, theirs in table.ties.items():
                        if partner != key:
                            found[tie := Tie("latest", (start, table.name, key, partner))] = theirs.space
                            yield tie, theirs.space
        level = {tie.id: space for tie, space in found.items()}


def _readings(database: Database, tie: str, space: str) -> Iterator[Reading]:
    target = database.rows
    if tie not in target.keys:
        yield _pilot(tie, target.name, tie, OWN)
    yield from (
        one
        for one in _of_entity(database, tie, space)
        if not (one.table == target.name and one.key == tie == target.id)
    )
    # The rows that name this one give it many entities: its links' other ends, or its items' products.
    for table, near, _ in database.keys_in(space) if tie == target.id else ():
        for far, key in table.ties.items():
            if far != near and table is not target:
                yield from (
                    replace(one, through=(table.name, far, near)) for one in _of_entity(database, tie, key.space)
                )


def _of_entity(database: Database, tie: str, space: str) -> Iterator[Reading]:
    """The rows that name an entity, and the labels of the target rows among or behind them."""
    for table, key in _keys_in(database, space):
        if key != table.id or table.attributes.width or table.times is not None:
            yield _pilot(tie, table.name, key)
        if table is database.rows:
            yield _pilot(tie, table.name, key, OWN)
        else:
            owners = (other for other, theirs in table.ties.items() if other != key and theirs.space == database.target)
            yield from (_pilot(tie, table.name, key, owner) for owner in owners)


def _pilot(tie: str, table: str, key: str, labels_of: str | None = None) -> Reading:
    return Reading(tie, table, key, (), [Feature(name) for name in ("total", "since", "age")], labels_of)


def complete(plan: Plan, spacing: np.ndarray, labels: Labels, sought: int, later: bool) -> Plan:
    """The outline with its real features, whose time scales come from `spacing`, its columns for a sample.

    With `later`, the dated readings are taken a second time, at review.
    """
    readings, met = [], set()
    label_features = _LabelFeatures(plan, labels, sought)
    for is_later, (pilot, start) in product(range(1 + later), zip(plan.readings, plan.starts, strict=False)):
        reading = replace(pilot, later=bool(is_later))
        count, since, age = spacing[:, start : start + 3].T
        is_guard = plan.is_own(reading) or (reading.through or ())[:2] == (reading.table, reading.key)
        hub_rows = plan.layouts[reading.table].hub_rows.get(reading.key, np.inf) if is_guard else np.inf
        seen = (count > 0) & (count < hub_rows)
        dated = bool(((count > 0) & (since < NEVER)).any())
        # The two directions of an undirected link see the same.
        twin = (reading.table, is_later, reading.labels_of is None, spacing[:, start : start + 3].tobytes())
        if not (count > 0).any() or (is_later and not dated) or (twin in met and reading.tie == plan.layout.id):
            continue
        met.add(twin)
        half_lives = _half_lives(since[seen], age[seen]) if (count[seen] > 1).any() else ()
        if reading.labels_of:
            features, hub_rows = label_features.along(reading, len(half_lives)), np.inf
        else:
            features = _row_features(plan, reading, len(half_lives), dated)
        if features:
            readings.append(replace(reading, half_lives=half_lives, features=features, hub_rows=hub_rows))
    return replace(plan, readings=_within_budget(readings))


def _within_budget(readings: list[Reading]) -> list[Reading]:
    """Cuts the longest lists of features, whose last are the least useful, and only then the farthest readings."""
    readings = readings[: MOST_COLUMNS // FEWEST_PER_READING]
    sizes = np.array([len(reading.features) for reading in readings])
    most = next(most for most in range(MOST_COLUMNS, 0, -1) if np.minimum(sizes, most).sum() <= MOST_COLUMNS)
    return [replace(reading, features=reading.features[:most]) for reading in readings]


def _hub_rows(codes: np.ndarray, placeholders: np.ndarray | None) -> float:
    sizes = np.bincount(codes[codes >= 0])
    usual = np.quantile(sizes[sizes > 0], HUB_QUANTILE, method="lower") if len(sizes) else 0
    return hub_limit(usual, () if placeholders is None else sizes[placeholders[placeholders < len(sizes)]])


def hub_limit(usual: float, placeholder_sizes: Iterable[int] = ()) -> float:
    """Far above the usual entity's size, but below those of the placeholders that the table is known to have."""
    below = [max(size // 2, LEAST_HUB_FACTOR * usual) for size in placeholder_sizes]
    return float(max(HUB_ROWS, min([HUB_FACTOR * usual, *below])))


def _half_lives(since: np.ndarray, age: np.ndarray) -> tuple[float, ...]:
    """Evenly spaced in the logarithm, from a short gap between an entity's rows to a long life of one."""
    dated = (age > INSTANT) & (age < NEVER)
    if not dated.any():
        return ()
    longest = float(np.quantile(age[dated], 0.9)) / 2
    gaps = np.where(since > INSTANT, since, age)[dated]
    shortest = float(np.clip(np.quantile(gaps, 0.05), longest / WIDEST_SPAN, longest / 8))
    return tuple(np.geomspace(shortest, longest, HALF_LIVES).tolist())


def _row_features(plan: Plan, reading: Reading, levels: int, dated: bool) -> list[Feature]:
    layout = plan.layouts[reading.table]
    is_parent = reading.key == layout.id
    is_own = plan.is_own(reading)
    every = [*range(levels, 0, -1)] or [EVER]
    some = sorted({*every[1::2], EVER})
    features = [] if is_parent else [Feature("total", level) for level in dict.fromkeys([EVER, *every])]
    features += [Feature("since")] * dated + [Feature("age")] * (dated and not is_parent)
    for column, pair in enumerate(layout.pairs):
        if reading.key in pair and not is_parent:
            with_own = is_own and not reading.later
            features += [Feature("partners-with-own" if with_own else "partners", level, column) for level in some]
            features += [Feature("partner-share", EVER, column)] * with_own
    for column, attribute in _numbers_first(layout) if is_parent else _summarised(layout):
        if isinstance(attribute, Number) and attribute.is_date:
            features.append(Feature("elapsed", LATEST, column, prior=attribute.centre, weight=attribute.scale))
            continue
        if isinstance(attribute, Number):
            mean_levels = [LATEST] if is_parent else [LATEST] * (dated and not is_own) + some
            features += [Feature("mean", level, column) for level in mean_levels]
            if is_own:
                floor = RATIO_FLOOR * attribute.variance**0.5
                features += [Feature("trend", level, column, weight=floor) for level in every[1:3]]
                features.append(Feature("ratio", EVER, column, weight=floor))
                features.append(Feature("deviation", EVER, column, prior=attribute.variance, weight=1.0))
            continue
        if is_own and (count := len(attribute.hashes)):
            features.append(Feature("usual", EVER, column, weight=count))
        share_levels = [LATEST] if is_parent else [EVER] if is_own else every[:2]
        features += _shares(attribute, column, share_levels)
    for column, lookup in enumerate(layout.lookups, len(layout.attributes)):
        if not is_parent and lookup.key != reading.key:
            attribute = plan.values[reading.table][column]
            if isinstance(attribute, Number):
                features += [Feature("mean", level, column) for level in some]
            else:
                features += _shares(attribute, column, [EVER])
    return features


def _shares(attribute: Category, column: int, levels: list[int]) -> list[Feature]:
    count = len(attribute.hashes)
    return [Feature("mean", level, column, code) for code in range(1 if count == 2 else count) for level in levels]


class _LabelFeatures:
    """With two classes, each rises, or each falls, when a sought case becomes known or replaces another."""

    def __init__(self, plan: Plan, labels: Labels, sought: int) -> None:
        self.plan, self.sought, self.binary = plan, sought, labels.type == "class" and labels.n_classes == 2
        if scale := plan.label_scale:
            self.rates = [(0, -1, scale.mean)]
            return
        shares = labels.shares.tolist()
        commonest = [sought] if self.binary else np.argsort(-labels.counts, kind="stable")[:MOST_LABEL_COLUMNS].tolist()
        self.rates = [
            (code, -1, shares[code]) if labels.type == "set" else (0, code, shares[code]) for code in commonest
        ]

    def along(self, reading: Reading, levels: int) -> list[Feature]:
        every = [EVER, *range(levels, 0, -1)]
        wanted = [*every, LATEST] if len(self.rates) <= 3 else every[:4:3]
        up = (1 if self.sought else -1) * self.binary  # the trees' output is the second class
        features = [
            Feature("rate", level, column, category, prior, PRIOR_ROWS, up)
            for column, category, prior in self.rates
            for level in wanted
        ]
        if reading.tie.startswith("category("):
            return features
        if not self.binary:
            return [*(Feature("total", level) for level in every[:4:3]), Feature("since"), *features]
        counts = []
        for category, direction in ((self.sought, up), (1 - self.sought, -up)):
            counts += [Feature("total", level, 0, category, direction=direction) for level in every[:4:3]]
            counts.append(Feature("since", EVER, 0, category, direction=-direction))
        return counts + features
