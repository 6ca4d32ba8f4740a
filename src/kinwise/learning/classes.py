"""A class as the user typed it, and a node's odds of being in it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kinwise.errors import InputError, hint


def find_class(name: Any, classes: Iterable[Any]) -> int:
    """The position of the class that `name` spells. `true` finds the boolean, and 1.0 finds 1."""
    names = [str(each) for each in classes]
    for spelling in (str(name).strip(), str(name).capitalize(), str(name).removesuffix(".0")):
        if spelling in names:
            return names.index(spelling)
    raise InputError(f"There is no class {name!r} (--positive). {hint(name, names)}")


def sigmoid(log_odds: Any) -> Any:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def logit(chance: Any, margin: float = 0.0) -> Any:
    """The inverse of `sigmoid`, for chances that are kept this far from 0 and 1."""
    chance = np.clip(chance, margin, 1 - margin)
    return np.log(chance / (1 - chance))


def log_odds(probabilities: np.ndarray, column: int) -> np.ndarray:
    """Of one class against the rest, in float64. Adding the rest up keeps apart the nodes whose class rounds to 1."""
    least = float(np.finfo(np.float32).smallest_subnormal)
    rest = np.delete(probabilities, column, axis=1).sum(axis=1, dtype=float)
    return np.log(probabilities[:, column].astype(float) + least) - np.log(rest + least)


def class_word(name: Any) -> str:
    """A class as it reads in a sentence, where a bare 1 would pass for a count, and "is True" for a claim."""
    is_bare = str(name).lstrip("+-")[:1].isdigit() or str(name).casefold() in ("true", "false", "yes", "no")
    return f"class {name}" if is_bare else str(name)
