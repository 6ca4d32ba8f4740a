"""The network that users build and every model reads."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from kinwise import tables
from kinwise.errors import InputError
from kinwise.forks import ForkSafe
from kinwise.graph import cutting, summary
from kinwise.graph.components import components
from kinwise.graph.label_delay import require_settled, settled
from kinwise.graph.labels import Labels
from kinwise.graph.links import Links
from kinwise.graph.nodes import Nodes
from kinwise.graph.relation import Relation
from kinwise.network.loading import load, load_schema
from kinwise.network.on_spark import Cut, OnSpark
from kinwise.network.parts import Parts, among, describe, until
from kinwise.network.relabelling import relabelled
from kinwise.prepared import Stored, store
from kinwise.schema import summary as tables_summary
from kinwise.schema.database import Database
from kinwise.schema.graph import LazyLinks


class Network(ForkSafe):
    """Nodes with some known labels, tied by links, by shared entities, or both.

    `nodes`, `links` and `memberships` are each a path or a polars, pandas or Arrow table. Links are undirected unless
    `directed`, or a graph file says otherwise. `attributes` names columns of `nodes`, or is a matrix with a row for
    each of its rows. Other keywords name columns (`label="is_fraud"`) or say how to read files (`encoding="cp1252"`).
    A graph file, a schema, or a folder that `prepare` made, can stand for all three tables.

    `shared` names columns of `nodes` whose equal values tie rows together. If such a table has a `time`, each row is
    scored as of its own time unless `score_at="now"`, and its labels need a `label_time` or a `label_delay` ("60d").

    >>> import polars as pl
    >>> nodes = pl.DataFrame({"id": ["a", "b"], "label": ["fraud", "ok"]})
    >>> Network(nodes, links=pl.DataFrame({"source": ["a", "b"], "target": ["u", "v"]}))
    <Network: 4 nodes, 2 labelled, 2 links>
    """

    def __init__(
        self,
        nodes: Any = None,
        links: Any = None,
        memberships: Any = None,
        directed: bool | None = None,
        attributes: Any = None,
        **options: Any,
    ) -> None:
        self._hold(load(nodes, links, memberships, directed, attributes, **options))

    @classmethod
    def from_parts(cls, parts: Parts | OnSpark) -> Self:
        network = cls.__new__(cls)
        network._hold(parts)
        return network

    def _hold(self, parts: Parts | OnSpark) -> None:
        self.on_spark = parts if isinstance(parts, OnSpark) else None
        if isinstance(parts, Parts):
            self.parts = parts

    @cached_property
    def parts(self) -> Parts:
        """Tables that were left on Spark come to the driver when something first needs them here."""
        assert self.on_spark
        return self.on_spark.collect()

    @classmethod
    def from_schema(cls, schema: Any, **options: Any) -> Self:
        """Tables tied by foreign keys, as a TOML file or a dict describes them. In a dict, `file` may be a frame.

        Keywords take the place of keys in the predicted table's section; those for spelling apply to every table.
        """
        return cls.from_parts(load_schema(schema, options))

    @classmethod
    def from_networkx(cls, graph: Any, attributes: Any = None, **options: Any) -> Self:
        """A NetworkX graph. `label=` names the node attribute that holds the label."""
        return cls._from_graph(tables.from_networkx(graph), attributes, options)

    @classmethod
    def from_scipy(
        cls, matrix: Any, labels: Any = None, ids: Any = None, attributes: Any = None, **options: Any
    ) -> Self:
        """An adjacency matrix, with a label (None where unknown) and an id for each row."""
        return cls._from_graph(tables.from_scipy(matrix, labels, ids), attributes, options)

    @classmethod
    def from_pyg(cls, data: Any, mask: Any = None, **options: Any) -> Self:
        """PyTorch Geometric data, showing the labels where `mask` is true."""
        return cls._from_graph(tables.from_pyg(data, mask), None, options)

    @classmethod
    def _from_graph(cls, graph: Any, attributes: Any, options: dict[str, Any]) -> Self:
        directed = options.pop("directed", graph.directed)
        attributes = graph.attributes if attributes is None else attributes
        return cls(graph.nodes, graph.links, graph.memberships, directed, attributes, **options)

    def prepare(self, folder: str | os.PathLike[str]) -> None:
        """Store the network in a folder that `Network(folder)` opens at once."""
        links = self.parts.links if isinstance(self.parts.links, Links) else None
        was_cut = self.nodes.now is not None and self.parts.recorded is None
        store(Stored(self.recorded, links, self.notes, self.database, was_cut), folder)

    def __len__(self) -> int:
        return len(self.nodes.keys)

    def __repr__(self) -> str:
        return f"<Network: {'on Spark' if self.on_spark else self.headline()}>"

    def headline(self) -> str:
        return summary.headline(self.figures())

    def figures(self) -> dict[str, Any]:
        """The counts behind `summary`."""
        if isinstance(links := self.parts.links, LazyLinks):
            return summary.label_figures(self.nodes) | tables_summary.figures(links.database)
        return summary.figures(self.nodes, self.links)

    def summary(self) -> str:
        """What was read: nodes, labels per class, links, and what was merged or dropped."""
        if self.on_spark and "parts" not in vars(self):
            return self.on_spark.summary()
        return "\n  ".join([f"Read {self.headline()}.", *describe(self.parts)])

    @property
    def nodes(self) -> Nodes:
        """With the labels that are known by now."""
        return self.parts.nodes

    @property
    def recorded(self) -> Nodes:
        """The nodes with every label that was read, including those that become known after now."""
        return self.parts.recorded or self.nodes

    @property
    def links(self) -> Links:
        """The graph. That of a wide table or a schema is built when it is first asked for."""
        links = self.parts.links
        return links.built if isinstance(links, LazyLinks) else links

    @property
    def database(self) -> Database | None:
        """The tables themselves. None where nodes, links and memberships say all that there is."""
        return self.parts.database

    @property
    def notes(self) -> tuple[str, ...]:
        return self.parts.notes

    @property
    def ids(self) -> pl.Series:
        """The ids, in the order that every per-node array follows."""
        return self.nodes.ids

    @cached_property
    def classes(self) -> list[Any]:
        return self.nodes.classes.to_list()

    @cached_property
    def labels(self) -> Labels:
        """The visible labels, numbered as in `classes`."""
        return self.nodes.labels

    @property
    def settled(self) -> np.ndarray:
        """Whether each node's label may be trained on: it is known, and its row is no younger than the delay."""
        return settled(self.nodes)

    def require_settled(self) -> None:
        """Raise if the label delay leaves nothing to learn from."""
        require_settled(self.nodes)

    @property
    def relations(self) -> tuple[Relation, ...]:
        """One per kind and direction of link, and one per kind of membership."""
        return self.links.relations

    def neighbour_sum(self, x: np.ndarray, *, weighted: bool = True) -> np.ndarray:
        """The sum of per-node `x` over the neighbouring nodes of every relation."""
        sums = [(relation if weighted else relation.plain).neighbour_sum(x) for relation in self.relations]
        return (
            sum(sums[1:], sums[0]) if sums else np.zeros(x.shape, np.float64 if x.dtype == np.float64 else np.float32)
        )

    @cached_property
    def reaches_a_label(self) -> np.ndarray:
        """For each row of `links.whole`, whether a path of any kinds and directions leads to a known label."""
        return components(self.links.whole, self.labels.known) == 0

    def locate(self, ids: Iterable[Any], *, strict: bool = True) -> np.ndarray:
        """The position of each id. An id that is not in the network is an error, or -1 if not `strict`."""
        return self.nodes.locate(ids, strict)

    def column(self, name: str) -> pl.Series:
        """A column of the nodes table, in node order."""
        return self.nodes.column(name)

    def with_labels(self, labels: Any, **options: Any) -> Self:
        """The same links under other labels: a mapping or Series from id to label, or a table of `id` and `label`."""
        return self.from_parts(relabelled(self.parts, labels, options))

    def hiding(self, nodes: np.ndarray) -> Self:
        """The same network without the labels of these nodes, given by position or as a mask."""
        return self._changed(lambda held: held.with_codes(held.labels.hiding(nodes).codes))

    def with_weights(self, weights: np.ndarray | None) -> Self:
        """The same network with a sample weight for each node's label."""
        return self._changed(lambda held: held.with_weights(weights))

    def with_nodes(self, nodes: Nodes) -> Self:
        """The same tables and links, under a changed copy of `self.nodes`."""
        return self.from_parts(self.parts._replace(nodes=nodes, recorded=None))

    def subgraph(self, ids: Iterable[Any]) -> Self:
        """Only these nodes, and the links among them."""
        kept = np.zeros(len(self), bool)
        kept[self.locate(ids)] = True
        return self.among(kept)

    def among(self, kept: np.ndarray) -> Self:
        """`subgraph`, by a mask over the nodes."""
        return self.from_parts(among(self.parts, kept))

    def as_of(self, date: Any) -> Self:
        """Only the nodes, links and memberships that existed by the end of `date`, and the labels known by then."""
        if self.on_spark:
            return self.cut_on_spark(date, at_start=False)
        return self.until(self.moment(date))

    def cut_on_spark(self, date: Any, *, at_start: bool) -> Self:
        """`as_of`, or just before `date` begins, for rows that stay on the executors."""
        assert self.on_spark
        cut = Cut(self.on_spark, date, at_start)
        return self.from_parts(replace(self.on_spark, collect=lambda: until(self.parts, cut.moment(self)), cut=cut))

    def moment(self, date: Any, *, end: bool = True) -> float:
        """The last or first instant of `date` in seconds since 1970, read as the network's own times were."""
        if self.database is not None:
            others = [table.times for table in self.database.tables.values() if table.times is not None]
        else:
            others = [np.array(layer.period) for layer in self.links.layers if layer.dated]
        return cutting.moment(self.nodes, others, date, end)

    def until(self, moment: float) -> Self:
        """`as_of`, by seconds since 1970."""
        return self.from_parts(until(self.parts, moment))

    def faded(self, half_life: float) -> Self:
        """Dated links lose half their weight every `half_life` seconds before the latest one."""
        return self.from_parts(self.parts._replace(links=self.links.faded(half_life), notes=()))

    def _changed(self, change: Callable[[Nodes], Nodes]) -> Self:
        nodes, recorded = change(self.nodes), self.parts.recorded
        recorded = nodes if recorded is self.nodes else recorded and change(recorded)
        return self.from_parts(self.parts._replace(nodes=nodes, recorded=recorded))


def require_network(given: Any) -> None:
    if not isinstance(given, Network):
        raise InputError(f"Expected a Network, not a {type(given).__name__}. Build one with Network(nodes, links).")
