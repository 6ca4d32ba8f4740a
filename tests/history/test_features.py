"""Every feature against its definition, worked out row by row from the user's own tables."""

import numpy as np
import polars as pl
import pytest

from kinwise.history import planning
from kinwise.history.attributes import Category, hashed
from kinwise.history.columns import columns
from kinwise.history.fitting import planned
from kinwise.history.logs import OWN
from kinwise.history.plan import EVER, LATEST
from kinwise.kernels.history import NEVER
from tests.history import tables


class BruteForce:
    def __init__(self, plan, frames, classes):
        self.plan, self.classes = plan, list(classes)
        self.rows = {name: [{"time": -np.inf, **row} for row in frame.to_dicts()] for name, frame in frames.items()}
        for row in self.rows["payments"]:
            row["known"] = row["time"] + tables.DELAY if row["known"] is None else row["known"]
            for tie in plan.ties:
                row[tie.id] = self.entity(tie, row)
        for name, layout in plan.layouts.items():
            for row in self.rows[name]:
                row["new"] = [self.meets(name, pair, row) for pair in layout.pairs]
                row["values"] = [self.value(attribute, row[attribute.name]) for attribute in layout.attributes]
                row["values"] += [self.looked_up(layout, lookup, row) for lookup in layout.lookups]

    def looked_up(self, layout, lookup, row):
        parent = self.plan.layouts[layout.keys[lookup.key]]
        attribute = parent.attributes[lookup.column]
        found = self.earlier(parent.name, parent.id, row[lookup.key], row["time"] + 0.5)
        return self.value(attribute, found[0][attribute.name]) if found else None

    def entity(self, tie, row):
        if tie.kind != "latest":
            values = tuple(row[name] for name in tie.inputs)
            return None if None in values else values
        start, table, key, partner = tie.inputs
        earlier = self.earlier(table, key, row[start], row["time"])
        partners = {one[partner] for one in earlier if one["time"] == max(each["time"] for each in earlier)}
        return partners.pop() if len(partners) == 1 else None

    def earlier(self, table, key, value, time):
        return [row for row in self.rows[table] if value is not None and row[key] == value and row["time"] < time]

    def meets(self, table, pair, row):
        """The pair of entities, if this is their first moment together and neither is a hub."""
        before = [self.earlier(table, key, row[key], row["time"]) for key in pair]
        limits = self.plan.layouts[table].hub_rows
        if any(row[key] is None or len(rows) >= limits[key] for key, rows in zip(pair, before, strict=True)):
            return None
        return None if any(one[pair[1]] == row[pair[1]] for one in before[0]) else (row[pair[0]], row[pair[1]])

    def value(self, attribute, given):
        if given is None:
            return None
        if isinstance(attribute, Category):
            return [*attribute.hashes, hashed([given])[0]].index(hashed([given])[0])
        return float(np.float32(np.arcsinh((given - attribute.centre) / attribute.scale)))

    def events(self, reading, row):
        """As (time, values, new pairs)."""
        earlier = self.earlier(reading.table, reading.key, row[reading.tie], row["time"])
        if reading.labels_of != OWN:
            return [(one["time"], one["values"], one["new"]) for one in earlier]
        known = [one for one in earlier if one["label"] is not None and one["known"] < row["time"]]
        return [(one["known"], [self.classes.index(one["label"])], None) for one in known]

    def feature(self, reading, one, events, row):
        def weight(time, level):
            if level in (EVER, LATEST):
                return float(level == EVER or time == max(event[0] for event in events))
            return 0.5 ** ((row["time"] - time) / reading.half_lives[level - 1])

        def total(terms, level):
            return sum(weight(time, level) * value for time, value in terms)

        if one.of_partners:
            firsts = {new[one.column]: time for time, _, new in events if new[one.column]}
            met = total([(time, 1) for time in firsts.values()], one.level)
            met += one.of_own_value and row["new"][one.column] is not None
            return met / (len(events) + 1) if one.statistic == "partner-share" else met
        own = row["values"][one.column] if one.of_own_value else 0
        terms = [(time, 1 if one.column < 0 else values[one.column]) for time, values, _ in events]
        terms = [(time, value) for time, value in terms if value is not None]
        if (category := own if one.statistic == "usual" else one.category) != -1:
            terms = [(time, value == category) for time, value in terms]
        ones = [(time, 1) for time, _ in terms]
        match one.statistic:
            case "total":
                return total(terms, one.level)
            case "since":
                return min([NEVER, *(row["time"] - time for time, value in terms if value)])
            case "age":
                return min(NEVER, max([0, *(row["time"] - time for time, _ in terms)]))
            case "rate" if one.level == LATEST:
                return total(terms, LATEST) / total(ones, LATEST) if terms else one.prior
            case "rate":
                rate, levels = one.prior, [EVER, *range(len(reading.half_lives), 0, -1)]
                for level in levels[: levels.index(one.level) + 1]:
                    rate = (total(terms, level) + one.weight * rate) / (total(ones, level) + one.weight)
                return rate
        if own is None or not total(ones, one.level) or (one.statistic == "usual" and own >= one.weight):
            return np.nan
        mean, values = total(terms, one.level) / total(ones, one.level), np.array([value for _, value in terms], float)
        match one.statistic:
            case "ratio":
                return (max(own, 0) + one.weight) / (max(mean, 0) + one.weight)
            case "trend":
                return (max(mean, 0) + one.weight) / (max(values.mean(), 0) + one.weight)
            case "deviation":
                variance = (len(values) * values.var() + one.weight * one.prior) / (len(values) + one.weight)
                return (own - mean) / np.sqrt(variance)
        assert one.statistic in ("mean", "usual")
        return mean

    def features(self, row):
        limits = self.plan.layout.hub_rows
        for reading in self.plan.readings:
            events = self.events(reading, row)
            crowd = len(self.earlier("payments", reading.tie, row[reading.tie], row["time"]))
            for one in reading.features:
                emptied = crowd >= limits.get(reading.tie, np.inf) and (one.statistic != "rate" or one.level == LATEST)
                yield np.nan if emptied or row[reading.tie] is None else self.feature(reading, one, events, row)


