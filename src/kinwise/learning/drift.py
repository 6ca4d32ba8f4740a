"""Drift: whether new rows look like those that a model was fitted on.

Each column is summed up by a few shares, such as that of empty cells. A profile holds the range that each share covered
over short runs of the fitted rows, so a column that varies by the hour or the season is allowed to. A share has drifted
when it lies beyond that range by more than chance and a margin, measured as Cohen's h (Cohen, 1988, chapter 6).
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.hashing import text_keys
from kinwise.kernels.sorting import ascending
from kinwise.network import Network
from kinwise.schema.database import Database, Table
from kinwise.storage.records import record

RUNS, RUN_ROWS, SHORT_RUN_ROWS = 64, 256, 16
# Between Cohen's small and medium effects: from 0% to 4%, or from 50% to 69%. benchmarks/drift.py counts the alarms.
MARGIN = 0.4
STANDARD_ERRORS = 3.0
FEWEST_ROWS = 10
FEWEST_OF_A_CATEGORY = 3  # rarer values count as unseen, so the profile holds no hash of a personal one
SCORE_RATIO = 4.0  # fraud rates double in ordinary weeks
LEAST_WEIGHT = 0.02  # the share of a model's weight from which an input may not be missing
SCORES = "predicted"

Kind = Literal["number", "category", "id", "ties"]

# For each share, its words and whether a fall is drift too.
SHARES = {
    "empty": ("are empty", True),
    "untied": ("have no such tie", True),
    "high": ("are above the usual range", False),
    "low": ("are below the usual range", False),
    "upper": ("are above the usual median", True),
    "unseen": ("were never seen before", False),
    "commonest": ("have one and the same value", False),
}


class Column(NamedTuple):
    """Some rows of an input, as floats with NaN where empty: numbers, hashes of categories, or codes of ids."""

    kind: Kind
    values: np.ndarray
    unseen: np.ndarray | None = None  # for ids

    @classmethod
    def of_attribute(cls, values: pl.Series) -> Self:
        if values.dtype != pl.String:
            return cls("number", values.cast(pl.Float64).to_numpy())
        hashes = text_keys(values.fill_null("")) >> np.uint64(12)  # as many bits as a float holds
        return cls("category", np.where(values.is_null().to_numpy(), np.nan, hashes))

    @classmethod
    def of_ids(cls, codes: np.ndarray, unseen: np.ndarray) -> Self:
        return cls("id", np.where(codes < 0, np.nan, codes), unseen)

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.kind, self.values[rows], None if self.unseen is None else self.unseen[rows])


@record("column-profile")
@dataclass(frozen=True, eq=False)
class ColumnProfile:
    kind: Kind
    marks: np.ndarray  # a number's 1st, 50th and 99th percentiles, or the hashes of the common categories
    usual: dict[str, list[float]] = field(default_factory=dict)  # for each share: least, most, and the rows behind it
    usual_in_few: dict[str, list[float]] = field(default_factory=dict)  # the same, for a batch shorter than a run

    def __post_init__(self) -> None:
        sizes_fit = self.marks.ndim == 1 and (self.kind != "number" or len(self.marks) == 3)
        spans = (*self.usual.items(), *self.usual_in_few.items())
        if not sizes_fit or any(name not in SHARES or len(span) != 3 for name, span in spans):
            raise ValueError("the profile of a column is malformed")

    @classmethod
    def of(cls, column: Column) -> Self:
        # The marks come from the earlier half, so the later half shows what a trend does to the shares.
        earlier = column.values[: (len(column.values) + 1) // 2]
        earlier, marks = earlier[~np.isnan(earlier)], np.empty(0)
        if column.kind == "number":
            marks = np.quantile(earlier, [0.01, 0.5, 0.99]) if len(earlier) else np.zeros(3)
        elif column.kind == "category":
            hashes, counts = np.unique(earlier, return_counts=True)
            marks = hashes[counts >= FEWEST_OF_A_CATEGORY]
        profile = cls(column.kind, marks)
        for usual, length in ((profile.usual, RUN_ROWS), (profile.usual_in_few, SHORT_RUN_ROWS)):
            for name, (shares, rows) in profile.shares(column, length).items():
                # One outage in the history must not make outages usual.
                usual[name] = [*np.quantile(shares, [0.02, 0.98]).tolist(), float(rows.sum())]
        return profile

    def shares(self, column: Column, length: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each share in each run of this length, and the number of rows that it is a share of."""
        length = max(min(length, len(column.values)), 1)

        def runs(values: np.ndarray) -> np.ndarray:
            return values[len(values) % length :].reshape(-1, length)

        values = runs(column.values)
        filled, tests = ~np.isnan(values), {}
        if self.kind == "number":
            tests = {"high": values > self.marks[2], "low": values < self.marks[0], "upper": values > self.marks[1]}
        elif self.kind != "ties":
            tests = {
                "unseen": filled & (~np.isin(values, self.marks) if column.unseen is None else runs(column.unseen))
            }
        counts, rows = {name: test.sum(axis=1) for name, test in tests.items()}, filled.sum(axis=1)
        counts |= {"commonest": _count_of_commonest(values)} if counts else {}
        shares = {name: (count[rows > 0] / rows[rows > 0], rows[rows > 0]) for name, count in counts.items()}
        shares["untied" if self.kind == "ties" else "empty"] = 1 - rows / length, np.full(len(rows), length)
        return {name: pair for name, pair in shares.items() if len(pair[0])}

    def change_in(self, column: Column) -> str | None:
        """The largest change, in words, if it is drift."""
        if column.kind != self.kind and not np.isnan(column.values).all():
            return f"it was a {self.kind} column, and is a {column.kind} column"
        changes, usual = [], self.usual if len(column.values) >= RUN_ROWS else self.usual_in_few
        for name, ((share,), (rows,)) in self.shares(column, len(column.values)).items():
            if rows >= FEWEST_ROWS and name in usual:
                (least, most, fitted_rows), (words, either_way) = usual[name], SHARES[name]
                nearest = min(max(share, least if either_way else 0), most)
                beyond = cohens_h(share, nearest) - MARGIN - STANDARD_ERRORS * np.sqrt(1 / rows + 1 / fitted_rows)
                bound = "at most" if share > nearest else "at least"
                changes.append((beyond, f"{share:.0%} {words}, where {bound} {nearest:.0%} is usual"))
        beyond, words = max(changes, default=(0, ""))
        return words if beyond > 0 else None


