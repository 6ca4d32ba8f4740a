"""Which attribute a signal's reading came from, found by setting one at a time to its usual value."""

from collections.abc import Callable, Hashable, Iterator

import numpy as np

from kinwise.features.signal import Signal
from kinwise.features.view import NodeView, View
from kinwise.learning.encoding import encode
from kinwise.stacking.scoring import Scoring

OWN, AROUND = "attribute", "neighbours' attribute"
ROWS_COMPARED = 64


class AttributeShares:
    """Attributes with many columns or categories are read together, so they are named together."""

    def __init__(self, scoring: Scoring, nodes: np.ndarray) -> None:
        self.network, self.nodes, recipe = scoring.network, nodes, scoring.seen.learned["attribute recipe"]
        self.encoded = self.network.links.remember(
            ("encoded", recipe["fingerprint"]), lambda: encode(self.network.nodes, recipe)
        )
        self.names = list(dict.fromkeys(self.encoded.names))
        wide = [name for name, levels in recipe["levels"].items() if len(levels) and name not in self.names]
        self.rest = (
            " and ".join(wide) if wide and recipe["matrix"] is None else "other " * bool(self.names) + "attributes"
        )

    def trait_of(self, feature: str) -> tuple[str, str]:
        """For one of the trees' features: an attribute's name, perhaps followed by a comma and a scope."""
        if feature in self.names:
            return OWN, feature
        name, scoped, _ = feature.rpartition(", ")
        return AROUND if scoped else OWN, name if name in self.names else self.rest

    def effects(self, signal: Signal) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        """The signals are linear in the attributes, so these add up to the reading, but for a constant."""
        whole = signal.read(NodeView(self.network, self.nodes)).astype(float)
        for name in [*self.names, *[self.rest] * (self.encoded.wide is not None)]:
            for source in (OWN, AROUND):
                yield (source, name), whole - signal.read(_Without(self, source, name))


class _Without(NodeView):
    """Encoded attributes are centred or are indicators, so zero says nothing."""

    def __init__(self, shares: AttributeShares, source: str, name: str) -> None:
        super().__init__(shares.network, shares.nodes)
        self._encoded, self._source, self._name = shares.encoded, source, name

    def own(self, x: np.ndarray) -> np.ndarray:
        rows, narrow = super().own(x), self._encoded.narrow[:ROWS_COMPARED]
        if self._source != OWN or x.ndim != 2:
            return rows
        if np.array_equal(x[: len(narrow), : narrow.shape[1]], narrow):
            return self._blanked(rows)
        return rows * (self._name in self._encoded.names)  # scores made from the wide part

    def features(self, key: Hashable, compute: Callable[[View], np.ndarray]) -> np.ndarray:
        rows = NodeView(self._network, self._nodes).features(key, compute)
        return self._blanked(rows) if self._source == AROUND else rows

    def _blanked(self, rows: np.ndarray) -> np.ndarray:
        names = self._encoded.names
        kept = [name != self._name for name in names] + [self._name in names] * (rows.shape[1] - len(names))
        return rows * np.array(kept, np.float32)
