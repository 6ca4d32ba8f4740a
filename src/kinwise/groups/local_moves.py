"""Louvain's local moves, in rounds that give the same groups however the rows are cut into blocks.

All rows of a round choose at once, from the same state. Their moves are then checked and made one by one.
"""

from typing import Any

import numpy as np

from kinwise.graph.blocks import Block
from kinwise.graph.hashing import mix
from kinwise.groups.contraction import Graph
from kinwise.groups.partition import renumbered, rows_in
from kinwise.groups.settings import DEFAULTS, LouvainSettings
from kinwise.kernels import moves


def local_moves(
    graph: Graph,
    start: np.ndarray | None,
    resolution: float,
    *,
    largest: int | None,
    seed: int,
    tolerance: float = DEFAULTS.tolerance,
    fast: bool = False,
    settings: LouvainSettings = DEFAULTS,
) -> np.ndarray:
    """Move rows between groups, from `start` or from a group each, until a sweep adds under `tolerance` to modularity.

    A `fast` search also stops once a sweep adds under a share of the gain so far. Refinement mends its errors.
    """
    group = np.arange(len(graph), dtype=np.int32) if start is None else start
    if not graph.total:
        return group
    state = 2 * group.astype(np.uint32) + 1
    volume = np.bincount(group, graph.volume)
    room = np.empty(0, np.int32) if largest is None else (largest - np.bincount(group, graph.size)).astype(np.int32)
    shared = (state, graph.volume, volume, graph.size, room, resolution / graph.total)
    left_for = np.full(len(volume), -1, np.int32)
    rounds = _rounds(np.flatnonzero(graph.volume).astype(np.int32), settings.rounds, seed)
    so_far = 0.0
    for _ in range(settings.most_sweeps):
        gained = 0.0
        for rows in rounds:
            targets, advantages = zip(*graph.links.blocks.map(_proposals, rows, *shared, fast), strict=True)
            gained += moves.apply_moves(rows, np.concatenate(targets), np.concatenate(advantages), *shared, left_for)
        so_far += gained
        if 2 * gained <= tolerance * graph.total or (fast and gained < settings.fast_share * so_far):
            break
    return renumbered((state >> 1).view(np.int32))


def _rounds(linked: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """The linked rows, dealt at random. Rows without links take no turn, so that adding one changes no group.

    Rows are already in the order of a hash, so a large graph deals them in runs, which read memory in order.
    """
    rows = len(linked)
    run = 1 + (rows >> 12)
    turn = np.repeat((mix(np.arange(-(-rows // run), dtype=np.uint64), seed) % count).astype(np.int8), run)[:rows]
    return [linked[turn == round_] for round_ in range(count)]


def _proposals(block: Block, rows: np.ndarray, *shared: Any) -> tuple[np.ndarray, np.ndarray]:
    rows = rows_in(block, rows)
    targets, advantages = np.full(len(rows), -1, np.int32), np.zeros(len(rows), np.float32)
    space = moves.tally_space(int((block.indptr[1:] - block.indptr[:-1]).max(initial=0)))
    pulls = np.ones(len(space[-1]), np.float32)
    moves.propose_moves(*block[1:4], block.start, rows, *shared, *space, pulls, targets, advantages)
    return targets, advantages
