"""Rows and labels that come one at a time, in any order, must give the features of a full run."""

from dataclasses import replace

import numpy as np
import pytest

from kinwise.graph.labels import Labels
from kinwise.history import live
from kinwise.history.columns import columns
from kinwise.history.live import Live
from kinwise.history.logs import History
from kinwise.history.scoring import words_of
from kinwise.schema.database import Key


def part(table, rows):
    rows = np.atleast_1d(rows)
    keys = {name: Key(key.space, key.codes[rows]) for name, key in table.keys.items()}
    attributes = {name: column.to_numpy()[rows] for name, column in table.attributes.to_dict().items()}
    times = None if table.times is None else table.times[rows]
    return replace(table, size=len(rows), keys=keys, attributes=attributes, times=times)


class Replay:
    """Starts from the rows before step 20, and knows what a full run would say of the rows given so far."""

    def __init__(self, model, network):
        self.model, self.database, self.labels = model.history_, network.database, model.labels_of(network)
        self.known = network.nodes.label_times.copy()
        self.given = {
            name: list(range(table.size - 3) if table.times is None else np.flatnonzero(table.times < 20))
            for name, table in self.database.tables.items()
        }
        self.live = Live(self.model, *self.inputs(self.given))

    def inputs(self, given):
        tables = {name: part(self.database.tables[name], rows) for name, rows in given.items()}
        return replace(self.database, tables=tables), *self.labelled(given["payments"])

    def labelled(self, rows):
        return Labels(self.labels.codes[rows], 2), self.known[rows]

    def waiting(self):
        return [
            (-1 if table.times is None else table.times[row], name, row)
            for name, table in self.database.tables.items()
            for row in sorted(set(range(table.size)) - set(self.given[name]))
        ]

    def add(self, name, row):
        self.live.add({name: part(self.database.tables[name], row)}, *self.labelled([row] * (name == "payments")))
        self.given[name].append(row)

    def check(self, row):
        history = History.of(self.model.plan, *self.inputs({**self.given, "payments": [*self.given["payments"], row]}))
        wanted, batch = (
            columns(history, np.array([len(history.rows.times) - 1])),
            {"payments": part(self.database.rows, row)},
        )
        found = self.live._columns_of_one(self.live._encoded(batch, None, None)["payments"])
        np.testing.assert_allclose(found, wanted, rtol=1e-6)
        np.testing.assert_allclose(self.live.score(batch).outputs, self.model.outputs(wanted)[0], atol=1e-6)


@pytest.fixture
def replay(model, network, monkeypatch):
    monkeypatch.setattr(live, "LONGEST_TAIL", 4)
    return Replay(model, network)


def test_a_replay_in_time_order_equals_one_full_run(replay, model, network):
    full, first = model.predict(network).scoring.score(np.arange(len(network)))[0], None
    for _, name, row in sorted(replay.waiting()):
        if name == "payments":
            first = first or replay.live.history
            scored = replay.live.score({name: part(network.database.rows, row)})
            np.testing.assert_allclose(scored.outputs[0], full[row], atol=1e-6)
        replay.add(name, row)
    assert replay.live.history is first, "rows in order must not make it start afresh"
    assert np.ptp(full[:, 0]) > 0.2


@pytest.mark.parametrize("disorder", [3, 100])
def test_late_rows_and_corrected_labels_are_exact(replay, disorder):
    random = np.random.default_rng(disorder)
    waiting = sorted(replay.waiting(), key=lambda item: max(item[0], 30 * (item[0] < 0)) + disorder * random.random())
    for step, (_, name, row) in enumerate(waiting):
        if name == "payments" and step % 3 == 0:
            replay.check(row)
        replay.add(name, row)
        if step % 5 == 0:
            place = random.integers(len(replay.given["payments"]))
            node = replay.given["payments"][place]
            replay.labels.codes[node] = random.integers(-1, 2)
            replay.known[node] = replay.database.rows.times[node] + random.integers(6)
            replay.live.add_labels(np.array([place]), *replay.labelled([node]))


def test_a_batch_sees_its_own_earlier_rows_and_changes_nothing(replay, model, network):
    rest = {name: [row for _, table, row in replay.waiting() if table == name] for name in replay.given}
    database, labels, known = replay.inputs(rest)
    scoring, size = model.predict(network).scoring, len(replay.live)
    scored = replay.live.score(database.tables, labels, known)
    np.testing.assert_allclose(scored.outputs, scoring.score(np.array(rest["payments"]))[0], atol=1e-6)
    assert len(replay.live) == size
    told = scored.causes(np.array([5]), 0, words_of(network.database, model.classes_.to_list()))
    assert told["reason"].to_list() == scoring.causes(np.array(rest["payments"][5:6]), 0)["reason"].to_list()
