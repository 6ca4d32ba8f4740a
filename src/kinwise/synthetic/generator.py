"""The generative process of Neville and Jensen (2005): groups draw types, nodes draw groups, then labels and links."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise import limits
from kinwise.errors import InputError, hint
from kinwise.forks import ForkSafe
from kinwise.network import Network
from kinwise.synthetic.settings import check_range, whole
from kinwise.synthetic.wiring import draw_links, draw_memberships
from kinwise.tables import write_table

# Each type's chance of a positive label, from Angin and Neville (2008), section 5.3.
VARIANCE_LEVELS = {
    "none": (0.85, 0.15),
    "medium": (0.95, 0.85, 0.75, 0.25, 0.15, 0.05),
    "high": (0.95, 0.80, 0.85, 0.70, 0.75, 0.25, 0.20, 0.15, 0.10, 0.05),
}


@dataclass(frozen=True, eq=False)
class Generated(ForkSafe):
    """The tables that `classify` reads and, apart from them, `truth`: each node's `label`, `group` and `type`."""

    nodes: pl.DataFrame
    links: pl.DataFrame | None
    memberships: pl.DataFrame | None
    truth: pl.DataFrame

    def network(self, **options: Any) -> Network:
        return Network(self.nodes, self.links, self.memberships, **options)

    def write(self, folder: str | Path, suffix: str = "csv") -> None:
        write_tables(vars(self), folder, suffix)


def write_tables(tables: dict[str, pl.DataFrame | None], folder: str | Path, suffix: str) -> None:
    try:
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    for name, table in tables.items():
        if table is not None:
            write_table(table, Path(folder, f"{name}.{suffix}"))


def generate(
    nodes: int = 1000,
    links: int | None = None,
    *,
    classes: int = 2,
    variance: str = "medium",
    types: Any = None,
    group_size: float = 30,
    inside: float = 0.8,
    affinity: float = 0.0,
    tail: float | None = None,
    shown: float = 0.2,
    memberships: int = 0,
    attributes: int = 0,
    text_ids: bool = False,
    seed: int = 0,
) -> Generated:
    """Draw a network, in time linear in its links.

    Args:
        nodes: Number of nodes.
        links: Number of distinct links; by default five per node, if they fit.
        classes: Number of classes.
        variance: How much the group types differ in purity: none, medium or high.
        types: Class shares, a row per group type, in place of `classes` and `variance`.
        group_size: Mean number of nodes in a group.
        inside: Share of the links that stay inside a group, as far as the groups have room.
        affinity: Share of the other links that stay among groups of one type.
        tail: Exponent of a power law for degrees, such as 2.5. Degrees are even by default.
        shown: Share of the labels that are shown.
        memberships: Number of memberships of shared entities.
        attributes: Number of noisy numeric attributes, x0, x1, ...
        text_ids: Name the nodes n0, n1, ... in place of 0, 1, ...
        seed: The same seed gives the same network.
    """
    nodes = whole("nodes", nodes, 2, limits.MOST_NODES)
    room = nodes * (nodes - 1) // 4
    links = min(5 * nodes, room) if links is None else whole("links", links, 0, room)
    classes, seed = whole("classes", classes, 2, limits.MOST_CLASSES), whole("seed", seed, 0)
    memberships, attributes = whole("memberships", memberships, 0), whole("attributes", attributes, 0)
    check_range("group_size", group_size, 1)
    check_range("tail", 3 if tail is None else tail, 1.5)
    for name, share in (("inside", inside), ("affinity", affinity), ("shown", shown)):
        check_range(name, share, 0, 1)
    shares = _preset(variance, classes) if types is None else _as_shares(types)

    rng = np.random.default_rng(seed)
    groups = max(1, round(nodes / group_size))
    group = rng.integers(groups, size=nodes)
    node_type = rng.integers(len(shares), size=groups)[group]
    thresholds = (np.cumsum(shares, axis=1) + np.arange(len(shares))[:, None]).ravel()
    label = (
        np.minimum(thresholds.searchsorted(node_type + rng.random(nodes), "right"), shares.size - 1) % shares.shape[1]
    )
    activity = np.ones(nodes, int) if tail is None else _power_law(rng, nodes, tail)

    ids = pl.int_range(nodes, eager=True)
    ids = "n" + ids.cast(pl.String) if text_ids else ids
    names = pl.Series([f"c{code}" for code in range(shares.shape[1])])
    truth = pl.DataFrame({"id": ids, "label": names.gather(label), "group": group, "type": node_type})
    visible = pl.Series(rng.permutation(nodes) < round(shown * nodes))
    link_table = member_table = None
    if links or not memberships:
        source, target = draw_links(rng, links, group, node_type, activity, inside, affinity)
        link_table = pl.DataFrame({"source": ids.gather(source), "target": ids.gather(target)})
    if memberships:
        member, entity = draw_memberships(rng, memberships, group, activity, inside)
        member_table = pl.DataFrame({"id": ids.gather(member), "entity": "e" + pl.Series(entity).cast(pl.String)})
    centres = rng.normal(scale=0.3, size=(attributes, shares.shape[1]))
    columns = {f"x{i}": (centre[label] + rng.normal(size=nodes)).astype(np.float32) for i, centre in enumerate(centres)}
    table = truth.select(
        "id", pl.when(visible).then("label").alias("label"), **{k: pl.Series(v) for k, v in columns.items()}
    )
    return Generated(table, link_table, member_table, truth)


def _preset(variance: str, classes: int) -> np.ndarray:
    """With more than two classes, each class leads one type for each of the preset's purities."""
    if variance not in VARIANCE_LEVELS:
        raise InputError(f"There is no variance level {variance!r}. {hint(variance, VARIANCE_LEVELS)}")
    levels = VARIANCE_LEVELS[variance]
    if classes == 2:
        return np.array([[1 - level, level] for level in levels])
    leads = np.eye(classes)
    return np.vstack([leads * level + (1 - leads) * (1 - level) / (classes - 1) for level in levels if level > 0.5])


def _as_shares(types: Any) -> np.ndarray:
    with suppress(TypeError, ValueError):
        shares = np.asarray(types, float)
        if shares.ndim == 2 and shares.size and (shares >= 0).all() and np.allclose(shares.sum(axis=1), 1):
            return shares
    raise InputError("types must have a row of class shares, summing to 1, for each group type.")


def _power_law(rng: np.random.Generator, nodes: int, exponent: float) -> np.ndarray:
    """Whole-number propensities to link, cut where one node would link to a large part of the network."""
    return np.minimum(2 * (1 + rng.pareto(exponent - 1, nodes)), 2 + nodes**0.75).round().astype(int)
