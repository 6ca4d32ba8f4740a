"""A node that is not in the network, scored from its links alone."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kinwise.caching import per_links
from kinwise.errors import InputError, hint
from kinwise.explanation.target import Target
from kinwise.features.ties import TieQuery, Ties
from kinwise.graph.blocks import merge_repeats
from kinwise.graph.hashing import text_keys
from kinwise.graph.labels import Labels
from kinwise.graph.layer import Layer
from kinwise.graph.numbering import comparable
from kinwise.graph.relation import Relation
from kinwise.learning.classes import log_odds
from kinwise.limits import MOST_KINDS
from kinwise.network import Network
from kinwise.scores import RankScores, Scores
from kinwise.scores.ranking import chances, known_odds

STAND_INS, LONE_CANDIDATES = 64, 4_000


class _Given(NamedTuple):
    relation: Relation
    columns: np.ndarray  # -1 for a new entity
    weights: np.ndarray


def score_newcomer(prediction: Scores, links: Any, incoming: Any, memberships: Any) -> dict[str, Any]:
    """See `Prediction.newcomer`."""
    target = Target(prediction, 0)
    target.require_scorings("score a newcomer without predicting again")
    network = target.scorings[0].network
    given = [
        _located(network, layer, layer.relations[-(argument == "incoming")], _weights(layer, items))
        for argument, value in {"links": links, "incoming": incoming, "memberships": memberships}.items()
        for layer, items in _by_layer(network, argument, value)
    ]
    outputs = []
    for scoring in target.scorings:
        ties = _ties(network, scoring.labels, given)
        query = TieQuery(ties, ties.nodes, lambda terms: terms.sum(axis=0, keepdims=True))
        outputs.append(scoring.outputs(query))
    reached = prediction.network.reaches_a_label[ties.vertex[: sum(int((own.columns >= 0).sum()) for own in given)]]
    evidence = {"has_evidence": bool(reached.any())}
    if isinstance(prediction, RankScores):
        column = target.column_in(target.scorings[0])
        score = known_odds(log_odds(np.vstack(outputs), column).mean(), len(outputs))
        chance = {f"p_{target.name}": float(chances(score, prediction.shift, True))}
        return {"score": float(score), **(chance if target.has_probabilities else {}), **evidence}
    columns = target.scorings[0].target.columns(prediction.classes, outputs[0])
    return {name: values.item() for name, values in columns.items()} | evidence


def _by_layer(network: Network, argument: str, given: Any) -> Iterator[tuple[Layer, Any]]:
    offered = {
        layer.kind: layer
        for layer in network.links.layers
        if (layer.entities is not None) == (argument == "memberships")
        and (argument != "incoming" or layer.backward is not None)
    }
    if given is None or (isinstance(given, list | tuple | dict) and not given):
        return
    if not offered:
        raise InputError(f"This network has no {argument.replace('incoming', 'directed links, so none is incoming')}.")
    if not isinstance(given, Mapping) and len(offered) > 1:
        kinds = ", ".join(map(str, offered))
        raise InputError(f"This network has several kinds. Give {argument} as a dict, by {kinds}.")
    for kind, items in given.items() if isinstance(given, Mapping) else [(next(iter(offered)), given)]:
        if (key := None if kind is None else str(kind)) not in offered:
            raise InputError(f"This network has no {argument} of the kind {kind!r}. {hint(kind, offered)}")
        yield offered[key], items


def _weights(layer: Layer, items: Any) -> dict[str, float]:
    """Each neighbour's or entity's weight. Repeats merge as they do in a table."""
    if isinstance(items, Mapping):
        items = items.items()
    elif isinstance(items, str) or not isinstance(items, Iterable):
        items = [items]
    weights: dict[str, float] = {}
    for item in items:
        name, weight = item if isinstance(item, tuple) and len(item) == 2 else (item, 1.0)
        if name is None or not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
            raise InputError(f"A tie is an id, or an id and a weight of at least 0, not {item!r}.")
        if name is not item and not layer.weighted:
            raise InputError(f"The network's {layer.name} have no weights, so {item!r} cannot have one.")
        if weight:
            weights[str(name).strip()] = weights.get(str(name).strip(), 0) + float(weight) if layer.weighted else 1.0
    return weights


def _located(network: Network, layer: Layer, relation: Relation, weights: dict[str, float]) -> _Given:
    names = pl.Series(list(weights), dtype=pl.String)
    columns = network.locate(names) if layer.entities is None else _entities(network, layer, layer.entities, names)
    factor = _weight_factor(network, layer)
    return _Given(relation, columns, factor * np.array(list(weights.values())))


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
