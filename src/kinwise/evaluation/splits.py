"""From a plan to the networks that models are given. A label that is not shown is not in them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinwise.evaluation.folds import Fold, Folds, folds_by_column, folds_by_snowball, one_fold
from kinwise.evaluation.periods import folds_by_time, positions_in
from kinwise.evaluation.plan import Plan, percent
from kinwise.network import Network
from kinwise.network.chance import mix
from kinwise.network.loading import Parts

WAYS = {"time": folds_by_time, "column": folds_by_column, "snowball": folds_by_snowball}
# Keeps the draw apart from a model's own folds, which hash the same ids with the same small seeds.
SPLIT_STREAM = 0x5EED_0000


@dataclass(frozen=True, eq=False)
class Split:
    """Models fit on `train` and predict `test`. `origin` is each of its nodes' position in the whole network."""

    name: str
    known: float
    repeat: int
    train: Network
    test: Network
    origin: np.ndarray
    scored: np.ndarray  # positions in `test`

    def revealed(self, whole: Network) -> Network:
        """`test` with every label, for a ceiling."""
        nodes = replace(self.test.nodes, classes=whole.nodes.classes).with_codes(whole.labels.codes[self.origin])
        return whole.from_parts(Parts(nodes, self.test.links))


def make_folds(network: Network, plan: Plan) -> Folds:
    folds = WAYS.get(plan.by, one_fold)(network, plan)
    design = folds.design + (", with the links between them cut" if plan.across else "")
    if plan.shares[-1] > 0:
        shown = ", ".join(map(percent, plan.shares))
        draws = "one draw" if plan.repeats == 1 else f"{plan.repeats} draws"
        whose = "the labels" if plan.by == "random" else "the scored part's labels"
        design += f"; {draws} with {shown} of {whose} shown"
    return replace(folds, design=design + ".")


def splits_of(whole: Network, name: str, fold: Fold, plan: Plan) -> Iterator[Split | None]:
    """Draws ignore the classes, so that no hidden label can sway what is shown. Larger shares extend smaller ones.

    A fold with nothing in it gives None.
    """
    network, part, taught, train = fold.network, fold.part, fold.taught, plan.learn_from
    if not part.any() or (plan.across and not taught.any()):
        yield None
        return
    if plan.across:
        train, network = network.among(taught), network.among(part)
        part, taught = part[part], taught[part]
    if train is not None:
        network = _in_classes_of(train, network)
    origin = positions_in(whole, network)
    labelled = whole.labels.codes[origin] >= 0
    candidates = np.flatnonzero(part & labelled)
    background = np.flatnonzero(part & ~labelled & (len(whole.classes) == 1))
    keys = mix(network.nodes.keys[candidates], SPLIT_STREAM + plan.seed)
    for share in plan.shares:
        for repeat in range(plan.draws(share)):
            order = candidates[np.argsort(mix(keys, repeat))]
            shown = round(share * len(order))
            first_scored = max(shown, round((1 - plan.held_out) * len(order))) if plan.held_out else shown
            visible = taught.copy()
            visible[order[:shown]] = True
            test = network.hiding(~visible)
            scored = np.sort(np.concatenate([order[first_scored:], background]))
            yield Split(name, share, repeat, test if train is None else train, test, origin, scored)


def _in_classes_of(train: Network, network: Network) -> Network:
    """A model cannot use a label of a class that it never met."""
    met = set(map(str, train.classes))
    unmet = np.array([*(str(name) not in met for name in network.classes), False])
    return network.hiding(unmet[network.labels.codes])
