"""The keywords of `Network`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from kinwise.errors import InputError, hint
from kinwise.graph.label_delay import parse_delay
from kinwise.tables import Columns, ReadOptions


@dataclass(frozen=True)
class Settings:
    """The keywords of `Network` that are neither a standard column's name nor a matter of spelling."""

    shared: Any = None
    link_attributes: Any = None
    sample_weight: str | None = None
    label_delay: Any = None
    score_at: str | None = None


def split_options(options: Mapping[str, Any]) -> tuple[Columns, ReadOptions, Settings]:
    known = [field.name for kind in (Columns, ReadOptions, Settings) for field in fields(kind)]
    for name in options.keys() - set(known):
        raise InputError(f"There is no option {name!r}. {hint(name, known)}")
    if (delay := options.get("label_delay")) is not None:  # a slip should not wait for a long read
        parse_delay(delay)

    def own(kind: Any) -> Any:
        return kind(**{field.name: options[field.name] for field in fields(kind) if field.name in options})

    return own(Columns), own(ReadOptions), own(Settings)
