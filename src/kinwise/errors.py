"""The one exception and the one warning that users meet."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something in the user's files, tables or settings is wrong; the message names it."""


class ConvergenceWarning(UserWarning):
    """An iterative model stopped before reaching its tolerance."""


def hint(name: object, choices: Iterable[object], most: int = 12) -> str:
    """A sentence that offers the nearest of `choices`, or lists them when none is near."""
    by_folded = {str(choice).casefold(): str(choice) for choice in choices}
    if nearest := get_close_matches(str(name).casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = [repr(choice) for choice in by_folded.values()]
    return f"There are: {', '.join(names[:most]) or 'none'}{', ...' if len(names) > most else ''}."
