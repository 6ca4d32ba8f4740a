"""The classes that a page has room for, each in the colour that it has on every page."""

import numpy as np

from kinwise.network import Network
from kinwise.report.drawing import PALETTE
from kinwise.report.page import short

MOST_CLASSES = len(PALETTE)
LETTERS_ACROSS = 50


def commonest(network: Network) -> list[int]:
    """Positions in `network.classes`, commonest first. They take the palette's colours in this order."""
    return np.argsort(-network.labels.counts, kind="stable")[:MOST_CLASSES].tolist()


def column_names(network: Network) -> list[str]:
    return [short(network.classes[code], 28) for code in commonest(network)]


def upright_columns(network: Network, first: int) -> range:
    """The columns of the classes, counted from `first`, if their names are too long to lie side by side."""
    names = column_names(network)
    return range(first, first + len(names) * (sum(map(len, names)) > LETTERS_ACROSS))


def class_colours(network: Network) -> dict[str, str]:
    return {str(network.classes[code]): colour for code, colour in zip(commonest(network), PALETTE, strict=False)}
