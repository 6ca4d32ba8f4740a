"""The loop that `shrinkage` and `auto` share: read evidence on held-out labels, weigh it, and check the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kinwise.errors import InputError
from kinwise.features.kinds import EVIDENCE, signals
from kinwise.features.signal import Seen
from kinwise.graph.labels import Labels
from kinwise.kernels.dense import softmax
from kinwise.learning.targets import Classes
from kinwise.learning.top_ranks import top_ranks
from kinwise.learning.trust import Trust, assess
from kinwise.models.base import Model
from kinwise.network import Network
from kinwise.stacking import trees
from kinwise.stacking.doubt import doubted, fit_doubt
from kinwise.stacking.fading import best_half_life
from kinwise.stacking.held_out import HeldOut, hold_out
from kinwise.stacking.scoring import Scoring
from kinwise.stacking.weighing import Weighed, needed_kinds, weigh

# Past this many links and nodes, times classes where those are many, the shortcuts for large networks are on.
LEAN_FROM = 1_000_000


@dataclass(eq=False)
class Stack(Model):
    """A variant names its kinds of evidence, and says whether trees may follow."""

    speaks_without_labels: ClassVar[bool]  # whether a node that no label reaches may differ from the class shares

    lean: bool | None = None
    seed: int = 0

    def _kinds(self) -> Sequence[str]:
        raise NotImplementedError

    def _wants_trees(self, held: HeldOut) -> bool:
        return False

    def _fit(self, network: Network, labels: Labels) -> None:
        self._require("seed", 0, whole=True)
        if self.lean not in (None, True, False):
            raise InputError(f"{self.name}: lean must be true or false, not {self.lean!r}.")
        work = sum(layer.size for layer in network.links.layers) + len(network)
        self.lean_ = bool(work * max(1, labels.n_classes / 8) >= LEAN_FROM if self.lean is None else self.lean)
        self.prior_ = labels.counts / len(labels.known)
        self.relations_ = [relation.name for relation in network.relations]
        self.half_life_ = best_half_life(network, labels, self.seed)
        network = self._faded(network)
        held = hold_out(network, labels, self._kinds(), self.seed, self.lean_)
        with_trees = self._wants_trees(held)
        if self.lean_:
            # Trees may find a use for features that the weights have none for.
            held = held.with_kinds([*needed_kinds(held, labels), *held.kinds_with_features * with_trees])
        weighed = weigh(held, labels, self.seed)
        self.weights_ = dict(zip(held.names, weighed.weights.tolist(), strict=True))
        self.offsets_, logits, self.trees_ = weighed.offsets, weighed.logits, None
        if with_trees:
            x = trees.inputs(held.scores, logits, held.features)
            self.trees_, added = trees.grow(x, held.codes, held.weights, weighed.fold, self.seed, self.lean_)
            logits = logits + added
        self.columns_ = [] if self.trees_ is None else held.columns
        self.kinds_ = [kind for kind in self._kinds() if kind in held.kinds]
        self.learned_ = held.learned or _learn(
            Seen(network, labels, lean=self.lean_), [k for k in held.kinds_that_learn if k in self.kinds_]
        )
        self._judge(held, weighed, logits, len(network) - len(labels.known))

    def _judge(self, held: HeldOut, weighed: Weighed, logits: np.ndarray, unlabelled: int) -> None:
        """Calibrate the held-out `logits`, trees included, and say how far to trust them."""
        self.doubt_ = fit_doubt(logits, self.prior_, held.codes, held.weights)
        said = doubted(logits, self.prior_, self.doubt_)
        self.top_ranks_ = top_ranks(said, held.codes, held.weights)
        before, after = (trees.loss(x, held.codes, held.weights) for x in (weighed.logits, logits))
        # A label also pulls on the weights as evidence in its neighbours' rows, by up to as much as through its own.
        wary = softmax((logits if before - after > trees.GAIN_BEYOND_CHANCE else weighed.logits) - weighed.own_pull)
        self.trust_ = assess(
            Classes(self.prior_),
            said,
            np.eye(len(self.prior_))[held.codes],
            held.weights,
            unlabelled,
            weighed.shares,
            wary,
        )

    def _score(self, network: Network, labels: Labels) -> tuple[np.ndarray, Scoring]:
        names = [relation.name for relation in network.relations]
        if names and self.relations_ and not set(names) & set(self.relations_):
            raise InputError(
                f"The model was fitted on {', '.join(self.relations_)}, but this network has {', '.join(names)}. "
                "Read both with the same kinds and direction."
            )
        scoring = Scoring(self, self._faded(network), labels)
        return scoring.probabilities(), scoring

    def _faded(self, network: Network) -> Network:
        return network if self.half_life_ is None else network.faded(self.half_life_)

    def _learned(self) -> dict[str, Any]:
        return {
            **dict.fromkeys(("prior_", "offsets_"), (len(self.classes_),)),
            **{"relations_": [str], "columns_": [str], "weights_": {str: float}, "learned_": dict},
            **{"lean_": bool, "half_life_": float | None, "trust_": Trust},
            "doubt_": (2,),
            "top_ranks_": (len(self.classes_), None, 4),
            "kinds_": lambda kinds: set(kinds) <= set(EVIDENCE),
            "trees_": lambda saved: saved is None or trees.is_sound(saved),
        }


def _learn(seen: Seen, kinds: Sequence[str]) -> dict[str, Any]:
    """Setting signals up estimates what they carry over; their passes over the links wait until they are read."""
    list(signals(seen, kinds))
    return seen.learned
