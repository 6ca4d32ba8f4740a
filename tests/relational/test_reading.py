"""Every feature, against joins that are followed one row at a time."""

import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest
from relational import shops

import kinwise as kw
from kinwise.learning.splits import Fold
from kinwise.learning.text import category_keys
from kinwise.relational.features import INDICATORS, Feature, Join, Value
from kinwise.relational.reading import read
from kinwise.relational.search import Examples
from kinwise.relational.summaries import LEAST_SPREAD
from kinwise.relational.synthesis import Synthesis


def brute_force(frames, classes):
    rows = {name: frame.to_dicts() for name, frame in frames.items()}
    hashed = cache(lambda text: int(category_keys(pl.Series([text]))[0]))

    def value_of(row, value):
        cells = [row[name] for name in value.columns]
        match value.kind:
            case "row":
                return 1
            case "label":
                return row["label"] and float(row["label"] == classes[value.level])
            case "missing":
                return float(cells[0] is None)
            case "category":
                return cells[0] and float(hashed(cells[0]) == value.level)
            case "log":
                return np.log(cells[0] / np.prod(cells[1:])) if all(cells) else None
        return cells[0]

    @cache
    def joined(table, index, join):
        key = [rows[table][index][name] for name in join.near]
        return [at for at, other in enumerate(rows[join.table]) if [other[name] for name in join.far] == key]

    @cache
    def follow(table, index, path, statistics, value, strength, where):
        if not path:
            return value_of(rows[table][index], value)
        join = path[0]
        if any(rows[table][index][name] is None for name in join.near):
            return None
        matches, inner = joined(table, index, join), statistics[join.to != "parent" :]
        if where and join.to != "parent":
            tested = {at: value_of(rows[join.table][at], where.value) for at in matches}
            matches, where = [at for at, x in tested.items() if x is not None and (x > where.cut) == where.above], None
        said = {at: follow(join.table, at, path[1:], inner, value, strength, where) for at in matches}
        if join.to == "parent":
            return said[matches[0]] if matches else None
        every = [x for x in said.values() if x is not None]
        own = said.pop(index) if join.to == "siblings" else None
        others, k = [x for x in said.values() if x is not None], strength * (set(inner) <= {"mean"})
        match statistics[0]:
            case "count":
                return len(others)
            case "distinct":
                return len(set(every))
            case "sum":
                return sum(others)
            case "mean":
                prior = k * value.centre * (value.kind not in INDICATORS)
                return (sum(others) + prior) / (len(others) + k) if others or k else None
            case "min" | "max":
                return {"min": min, "max": max}[statistics[0]](every, default=None)
            case "std":
                return np.std(every, ddof=1) if len(every) > 1 else None
            case "rank" if own is not None:
                return (sum((x < own) + (x == own) / 2 for x in others) + 0.5) / (len(others) + 1)
            case "deviation" if own is not None and others:
                return own - np.median(others)
            case "z-score" if own is not None and others:
                spread = ((len(others) - 1) * np.ptp(np.quantile(others, [0.25, 0.75])) + value.scale) / len(others)
                return (own - np.median(others)) / (spread + LEAST_SPREAD * value.scale)
        return None

    return lambda index, f: follow("customers", index, f.path, f.statistics, f.value, f.strength, f.where)


def test_features_equal_joins_followed_row_by_row():
    frames = shops.tables(36)
    network = shops.network(frames)
    synthesis = Synthesis(network.database, network.labels)
    levels = [list(synthesis.with_parents(()))]
    for stride in (1, 3, 25):
        further = (path for start in levels[-1] for path in (*synthesis.longer(start), *synthesis.narrower(start)))
        levels.append(list(further)[::stride])
    features = [feature for paths in levels for path in paths for feature in synthesis.features(path)]
    features = [feature for at, feature in enumerate(features) if len(feature.path) < 2 or at % 3 == 0]
    features += [feature for path in levels[1] for feature in synthesis.conditional(path)][::4]
    assert {feature.where.value.kind for feature in features if feature.where} == {"number", "category"}
    assert {len(feature.statistics) for feature in features} == {0, 1, 2, 3}
    assert len({statistic for feature in features for statistic in feature.statistics}) == 10
    assert any(len(feature.path[0].near) == 2 for feature in features if feature.path)

    asked, expected = range(0, 36, 4), brute_force(frames, network.classes)
    found = read(network.database, features, network.locate([f"c{i}" for i in asked]), network.labels)
    for feature, column in zip(features, found.T, strict=True):
        due = np.array([expected(index, feature) for index in asked], float)
        np.testing.assert_allclose(column, due, rtol=1e-5, atol=1e-5, err_msg=feature.id)


def test_a_parent_with_most_of_the_rows_is_never_joined_with_itself():
    size = 100_000  # whose pairs would take 80 GB
    orders = pl.DataFrame({"customer": np.arange(size) % 50, "shop": np.arange(size) < 5, "amount": np.arange(size)})
    network = kw.Network.from_schema(
        {
            "customers": {"file": pl.DataFrame({"id": range(50), "y": ["a", "b"] * 25}), "id": "id", "label": "y"},
            "orders": {
                "file": orders,
                "refers": {"customer": "customers"},
                "shared": ["shop"],
                "attributes": ["amount"],
            },
        }
    )
    path = Join(("id",), "orders", ("customer",), "children"), Join(("shop",), "orders", ("shop",), "siblings")
    feature = Feature(path, Value("number", ("amount",)), ("max", "rank"))
    tracemalloc.start()
    ranks = read(network.database, [feature], network.locate([49]), network.labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ranks.item() == pytest.approx(1 - 0.5 / (size - 5))
    assert peak < 250 * size


def test_rows_later_than_now_are_not_read():
    network = kw.Network.from_schema(
        {
            "customers": {"file": pl.DataFrame({"id": [1, 2], "y": ["a", "b"]}), "id": "id", "label": "y"},
            "orders": {
                "file": pl.DataFrame({"customer": [1, 1, 1], "step": [10, 20, 30]}),
                **{"refers": {"customer": "customers"}, "time": "step"},
            },
        }
    )
    path = (Join(("id",), "orders", ("customer",), "children"),)
    features = [Feature(path, Value("row"), ("count",)), Feature(path, Value("age"), ("min",))]
    assert read(replace(network.database, now=25), features, network.locate([1]), network.labels).tolist() == [[2, 5]]
    first = network.locate([1])
    examples = Examples(network.database, network.labels, first, [Fold(first, first)], moments=[12])
    assert examples.read(features).tolist() == [[1, 2]]
