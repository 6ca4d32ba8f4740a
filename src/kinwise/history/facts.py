"""Reasons for a score, each a plain fact that a reviewer can check in the rows before it."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kinwise.features.base import BASE, COMBINATION, OWN
from kinwise.graph.label_delay import spoken_time
from kinwise.history.attributes import Category, Number, Word
from kinwise.history.columns import Review, columns
from kinwise.history.logs import Events, History
from kinwise.history.model import HistoryModel, support
from kinwise.history.naming import Names, Topic
from kinwise.history.plan import EVER, INSTANT, LATEST, Feature, Reading
from kinwise.kernels.history import MET_BEFORE, NEVER
from kinwise.learning.classes import class_word, log_odds
from kinwise.tables.raw import counted

ENTITY, TIME = "entity", "time"
SCHEMA = {
    **{"node": pl.Int64, "source": pl.String, "name": pl.String, "relation": pl.String},
    **{"contribution": pl.Float64, "reason": pl.String},
}
FAINT = 0.002  # of a row's largest contribution; smaller ones are not worded
_UNITS = (
    ("year", 730 * 86_400, 365.25 * 86_400),
    ("day", 172_800, 86_400),
    ("hour", 7_200, 3_600),
    ("minute", 120, 60),
)


@dataclass(frozen=True)
class Words:
    """The user's text, which a model does not hold."""

    id_of: Callable[[str, int], Any]  # from a space and a code
    category_of: Callable[[str, str, int], str | None]  # from a table, an attribute and a hash
    classes: Sequence[Any]
    in_steps: bool


def causes(
    model: HistoryModel, history: History, rows: np.ndarray, review: Review | None, column: int, words: Words
) -> pl.DataFrame:
    """TreeSHAP values against a typical row, summed by topic. `node` is the place in `rows`."""
    names = Names(model.plan)
    base, parts, rest = _contributions(model, columns(history, rows, review), column)
    by_topic = np.column_stack([parts[:, places].sum(axis=1) for places in names.topics.values()])
    faint = abs(by_topic) <= FAINT * abs(by_topic).max(axis=1, keepdims=True)
    rest += (by_topic * faint).sum(axis=1)
    facts, found = _Facts(history, rows, review, column, words), list[tuple[Any, ...]]()
    for place in range(len(rows)):
        found.append((place, BASE, None, None, base[place], "a typical row"))
        for topic, part, is_faint in zip(names.topics, by_topic[place], faint[place], strict=True):
            if not is_faint:
                source, name, relation, reason = facts.tell(topic, place)
                found.append((place, source, name, relation, part, reason))
        found.append((place, COMBINATION, None, None, rest[place], "everything else"))
    # Several topics may come to one fact, as when an entity has no earlier rows.
    by_fact = pl.DataFrame(found, SCHEMA, orient="row").group_by(pl.exclude("contribution"), maintain_order=True)
    return by_fact.sum().select(*SCHEMA)


