"""What users can say about their files. Imports nothing heavy, since `--help` needs it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from kinwise.errors import InputError

# A path, a polars DataFrame or LazyFrame, or a pandas or Arrow table. Naming their types would import them.
Source: TypeAlias = Any


@dataclass(frozen=True)
class Columns:
    """The names that columns have in the user's tables, or their positions from 1. None is the standard name."""

    id: str | None = None
    label: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    kind: str | None = None
    entity: str | None = None
    time: str | None = None
    label_time: str | None = None


_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_CHOICES = {
    "decimal": (".", ","),
    "date_order": ("day-first", "month-first"),
    "label_case": ("fold", "keep"),
    "time_unit": ("seconds", "years"),
    "label_type": ("class", "number", "set"),
}


@dataclass(frozen=True)
class ReadOptions:
    """How files are spelt. With None the setting is inferred, and an ambiguous file is an error."""

    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    label_case: Literal["fold", "keep"] | None = None
    time_unit: Literal["seconds", "years"] | None = None
    label_type: Literal["class", "number", "set"] | None = None
    # Given as {column: value or values}, or as "COLUMN=VALUE" texts. Kept as sorted (column, text) pairs.
    missing: Any = None

    def __post_init__(self) -> None:
        if self.missing is not None:
            object.__setattr__(self, "missing", _missing_pairs(self.missing))
        for option, choices in _CHOICES.items():
            if (value := getattr(self, option)) not in (None, *choices):
                raise InputError(f"{flag(option)} must be {' or '.join(map(repr, choices))}, not {value!r}.")
        if self.delimiter is not None:
            delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
                raise InputError(f"--delimiter must be one ASCII character, 'tab' or 'space', not {self.delimiter!r}.")
            object.__setattr__(self, "delimiter", delimiter)
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(f"--encoding {self.encoding!r} is unknown. Try 'cp1252' or 'utf-16'.") from None


def _missing_pairs(given: Any) -> tuple[tuple[str, str], ...] | None:
    if isinstance(given, Mapping):
        given = [(column, value) for column, values in given.items() for value in _several(values) or [""]]
    pairs = set()
    for entry in _several(given):
        pair = entry.split("=", 1) if isinstance(entry, str) else _several(entry)
        if len(pair) != 2 or not str(pair[0]).strip():
            raise InputError(f"--missing takes COLUMN=VALUE, as in --missing label=-1, not {entry!r}.")
        pairs.add((str(pair[0]).strip(), "" if pair[1] is None else str(pair[1]).strip()))
    return tuple(sorted(pairs)) or None


def _several(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def flag(option: str) -> str:
    """The command line's spelling of a Python keyword."""
    return "--" + option.replace("_", "-")
