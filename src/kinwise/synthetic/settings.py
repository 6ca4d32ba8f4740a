"""Checks on a generator's settings."""

import numpy as np

from kinwise.errors import InputError


def check_range(name: str, value: float, least: float, most: float = np.inf) -> None:
    if not least <= value <= most:
        span = f"at least {least:,}" if most == np.inf else f"from {least:,} to {most:,}"
        raise InputError(f"{name} must be {span}, not {value!r}.")


def whole(name: str, value: float, least: int, most: float = np.inf) -> int:
    """People write a million as 1e6."""
    check_range(name, value, least, most)
    if value % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return int(value)
