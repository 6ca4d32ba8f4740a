"""The nodes to label next.

Taking the most doubtful nodes does not pay: they crowd into one corner, and a model that is weighed on
them alone learns that its evidence is worthless. So this is a sample, which only leans towards them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kinwise.explanation.results import Listing
from kinwise.explanation.target import group_numbers
from kinwise.explanation.wording import counted
from kinwise.network import Network
from kinwise.prediction import Prediction
from kinwise.review.arguments import can_fit, check_top, network_of, predicted
from kinwise.review.excluding import not_excluded, not_found
from kinwise.schema.database import Table

LEAST_WORTH = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class Suggestions(Listing):
    """`table` has a row for each node: `id`, `rank`, `score`, the `doubt` and `reach` behind it, and `group`."""

    network: Network
    by_model: bool
    unknown_excluded: int

    def _groups(self) -> int | None:
        return self.table["group"].n_unique() if "group" in self.table.columns else None

    def figures(self) -> dict[str, Any]:
        own = {"suggested": len(self.table), "groups": self._groups()}
        return {**self.network.figures(), **own, "excluded_not_found": self.unknown_excluded}

    def summary(self) -> str:
        spread = "" if (groups := self._groups()) is None else f", from {counted(groups, 'group')}"
        lines = [f"{counted(len(self.table), 'node')} to label next{spread}."]
        if not self.by_model:
            lines.append("Fewer than two classes are known, so the links alone chose them.")
        return "\n  ".join([*lines, *not_found(self.unknown_excluded)])


def suggest(
    network: Any, top: int = 50, *, exclude: Any = None, model: Any = None, positive: Any = None
) -> Suggestions:
    """The unlabelled nodes whose labels would help the model most, spread over the groups.

    The list is chosen as a whole: ask for as many as you will label. The arguments are those of `queue`.

    >>> import kinwise as kw
    >>> kw.suggest(kw.generate(600, seed=1).network(), top=10, model="shrinkage").to_polars().columns
    ['id', 'rank', 'score', 'doubt', 'reach', 'group']
    """
    check_top(top)
    subject, network = network, network_of(network)
    is_open, unknown = not_excluded(network, exclude)
    is_open &= network.labels.codes < 0
    doubt, likeliest = (network.labels.codes < 0).astype(float), np.zeros(len(network), int)
    by_model = subject is not network or can_fit(network) or positive is not None or hasattr(model, "classes_")
    on_tables = not by_model or not doubt.any()
    if by_model and doubt.any():
        prediction = predicted(subject, model, positive=positive)
        uncertainty, likeliest = _uncertainty(prediction)
        doubt, on_tables = doubt * uncertainty, not prediction.read_the_graph
    if network.database is not None and on_tables:
        reach, group, degree = _reach_in_table(network.database.rows, doubt), None, np.zeros(len(network))
    else:
        reach, group, degree = _reach(network, doubt), group_numbers(network), network.links.whole.degree
    worth = doubt * np.sqrt(reach)

    # Like nodes stand side by side, so that evenly spaced picks take every sort in proportion.
    line = np.lexsort((degree[: len(network)], likeliest, *([] if group is None else [group])))
    line = line[is_open[line]]
    nodes = np.sort(line[_evenly_spaced(worth[line] + LEAST_WORTH, top)])
    nodes = nodes[np.argsort(-worth[nodes], kind="stable")]
    columns = {"score": worth, "doubt": doubt, "reach": reach, "group": group}
    table = pl.DataFrame(
        {
            "id": network.ids.gather(nodes),
            "rank": np.arange(len(nodes)) + 1,
            **{k: x[nodes] for k, x in columns.items() if x is not None},
        }
    )
    return Suggestions(table, network, by_model, unknown)


def _uncertainty(prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
    """From 0 where the model is sure to 1 where it is least so; and a number that like predictions share."""
    outputs, label_type = prediction.probabilities, prediction.network.labels.type
    if label_type == "number":
        width = outputs[:, 2] - outputs[:, 1]
        return width / (width.max() or 1), np.quantile(outputs[:, 0], [0.25, 0.5, 0.75]).searchsorted(outputs[:, 0])
    if label_type == "set":
        return 1 - np.abs(2 * outputs.astype(float) - 1).mean(axis=1), outputs.argmax(axis=1)
    second, first = np.partition(outputs, -2, axis=1)[:, -2:].T.astype(float)
    return 1 - (first - second), outputs.argmax(axis=1)  # margin sampling


def _reach_in_table(table: Table, doubt: np.ndarray) -> np.ndarray:
    """Each row keeps its own doubt, and shares it out among the rows of each of its entities."""
    reach = doubt.copy()
    for key in table.ties.values():
        codes = key.codes + 1
        reach += (codes > 0) * np.bincount(codes, doubt)[codes] / np.bincount(codes)[codes] / len(table.ties)
    return reach


def _reach(network: Network, doubt: np.ndarray) -> np.ndarray:
    """The doubt that a label would touch: each node keeps its own, and shares it out over one step and over two."""
    whole = network.links.whole.plain
    own, degree = np.pad(doubt, (0, whole.shape[0] - len(doubt))), np.maximum(whole.degree, 1)
    near = whole.sum(own / degree)
    return (own + near + whole.sum(near / degree))[: len(doubt)]


def _evenly_spaced(worth: np.ndarray, count: int) -> np.ndarray:
    """Systematic sampling in proportion to `worth`. A position worth more than one pick is taken outright."""
    if count >= len(worth):
        return np.arange(len(worth))
    order = np.argsort(-worth, kind="stable")
    left = np.cumsum(worth[order][::-1])[::-1]
    outright = int(np.append(worth[order[:count]] * (count - np.arange(count)) < left[:count], True).argmax())
    rest, picks = np.sort(order[outright:]), count - outright
    ends = np.cumsum(worth[rest])
    return np.r_[order[:outright], rest[ends.searchsorted((np.arange(picks) + 0.5) * ends[-1] / max(picks, 1))]]
