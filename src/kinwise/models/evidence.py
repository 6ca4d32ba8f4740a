"""The evidence as a table, for a model of the user's own."""

import re

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.features.base import Observed, TreeColumns
from kinwise.features.query import NodeQuery
from kinwise.features.registry import FAMILIES, fit_features
from kinwise.graph.memory import require_room_for_scores
from kinwise.history.evidence import point_in_time_columns
from kinwise.kernels.threads import serial_blas
from kinwise.learning.splits import Fold, held_out, k_fold
from kinwise.learning.targets import fit_target
from kinwise.network import Network, require_network
from kinwise.progress import track
from kinwise.relational.evidence import table_columns

Columns = dict[tuple[str, str], np.ndarray]  # by title and class, in node order


@serial_blas
def evidence(network: Network, *, folds: int = 10, lean: bool = False, seed: int = 0) -> pl.DataFrame:
    """One row per node, in the order of the user's tables: `id`, then float32 columns of what `auto` weighs.

    A labelled node's row is computed with its fold of labels hidden, so it is safe to train on. Scores are called
    `<feature>__<class>`; the other columns use no labels. `lean` takes fewer passes over the links, for fewer columns.
    Where the nodes have times, each row has only what was known before its own, and `folds` and `lean` do nothing.

    >>> import kinwise as kw
    >>> table = kw.evidence(kw.generate(300, seed=1).network())
    >>> table.height, table.columns[0]
    (300, 'id')
    """
    _check(network, folds, seed)
    order = np.argsort(network.nodes.arrival)
    table: dict[str, pl.Series | np.ndarray] = {"id": network.ids.gather(order)}
    if (columns := point_in_time_columns(network)) is None:
        columns = _cross_validated(network, folds, lean, seed)
    for (title, of_class), values in columns.items():
        # Libraries of boosted trees refuse punctuation in the name of a feature.
        plain = re.sub(r"\W+", "_", title.replace("'", "")).strip("_")
        while plain + of_class in table:
            plain += "_"
        table[plain + of_class] = values[order]
    return pl.DataFrame(table)


def _cross_validated(network: Network, folds: int, lean: bool, seed: int) -> Columns:
    labels, unlabelled = network.labels, np.flatnonzero(network.labels.codes < 0)
    require_room_for_scores(len(network), labels.n_classes, len(FAMILIES))
    # Folds with like class shares would let a node's label choose which others are hidden with it.
    hidden = k_fold(labels, network.nodes.keys, folds, seed, stratified=False)
    parts, columns = [Fold(unlabelled, unlabelled)] * bool(len(unlabelled)) + hidden, Columns()
    for visible, nodes in held_out(labels, track(parts, "Reading the evidence")):
        target, query = fit_target(visible), NodeQuery(network, nodes)
        observed = Observed(network, target.soft_labels(visible))
        for feature in fit_features(observed, FAMILIES, lean):
            read = feature.transform(feature.build(observed), query)
            if isinstance(feature, TreeColumns):
                names = [(column.name, "") for column in feature.columns]
            else:
                read, names = target.contrast(read), [(feature.name, f"__{name}") for name in network.classes]
            for name, values in zip(names, read.T, strict=True):
                if name not in columns:
                    columns[name] = np.zeros(len(network), np.float32)
                columns[name][nodes] = values
    return columns | {(title, ""): values for title, values in table_columns(network, parts).items()}


def _check(network: Network, folds: int, seed: int) -> None:
    require_network(network)
    if len(network.labels.known) < 2 or (network.labels.type == "class" and len(network.classes) < 2):
        raise InputError("Evidence needs known labels of at least two classes.")
    for name, value, least in (("folds", folds, 2), ("seed", seed, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise InputError(f"evidence: {name} must be a whole number of at least {least}, not {value!r}.")
