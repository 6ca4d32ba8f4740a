"""Options whose text holds several values."""

import json
import re
from collections.abc import Sequence
from typing import Any

from kinwise.errors import InputError


def parse_settings(settings: tuple[str, ...]) -> dict[str, Any]:
    """`name=value` pairs, with each value read as JSON where it can be."""
    parsed = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes name=value, such as beta=10, not {setting!r}.")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        parsed[name.strip().replace("-", "_")] = value
    return parsed


def numbers_in(given: Sequence[str], kind: type, rule: str) -> list[Any] | None:
    """The numbers of an option that may be repeated and may hold commas, or None if it was not given."""
    try:
        return [kind(number) for text in given for number in text.split(",")] or None
    except ValueError:
        raise InputError(f"{rule}, not {','.join(given)!r}.") from None


def number_or_name(text: str | None) -> float | str | None:
    """The value of an option that takes one number for all rows, or the name of a column."""
    return float(text) if text is not None and re.fullmatch(r"[-+]?\d*\.?\d+(e\d+)?", text) else text
