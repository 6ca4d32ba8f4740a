"""One node that is not in the network, scored from its ties and attributes without predicting the network again."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.caching import per_links
from kinwise.errors import InputError
from kinwise.explanation.target import Target
from kinwise.features.ties import TieQuery, Ties
from kinwise.graph.attributes import matrix_in_node_order
from kinwise.graph.blocks import merge_repeats
from kinwise.graph.hashing import text_keys
from kinwise.graph.labels import Labels
from kinwise.graph.layer import Layer
from kinwise.graph.nodes import Nodes
from kinwise.graph.numbering import comparable
from kinwise.graph.relation import Relation
from kinwise.learning.classes import log_odds
from kinwise.limits import MOST_KINDS
from kinwise.network import Network
from kinwise.scores import RankScores, Scores
from kinwise.scores.ranking import chances, known_odds
from kinwise.serving.layout import MEMBERSHIPS
from kinwise.serving.ledger import Rows
from kinwise.serving.ties import INCOMING, Listed

STAND_INS, LONE_CANDIDATES = 64, 4_000


class _Given(NamedTuple):
    relation: Relation
    columns: np.ndarray  # -1 for a new entity
    weights: np.ndarray


def score_newcomer(scores: Scores, listed: list[Listed], row: Rows, vector: Any) -> dict[str, Any] | None:
    """None if the model has no features to read for it. `vector` is its row of a matrix of attributes."""
    target = Target(scores, 0)
    if not target.scorings:
        return None
    network = target.scorings[0].network
    given, node = [_located(network, ties) for ties in listed], _as_nodes(network.nodes, row, vector)
    outputs = []
    for scoring in target.scorings:
        ties = _ties(network, scoring.labels, given)
        query = TieQuery(ties, ties.nodes, lambda terms: terms.sum(axis=0, keepdims=True), node)
        outputs.append(scoring.outputs(query))
    reached = scores.network.reaches_a_label[ties.vertex[: sum(int((own.columns >= 0).sum()) for own in given)]]
    evidence = {"has_evidence": bool(reached.any())}
    if isinstance(scores, RankScores):
        column = target.column_in(target.scorings[0])
        score = known_odds(log_odds(np.vstack(outputs), column).mean(), len(outputs))
        chance = {f"p_{target.name}": float(chances(score, scores.shift, True))}
        return {"score": float(score), **(chance if target.has_probabilities else {}), **evidence}
    columns = target.scorings[0].target.columns(scores.classes, outputs[0])
    return {name: values.item() for name, values in columns.items()} | evidence


def _as_nodes(nodes: Nodes, row: Rows, vector: Any) -> Nodes | None:
    """The newcomer's attributes, in the form that an encoder reads. None if it brings none."""
    one = replace(nodes, keys=nodes.keys[:1])
    if nodes.matrix is not None and vector is not None:
        vector = vector if hasattr(vector, "tocsr") else np.atleast_2d(vector)
        if vector.shape != (1, nodes.matrix.shape[1]):
            raise InputError(f"attributes must be one row of {nodes.matrix.shape[1]:,} numbers, not {vector.shape}.")
        return replace(one, matrix=matrix_in_node_order(vector, np.zeros(1, int), 1))
    if nodes.attributes is None or not row.keys() & set(nodes.attributes.columns):
        return None
    columns = [pl.Series(name, list(row.get(name, [None])), dtype) for name, dtype in nodes.attributes.schema.items()]
    return replace(one, attributes=pl.DataFrame(columns).fill_nan(None))


def _located(network: Network, ties: Listed) -> _Given:
    wanted = (ties.kind, ties.key == MEMBERSHIPS)
    layer = next(layer for layer in network.links.layers if (layer.kind, layer.entities is not None) == wanted)
    names = pl.Series(list(ties.weights), dtype=pl.String)
    columns = network.locate(names) if layer.entities is None else _entities(network, layer, layer.entities, names)
    weights = _weight_factor(network, layer) * np.array(list(ties.weights.values()))
    return _Given(layer.relations[-(ties.key == INCOMING)], columns, weights)


def _ties(network: Network, labels: Labels, given: list[_Given]) -> Ties:
    """The ties to what is in the network come first, and then the stand-ins for new entities."""
    known, new = [(np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0))], []
    for relation, columns, weights in given:
        number, found = network.relations.index(relation), columns >= 0
        known.append((np.full(found.sum(), number), columns[found], weights[found], np.ones(found.sum())))
        if not found.all() and len(lone := _lone_entities(network, labels, relation)):
            each = np.full(len(lone), 1 / len(lone))
            new.append((np.full(len(lone), number), lone, each * weights[~found].sum(), each * (~found).sum()))
    number_of, column, weight, count = map(np.concatenate, zip(*known, *new, strict=True))
    return Ties(network, np.array([-1]), np.zeros(len(column), int), number_of, column, weight, count)


def _entities(network: Network, layer: Layer, entities: pl.Series, names: pl.Series) -> np.ndarray:
    """Each entity's column, or -1 if it is new."""
    (keys, order), texts = _entity_index(network, layer), comparable(names)
    found = order[np.minimum(keys.searchsorted(text_keys(texts)), len(keys) - 1)]
    return np.where((comparable(entities.gather(found)) == texts).to_numpy(), found, -1)


@per_links(MOST_KINDS)
def _entity_index(network: Network, layer: Layer) -> tuple[np.ndarray, np.ndarray]:
    assert layer.entities is not None
    keys = text_keys(comparable(layer.entities))
    order = keys.argsort()
    return keys[order], order


@per_links(MOST_KINDS)
def _with_one_member(network: Network, relation: Relation) -> tuple[np.ndarray, np.ndarray]:
    lone = np.flatnonzero(relation.back.degree == 1)[:LONE_CANDIDATES]
    return lone, relation.back.rows(lone).indices


def _lone_entities(network: Network, labels: Labels, relation: Relation) -> np.ndarray:
    """A new entity has one member, who is unlabelled. It says what others like it say on average."""
    lone, members = _with_one_member(network, relation)
    return lone[labels.codes[members] < 0][:STAND_INS]


@per_links(2 * MOST_KINDS)
def _weight_factor(network: Network, layer: Layer) -> float:
    """What the layer multiplied its weights by, read off one row. A link made now has not faded."""
    relation = layer.relations[0]
    if not relation.weighted:
        return 1.0
    row = np.array([relation.strength.argmax()])
    as_read = Relation(layer.forward, weighted=True).rows(row)
    merged = merge_repeats(as_read, layer.period[1], layer.half_life)
    return float(relation.strength[row[0]] / merged.weight_of_each_link().sum(dtype=float))