@dataclass(frozen=True)
class Drift:
    """What has changed, by the name of the column or kind. It is false if nothing has."""

    changes: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.changes)

    @property
    def columns(self) -> list[str]:
        return list(self.changes)

    def __str__(self) -> str:
        lines = [f"Drift in {name}: {change}." for name, change in self.changes.items()]
        return "\n  ".join([*lines, "These rows are unlike those that the model learned from, so no score is stated."])


@record("profile")
@dataclass(frozen=True, eq=False)
class Profile:
    """What a model's inputs and scores looked like. It holds names of columns and kinds, but no ids and no text."""

    columns: dict[str, ColumnProfile]
    until: float | None  # the end of the history, where rows are scored on arrival
    fingerprint: int  # of the nodes
    score_means: np.ndarray  # of the labels, which calibrated scores share
    score_spread: float | None  # the standard deviation of a number

    @classmethod
    def of(cls, network: Network, classes: Iterable[object]) -> Self:
        """`classes` is the model's order of them."""
        labels, nodes = network.labels, np.flatnonzero(network.settled)[: RUNS * RUN_ROWS * 8]
        weights = None if labels.weights is None else labels.weights[nodes]
        if labels.values is None:
            counts = np.bincount(labels.codes[nodes], weights, labels.n_classes)
            means = counts / max(counts.sum(), 1e-300)
        else:
            means = np.average(labels.values[nodes], axis=0, weights=weights)
        by_name = dict(zip(map(str, network.classes), means, strict=True))
        return cls(
            {name: ColumnProfile.of(column) for name, column in columns_of(network).items()},
            network.database.now if network.database and network.database.score_at == "arrival" else None,
            _fingerprint(network),
            np.array([by_name.get(str(name), np.nan) for name in classes], float),
            float(labels.rows(nodes).std()) if labels.type == "number" else None,
        )

    def require(self, network: Network, weights: Mapping[str, float]) -> None:
        """Raise if the network lacks a kind of tie that carries weight. Each learner checks its own columns."""
        kinds = [name for name, column in self.columns.items() if column.kind == "ties"]
        if any(weights.get(name, 0) >= LEAST_WEIGHT for name in kinds):
            present = _kinds_of(network)
            for name in (name for name in kinds if name not in present and weights.get(name, 0) >= LEAST_WEIGHT):
                raise InputError(
                    f"The model puts {weights[name]:.0%} of its weight on {name!r}, but this network has only "
                    f"{', '.join(map(repr, present)) or 'nodes'}. Read both with the same kinds, or fit again."
                )

    def drift_in(self, network: Network, outputs: np.ndarray | None = None) -> Drift:
        """In the rows since the history ended, or else in all. `outputs` has a row for each node."""
        columns, nodes = columns_of(network, self.until), network.labels.codes < 0
        if self.until is not None and network.nodes.times is not None:
            nodes = nodes & (network.nodes.times > self.until)
        is_new = outputs is not None and _fingerprint(network) != self.fingerprint
        absent = [name for name in self.columns if name not in columns]
        return self.drift(columns, outputs[nodes] if outputs is not None and is_new else None, absent)

    def drift(self, columns: Mapping[str, Column], outputs: np.ndarray | None, absent: Iterable[str] = ()) -> Drift:
        changes: dict[str, str | None] = dict.fromkeys(absent, "it is missing")
        for name, column in columns.items():
            if name in self.columns:
                changes.setdefault(name, self.columns[name].change_in(column))
            elif column.kind == "ties" and not np.isnan(column.values).all():
                changes[name] = "the model has not seen this kind"
        if outputs is not None and not any(changes.values()):  # a changed input explains changed scores
            changes[SCORES] = self._change_in_scores(outputs)
        return Drift({name: change for name, change in changes.items() if change})

    def _change_in_scores(self, outputs: np.ndarray) -> str | None:
        if len(outputs) < FEWEST_ROWS:
            return None
        means, chance = outputs.mean(axis=0, dtype=float), (STANDARD_ERRORS + 1) / np.sqrt(len(outputs))
        for usual, mean in zip(self.score_means, means, strict=False):  # a number's interval is left out
            if self.score_spread is not None:
                drifted = abs(mean - usual) > self.score_spread * (1 + chance)
            else:
                # Only a common class is sure to turn up in a batch.
                moved = mean > usual * SCORE_RATIO or (mean < usual / SCORE_RATIO)
                drifted = moved and cohens_h(mean, usual) > MARGIN / 4 + chance
            if drifted:
                return f"a score averages {mean:.3g}, where {usual:.3g} is usual"
        return None