@pytest.mark.parametrize("seed", [0, 1])
def test_features_equal_a_brute_force_recomputation(seed, monkeypatch):
    monkeypatch.setattr(planning, "HUB_FACTOR", 5)
    monkeypatch.setattr(planning, "HUB_ROWS", 20)
    frames = tables.frames(seed)
    network = tables.network(frames)
    history = planned(network, network.labels, 0)
    plan, brute = history.plan, BruteForce(history.plan, frames, network.classes)
    rows = brute.rows["payments"][::5]
    nodes = network.nodes.locate([row["id"] for row in rows], strict=True)
    found = columns(history, nodes)[:, len(plan.own) :]
    wanted = np.array([list(brute.features(row)) for row in rows])
    wrong = ~np.isclose(found, wanted, rtol=1e-5, atol=2e-6, equal_nan=True)
    assert not [plan.ids[len(plan.own) + column] for column in np.flatnonzero(wrong.any(axis=0))]
    assert {tie.kind for tie in plan.ties} == {"latest", "pair", "category"}
    assert [one.name for one in plan.values["logins"]] == ["tries", "account's limit", "app's size", "app's maker"]
    assert len({one.statistic for reading in plan.readings for one in reading.features}) == 12
    assert frames["payments"].filter(pl.col("device") == "shared").height > 2 * plan.layout.hub_rows["device"]


def test_many_ties_share_the_budget_of_columns(network, monkeypatch):
    everything = planned(network, network.labels, 0).plan
    monkeypatch.setattr(planning, "MOST_COLUMNS", 8 * len(everything.readings))
    plan = planned(network, network.labels, 0).plan
    assert len(plan.ids) - len(plan.own) <= 8 * len(everything.readings) < len(everything.ids) - len(plan.own)
    assert [reading.id for reading in plan.readings] == [reading.id for reading in everything.readings]
