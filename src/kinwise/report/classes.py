"""The classes that a page has room for, each in the colour that it has on every page."""

import numpy as np

from kinwise.network import Network
from kinwise.report.drawing import PALETTE

MOST_CLASSES = len(PALETTE)


def commonest(network: Network) -> list[int]:
    """Positions in `network.classes`, commonest first. They take the palette's colours in this order."""
    return np.argsort(-network.labels.counts, kind="stable")[:MOST_CLASSES].tolist()


def class_colours(network: Network) -> dict[str, str]:
    return {str(network.classes[code]): colour for code, colour in zip(commonest(network), PALETTE, strict=False)}
