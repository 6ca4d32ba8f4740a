"""Forward selection of paths: longer ones are tried only where the shorter ones leave something to explain."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import count, groupby

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.kernels.threads import in_threads
from kinwise.learning.splits import Fold
from kinwise.relational.features import Feature, Path
from kinwise.relational.reading import read
from kinwise.relational.screening import ScoreTest
from kinwise.relational.synthesis import Synthesis
from kinwise.schema.database import Database

MOST_LATER_COLUMNS = 60
MOST_PATHS = 200  # in one round
# A round may read each row of the database this many times, and a small database as much as one of the least size.
PASSES, LEAST_ROWS = 1_000, 15_000
LEAST_WORK = 10_000  # reading a feature costs as much as this many rows, however few there are
BLOCKS_AT_ONCE = 8
CLEAR_EXCESS = 8.0  # for a path to be followed further: by chance, one round in twenty has such a path


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows of the predicted table. Each is read with the labels of its fold hidden, its own among them."""

    database: Database
    labels: Labels
    nodes: np.ndarray  # ascending
    folds: Sequence[Fold]
    blocks: np.ndarray | None = None  # each row's fold, where folds are regions or periods and must not be mixed

    def read(self, features: Sequence[Feature]) -> np.ndarray:
        """For features that all read labels, or of which none does."""
        if not features[0].reads_labels:
            return read(self.database, features, self.nodes, self.labels)
        x = np.full((len(self.nodes), len(features)), np.nan, np.float32)
        for fold in self.folds:
            rows = np.flatnonzero(np.isin(self.nodes, fold.scored))
            x[rows] = read(self.database, features, self.nodes[rows], self.labels.hiding(fold.hidden))
        return x


class PathSearch:
    """Holds the features that are chosen so far, with their columns for the examples."""

    def __init__(self, examples: Examples, test: ScoreTest, most: int) -> None:
        """Starts with the `most` best values of the row and its parents, and as many from one join to several rows."""
        self._examples, self._synthesis = examples, Synthesis(examples.database, examples.labels)
        self._promise: dict[Path | tuple[str, str], float] = {}  # the best statistic of each path and each value
        self._tried: set[Path] = set()
        self.features: list[Feature] = []
        self._columns: list[np.ndarray] = []
        self._newest = list(self._synthesis.with_parents(()))
        self._choose(self._features_of(self._newest), test, most, strict=False)
        self._newest = [path for start in self._newest for path in self._synthesis.longer(start)]
        self._choose(self._features_of(self._newest), test, most, strict=False)

    @property
    def x(self) -> np.ndarray:
        return np.column_stack([np.empty((len(self._examples.nodes), 0), np.float32), *self._columns])

    @property
    def can_extend(self) -> bool:
        return bool(self._newest)

    def extend(self, test: ScoreTest) -> None:
        """Try the paths that go on from the newest, and keep the features that explain what `test` has left over."""
        paths: list[Path] = []
        for start in sorted(self._newest, key=lambda path: -self._promise.get(path, 0)):
            for path in (*self._synthesis.narrower(start), *self._synthesis.longer(start)):
                if path not in self._tried and len(paths) < MOST_PATHS:
                    self._tried.add(path)
                    self._promise[path] = self._promise.get(start, 0)
                    paths.append(path)
        conditional = [feature for path in self._newest for feature in self._synthesis.conditional(path)]
        chosen = self._choose([*conditional, *self._features_of(paths)], test, MOST_LATER_COLUMNS, strict=True)
        clear = (feature.path for feature, excess in chosen if excess > CLEAR_EXCESS and feature.where is None)
        self._newest = list(dict.fromkeys(clear))

    def _features_of(self, paths: list[Path]) -> list[Feature]:
        return [feature for path in paths for feature in self._synthesis.features(path)]

    def _choose(self, features: list[Feature], test: ScoreTest, most: int, strict: bool) -> list[tuple[Feature, float]]:
        """Add the best of these features, and return by how much each passed the test, if that is `strict`."""
        blocks = list(self._within_budget(features))
        self._promise |= {feature.path: 0 for feature in features if feature.where is None}
        least = test.threshold(sum(map(len, blocks))) if strict else -np.inf

        def passing() -> Iterator[tuple[float, int, Feature, np.ndarray]]:
            order = count()
            for feature, column, statistic in self._tested(blocks, test):
                for key in (feature.path, self._value_key(feature)):
                    self._promise[key] = max(self._promise.get(key, 0), statistic)
                if statistic > least:
                    yield statistic, next(order), feature, column

        best = sorted(heapq.nlargest(most, passing(), key=lambda entry: entry[0]), key=lambda entry: entry[1])
        self.features += [feature for _, _, feature, _ in best]
        self._columns += [column for *_, column in best]
        return [(feature, statistic - least) for statistic, _, feature, _ in best]

    def _tested(self, blocks: list[list[Feature]], test: ScoreTest) -> Iterator[tuple[Feature, np.ndarray, float]]:
        """Each feature that varies and repeats no other, with its column and its statistic."""

        def of_block(block: list[Feature]) -> list[tuple[Feature, np.ndarray, float]]:
            columns = zip(block, self._examples.read(block).T, strict=True)
            return [(feature, x.copy(), test.statistic(x)) for feature, x in columns if _varies(x)]

        seen = set(map(_fingerprint, self._columns))
        for start in range(0, len(blocks), BLOCKS_AT_ONCE):
            for found in in_threads(of_block, blocks[start : start + BLOCKS_AT_ONCE]):
                for feature, column, statistic in found:
                    if (fingerprint := _fingerprint(column)) not in seen:
                        seen.add(fingerprint)
                        yield feature, column, statistic

    def _within_budget(self, features: list[Feature]) -> Iterable[list[Feature]]:
        """The features in blocks of one path and value, as many of the most promising as the budget allows."""
        database = self._examples.database
        blocks = [list(block) for _, block in groupby(features, lambda feature: feature.work)]

        def work(block: list[Feature]) -> int:
            rows = max(sum(database.tables[join.table].size for join in block[0].path), LEAST_WORK)
            return rows * (len(self._examples.folds) if block[0].reads_labels else len(block))

        def worth(block: list[Feature]) -> float:
            """Counts and labels have not been seen by themselves, and are as promising as the best value."""
            first = block[0]
            of_value = best if first.value.kind in ("row", "label") else self._promise.get(self._value_key(first), 0)
            return (1 + self._promise.get(first.path, 0)) * (1 + of_value) * len(block) / work(block)

        best = max(self._promise.values(), default=0)
        ranked = np.argsort([-worth(block) for block in blocks], kind="stable")
        budget = PASSES * max(sum(table.size for table in database.tables.values()), LEAST_ROWS)
        return (blocks[index] for index in np.sort(ranked[np.cumsum([work(blocks[i]) for i in ranked]) <= budget]))

    def _value_key(self, feature: Feature) -> tuple[str, str]:
        return feature.path[-1].table if feature.path else self._examples.database.target, feature.value.id


def _varies(x: np.ndarray) -> bool:
    missing = np.isnan(x)
    return bool(not missing.all() and (missing.any() or x.min() < x.max()))


def _fingerprint(x: np.ndarray) -> bytes:
    return sha256(x.tobytes()).digest()
