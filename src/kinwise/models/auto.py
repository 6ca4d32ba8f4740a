"""The default model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from kinwise.errors import InputError, hint
from kinwise.features.registry import FAMILIES
from kinwise.models.stack import Stack


@dataclass(eq=False)
class Auto(Stack):
    """Reads every kind of evidence at every scale, and trusts each as far as held-out labels allow.

    `lean` forces the shortcuts for large networks on or off. `trees` says whether to try boosted trees on what the
    weights leave over; they are kept only if they help. `without` names kinds of evidence to leave out.

    >>> import kinwise as kw
    >>> network = kw.generate(600, seed=1).network()
    >>> kw.Auto().fit(network).trust_.better_than_guessing
    True
    """

    name: ClassVar[str] = "auto"
    arrays_held: ClassVar[int] = 8
    speaks_without_labels: ClassVar[bool] = True

    trees: bool | None = None
    without: Sequence[str] = ()

    def _families(self) -> Sequence[str]:
        without = [self.without] if isinstance(self.without, str) else self.without
        if not isinstance(without, list | tuple):
            raise InputError(f"auto: without must be a list of kinds of evidence, not {without!r}.")
        for kind in without:
            if not isinstance(kind, str) or kind not in FAMILIES:
                raise InputError(f"There is no evidence called {kind!r}. {hint(kind, FAMILIES)}")
        return [kind for kind in FAMILIES if kind not in without]

    def _trees(self) -> bool | None:
        if self.trees not in (None, True, False):
            raise InputError(f"auto: trees must be true or false, not {self.trees!r}.")
        return self.trees
