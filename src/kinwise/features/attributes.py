"""Regressions on a node's attributes, and on their means one, two and many steps out, as in SIGN."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from kinwise.caching import per_links
from kinwise.features.base import (
    AROUND,
    COMBINATION,
    OWN,
    Breakdown,
    Column,
    Feature,
    Observed,
    TreeColumns,
    require_shape,
)
from kinwise.features.counts import passed_on
from kinwise.features.query import NodeQuery, Query, first_nodes, linked_sample
from kinwise.features.regression import (
    LEAN_MOST_ROWS,
    MOST_ROWS,
    RADIAL_ROWS,
    fit_linear,
    linear,
    microaggregated,
    radial_basis,
    solve_dual,
    training_rows,
)
from kinwise.features.ties import Ties
from kinwise.kernels.dense import column_means, rowwise
from kinwise.learning.encoding import AttributeEncoder, Encoded
from kinwise.network import Network
from kinwise.storage.records import record

FAMILY = "attributes"
# Chosen on public networks with words as attributes; more components or centres added nothing there.
COMPONENTS, CENTRES = 64, 200
SAMPLE_ROWS = 2_000


@record("attribute-space")
@dataclass(frozen=True, eq=False)
class AttributeSpace:
    """Attributes as a few dense columns: the narrow ones, and then a truncated SVD of the wide ones."""

    encoder: AttributeEncoder
    basis: np.ndarray | None
    far_steps: int = 8

    @property
    def rest(self) -> str:
        """The wide attributes are read together, so they are named together."""
        return " and ".join(self.encoder.wide_names) or "other " * bool(self.encoder.narrow_names) + "attributes"

    def names(self, columns: int) -> list[str]:
        """The attribute behind each of the first dense columns."""
        return self.encoder.narrow_names + [self.rest] * (columns - len(self.encoder.narrow_names))


@per_links(2)
def _encoded(network: Network, encoder: AttributeEncoder) -> Encoded:
    return encoder.transform(network.nodes)


@per_links(1)
def fit_space(network: Network) -> AttributeSpace:
    encoder = AttributeEncoder.fit(network.nodes)
    wide = _encoded(network, encoder).wide
    return AttributeSpace(encoder, None if wide is None else _truncated_svd(wide))


def _truncated_svd(wide: Any) -> np.ndarray:
    """The leading right singular vectors, scaled so that the projections have about unit variance."""
    sample = wide[:100_000]
    basis = np.random.default_rng(0).standard_normal((wide.shape[1], min(COMPONENTS, *sample.shape)), np.float32)
    for _ in range(5):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    projected = sample @ basis
    basis = basis @ np.linalg.eigh(projected.T @ projected)[1][:, ::-1]
    return basis / max(float(projected.std(axis=0).mean()), 1e-6)


@per_links(2)
def _dense(network: Network, space: AttributeSpace) -> np.ndarray:
    encoded = _encoded(network, space.encoder)
    return encoded.narrow if space.basis is None else np.hstack([encoded.narrow, encoded.wide @ space.basis])


def leading_columns(network: Network, components: int = 8) -> np.ndarray:
    """Each node's narrow attributes, and the first components of the wide ones."""
    space = fit_space(network)
    return _dense(network, space)[:, : len(space.encoder.narrow_names) + components]


Scope = Literal["own", "near", "farther", "far"]


@per_links(6)
def _said(network: Network, space: AttributeSpace, scope: Scope) -> np.ndarray:
    """What each neighbour passes on for this scope."""
    step, whole = _dense(network, space), network.links.whole
    if scope != "far":
        return passed_on(network, step if scope == "near" else values_at(NodeQuery(network), space, "near"))
    total, size = 0 * step, whole.strength[: len(network), None] + 1
    for _ in range(space.far_steps):
        step = (whole.sum(passed_on(network, step))[: len(network)] + step) / size
        total += step
    return passed_on(network, total / max(float(total[linked_sample(network)].std(axis=0).mean()), 1e-6))


