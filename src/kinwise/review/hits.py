"""How many of the nodes in a queue will turn out positive."""

import numpy as np

from kinwise.explanation.target import Target
from kinwise.features.shrinkage import best_strength
from kinwise.groups import find_groups
from kinwise.groups.partition import counts_by_group
from kinwise.learning.recalibration import Hits
from kinwise.schema.database import Table

# The correlation between the errors of two queued rows that share an id, and the deviation of a later period's
# log-odds from those of the held-out one. Both were chosen with benchmarks/review_decisions.py.
SHARED_LUCK, DRIFT = 0.4, 0.5


def expected_hits(target: Target, nodes: np.ndarray) -> Hits | None:
    if not len(nodes) or target.recalibration is None:
        return None
    database = target.network.database
    if target.prediction.read_the_graph or database is None:
        return target.recalibration.hits(target.scores[nodes], _design_effect_of_groups(target, nodes))
    drift = DRIFT * (database.score_at == "arrival")
    design_effect = _design_effect_of_ids(database.rows, nodes)
    return target.recalibration.hits(target.scores[nodes], design_effect, drift, target.waiting_odds(nodes))


def _design_effect_of_groups(target: Target, nodes: np.ndarray) -> float:
    """Kish's design effect. Nodes of a group err together as far as its labels leave its share of positives open."""
    group = find_groups(target.network).chosen
    counts = counts_by_group(group, target.outcomes, 2).astype(np.float32)
    usual = (counts.sum(axis=0) + 0.5) / (counts.sum() + 1)
    correlation = 1 / (best_strength(counts, np.broadcast_to(usual, counts.shape)) + counts.sum(axis=1) + 1)
    queued = np.bincount(group[nodes], minlength=len(counts))
    return 1 + float(correlation @ (queued * (queued - 1.0))) / len(nodes)


def _design_effect_of_ids(table: Table, nodes: np.ndarray) -> float:
    """The same for rows of a table, by the column in which the queue crowds most. A hub's rows hardly err together."""
    effects = [0.0]
    for key in table.ties.values():
        own = key.codes[nodes]
        codes, queued = np.unique(own[own >= 0], return_counts=True)
        share = queued / np.bincount(key.codes + 1)[codes + 1]
        effects.append(float(np.sqrt(share) @ (queued * (queued - 1.0))) / len(nodes))
    return 1 + SHARED_LUCK * max(effects)
