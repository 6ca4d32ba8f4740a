"""The point-in-time features as named columns, for a model of the user's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kinwise.errors import InputError
from kinwise.graph.labels import Labels
from kinwise.graph.nodes import Nodes
from kinwise.history.attributes import Category
from kinwise.history.columns import columns
from kinwise.history.fitting import is_dated
from kinwise.history.logs import History
from kinwise.history.naming import Names
from kinwise.history.plan import EVER, LATEST, Plan
from kinwise.history.planning import MOST_COLUMNS, SAMPLE_ROWS, complete, outline
from kinwise.network import Network
from kinwise.network.parts import in_time
from kinwise.network.three_tables import with_database

UNDATED = 'time="none" for cross-validated columns, which see later labels and links'


def point_in_time_columns(network: Network) -> dict[tuple[str, str], np.ndarray] | None:
    """Columns in node order, by title and class. None unless the nodes have times."""
    if (dated := _as_dated_table(network)) is None:
        return None
    history = _planned_early(dated)
    x = columns(history, np.arange(len(dated)))
    found: dict[tuple[str, str], np.ndarray] = {}
    for (title, of_class), values in zip(_titles(history.plan, dated.classes), x.T, strict=True):
        while title and (title, of_class) in found:
            title += " again"
        found[title, of_class] = values
    if not (titled := {name: values for name, values in found.items() if name[0]}):
        raise InputError("No row is tied to an earlier one, so there is no evidence. Give links, or --shared columns.")
    return titled


def _as_dated_table(network: Network) -> Network | None:
    if is_dated(network):
        return network
    nodes = network.nodes
    if network.database is not None or nodes.times is None or np.isnan(nodes.times).all():
        return None
    if not network.links.is_local:
        raise InputError(
            "The nodes have times, and point-in-time evidence cannot be read from links on Spark. "
            f"Read the tables on one machine, or with {UNDATED}."
        )
    for node in np.flatnonzero(np.isnan(nodes.times) & nodes.listed)[:1]:
        raise InputError(
            f"The id {nodes.ids[int(node)]!r} has no time, so what came before it is unknown. Give every node a time "
            f"(the earliest, if it has always existed), or read the nodes with {UNDATED}."
        )
    parts = network.parts._replace(nodes=_with_matrix_as_columns(nodes))
    return Network.from_parts(in_time(with_database(parts, network.links, None, "arrival"), None, "arrival"))


def _with_matrix_as_columns(nodes: Nodes) -> Nodes:
    """As many as a plan has room for."""
    if nodes.matrix is None:
        return nodes
    matrix = nodes.matrix[:, :MOST_COLUMNS]
    matrix = (matrix if isinstance(matrix, np.ndarray) else matrix.toarray()).astype(float)
    named = {f"attribute {number}": values for number, values in enumerate(matrix.T, 1)}
    return replace(nodes, attributes=pl.DataFrame(named, nan_to_null=True) if named else None, matrix=None)


def _planned_early(network: Network) -> History:
    """Priors, half-lives and words come from the older half of the rows, so the newer half moves no earlier row."""
    database, times = network.database, network.nodes.times
    assert database and times is not None
    middle, labels = _older_half(network, times)
    plan = outline(replace(database, now=middle), labels)
    history = History.of(plan, database, network.labels, network.nodes.label_times)
    is_late = times[:SAMPLE_ROWS] > middle
    spacing = columns(history, np.arange(len(is_late)))
    for start in plan.starts[:-1]:
        if (spacing[~is_late, start] > 0).any():  # a kind of tie that began later still gets its columns
            spacing[is_late, start : start + 3] = np.nan
    return history.under(complete(plan, spacing, labels, int(labels.counts.argmin()), False))


def _older_half(network: Network, times: np.ndarray) -> tuple[float, Labels]:
    """Its last moment and its settled labels. It reaches further if they would be none, or all the same."""
    settled = network.settled
    for moment in np.quantile(times, [0.5, 0.75, 1], method="lower"):
        labels = network.labels.hiding(~settled | (times > moment))
        if len(labels.known) and np.ptp(labels.rows(labels.known), axis=0).any():
            return float(moment), labels
    return float(moment), network.labels


def _titles(plan: Plan, classes: Sequence[object]) -> Iterator[tuple[str, str]]:
    """The row's own attributes and time get no title, since the user has them."""
    names = Names(plan)
    for kind, column, _ in plan.own:
        yield f"new pair {' '.join(plan.layout.pairs[column])}" if kind == "new pair" else "", ""
    for reading in plan.readings:
        for one in reading.features:
            about, of_class = "rows", ""
            if reading.labels_of:
                about, is_of_class = "labels", one.column >= 0 and not plan.label_scale
                of_class = f"__{classes[max(one.category, one.column)]}" if is_of_class else ""
            elif one.of_partners:
                about = names.partner(reading, one.column)
            elif one.column >= 0:
                attribute = plan.values[reading.table][one.column]
                about = attribute.name + f" {one.category + 1}" * (
                    isinstance(attribute, Category) and one.category >= 0
                )
            level = {EVER: "", LATEST: " latest"}.get(one.level, f" h{one.level}")
            yield f"{names.path(reading)} {about} {one.statistic.removesuffix('-with-own')}{level}", of_class
