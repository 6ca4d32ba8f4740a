"""Cutting groups into their connected components, since Louvain can leave a group disconnected.

The method is Afforest: Sutton, Ben-Nun and Barak (2018), "Optimizing parallel graph connectivity computation via
subgraph sampling".
"""

import numpy as np

from kinwise.graph.blocks import Block
from kinwise.graph.relation import Relation
from kinwise.groups.partition import leaders, renumbered, rows_in
from kinwise.kernels import joining


def connected_parts(links: Relation, group: np.ndarray) -> np.ndarray:
    """Two links of each row connect most of a group, so only rows outside its leader's part look further."""
    leader = leaders(group)
    part = np.arange(len(group), dtype=np.int32)
    rows = part.copy()
    while len(rows):
        bridges = np.concatenate(links.blocks.map(_bridges, rows, group, part))
        joining.join_parts(rows, bridges, part)
        rows = rows[(bridges[:, 1] >= 0) & (part != leader).take(rows)]
    return renumbered(part)


def _bridges(block: Block, rows: np.ndarray, group: np.ndarray, part: np.ndarray) -> np.ndarray:
    rows = rows_in(block, rows)
    bridges = np.full((len(rows), 2), -1, np.int32)
    joining.find_bridges(block.indptr, block.indices, block.start, rows, group, part, bridges)
    return bridges
