"""Our own shrinkage model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from kinwise.models.stack import Stack


@dataclass(eq=False)
class Shrinkage(Stack):
    """The shrinkage paper's idea, mended and calibrated.

    Every neighbour, labelled or not, gives its local estimate, shrunk by a strength that is estimated from the data
    and divided by the background class shares. These, the neighbours' labels and the degree are weighed on held-out
    labels, for each kind and direction of link.

    >>> import kinwise as kw
    >>> network = kw.generate(600, seed=1).network()
    >>> kw.Shrinkage().fit(network).predict(network).to_polars().columns
    ['id', 'predicted', 'p_c0', 'p_c1', 'has_evidence']
    """

    name: ClassVar[str] = "shrinkage"
    speaks_without_labels: ClassVar[bool] = False

    def _families(self) -> Sequence[str]:
        return ("neighbours' labels", "local estimates", "degree")
