"""The degree-corrected planted partition model, whose groups are the rows of a contracted graph.

Newman (2016), "Equivalence between modularity optimization and maximum likelihood methods for community detection",
gives its likelihood and the resolution at which modularity equals it.
"""

import numpy as np

from kinwise.groups.contraction import Graph


def description_saved(graph: Graph, links: int) -> float:
    """Minimum description length: the nats saved in describing this many links, less those that name the groups."""
    within, between = np.log(_densities(graph))
    sizes = graph.linked[graph.linked > 0]
    naming = -(sizes * np.log(sizes / sizes.sum())).sum()
    return float(links * (graph.inside * within + (1 - graph.inside) * between) - naming)


def likeliest_resolution(graph: Graph) -> float:
    """The resolution at which modularity is the model's likelihood: the logarithmic mean of the two densities."""
    within, between = _densities(graph)
    return max(1.0, float((within - between) / np.log(within / between))) if within > between else 1.0


def _densities(graph: Graph) -> tuple[float, float]:
    """How many times as dense as chance the links are inside groups, and between them."""
    inside, expected = np.clip([graph.inside, graph.expected_inside], 1e-9, 1 - 1e-9)
    return inside / expected, (1 - inside) / (1 - expected)
