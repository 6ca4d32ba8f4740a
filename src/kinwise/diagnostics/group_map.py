"""A map of the largest groups, coloured by class."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Circle

from kinwise.diagnostics.paths import Walks
from kinwise.graph.labels import UNKNOWN, Labels
from kinwise.network import Network
from kinwise.report.classes import class_colours
from kinwise.report.drawing import GREY, chart
from kinwise.report.page import Chart, first_of, short

MOST_GROUPS, TIES_PER_GROUP = 150, 2
STEPS = 300
ASPECT = 1.45  # the pull to the middle is this much weaker sideways, and stronger up and down
FILLED = 0.9  # the sum of the discs' squared radii, in a map about two units high


def group_map(network: Network, group: np.ndarray, leaders: pl.DataFrame, basis: str) -> Chart:
    """`group` is per node. `leaders` has a row per group: the name of its leading `class`, and that one's `share`."""
    sizes = np.bincount(group)
    shown = np.argsort(-sizes, kind="stable")[: min(MOST_GROUPS, max(1, np.count_nonzero(sizes > 1)))]
    place = np.full(len(sizes), UNKNOWN, np.int16)
    place[shown] = np.arange(len(shown))
    places = Labels(place[group], len(shown))
    ties = _strongest_ties(network, places)
    radii = np.sqrt(sizes[shown] / sizes[shown].sum() * FILLED)
    centres = _layout(ties, radii)
    fills, legend = _fills(network, leaders[shown])

    def draw(axes: Axes) -> None:
        lines = centres[np.argwhere(np.triu(ties))]
        axes.add_collection(LineCollection(list(lines), colors="#c9d1da", linewidths=0.7, zorder=1))
        for centre, radius, fill in zip(centres, radii, fills, strict=True):
            axes.add_patch(Circle(centre, radius, facecolor=fill, edgecolor="white", linewidth=0.6, zorder=2))
        axes.set_aspect("equal")
        axes.margins(0.01)
        axes.set_axis_off()

    caption = (
        f"Each disc is a group, with an area in proportion to its nodes. Its colour is {basis}, "
        "paler where the group is mixed. Lines are each group's strongest ties."
    ) + first_of(len(shown), len(sizes), "groups")
    return chart("Map of the groups", draw, caption, legend, height=4.8, wide=True)


def _strongest_ties(network: Network, places: Labels) -> np.ndarray:
    """Whether either of two groups is among the other's closest, going by a sample of the links."""
    pairs = Walks(network.links.whole.plain, places).paths(1, np.random.default_rng(0))
    links = np.zeros((places.n_classes, places.n_classes))
    np.add.at(links, (places.codes[pairs.first], places.codes[pairs.second]), 1)
    links += links.T
    closeness = links / np.sqrt(links.sum(axis=0) + 1)
    np.fill_diagonal(closeness, 0)
    kept = (np.argsort(np.argsort(-closeness, kind="stable")) < TIES_PER_GROUP) & (closeness > 0)
    return kept | kept.T


def _layout(ties: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Ties pull, all discs push, and the middle attracts. As those forces fade, only overlaps are left to undo."""
    centres = np.random.default_rng(0).normal(size=(len(radii), 2)) * [ASPECT, 1]
    room = radii[:, None] + radii + 0.03
    for heat in np.linspace(1, 0, STEPS) ** 2:
        apart = centres[:, None] - centres
        distance = np.hypot(apart[..., 0], apart[..., 1]) + 1e-9
        forces = 0.1 * (radii**2 / (radii**2).sum()) / distance - 0.25 * ties * (distance - room)
        push = heat * forces + (1 - heat) * 0.5 * np.maximum(room - distance, 0)
        move = np.einsum("ij,ijk->ik", push / distance, apart) - heat * 0.03 * centres * [1 / ASPECT, ASPECT]
        centres += np.clip(move, -0.2, 0.2)
    return centres


def _fills(network: Network, leaders: pl.DataFrame) -> tuple[np.ndarray, dict[str, str]]:
    known, names = class_colours(network), leaders["class"].to_list()
    legend = {short(name): colour for name, colour in known.items() if name in names}
    if not known.keys() >= set(names):
        legend["other or unknown"] = GREY
    ink = np.array([to_rgb(known.get(name, GREY)) for name in names])
    depth = np.clip(1.4 * leaders["share"].fill_null(0.8).to_numpy() - 0.4, 0.25, 1)
    return 1 - (1 - ink) * depth[:, None], legend
