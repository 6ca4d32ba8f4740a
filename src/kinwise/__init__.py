"""Predict the unknown labels in a network, and know how far to trust the result."""

from kinwise import forks  # noqa: F401  (it must notice a fork that comes before any other use)
from kinwise.lazy import names_in_stub

__all__, __getattr__ = names_in_stub(__name__, __file__)


def __dir__() -> list[str]:
    return __all__
