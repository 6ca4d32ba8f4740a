"""Features across tables as columns, for a model of the user's own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from kinwise.learning.splits import Fold
from kinwise.network import Network
from kinwise.relational.reasons import Reasons
from kinwise.relational.search import MOST_PATHS, Examples
from kinwise.relational.synthesis import Synthesis


def table_columns(network: Network, folds: Sequence[Fold]) -> dict[str, np.ndarray]:
    """Float32 columns in node order, with NaN for no value. `folds` must score every node, the unlabelled ones too.

    They are all the features up to one join to several rows, and the counts and labels' means one step further. No
    label chooses them, and no mean is shrunk, so a row's own label cannot reach its values in any way.
    """
    database, labels = network.database, network.labels
    if database is None:
        return {}
    synthesis = Synthesis(database, labels)
    own = list(synthesis.with_parents(()))
    near = [path for start in own for path in synthesis.longer(start)]
    further = [path for step in (synthesis.narrower, synthesis.longer) for start in near for path in step(start)]
    features = [feature for path in (*own, *near) for feature in synthesis.features(path)]
    features += [
        feature
        for path in list(dict.fromkeys(further))[:MOST_PATHS]
        for feature in synthesis.features(path)
        if feature.value.kind in ("row", "label") and feature.statistics[0] in ("count", "mean")
    ]
    examples = Examples(database, labels, np.arange(len(network)), folds)
    reasons = Reasons(database, labels, network.nodes.classes)
    columns: dict[str, np.ndarray] = {}
    for _, group in groupby((replace(feature, strength=0) for feature in features), lambda feature: feature.work):
        alike = list(group)
        columns |= dict(zip(map(reasons.title, alike), examples.read(alike).T, strict=True))
    return columns
