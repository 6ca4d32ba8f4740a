"""The default model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from kinwise.errors import InputError, hint
from kinwise.features.registry import EVIDENCE
from kinwise.models.stack import Stack
from kinwise.stacking.cross_validation import HeldOut

FEWEST_LABELS_FOR_TREES = 400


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

    def _kinds(self) -> Sequence[str]:
        without = [self.without] if isinstance(self.without, str) else self.without
        if not isinstance(without, list | tuple):
            raise InputError(f"auto: without must be a list of kinds of evidence, not {without!r}.")
        for kind in without:
            if not isinstance(kind, str) or kind not in EVIDENCE:
                raise InputError(f"There is no evidence called {kind!r}. {hint(kind, EVIDENCE)}")
        return [kind for kind in EVIDENCE if kind not in without]

    def _wants_trees(self, held: HeldOut) -> bool:
        if self.trees not in (None, True, False):
            raise InputError(f"auto: trees must be true or false, not {self.trees!r}.")
        if self.trees is not None:
            return self.trees and bool(held.names)
        return len(held.codes) >= FEWEST_LABELS_FOR_TREES and ("attributes" in held.kinds or not self.lean_)
