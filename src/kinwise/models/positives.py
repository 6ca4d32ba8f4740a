"""Any model, for a network whose only labels are positives."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.explanation.target import NAME_THE_CLASS
from kinwise.graph.hashing import mix
from kinwise.graph.labels import UNKNOWN
from kinwise.learning.classes import find_class, log_odds
from kinwise.models.base import Model
from kinwise.models.fair_sample import negatives_were_picked
from kinwise.models.registry import DEFAULT, make_model
from kinwise.network import Network
from kinwise.prediction.ranking import Ranking
from kinwise.scores.ranking import chances, known_odds

ROUNDS = 4
STREAM = 7_919  # keeps these draws apart from the folds that the same seed deals


@dataclass(eq=False)
class OnlyPositives(Model):
    """Lets a quarter of the unlabelled nodes stand in for the negatives, and each quarter in turn.

    `model` is fitted once and predicts four times. A node's score is the mean over the three rounds in which it was
    left unlabelled, so its own stand-in label never reaches it. `base_rate` is the share of all nodes, the known ones
    included, that is positive.

    >>> import kinwise as kw
    >>> nodes = pl.DataFrame({"id": ["a", "b"], "label": "fraud"})
    >>> links = pl.DataFrame({"source": list("aabwxy"), "target": list("buuxyz")})
    >>> kw.classify(kw.Network(nodes, links), positive="fraud").to_polars().sort("rank")["id"][0]
    'u'
    """

    scores_at_arrival: ClassVar[bool] = True  # if the model inside does not, it says so itself

    model: Any = DEFAULT
    positive: Any = None
    base_rate: float | None = None
    seed: int = 0

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.model if isinstance(self.model, str) else getattr(self.model, "name", type(self.model).__name__)

    def remarks(self, network: Network) -> Iterable[str]:
        return self.fitted_.remarks(network) if isinstance(self.fitted_, Model) else ()

    def fit(self, network: Network) -> Self:
        self._require_network(network)
        if len(network.classes) != 1 and self.positive is None:
            raise InputError(NAME_THE_CLASS)
        if not network.classes:
            raise InputError("No node has a label. Name the label column with --label (label= in Python).")
        positive = network.classes[0 if self.positive is None else find_class(self.positive, network.classes)]
        self.classes_ = _with_the_rest(positive)
        self._hidden_share(network)
        stand_ins = self._stand_ins(network)
        sizes = np.bincount(stand_ins[network.labels.codes < 0], minlength=1)
        if not sizes.any():
            raise InputError(f"Every node is labelled, so there is none to rank for {positive!r}.")
        self.fitted_ = seeking(make_model(self.model), self.classes_[0])
        self.fitted_.fit(self._relabelled(network, stand_ins == sizes.argmax()))
        return self

    def around(self, fitted: Model) -> Self:
        """Take up a model that `fit` made earlier."""
        self.classes_, self.fitted_ = _with_the_rest(self.positive), fitted
        if set(self.classes_) != set(fitted.classes_):
            raise InputError("its classes are not its positive class and the rest")
        return self

    def sections(self) -> dict[str, Any]:
        if not hasattr(self, "fitted_"):
            raise InputError(f"Fit the {self.name} model before saving it.")
        own = {"positive": self.classes_[0], "base_rate": self.base_rate, "seed": self.seed}
        return {"only_positives": own, **Model.sections(self.fitted_)}

    def predict(self, network: Network) -> Ranking:
        self._require_network(network)
        if not hasattr(self, "fitted_"):
            raise InputError(f"Fit the {self.name} model before predicting with it.")
        stand_ins, hidden_share = self._stand_ins(network), self._hidden_share(network)
        total, scorings = np.zeros(len(network)), []
        for number in range(ROUNDS):
            predicted = self.fitted_.predict(self._relabelled(network, stand_ins == number))
            odds = log_odds(predicted.probabilities, find_class(self.classes_[0], predicted.classes))
            total += np.where(stand_ins == number, 0, odds)
            scorings.append(predicted.scoring)
        scores = known_odds(total / (ROUNDS - 1), ROUNDS)
        shift = 0.0 if hidden_share is None else _shift(scores[network.labels.codes < 0], hidden_share)
        chance = chances(scores, shift, hidden_share is not None)
        return Ranking(
            network,
            self.classes_,
            np.stack([chance, 1 - chance], axis=1, dtype=np.float32),
            self,
            scorings,
            scores=scores,
            base_rate=self.base_rate,
            shift=shift,
            stand_ins=stand_ins,
        )

    def _stand_ins(self, network: Network) -> np.ndarray:
        self._require("seed", 0, whole=True)
        return (mix(mix(network.nodes.keys, STREAM), self.seed) % np.uint64(ROUNDS)).astype(np.int8)

    def _is_positive(self, network: Network) -> np.ndarray:
        if not network.classes:
            return np.zeros(len(network), bool)
        return network.labels.codes == find_class(self.classes_[0], network.classes)

    def _relabelled(self, network: Network, standing_in: np.ndarray) -> Network:
        """Nodes of any other class, such as those cleared since the model was saved, are negatives in every round."""
        classes = pl.Series(self.classes_.name, sorted(self.classes_), self.classes_.dtype)
        positive = find_class(self.classes_[0], classes)
        nodes = network.nodes
        if nodes.times is not None and (nodes.label_delay is not None or network.database is not None):
            # A row can stand in for a negative only once it is old enough to have been found out.
            settles = nodes.times + (nodes.label_delay or 0)
            standing_in = standing_in & ~(settles > (np.inf if nodes.now is None else nodes.now))
            known_at = settles if nodes.label_times is None else np.where(nodes.codes < 0, settles, nodes.label_times)
            nodes = replace(nodes, label_times=known_at)
        codes = np.where(standing_in | (nodes.codes >= 0), 1 - positive, UNKNOWN).astype(np.int16)
        codes[self._is_positive(network)] = positive
        return network.with_nodes(replace(nodes, classes=classes).with_codes(codes))

    def _hidden_share(self, network: Network) -> float | None:
        """The share of the unlabelled nodes that the base rate leaves to be positive."""
        if self.base_rate is None:
            return None
        known, unlabelled = int(self._is_positive(network).sum()), len(network) - len(network.labels.known)
        if not (isinstance(self.base_rate, Real) and known < float(self.base_rate) * len(network) < known + unlabelled):
            raise InputError(
                f"The base rate is the share of all nodes that is {self.classes_[0]}, known or not. Here it must lie "
                f"between {known / len(network):.4g} and {(known + unlabelled) / len(network):.4g}, "
                f"so it cannot be {self.base_rate!r}."
            )
        return (float(self.base_rate) * len(network) - known) / unlabelled


def _with_the_rest(positive: Any) -> pl.Series:
    return pl.Series("class", [str(positive), f"not {positive}"])


def _shift(scores: np.ndarray, share: float) -> float:
    """What to add to the scores for their chances to average `share`, by bisection on a fine histogram of them."""
    steps, counts = np.unique(scores.round(3), return_counts=True)
    low, high = -300.0, 300.0
    while high - low > 1e-8:
        middle = (low + high) / 2
        low, high = (
            (middle, high) if np.average(chances(steps, middle, True), weights=counts) < share else (low, middle)
        )
    return low


def for_labels(
    model: Any, network: Network, positive: Any, base_rate: float | None, only_positives: bool | None = False
) -> Any:
    """An unfitted `model` as it is, or ready to rank: if `positive` is the only class known, or `only_positives`.

    With None, the labels decide.
    """
    classes = getattr(network, "classes", ())  # the model refuses what is no network
    if classes and network.labels.type != "class":
        if only_positives or (positive is not None and network.labels.type == "number"):
            raise InputError(f"--positive and --only-positives are for classes, not for a {network.labels.type}.")
        if positive is not None:
            find_class(positive, classes)
        return model
    if positive is not None and classes:
        code = find_class(positive, classes)
        if len(classes) == 1 or (only_positives is None and negatives_were_picked(network, code)):
            only_positives = True
    if only_positives and not isinstance(model, OnlyPositives):
        return OnlyPositives(model, positive, base_rate, getattr(model, "seed", 0))
    return with_base_rate(seeking(model, positive), None, base_rate)


def seeking(model: Any, positive: Any) -> Any:
    """`model`, told which class is sought if it has that setting and has not been told."""
    if hasattr(model, "get_params") and model.get_params().get("positive", "") is None:
        model.set_params(positive=positive)
    return model


def with_base_rate(model: Any, positive: Any, base_rate: float | None) -> Any:
    """`model`, under this base rate if one is given, once it is seen to know the class `positive`."""
    if positive is not None:
        find_class(positive, model.classes_[:1] if isinstance(model, OnlyPositives) else model.classes_)
    if base_rate is None:
        return model
    if not isinstance(model, OnlyPositives):
        raise InputError("This model learned its base rate from its labels. Give --base-rate when it is fitted.")
    return model.set_params(base_rate=base_rate)
