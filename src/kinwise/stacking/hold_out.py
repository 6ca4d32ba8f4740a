"""Which labels to hold out: a held-out label must see what the nodes to be predicted will see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinwise.features.base import Observed
from kinwise.graph.labels import Labels
from kinwise.learning.splits import Fold, k_fold
from kinwise.learning.targets import Target
from kinwise.learning.trust import LIKE_THE_LABELLED
from kinwise.network import Network
from kinwise.stacking import covariate_shift
from kinwise.stacking.forward_chaining import Forward, forward_folds
from kinwise.stacking.node_types import unlisted

FOLDS, LEAN_FOLDS = 10, 5
# A few dozen weights are settled by this many labels outside the commonest class, so further folds are skipped.
ENOUGH, LEAN_ENOUGH = 6_000, 1_500
MORE_FOR_TABLES = 10  # a database's trees learn from the held-out rows alone, and gain from many more
# Past this share of unmatched nodes, even the widened interval missed in 3 of 14 runs on public networks.
MOST_UNMATCHED = 0.9


@dataclass(frozen=True, eq=False)
class HoldOut:
    folds: list[Fold]
    taught: Labels  # as `taught_labels` gives them
    regions: np.ndarray | None = None  # each node's group, if the folds are made of whole groups
    forward: Forward | None = None
    importance: np.ndarray | None = None  # per node: how many of the nodes to predict it stands for
    unmatched: float = 0.0  # the share of the nodes to predict that no held-out label resembles
    scope: str = LIKE_THE_LABELLED
    withheld: str = ""

    @property
    def at_random(self) -> bool:
        return self.regions is None and self.forward is None

    def observed(self, network: Network, labels: Labels, target: Target, number: int) -> Observed:
        """What the fold of this number sees."""
        visible, taught = (target.soft_labels(x).hiding(self.folds[number].hidden) for x in (labels, self.taught))
        if self.forward is None:
            return Observed(network, visible, taught)
        times, (start, moment) = self.forward.times, self.forward.periods[number]
        nodes, links = replace(network.nodes, now=moment), network.links.until(moment, times > moment)
        earlier = network.from_parts(network.parts._replace(nodes=nodes, links=links))
        return Observed(earlier, visible, taught.hiding(times > start))


def taught_labels(network: Network, labels: Labels) -> Labels:
    """The labels to learn from: without those that came early, and with stand-ins for the rest of a blocklist."""
    if found := forward_folds(network, labels, lean=True):
        return labels.hiding(~found.teaching)
    taught = labels.hiding(~network.settled)
    if len(stand_ins := unlisted(network, labels)):
        taught.codes[stand_ins] = labels.counts.argmax()
    return taught


def plan_hold_out(
    network: Network, labels: Labels, families: Sequence[str], seed: int, lean: bool, *, small: bool = False
) -> HoldOut:
    """Forward in time if the nodes to predict are newer than the labels; else at random, or matched to those nodes.

    A `small` network can afford the usual number of folds even if `lean`.
    """
    taught = taught_labels(network, labels)
    if found := forward_folds(network, labels, lean):
        scope = "the nodes that came after the labelled ones"
        return HoldOut(found.folds, taught, None, found, found.importance, found.unmatched, scope)
    uncommon = len(taught.known) - (taught.counts.max() if labels.type == "class" else 0)
    enough = (LEAN_ENOUGH if lean else ENOUGH) * (1 if network.database is None else MORE_FOR_TABLES)
    # With many labels the folds are smaller, so that the evidence is nearly that of all the labels.
    fewest = np.clip(uncommon // enough, LEAN_FOLDS, FOLDS) if lean and not small else FOLDS
    count = int(np.clip(uncommon // (4 * enough), fewest, 100))
    used = int(np.ceil(enough * count / max(uncommon, 1)))
    plan = HoldOut(k_fold(taught, network.nodes.keys, count, seed)[:used], taught)
    if stand_ins := np.count_nonzero(labels.codes[taught.known] < 0):
        why = (
            f"No score is stated: {stand_ins:,} of the nodes to predict are of a type whose labels all have one class, "
            "as on a blocklist. They get their chance of being on that list. Label a random sample of them, or give "
            "them as shared entities (--memberships)."
        )
        return replace(plan, withheld=why)
    # Sample weights already say what each label stands for.
    if labels.weights is not None or not (
        matched := covariate_shift.match(network, labels, taught, plan.folds, families, seed)
    ):
        return plan
    why = (
        f"No score is stated: {matched.unmatched:.0%} of the nodes to predict are unlike every labelled node, most of "
        f"all in {matched.difference}. Label a random sample of them to get one."
    )
    return replace(
        plan,
        folds=matched.folds,
        regions=matched.regions,
        importance=matched.importance,
        unmatched=matched.unmatched,
        scope=f"the nodes to predict, which differ from the labelled ones in {matched.difference}",
        withheld=why * (matched.unmatched > MOST_UNMATCHED),
    )
