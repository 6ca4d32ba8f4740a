"""Scores for rows in time, each from the rows and labels that came before it."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.wording import SEPARATOR, raising_causes
from kinwise.forks import fork_safe
from kinwise.graph.labels import UNKNOWN, Labels
from kinwise.history import facts
from kinwise.history.live import Live
from kinwise.history.logs import History
from kinwise.history.scoring import words_of
from kinwise.schema.database import Database, Key, Table
from kinwise.serving.engine import Answer, Question, output_columns, reasons_column
from kinwise.serving.layout import LABEL_SPACE, Layout
from kinwise.serving.ledger import Arrays, Change, Ledger
from kinwise.serving.networks import decoded
from kinwise.tables.raw import EXTRA, KEY

# A larger batch makes the next single row index the history afresh, which is then cheaper than adding row by row.
MOST_ADDED_ONE_BY_ONE = 1_000


class Dated:
    """A table takes one sweep over the history. A single row takes an index of it, which is kept up to date."""

    def __init__(self, model: Any, layout: Layout) -> None:
        self.model = model
        self._live: Live | None = None
        self._classes = {str(name): code for code, name in enumerate(model.classes_)}
        refers = (table for section in layout.sections.values() for table in section.refers.values())
        self._is_referred_to = layout.target in refers

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_live": None}

    def score(self, ledger: Ledger, change: Change, ids: Sequence[str], question: Question) -> Answer:
        rows, model = change.batches[ledger.layout.target].positions, self.model.history_
        database, labels, label_times = self._whole(ledger.after(change) if change else ledger)
        history = History.of(model.plan, database, labels, label_times)
        outputs, has_evidence = model.score(history, rows)
        table = pl.DataFrame({**output_columns(self.model, outputs), "has_evidence": has_evidence})
        if question.reasons:
            words = words_of(database, self.model.classes_.to_list())
            unit = float(labels.rows(labels.known).std()) if labels.type == "number" else 1.0

            def explain(places: np.ndarray, column: int) -> list[str]:
                causes = raising_causes(facts.causes(model, history, rows[places], None, column, words), unit)
                found: list[list[str]] = [[] for _ in places]
                for place, reason, push in causes.filter("leads").select("node", "reason", "contribution").iter_rows():
                    found[place].append(f"{reason} ({push:+,.{2 if unit < 100 else 0}f})")
                return [SEPARATOR.join(reasons) or "nothing raises its score" for reasons in found]

            table = table.with_columns(reasons_column(self.model, outputs, question.positive, explain))
        return Answer(table, outputs)

    def score_one(self, ledger: Ledger, change: Change) -> dict[str, Any] | None:
        """Without polars. None if the row needs `score`."""
        target = ledger.layout.target
        batch = change.batches[target]
        if len(change.batches) > 1 or (self._is_referred_to and batch.positions[0] < ledger.rows.size):
            return None
        # A held row is scored as if it were new, since no row sees those of its own time.
        row = batch.new if len(batch.new["id"]) else {role: batch.standing(ledger.rows, role) for role in batch.given}
        if self._live is None:
            self._live = self._indexed(ledger)
        scored = self._live.score({target: _few_rows(ledger, change, target, row)})
        answer = (self._row_of_sets if self.model.label_type == "set" else self._row)(scored.outputs)
        return answer | {"has_evidence": bool(scored.has_evidence[0])}

    def add(self, ledger: Ledger, change: Change) -> None:
        live, self._live = self._live, None  # after an interruption, it is made again from the ledger
        ledger.commit(change)
        sizes = {name: len(next(iter(batch.new.values()))) for name, batch in change.batches.items()}
        if live is None or change.replaces_rows or sum(sizes.values()) > MOST_ADDED_ONE_BY_ONE:
            return
        for name, batch in change.batches.items():
            for at in range(sizes[name]):
                row = {role: values[at : at + 1] for role, values in batch.new.items()}
                labels = (self._labels(ledger, row["label"]), row["label_time"]) if "label" in row else ()
                live.add({name: _few_rows(ledger, change, name, row)}, *labels)
            if len(rows := batch.relabelled):
                live.add_labels(rows, self._labels(ledger, ledger.rows["label"][rows]), ledger.rows["label_time"][rows])
        self._live = live

    @fork_safe
    def _indexed(self, ledger: Ledger) -> Live:
        return Live(self.model.history_, *self._whole(ledger))

    def _whole(self, ledger: Ledger) -> tuple[Database, Labels, np.ndarray]:
        layout, spaces = ledger.layout, {name: space.whole() for name, space in ledger.spaces.items()}
        tables = {}
        for name, log in ledger.logs.items():
            attributes = {
                column: pl.Series(log[role], nan_to_null=True) if space is None else decoded(spaces[space], log[role])
                for role, column, space in layout.fields[name]
                if role.startswith(EXTRA)
            }
            tables[name] = _table(layout, name, log.arrays, pl.DataFrame(attributes))
        database = Database(tables, layout.target, spaces, layout.label_delay, None, "arrival", layout.in_steps)
        return database, self._labels(ledger, ledger.rows["label"]), ledger.rows["label_time"]

    def _labels(self, ledger: Ledger, held: np.ndarray) -> Labels:
        """In the model's order of the classes."""
        kind, classes = ledger.layout.label_type, self._classes
        if kind == "number":
            return Labels(-np.isnan(held).astype(np.int16), 1, "number", np.nan_to_num(held)[:, None])
        space = ledger.spaces[LABEL_SPACE]
        if kind == "class":
            codes = [classes.get(space.text(code), UNKNOWN) for code in range(len(space))]
            return Labels(np.array([*codes, UNKNOWN], np.int16)[held], len(classes))
        distinct, places = np.unique(held, return_inverse=True)
        sets = [set(json.loads(space.text(code)) if code >= 0 else ()) for code in distinct.tolist()]
        values = np.array([[name in labels for name in classes] for labels in sets], np.float32)
        return Labels(-(held < 0).astype(np.int16), len(classes), "set", values[places])

    def _row(self, outputs: np.ndarray) -> dict[str, Any]:
        return {name: values.item() for name, values in output_columns(self.model, outputs).items()}

    @fork_safe
    def _row_of_sets(self, outputs: np.ndarray) -> dict[str, Any]:
        return self._row(outputs)


def _few_rows(ledger: Ledger, change: Change, table: str, arrays: Arrays) -> Table:
    attributes = {}
    for role, column, space in ledger.layout.fields[table]:
        if role.startswith(EXTRA):
            values = arrays[role]
            attributes[column] = values if space is None else [_text(ledger, change, space, code) for code in values]
    return _table(ledger.layout, table, arrays, attributes)


def _text(ledger: Ledger, change: Change, space: str, code: int) -> str | None:
    if code < len(held := ledger.spaces[space]):
        return None if code < 0 else held.text(int(code))
    return list(change.texts[space])[code - len(held)]


def _table(layout: Layout, name: str, arrays: Arrays, attributes: Any) -> Table:
    section, keys = layout.sections[name], {}
    for role, column, space in layout.fields[name]:
        if space is not None and (role == "id" or role.startswith(KEY)):
            keys[f"{column} in {space}" if column in keys else column] = Key(space, arrays[role])
    return Table(name, len(next(iter(arrays.values()))), section.id, keys, attributes, arrays.get("time"))