def _contributions(model: HistoryModel, x: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The score of a typical row, each feature's share of the way from there, and what is left."""
    target, tied = model.target, support(model.plan, x)
    shares = model.trees.contributions(np.vstack([model.ready(x), model.typical], dtype=np.float32))
    margins, shares = shares.sum(axis=2).astype(np.float32), (shares[:-1] - shares[-1])[:, :, :-1]

    def score(margins: np.ndarray) -> np.ndarray:
        outputs = target.outputs(margins, tied)
        if target.type == "set":
            return log_odds(np.column_stack([outputs[:, column], 1 - outputs[:, column]]), 0)
        return outputs[:, 0].astype(float) if target.type == "number" else log_odds(outputs, column)

    base, own = score(np.tile(margins[-1], (len(x), 1))), score(model.trees.margins(x))
    parts = shares[:, column]
    if target.exclusive:
        rivals = target.mean(np.delete(margins[:-1], column, axis=1))
        parts = parts - np.einsum("rc,rcf->rf", rivals, np.delete(shares, column, axis=1))
    # Calibration, and the way back to a number, bend the margins but keep their order.
    total = parts.sum(axis=1)
    slope = np.divide(own - base, total, out=np.ones(len(x)), where=abs(total) > 1e-4)
    parts = parts * (np.maximum(slope, 0) if target.type == "number" else np.clip(slope, 0.2, 4))[:, None]
    return base, parts, own - base - parts.sum(axis=1)


class _Facts:
    """Plain counts and means for the asked rows, from the same sweep as their features."""

    def __init__(self, history: History, rows: np.ndarray, review: Review | None, column: int, words: Words) -> None:
        self.history, self.plan, self.rows, self.review = history, history.plan, rows, review
        self.column, self.words, self.names = column, words, Names(history.plan)
        is_class = not self.plan.label_scale and self.plan.label_columns == 1 and len(words.classes) > 1
        self.label = (0, column) if is_class else (column, -1)

    @cached_property
    def _found(self) -> list[dict[Feature, np.ndarray]]:
        readings = [
            replace(one, half_lives=(), features=self._wanted(one), hub_rows=np.inf) for one in self.plan.readings
        ]
        plain = copy(self.history.under(replace(self.plan, readings=readings)))
        plain.events = {source: self._decoded(*source) for source in self.history.events}
        x = columns(plain, self.rows, self.review).T
        return [
            dict(zip(one.features, x[start:], strict=False))
            for one, start in zip(readings, plain.plan.starts, strict=False)
        ]

    def _decoded(self, table: str, labels_of: str | None) -> Events:
        """With numbers in the user's units."""
        events = self.history.events[table, labels_of]
        scales = [self.plan.label_scale] if labels_of else self.plan.values[table]
        if not any(isinstance(scale, Number) for scale in scales):
            return events
        decoded = copy(events)
        decoded.values = events.values.copy()
        for column, scale in enumerate(scales):
            if isinstance(scale, Number):
                decoded.values[:, column] = scale.decode(events.values[:, column]).clip(-NEVER, NEVER)
        return decoded

    def _wanted(self, reading: Reading) -> list[Feature]:
        wanted = [Feature("total"), Feature("since"), Feature("age")]
        if reading.labels_of:
            return [*wanted, *(Feature(name, EVER, *self.label) for name in ("total", "since", "mean"))]
        for one in reading.features:
            if one.of_partners and one.statistic != "partner-share":
                wanted.append(Feature(one.statistic, EVER, one.column))
            elif one.column >= 0 and not one.of_partners:
                attribute = self.plan.values[reading.table][one.column]
                codes = range(len(attribute.hashes)) if isinstance(attribute, Category) else [-1]
                wanted += [Feature("mean", level, one.column, code) for level in (EVER, LATEST) for code in codes]
        return list(dict.fromkeys(wanted))

    def tell(self, topic: Topic, place: int) -> tuple[str, str | None, str | None, str]:
        """The source, name, relation and reason."""
        row = self.rows[place]
        if topic.reading < 0:
            return self._own(topic, place)
        reading = self.plan.readings[topic.reading]
        facts = {one: float(values[place]) for one, values in self._found[topic.reading].items()}
        name, relation = self._id(reading.tie, row), self.names.path(reading)
        if name is None:
            return ENTITY, None, relation, f"it has no {self.names.tie(reading.tie)}"
        if np.isnan(facts[Feature("total")]):
            return ENTITY, None, relation, f"it has no {relation}"
        is_it = reading.tie == self.plan.layout.id
        subject = "it" if is_it else f"{self.names.tie(reading.tie)} {name}"
        if reading.through:
            reason = self._pooled(reading, topic, facts)
        elif topic.about == "labels":
            reason = self._labels(reading, subject, facts)
        elif facts[Feature("total")] >= reading.hub_rows:
            reason = f"{subject} is on {facts[Feature('total')]:,.0f} rows, too many to tell whose this one is"
        elif topic.about == "attribute" and facts[Feature("total")]:
            reason = self._attribute(reading, topic.column, subject, facts, row)
        else:
            reason = self._activity(reading, topic, subject, facts)
        return ENTITY, None if is_it or reading.through else name, relation, "by now, " * reading.later + reason

    def _own(self, topic: Topic, place: int) -> tuple[str, str | None, str | None, str]:
        row, rows, layout = self.rows[place], self.history.rows, self.plan.layout
        if topic.about == "attribute":
            name = layout.attributes[topic.column].name
            return OWN, name, None, self._is(layout.name, topic.column, rows.values[row, topic.column])
        if topic.about == "new pair":
            pair = layout.pairs[topic.column]
            both = " and ".join(f"{key} {self._id(key, row) or '(empty)'}" for key in pair)
            state = "no new pair" if rows.meetings[row, topic.column] == MET_BEFORE else "together for the first time"
            return ENTITY, None, " and ".join(pair), f"{both} are {state}"
        if topic.about == "waited":
            waited = 0 if self.review is None else self.review.times[place] - rows.times[row]
            return TIME, "age", None, f"it is {self._span(waited)} old"
        moment = np.datetime64(int(rows.times[row] // 1), "s").item()
        form = {"hour": "at %H:%M UTC", "weekday": "on a %A", "season": "in %B"}[topic.about]
        return TIME, topic.about, None, f"it came {moment:{form}}"

    def _id(self, name: str, row: int) -> str | None:
        if (code := int(self.history.keys[self.plan.target][name][row])) < 0:
            return None
        if not (tie := self.names.ties.get(name)):
            return str(self.words.id_of(self.plan.layout.keys[name], code))
        if tie.kind == "latest":
            return str(self.words.id_of(self.plan.layouts[tie.inputs[1]].keys[tie.inputs[3]], code))
        if tie.kind == "category":
            return self.words.category_of(self.plan.target, tie.inputs[0], int(self.history.numbered[name][code]))
        return " and ".join(str(self._id(key, row)) for key in tie.inputs)

    def _rows(self, reading: Reading, count: float) -> str:
        """Such as "3 earlier rows of results", or "1 earlier row as payee"."""
        is_target = reading.table == self.plan.target
        layout = self.plan.layouts[reading.table]
        before = not reading.later and (layout.dated or layout.dated_by)
        noun = counted(round(count), "earlier row" if before else "row") + f" of {reading.table}" * (not is_target)
        return noun + f" as {self.names.tie(reading.key)}" * (is_target and reading.key != reading.tie)

    def _pooled(self, reading: Reading, topic: Topic, facts: dict[Feature, float]) -> str:
        """Of a row's many entities: the largest count, or the mean of their means."""
        assert reading.through
        those = f"the {reading.through[1]} values of its {reading.through[0]}"
        if topic.about == "labels" and not self.plan.label_scale:
            hits = counted(round(facts[Feature("total", EVER, *self.label)]), "known row")
            return f"one of {those} has {hits} of {self._word}, and none has more"
        if topic.about in ("rows", "partners"):
            return f"the busiest of {those} has {self._rows(reading, facts[Feature('total')])}"
        column, layout = max(topic.column, 0), self.plan.layouts[reading.table]
        attribute = self.plan.label_scale if topic.about == "labels" else self.plan.values[layout.name][column]
        assert attribute
        code = 0 if isinstance(attribute, Category) else -1
        if np.isnan(mean := facts[Feature("mean", EVER, column, code)]):
            return f"{those} have no {attribute.name}"
        if isinstance(attribute, Number):
            return f"{those} have a mean {attribute.name} of {_shown(attribute, mean)}"
        return f"for {those}, {self._is(layout.name, column, 0)} in {mean:.0%} of the rows"

    @property
    def _word(self) -> str:
        return class_word(self.words.classes[self.column])

    def _labels(self, reading: Reading, subject: str, facts: dict[Feature, float]) -> str:
        known = round(facts[Feature("total")])
        hits, since, mean = (facts[Feature(name, EVER, *self.label)] for name in ("total", "since", "mean"))
        where = f" as {self.names.tie(reading.key)}" * (reading.key != reading.tie)
        where = where if reading.table == self.plan.target else f" through {reading.table}"
        if not known:
            return f"{subject} has no record yet{where}: none of its rows has a known label"
        if self.plan.label_scale:
            return f"{subject} has {counted(known, 'known label')}{where}, with a mean of {_number(mean)}"
        share = f"{round(hits):,} of {counted(known, 'known row')} {'is' if hits == 1 else 'are'} {self._word}"
        latest = f", the latest known for {self._span(since)}" if hits and since > INSTANT else ""
        return f"{subject}{where}: {share}{latest}"

    def _activity(self, reading: Reading, topic: Topic, subject: str, facts: dict[Feature, float]) -> str:
        count, since, age = (facts[Feature(name)] for name in ("total", "since", "age"))
        if not count:
            is_new = self.plan.is_own(reading)
            return f"{subject} is new" if is_new else f"{subject} has {self._rows(reading, 0).replace('0', 'no', 1)}"
        within = f" in {self._span(age)}" if INSTANT < age < NEVER / 2 else ""
        if topic.about == "partners":
            met = round(next(n for one, n in facts.items() if one.of_partners and one.column == topic.column))
            partner = self.names.partner(reading, topic.column)
            partners = f"only one {partner}" if met == 1 else f"{met:,} different {partner} values"
            return f"{subject} was used with {partners}{within}"
        latest = f", {'the latest ' * (count > 1)}{self._span(since)} before" if INSTANT < since < NEVER / 2 else ""
        return f"{subject} has {self._rows(reading, count)}{within * (count > 1)}{latest}"

    def _attribute(self, reading: Reading, column: int, subject: str, facts: dict[Feature, float], row: int) -> str:
        layout, count = self.plan.layouts[reading.table], facts[Feature("total")]
        attribute, is_parent = self.plan.values[layout.name][column], reading.key == layout.id
        means = {
            one.category: value
            for one, value in facts.items()
            if (one.statistic, one.level, one.column) == ("mean", EVER, column) and not np.isnan(value)
        }
        if not means:
            return f"{subject} has no {attribute.name}{' in earlier rows' * (not is_parent)}"
        over = f" in {self._rows(reading, count)}"
        if isinstance(attribute, Category):
            means[len(means)] = 1 - sum(means.values())
            code = max(means, key=means.__getitem__)
            share = f" {means[code]:.0%} of the time{over}"
            return f"{subject}: {self._is(layout.name, column, code)}{share * (not is_parent)}"
        if is_parent or count == 1:
            reason = f"{subject}: {attribute.name} is {_shown(attribute, means[-1])}{over * (not is_parent)}"
        else:
            reason = f"{subject}: {attribute.name} has a mean of {_shown(attribute, means[-1])}{over}"
            if layout.dated and not np.isnan(latest := facts[Feature("mean", LATEST, column)]):
                reason += f", and was {_shown(attribute, latest)} most recently"
        if self.plan.is_own(reading):
            reason += f"; here {self._is(layout.name, column, self.history.rows.values[row, column])}"
        return reason

    def _is(self, table: str, column: int, encoded: float) -> str:
        """Such as "amount is 40"."""
        attribute, (origin, source) = self.plan.values[table][column], self.plan.origin(table, column)
        if np.isnan(encoded):
            return f"{attribute.name} is empty"
        if isinstance(attribute, Number):
            return f"{attribute.name} is {_shown(attribute, float(attribute.decode(encoded)))}"
        if isinstance(attribute, Word):
            word = self.words.category_of(origin, source.name, int(attribute.hashes[0]))
            return (
                f"{attribute.name} {'lacks' if encoded else 'has'} {f'the word {word!r}' if word else 'a telling word'}"
            )
        if encoded == len(attribute.hashes):
            return f"{attribute.name} is a rare value"
        value = self.words.category_of(origin, source.name, int(attribute.hashes[int(encoded)]))
        return f"{attribute.name} is {value or 'a value that is not in these tables'}"

    def _span(self, span: float) -> str:
        if self.words.in_steps:
            return f"{round(span, 1):g} step{'' if span == 1 else 's'}"
        name, _, unit = next((unit for unit in _UNITS if span >= unit[1]), ("second", 0, 1))
        return counted(round(span / unit), name)


def _shown(attribute: Number, value: float) -> str:
    return spoken_time(round(value / 3_600) * 3_600, False)[:10] if attribute.is_date else _number(value)


def _number(value: float) -> str:
    """Five digits at most: the rest is rounding."""
    value = round(value, 5)
    return f"{value + 0.0:,.0f}" if abs(value) >= 1e4 or not value else f"{value:,.5g}"
