"""What users can say about their files. Imports nothing heavy, since `--help` needs it."""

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
}


@dataclass(frozen=True)
class ReadOptions:
    """How files are spelt. None lets the file speak, and is an error where the file is ambiguous."""

    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    decimal: str | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    label_case: Literal["fold", "keep"] | None = None
    time_unit: Literal["seconds", "years"] | None = None

    def __post_init__(self) -> None:
        for option, choices in _CHOICES.items():
            if (value := getattr(self, option)) not in (None, *choices):
                raise InputError(f"{flag(option)} must be {choices[0]!r} or {choices[1]!r}, not {value!r}.")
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


def flag(option: str) -> str:
    """The command line's spelling of a Python keyword."""
    return "--" + option.replace("_", "-")
