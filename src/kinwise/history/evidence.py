"""The point-in-time features as named columns, for a model of the user's own."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.links import Links
from kinwise.history.attributes import Category
from kinwise.history.columns import columns
from kinwise.history.fitting import is_dated, planned
from kinwise.history.naming import Names
from kinwise.history.plan import EVER, LATEST, Plan
from kinwise.network import Network
from kinwise.network.parts import in_time
from kinwise.network.three_tables import with_database


def point_in_time_columns(network: Network) -> dict[tuple[str, str], np.ndarray] | None:
    """Columns in node order, by title and class. None unless the nodes have times."""
    if (dated := _as_dated_table(network)) is None:
        return None
    labels = dated.labels
    history = planned(dated, labels, int(labels.counts.argmin()))
    x = columns(history, history.row_of_node)
    found: dict[tuple[str, str], np.ndarray] = {}
    for (title, of_class), values in zip(_titles(history.plan, dated.classes), x.T, strict=True):
        while title and (title, of_class) in found:
            title += " again"
        found[title, of_class] = values
    return {name: values for name, values in found.items() if name[0]}


def _as_dated_table(network: Network) -> Network | None:
    if is_dated(network):
        return network
    if network.database is None and network.nodes.times is not None and isinstance(links := network.parts.links, Links):
        with suppress(InputError):  # links on Spark, a matrix of attributes, or nodes without a time
            return Network.from_parts(in_time(with_database(network.parts, links, None, "arrival"), None, "arrival"))
    return None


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
                attribute = plan.layouts[reading.table].attributes[one.column]
                about = attribute.name + f" {one.category + 1}" * (
                    isinstance(attribute, Category) and one.category >= 0
                )
            level = {EVER: "", LATEST: " latest"}.get(one.level, f" h{one.level}")
            yield f"{names.path(reading)} {about} {one.statistic.removesuffix('-with-own')}{level}", of_class
