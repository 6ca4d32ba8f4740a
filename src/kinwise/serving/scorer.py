"""A fitted model with the rows of its network."""

import os
import threading
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace as replaced
from typing import Any, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.forks import fork_safe
from kinwise.learning.drift import LEAST_WEIGHT, Column, Drift, Profile, input_name
from kinwise.network import Network
from kinwise.scores import Scores
from kinwise.serving.dated import Dated
from kinwise.serving.engine import Answer, Question, is_dated
from kinwise.serving.layout import LABEL_SPACE, NODES, Layout
from kinwise.serving.ledger import Change, Ledger, Rows, require_columns
from kinwise.serving.networks import decoded, layout_of, ledger_of
from kinwise.serving.newcomers import score_newcomer
from kinwise.serving.reading import Reader
from kinwise.serving.saving import MOST_SCORER_BYTES, as_section, from_section, locked
from kinwise.serving.scored import ScoredRows
from kinwise.serving.ties import TIE_KEYS, listed_ties, shared_ties, tie_rows, with_shared_ties
from kinwise.serving.undated import Undated
from kinwise.storage import container
from kinwise.tables.raw import EXTRA, KEY, as_given

NO_ID = "(the new row)"


class Scorer:
    """Scores new rows from the rows and labels that it holds, and takes in more. `Model.scorer` makes one.

    `rows` is a dict for one row, a list of dicts, a frame or the path of a table. Rows of the network's other tables
    come as keywords named for those tables, such as `links=` or `items=`. `spelling` holds reading options, such as
    `{"date_order": "day-first"}`, in place of those that the network was read with. Threads may share a scorer.

    >>> import kinwise as kw
    >>> network = kw.generate(300, seed=1).network()
    >>> scorer = kw.Shrinkage().fit(network).scorer(network)
    >>> scorer.add({"id": 300, "label": "c0", "links": [1, 2]})["added"]
    3
    >>> list(scorer.score({"id": 301, "links": [300]}))
    ['id', 'predicted', 'p_c0', 'p_c1', 'has_evidence']
    """

    def __init__(self, model: Any, layout: Layout, source: Network | Ledger, scores: Scores | None = None) -> None:
        self.model, self.layout, self._source = model, layout, source
        self._lock = threading.Lock()
        self._weights: Mapping[str, float] = model.input_weights()
        self._optional = {name: self._optional_columns(name) for name in layout.sections}
        classes = list(model.classes_)
        if layout.label_type == "class":  # a model of only positives has been fitted on none of the others
            classes.extend(
                source.recorded.classes if isinstance(source, Network) else source.spaces[LABEL_SPACE].whole()
            )
        self._reader = Reader(layout, map(str, classes))
        self._engine = (
            Dated(model, layout) if is_dated(model) and not layout.is_graph else Undated(model, source, scores)
        )

    @classmethod
    def of(cls, model: Any, network: Network) -> Self:
        if is_dated(model):
            model.labels_of(network)  # raises for a class that it does not know
        return cls(model, layout_of(network), network)

    @classmethod
    def for_newcomers(cls, scores: Scores) -> Self:
        """One that starts from a prediction, and takes an absent attribute as unknown."""
        scorer = cls(scores.model, layout_of(scores.network), scores.network, scores)
        scorer._optional[scorer.layout.target] |= set(scorer.layout.section.attributes)
        return scorer

    @classmethod
    def restore(cls, model: Any, sections: container.Sections) -> Self:
        ledger = from_section(sections["scorer"])
        return cls(model, ledger.layout, ledger)

    def score(
        self, rows: Any, /, *, reasons: bool = False, positive: Any = None, spelling: Any = None, **tables: Any
    ) -> Any:
        """A dict for a dict, and otherwise a table with a row for each row. Nothing changes.

        With `reasons`, a column says what most raises the score of `positive`, by default each row's likeliest class.
        A table whose rows have drifted causes a warning.
        """
        if type(rows).__name__ == "Series" and type(rows).__module__.startswith("pandas"):  # one row of a frame
            rows = rows.to_dict()
        if not isinstance(rows, Mapping):
            scored = self.predict(rows, reasons=reasons, positive=positive, spelling=spelling, **tables)
            if scored.drift:
                warnings.warn(str(scored.drift), stacklevel=2)
            return scored.to_pandas() if type(rows).__module__.startswith("pandas") else scored.to_polars()
        column = self.layout.section.id
        if not self.layout.is_graph and (ties := rows.keys() & set(TIE_KEYS) - self.layout.columns):
            raise InputError(f"Here a row's ties are its own columns, so it takes no {min(ties)!r}.")
        if column not in rows:
            answer = self.score(
                {**rows, column: NO_ID}, reasons=reasons, positive=positive, spelling=spelling, **tables
            )
            return {name: value for name, value in answer.items() if name != "id"}
        if isinstance(self._engine, Dated) and not reasons:  # this needs no polars, so a forked worker does it itself
            given = self._read(rows, tables, spelling)
            with self._lock:
                if answer := self._engine.score_one(self._ledger, self._stage(given)):
                    return {"id": rows[column], **answer}
        return {"id": rows[column], **self._score_row(rows, tables, spelling, Question(reasons, positive))}

    def predict(
        self,
        rows: Any,
        /,
        *,
        reasons: bool = False,
        positive: Any = None,
        update: bool = False,
        replace: bool = False,
        spelling: Any = None,
        **tables: Any,
    ) -> ScoredRows:
        """`score`, with a `summary` and `figures` that name any drift. With `update`, the rows are then added."""
        given = self._read(rows, tables, spelling)
        scored = self._score_table(given, Question(reasons, positive), replace)
        return replaced(scored, counts=self._add(given, replace)) if update else scored

    def add(self, rows: Any = None, /, *, replace: bool = False, spelling: Any = None, **tables: Any) -> dict[str, int]:
        """Take in new rows, and labels for held ids: all of them or, after an error, none.

        A row that is held already changes nothing. One that differs from the held row with its id is refused, unless
        only its label differs or `replace` is true. Returns the rows `added`, `labelled`, `replaced` and `unchanged`.
        """
        return self._add(self._read(rows, tables, spelling), replace)

    @fork_safe
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, whole or not at all, which `kinwise.load` opens. Unlike a saved model, it holds ids."""
        with locked(path), self._lock:
            try:
                sections = {"scorer": as_section(self._ledger)} | self.model.sections()
                container.write(path, sections, MOST_SCORER_BYTES)
            except InputError:
                raise
            except ValueError as error:
                raise InputError(f"Cannot save the scorer: {error}.") from error

    def __repr__(self) -> str:
        return f"<Scorer: {self.model.name}, for the rows of {self.layout.target}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @property
    def _ledger(self) -> Ledger:
        """Made on first use, since scoring one newcomer needs none."""
        if isinstance(self._source, Network):
            self._source = ledger_of(self._source, self.layout)
        return self._source

    def _optional_columns(self, table: str) -> set[str]:
        section, target = self.layout.sections[table], self.layout.target
        if self.layout.is_graph and table != target:
            return set()
        inputs = (*section.ties, *section.attributes)
        light = {name for name in inputs if self._weights.get(input_name(table, name, target), 1) < LEAST_WEIGHT}
        return light | {section.time or ""} if self.layout.is_graph else light

    def _read(self, rows: Any, tables: Mapping[str, Any], spelling: Any) -> dict[str, Rows]:
        layout, sources = self.layout, {name: source for name, source in tables.items() if source is not None}
        if rows is not None:
            if layout.target in sources:
                raise InputError(f"Give the rows of {layout.target} once: first, or by keyword.")
            sources = {layout.target: rows} | sources
        for row in (rows if isinstance(rows, list) else [rows]) if layout.is_graph else ():
            if isinstance(row, Mapping):
                for name, listed in tie_rows(layout, row).items():
                    if tables.get(name) is not None:
                        raise InputError(f"Give the {name} inside the rows or as a table, and not both ways.")
                    sources.setdefault(name, []).extend(listed)
        if not sources:
            raise InputError("Give the rows: a dict, a list of dicts, a frame or the path of a table.")
        given = {name: self._reader.read(name, source, spelling or {}) for name, source in sources.items()}
        return with_shared_ties(layout, given)

    def _stage(self, given: dict[str, Rows], replace: bool = False) -> Change:
        return self._ledger.stage(given, self._optional, replace)

    def _add(self, given: dict[str, Rows], replace: bool) -> dict[str, int]:
        with self._lock:
            change = self._stage(given, replace)
            self._engine.add(self._ledger, change)
        return change.counts()

    @fork_safe
    def _score_row(self, row: Mapping[str, Any], tables: Any, spelling: Any, question: Question) -> dict[str, Any]:
        quick = None
        if isinstance(self._engine, Undated) and self.layout.is_graph and self.layout.score_at == "now" and not tables:
            columns, ties = self._reader.read(NODES, row, spelling or {}), listed_ties(self.layout, row)
            with self._lock:
                scores = self._engine.held_scores()
            if scores.network.locate(columns[self.layout.section.id or ""], strict=False)[0] < 0:
                needed = set(self.layout.section.attributes) - self._optional[NODES] - columns.keys()
                require_columns(sorted(needed))
                quick = score_newcomer(scores, ties + shared_ties(self.layout, columns), columns, row.get("attributes"))
        if quick is not None and not question.reasons:
            return quick
        scored = self._score_table(self._read(row, tables, spelling), question, replace=False)
        return scored.table.drop("id").row(0, named=True) | (quick or {})

    @fork_safe
    def _score_table(self, given: dict[str, Rows], question: Question, replace: bool) -> ScoredRows:
        if self.layout.target not in given:
            raise InputError(f"Give the rows of {self.layout.target} to score.")
        ids = given[self.layout.target][self.layout.section.id or ""]
        with self._lock:
            change = self._stage(given, replace)
            answer = self._engine.score(self._ledger, change, ids, question)
            drift = self._drift(change, answer)
        table = pl.DataFrame({"id": as_given(pl.Series(ids, dtype=pl.String), self.layout.id_type.dtype)})
        trust = getattr(self.model, "trust_", None)
        trust = trust.withholding(str(drift)) if trust and drift else trust
        return ScoredRows(table.hstack(answer.table), self.model.name, drift, trust)

    def _drift(self, change: Change, answer: Answer) -> Drift:
        profile: Profile | None = getattr(getattr(self.model, "fitted_", self.model), "profile_", None)
        if profile is None:
            return Drift()
        columns = answer.columns or dict(_columns(self._ledger, change))
        drift = profile.drift(columns, answer.outputs if hasattr(self.model, "trust_") else None)
        for name in drift.columns:
            is_absent = name in columns and columns[name].kind == "ties" and np.isnan(columns[name].values).all()
            if is_absent and self._weights.get(name, 0) >= LEAST_WEIGHT:
                others = [other for other in drift.columns if other not in profile.columns]
                raise InputError(
                    f"The model puts {self._weights[name]:.0%} of its weight on {name!r}, but no new row has such a tie"
                    + (f". They have {', '.join(map(repr, others))}, which it has not seen." if others else ".")
                    + " Give the new links and memberships too, with their kinds spelt as before."
                )
        return drift


def _columns(ledger: Ledger, change: Change) -> Iterator[tuple[str, Column]]:
    """The given rows, as a profile compares them."""
    layout = ledger.layout
    for table, batch in change.batches.items():
        if layout.is_graph and table != NODES:
            continue
        held = batch.positions.min(initial=np.iinfo(np.int32).max) < ledger.logs[table].size and "id" in batch.given
        for role, column, space in layout.fields[table]:
            if not role.startswith((KEY, EXTRA)):
                continue
            name, values = input_name(table, column, layout.target), batch.given[role]
            values = batch.standing(ledger.logs[table], role) if held and column in batch.absent else values
            if space is None:
                yield name, Column("number", values)
            elif role.startswith(EXTRA):
                texts = pl.concat([ledger.spaces[space].whole(), pl.Series(list(change.texts[space]), dtype=pl.String)])
                yield name, Column.of_attribute(decoded(texts, values))
            else:
                _, first, counts = np.unique(values, return_index=True, return_counts=True)
                is_first = np.zeros(len(values), bool)
                is_first[first if layout.score_at == "arrival" else first[counts == 1]] = True
                yield name, Column.of_ids(values, is_first & (values >= len(ledger.spaces[space])))
