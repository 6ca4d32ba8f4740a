"""Predict the unknown labels in a network, and know how far to trust the result."""

from kinwise import forks
from kinwise.lazy import names_in_stub

__all__, _load = names_in_stub(__name__, __file__)
__getattr__ = forks.fork_safe_names(_load)


def __dir__() -> list[str]:
    return __all__
