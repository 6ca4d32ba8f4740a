"""A fitted model on one network: its scores, their reasons, and the hubs that it met."""

from collections import Counter
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.labels import Labels
from kinwise.history import facts
from kinwise.history.attributes import texts_by_hash
from kinwise.history.columns import Review
from kinwise.history.fitting import history_of, label_lag
from kinwise.history.model import HistoryModel
from kinwise.history.naming import Names
from kinwise.history.plan import Plan
from kinwise.network import Network
from kinwise.schema.database import Database

MOST_NAMED = 3


class HistoryScoring:
    """Scores the unlabelled rows and, at arrival, every row that came after the model was fitted."""

    def __init__(self, model: HistoryModel, network: Network, labels: Labels, classes: pl.Series) -> None:
        self.model, self.network, self.classes = model, network, classes
        self.history = history_of(network, labels, model.plan)
        assert network.database and network.nodes.times is not None
        self.database = network.database
        if model.plan.is_reviewed and self.database.score_at != "now":
            raise InputError("The model was fitted with --score-at now. Read this table so too, or fit it again.")
        is_later = (network.nodes.times > model.learned_until) & (not model.plan.is_reviewed)
        nodes = np.flatnonzero((labels.codes < 0) | is_later)
        outputs, reached = self.score(nodes)
        self.outputs = np.tile(model.target.outputs(model.target.base[None].astype(np.float32)), (len(network), 1))
        self.has_evidence = np.zeros(len(network), bool)
        self.outputs[nodes], self.has_evidence[nodes] = outputs, reached

    def score(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs of any nodes, and whether each is tied to a known label."""
        return self.model.score(self.history, nodes, self._review(nodes))

    def _review(self, nodes: np.ndarray) -> Review | None:
        if not self.model.plan.is_reviewed:
            return None
        return Review(np.full(len(nodes), self.database.now, float), label_lag(self.network))

    def causes(self, nodes: np.ndarray, column: int) -> pl.DataFrame:
        """`node`, `source`, `name`, `relation`, `contribution` and `reason`."""
        found = facts.causes(self.model, self.history, nodes, self._review(nodes), column, self._words)
        return found.with_columns(node=pl.Series(np.asarray(nodes, np.int64)).gather(found["node"]))

    @cached_property
    def _words(self) -> facts.Words:
        return words_of(self.database, self.classes.to_list())

    @cached_property
    def paths(self) -> list[tuple[tuple[str, ...], str, float]]:
        """For each path, largest first: its tables from the predicted one on, its name, and its share of the weight."""
        plan, shares = self.model.plan, Counter[tuple[tuple[str, ...], str]]()
        names = Names(plan)
        for reading, (start, stop) in zip(plan.readings, pairwise(plan.starts), strict=True):
            shares[names.tables(reading), names.path(reading)] += self.model.trees.gains[start:stop].sum()
        return [(*path, float(share)) for path, share in shares.most_common() if share]

    @cached_property
    def placeholders(self) -> dict[str, list[object]]:
        return hubs(self.model.plan, self.database)


def words_of(database: Database, classes: list[object]) -> facts.Words:
    @cache
    def categories(table: str, name: str) -> dict[int, str]:
        return texts_by_hash(database.tables[table].attributes[name])

    return facts.Words(
        lambda space, code: database.spaces[space][code],
        lambda table, name, key: categories(table, name).get(key),
        classes,
        database.in_steps,
    )


def hubs(plan: Plan, database: Database) -> dict[str, list[object]]:
    """For each column that has some, the values that are on too many rows to stand for one entity, largest first."""
    found = {}
    for reading in plan.readings:
        if reading.hub_rows < np.inf:
            key = database.tables[reading.table].keys[reading.key]
            sizes = np.bincount(key.codes[key.codes >= 0])
            if len(codes := np.flatnonzero(sizes > reading.hub_rows)):
                name = reading.key if reading.table == plan.target else f"{reading.table}.{reading.key}"
                ids = database.spaces[key.space].gather(codes).to_list()
                found[name] = [id_ for _, id_ in sorted(zip(-sizes[codes], ids, strict=True))]
    return found


def remarks(model: HistoryModel, database: Database) -> list[str]:
    named = [
        f"{name} {', '.join(map(repr, ids[:MOST_NAMED]))}"
        + f" and {len(ids) - MOST_NAMED:,} more" * (len(ids) > MOST_NAMED)
        for name, ids in hubs(model.plan, database).items()
    ]
    when = "with all that is known now" if model.plan.is_reviewed else "from the rows and labels that came before it"
    lines = [f"Each row is scored {when}."]
    if named:
        lines.append(f"Treated as placeholders or hubs, since they are on so many rows: {'; '.join(named)}.")
    if ending := [
        Names(model.plan).path(reading)
        for reading in model.plan.readings
        if any(one.category >= 0 and one.statistic == "since" and not one.direction for one in reading.features)
    ]:
        lines.append(f"By {' and by '.join(ending)}, runs of cases come to an end, so a long run counts for less.")
    return lines
