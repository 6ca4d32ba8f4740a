"""What a plan's columns are about, in the user's own names."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from kinwise.history.plan import Plan, Reading
from kinwise.learning.drift import input_name


class Topic(NamedTuple):
    """Columns that one fact can stand for."""

    reading: int  # -1 for the row's own columns
    about: str  # "labels", "rows", "partners" or "attribute"; or an own column's kind
    column: int = -1


class Names:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.ties = {tie.id: tie for tie in plan.ties}

    @cached_property
    def topics(self) -> dict[Topic, list[int]]:
        """The places of each topic's columns."""
        topics = defaultdict(list)
        for place, (kind, column, _) in enumerate(self.plan.own):
            topics[Topic(-1, "attribute" if kind in ("number", "elapsed", "category") else kind, column)].append(place)
        for number, reading in enumerate(self.plan.readings):
            for place, one in enumerate(reading.features, self.plan.starts[number]):
                about = "partners" if one.of_partners else "attribute" if one.column >= 0 else "rows"
                topics[Topic(number, "labels") if reading.labels_of else Topic(number, about, one.column)].append(place)
        return dict(topics)

    def tie(self, name: str) -> str:
        """Such as "card", or "driver's team"."""
        if not (tie := self.ties.get(name)):
            return name
        if tie.kind == "latest":
            return f"{self.tie(tie.inputs[0])}'s {tie.inputs[3]}"
        return " and ".join(tie.inputs)

    def path(self, reading: Reading) -> str:
        """The tie, and then the rows that are read if they are not simply the target's with the same value."""
        if reading.through:
            bridge, is_bridge = ".".join(reading.through[:2]), reading.through[:2] == (reading.table, reading.key)
            return bridge if is_bridge else f"{bridge} in {reading.table}"
        if reading.table != self.plan.target:
            is_own = reading.tie == self.plan.layout.id
            return f"{reading.table}.{reading.key}" if is_own else f"{self.tie(reading.tie)} in {reading.table}"
        return self.tie(reading.tie) + f" as {self.tie(reading.key)}" * (reading.key != reading.tie)

    def partner(self, reading: Reading, column: int) -> str:
        first, second = self.plan.layouts[reading.table].pairs[column]
        return second if reading.key == first else first

    def heading(self, topic: Topic) -> str:
        """What the summary files a topic's weight under."""
        if topic.reading < 0:
            return "own columns"
        path = self.path(self.plan.readings[topic.reading])
        return f"labels by {path}" if topic.about == "labels" else f"history of {path}"

    def tables(self, reading: Reading) -> tuple[str, ...]:
        """The tables and id spaces that a reading passes, from the target on."""
        passed = [self.plan.target, *self._spaces(reading.tie)]
        if reading.through:
            passed += [reading.through[0], self.plan.layouts[reading.through[0]].keys[reading.through[1]]]
        passed += [reading.table] * (reading.table != self.plan.target)
        return tuple(name for name, _ in groupby(passed))

    def _spaces(self, name: str) -> list[str]:
        if not (tie := self.ties.get(name)):
            return [self.plan.layout.keys[name]]
        if tie.kind == "latest":
            start, table, _, partner = tie.inputs
            return [*self._spaces(start), table, self.plan.layouts[table].keys[partner]]
        return self._spaces(tie.inputs[0]) if tie.kind == "pair" else []

    def all_inputs(self) -> Iterator[str]:
        for layout in self.plan.layouts.values():
            names = [*layout.keys.keys() - {layout.id}, *(attribute.name for attribute in layout.attributes)]
            yield from (input_name(layout.name, name, self.plan.target) for name in sorted(names))

    def inputs(self, topic: Topic) -> set[str]:
        """The user's columns behind a topic."""
        layout, found = self.plan.layout, set()
        if topic.reading >= 0:
            reading = self.plan.readings[topic.reading]
            layout = self.plan.layouts[reading.table]
            found = self._behind(self.plan.target, reading.tie) | self._behind(reading.table, reading.key)
            found |= {reading.through[:2]} if reading.through else set()
        if topic.about in ("partners", "new pair"):
            found |= {(layout.name, key) for key in layout.pairs[topic.column]}
        elif topic.about == "attribute":
            table, attribute = self.plan.origin(layout.name, topic.column)
            found.add((table, attribute.name))
            if lookup := self.plan.lookup(layout.name, topic.column):
                found.add((layout.name, lookup.key))
        return {
            input_name(table, name, self.plan.target) for table, name in found if name != self.plan.layouts[table].id
        }

    def _behind(self, table: str, key: str) -> set[tuple[str, str]]:
        if table != self.plan.target or not (tie := self.ties.get(key)):
            return {(table, key)}
        if tie.kind == "latest":
            return self._behind(table, tie.inputs[0]) | {(tie.inputs[1], name) for name in tie.inputs[2:]}
        return {(table, name) for name in tie.inputs}