def _mean_around(query: Query, space: AttributeSpace, scope: Scope) -> np.ndarray:
    whole = query.network.links.whole
    totals = query.sum(whole, _said(query.network, space, scope))
    return rowwise(np.divide, totals, np.maximum(query.strength(whole), np.float32(1e-6)))


def values_at(query: Query, space: AttributeSpace, scope: Scope) -> np.ndarray:
    if scope != "own":
        return query.columns(_mean_around, space, scope)
    if (given := query.attributes(space.encoder)) is None:
        return query.own(_dense(query.network, space))
    return given.narrow if space.basis is None else np.hstack([given.narrow, given.wide @ space.basis])


# Averaging shrinks the spread, so the farther scopes are scaled up to meet the same penalty.
TOGETHER: dict[Scope, float] = {"own": 1, "near": 2, "farther": 3}
Design = Literal["own", "together", "narrow", "curved", "far"]
DESIGNS: dict[Design, tuple[str, dict[Scope, float]]] = {
    "own": ("attributes", {"own": 1}),
    "together": ("attributes, with the neighbours'", TOGETHER),
    # Apart from the many components, among which a few labels could not find them.
    "narrow": ("attributes, narrow", {"own": 1, "near": 1}),
    "curved": ("attributes, curved", TOGETHER),
    "far": ("attributes, far out", {"far": 1}),
}


def _design(query: Query, space: AttributeSpace, design: Design) -> np.ndarray:
    kept = slice(len(space.encoder.narrow_names) if design == "narrow" else None)
    factors = DESIGNS[design][1]
    parts = [values_at(query, space, scope)[:, kept] for scope in factors]

    def side_by_side(*rows: np.ndarray) -> np.ndarray:
        return np.hstack([np.float32(factor) * x for factor, x in zip(factors.values(), rows, strict=True)])

    return parts[0] if len(parts) == 1 else rowwise(side_by_side, *parts, step=RADIAL_ROWS)


def _expanded(x: np.ndarray, centres: np.ndarray | None) -> np.ndarray:
    return x if centres is None else radial_basis(x, centres, max(float(centres.var(axis=0).sum()), 1e-3))


