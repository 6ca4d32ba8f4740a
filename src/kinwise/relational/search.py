"""Forward selection of paths: longer ones are tried only where the shorter ones leave something to explain."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import chain, groupby, islice
from typing import NamedTuple

import numpy as np

from kinwise.graph.labels import Labels
from kinwise.kernels.threads import in_threads
from kinwise.learning.splits import Fold
from kinwise.relational.features import Feature, Path
from kinwise.relational.reading import read
from kinwise.relational.screening import ScoreTest
from kinwise.relational.synthesis import Synthesis
from kinwise.schema.database import Database

BASIC = ("row", "label")  # the kinds of value that every path has
# The budget of one round. These limits bound the work, and were not tuned for accuracy.
MOST_PATHS, MOST_FIRST_COLUMNS, MOST_LATER_COLUMNS = 200, 240, 80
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
    moments: Sequence[float] | None = None  # where folds are periods, when each is read

    def reads_by_fold(self, feature: Feature) -> bool:
        return feature.reads_labels or self.moments is not None

    def read(self, features: Sequence[Feature]) -> np.ndarray:
        """For features that all read labels, or of which none does."""
        if not self.reads_by_fold(features[0]):
            return read(self.database, features, self.nodes, self.labels)
        x = np.full((len(self.nodes), len(features)), np.nan, np.float32)
        for number, fold in enumerate(self.folds):
            database = self.database if self.moments is None else replace(self.database, now=self.moments[number])
            rows = np.flatnonzero(np.isin(self.nodes, fold.scored))
            x[rows] = read(database, features, self.nodes[rows], self.labels.hiding(fold.hidden))
        return x


class Candidate(NamedTuple):
    feature: Feature
    column: np.ndarray  # for the examples
    excess: np.ndarray  # of its statistic over the threshold: on all the examples, and then without each fold


class PathSearch:
    """`chosen` holds each feature that passed its test on all the examples, or on those outside some fold.

    Trees that are checked on a fold may use only what passed without it. Otherwise the choice would flatter them.
    """

    def __init__(self, examples: Examples, test: ScoreTest, untested: int) -> None:
        """Starts with the row's values and its parents', and those one join to several rows away.

        Of each of the two kinds, the `untested` with the shortest paths need no test, as some help only together.
        """
        self._examples, self._synthesis = examples, Synthesis(examples.database, examples.labels)
        self._promise: dict[Path | tuple[str, str], float] = {}  # the best statistic of each path and each value
        self.chosen: list[Candidate] = []
        own = list(self._synthesis.with_parents(()))
        self._newest = [path for start in own for path in self._synthesis.longer(start)]
        for paths in (own, self._newest):
            features = self._features_of(paths)
            plain = (feature for feature in features if feature.value.kind != "word")
            ranked = sorted(plain, key=lambda feature: (len(feature.path), feature.value.kind not in BASIC))
            self._choose(features, test, MOST_FIRST_COLUMNS, exempt=set(ranked[:untested]))

    @property
    def can_extend(self) -> bool:
        return bool(self._newest)

    def extend(self, test: ScoreTest) -> None:
        """Try the paths that go on from the newest, and keep the features that explain what `test` has left over."""
        paths: list[Path] = []
        for start in sorted(self._newest, key=lambda path: -self._promise.get(path, 0)):
            further = chain(self._synthesis.narrower(start), self._synthesis.longer(start))
            for path in islice((path for path in further if path not in self._promise), MOST_PATHS - len(paths)):
                self._promise[path] = self._promise.get(start, 0)
                paths.append(path)
        conditional = [feature for path in self._newest for feature in self._synthesis.conditional(path)]
        added = self._choose([*conditional, *self._features_of(paths)], test, MOST_LATER_COLUMNS)
        clear = (one.feature.path for one in added if one.excess[0] > CLEAR_EXCESS and one.feature.where is None)
        self._newest = list(dict.fromkeys(clear))

    def _features_of(self, paths: list[Path]) -> list[Feature]:
        return [feature for path in paths for feature in self._synthesis.features(path)]

    def _choose(
        self, features: list[Feature], test: ScoreTest, most: int, exempt: Collection[Feature] = ()
    ) -> list[Candidate]:
        blocks = list(self._within_budget(features))
        threshold = test.threshold(sum(map(len, blocks)))
        self._promise |= {feature.path: 0 for feature in features if feature.where is None}

        def passing() -> Iterator[Candidate]:
            for feature, column, statistics in self._tested(blocks, test):
                for key in (feature.path, self._value_key(feature)):
                    self._promise[key] = max(self._promise.get(key, 0), statistics[0])
                if (excess := statistics + (np.inf if feature in exempt else -threshold)).max() > 0:
                    yield Candidate(feature, column, excess)

        best = heapq.nlargest(most, passing(), key=lambda candidate: candidate.excess.max())
        order = {feature: index for index, feature in enumerate(features)}
        self.chosen += sorted(best, key=lambda candidate: order[candidate.feature])
        return best

    def _tested(self, blocks: list[list[Feature]], test: ScoreTest) -> Iterator[tuple[Feature, np.ndarray, np.ndarray]]:
        """Each feature that varies and repeats no other, with its column and its statistics."""

        def of_block(block: list[Feature]) -> list[tuple[Feature, np.ndarray, np.ndarray]]:
            columns = zip(block, self._examples.read(block).T, strict=True)
            return [(feature, x.copy(), test.statistics(x)) for feature, x in columns if _varies(x)]

        seen = {_fingerprint(candidate.column) for candidate in self.chosen}
        for start in range(0, len(blocks), BLOCKS_AT_ONCE):
            for found in in_threads(of_block, blocks[start : start + BLOCKS_AT_ONCE]):
                for feature, column, statistics in found:
                    if (fingerprint := _fingerprint(column)) not in seen:
                        seen.add(fingerprint)
                        yield feature, column, statistics

    def _within_budget(self, features: list[Feature]) -> Iterable[list[Feature]]:
        """The features in blocks of one path and value, as many of the most promising as the budget allows."""
        database = self._examples.database
        blocks = [list(block) for _, block in groupby(features, lambda feature: feature.work)]

        def work(block: list[Feature]) -> int:
            rows = max(sum(database.tables[join.table].size for join in block[0].path), LEAST_WORK)
            return rows * max(len(block), len(self._examples.folds) * self._examples.reads_by_fold(block[0]))

        def worth(block: list[Feature]) -> float:
            """Counts and labels have not been seen by themselves, and are as promising as the best value."""
            first = block[0]
            of_value = best if first.value.kind in BASIC else self._promise.get(self._value_key(first), 0)
            if first.value.kind == "word":  # there are many, so they get what is left
                return 0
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
