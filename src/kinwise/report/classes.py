"""The classes that a page has room for, each in the colour that it has on every page."""

import numpy as np

from kinwise.network import Network
from kinwise.report.drawing import PALETTE
from kinwise.report.page import short

MOST_CLASSES = len(PALETTE)


def commonest(network: Network) -> list[int]:
    """Positions in `network.classes`, commonest first. They take the palette's colours in this order."""
    return np.argsort(-network.labels.counts, kind="stable")[:MOST_CLASSES].tolist()


def column_names(network: Network) -> list[str]:
    """The `commonest` classes' names, cut so that they fit across a table."""
    codes = commonest(network)
    return [short(network.classes[code], max(8, 60 // len(codes))) for code in codes]


def class_colours(network: Network) -> dict[str, str]:
    return {str(network.classes[code]): colour for code, colour in zip(commonest(network), PALETTE, strict=False)}