@record("attribute-regression")
@dataclass(frozen=True, eq=False)
class AttributeRegression(Feature):
    family = FAMILY

    space: AttributeSpace
    design: Design
    coefficients: np.ndarray
    centres: np.ndarray | None = None  # of radial basis functions
    scale: float = 1.0

    def __post_init__(self) -> None:
        require_shape(self, "coefficients", None if self.centres is None else len(self.centres) + 1, None)

    @property
    def id(self) -> str:
        return f"attributes/{self.design}"

    @property
    def name(self) -> str:
        return DESIGNS[self.design][0]

    def _scores(self, x: np.ndarray) -> np.ndarray:
        scale = np.float32(self.scale)
        return rowwise(
            lambda rows: linear(_expanded(rows, self.centres), self.coefficients) * scale, x, step=RADIAL_ROWS
        )

    def transform(self, state: Any, query: Query) -> np.ndarray:
        return self._scores(_design(query, self.space, self.design))

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        """By setting one attribute at a time to 0, which is its usual value or no category."""
        x, scopes = _design(NodeQuery(ties.network, ties.nodes), self.space, self.design), DESIGNS[self.design][1]
        names = self.space.names(x.shape[1] // len(scopes))
        traits = [(OWN if scope == "own" else AROUND, name) for scope in scopes for name in names]
        whole, shares = self._scores(x).astype(float), {}
        for trait in dict.fromkeys(traits):
            without = self._scores(x * np.array([other != trait for other in traits], np.float32))
            shares[trait] = weight * ((whole - without) * direction).sum(axis=1)
        return Breakdown(0, shares | {(COMBINATION, ""): total - sum(shares.values())})


@record("wide-attributes")
@dataclass(frozen=True, eq=False)
class WideRegression(Feature):
    """Ridge regression on every wide column, which keeps the rare words and categories that the SVD loses."""

    family, title = FAMILY, "attributes, wide"

    space: AttributeSpace
    coefficients: np.ndarray
    scale: float = 1.0

    def build(self, observed: Observed) -> Any:
        return linear(_encoded(observed.network, self.space.encoder).wide, self.coefficients)

    def transform(self, state: Any, query: Query) -> np.ndarray:
        given = query.attributes(self.space.encoder)
        return (query.own(state) if given is None else linear(given.wide, self.coefficients)) * np.float32(self.scale)

    def breakdown(self, state: Any, ties: Ties, direction: np.ndarray, weight: float, total: np.ndarray) -> Breakdown:
        return Breakdown(0, {(OWN, self.space.rest): total})


@record("attribute-values")
@dataclass(frozen=True, eq=False)
class AttributeValues(TreeColumns):
    family, title = FAMILY, "attribute values"

    space: AttributeSpace
    components: int = 16

    @property
    def _names(self) -> list[str]:
        kept = 0 if self.space.basis is None else min(self.space.basis.shape[1], self.components)
        return self.space.encoder.narrow_names + [f"attribute direction {index}" for index in range(kept)]

    @property
    def columns(self) -> list[Column]:
        scopes = {
            "own": "",
            "near": ", mean of neighbours",
            "farther": ", mean two steps out",
            "sum": ", sum of neighbours",
        }
        narrow = len(self.space.encoder.narrow_names)
        return [
            Column(
                f"attributes/{scope}/{at}",
                name + title,
                (AROUND if title else OWN, name if at < narrow else self.space.rest),
            )
            for scope, title in scopes.items()
            for at, name in enumerate(self._names)
        ]

    def transform(self, state: Any, query: Query) -> np.ndarray:
        own, near, farther = (values_at(query, self.space, scope)[:, : len(self._names)] for scope in TOGETHER)
        return np.hstack([own, near, farther, near * query.strength(query.network.links.whole)])


def _at_unit_spread(observed: Observed, feature: AttributeRegression | WideRegression) -> Feature:
    """The penalty, and with it the size of a fit's scores, changes from fold to fold. Their weight must not."""
    scores = feature.transform(feature.build(observed), first_nodes(observed.network, SAMPLE_ROWS))
    return replace(feature, scale=1 / max(float(scores.std()), 1e-4))


def fit_attributes(observed: Observed, lean: bool) -> Iterator[Feature]:
    network = observed.network
    space, rows = fit_space(network), training_rows(observed, LEAN_MOST_ROWS if lean else MOST_ROWS)
    if space.basis is not None:
        wide = _encoded(network, space.encoder).wide[observed.labels.known]
        slopes = wide.T @ solve_dual(observed, lambda dual: wide @ (wide.T @ dual), penalty=1.0, steps=8)
        yield _at_unit_spread(observed, WideRegression(space, np.vstack([slopes, -column_means(wide @ slopes)])))
    elif not space.encoder.narrow_names:
        return
    designs: dict[Design, float | None] = {"own": None, "together": None}
    if space.basis is not None and space.encoder.narrow_names:
        designs["narrow"] = 5
    if not lean:
        designs |= {"curved": 0.5, "far": None}
    for design, penalty in designs.items():
        centres = _centres(network, space) if design == "curved" else None
        x = _expanded(_design(rows, space, design), centres)
        coefficients = fit_linear(observed, rows, x, penalty, logistic=design == "together")
        yield _at_unit_spread(observed, AttributeRegression(space, design, coefficients, centres))
    yield AttributeValues(space)


@per_links(1)
def _centres(network: Network, space: AttributeSpace) -> np.ndarray:
    return microaggregated(_design(first_nodes(network, SAMPLE_ROWS), space, "curved"), CENTRES)