def _count_of_commonest(runs: np.ndarray) -> np.ndarray:
    ordered, places = np.sort(runs, axis=1), np.arange(runs.shape[1])
    starts = np.where(np.diff(ordered, axis=1, prepend=np.nan) != 0, places, 0)
    return (places - np.maximum.accumulate(starts, axis=1)).max(axis=1) + 1


def cohens_h(one: float, other: float) -> float:
    """The distance between two shares, on a scale where the standard error is one over the root of the rows."""
    return float(2 * np.ptp(np.arcsin(np.sqrt(np.clip([one, other], 0, 1)))))


def input_name(table: str, column: str, target: str) -> str:
    return column if table == target else f"{table}.{column}"


def unseen_ids(codes: np.ndarray, times: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """For these rows, whether no earlier row has their id or, without times, no other row."""
    if times is None:
        return np.bincount(codes + 1)[codes[rows] + 1] == 1
    first = np.full(int(codes.max(initial=0)) + 2, np.inf)
    np.minimum.at(first, codes, times)
    return times[rows] <= first[codes[rows]]


_sampled: WeakKeyDictionary[Database, dict[str, Column]] = WeakKeyDictionary()


def columns_of(network: Network, after: float | None = None, nodes: np.ndarray | None = None) -> dict[str, Column]:
    """A sample of each input: of the rows later than `after` if there are any, or of these nodes of a graph."""
    if (database := network.database) is None:
        nodes = np.arange(min(len(network), RUNS * RUN_ROWS)) if nodes is None else nodes
        attributes = () if network.nodes.attributes is None else network.nodes.attributes
        columns = {column.name: Column.of_attribute(column.gather(nodes)) for column in attributes}
        for layer, name in zip(network.links.layers, _kinds_of(network), strict=True):
            tied = sum(relation.degree[nodes] for relation in layer.relations) > 0
            columns[name] = Column("ties", np.where(tied, 1.0, np.nan))
        return columns
    if after is not None and database.now is not None and database.now > after:
        return dict(pair for table in database.tables.values() for pair in _columns(database, table, after))
    if database not in _sampled:  # fitting and predicting ask for the same
        _sampled[database] = dict(pair for table in database.tables.values() for pair in _columns(database, table))
    return _sampled[database]


def _columns(database: Database, table: Table, after: float | None = None) -> Iterator[tuple[str, Column]]:
    times = table.times if database.score_at == "arrival" else None
    if times is None:
        rows = np.arange(min(table.size, RUNS * RUN_ROWS))  # rows are in the order of a hash
    elif after is not None:
        rows = np.flatnonzero(times > after)[: RUNS * RUN_ROWS]
    else:
        rows = _runs(times, np.inf if database.now is None else database.now)
    for name, key in table.ties.items():
        column = Column.of_ids(key.codes[rows], unseen_ids(key.codes, times, rows))
        yield input_name(table.name, name, database.target), column
    for attribute in table.attributes:
        yield input_name(table.name, attribute.name, database.target), Column.of_attribute(attribute.gather(rows))


def _runs(times: np.ndarray, now: float) -> np.ndarray:
    """Runs of consecutive rows from the later half of the history. At its start, every id is new."""
    order = ascending(times)[: np.count_nonzero(times <= now)]
    order = order[len(order) // 2 :]
    if len(order) <= RUNS * RUN_ROWS:
        return order
    starts = np.linspace(0, len(order) - RUN_ROWS, RUNS).astype(int)
    return order[(starts[:, None] + np.arange(RUN_ROWS)).ravel()]


def _kinds_of(network: Network) -> list[str]:
    return [layer.kind or layer.name for layer in network.links.layers]


def _fingerprint(network: Network) -> int:
    arrived = network.database.arrived(network.database.rows) if network.database else True
    return int(network.nodes.keys.sum(where=arrived) >> np.uint64(1))
