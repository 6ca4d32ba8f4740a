"""What a page is made of. Every string here is escaped when it is drawn, except a chart's `svg`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kinwise.network import Network

MISSING = "–"
LONGEST_REASON = 300


@dataclass(frozen=True)
class Tile:
    """A headline figure."""

    value: str
    label: str
    detail: str = ""


@dataclass(frozen=True)
class Chart:
    """Made by `drawing.chart`. `legend` maps each name to its colour."""

    title: str
    svg: str
    caption: str = ""
    legend: dict[str, str] = field(default_factory=dict)
    wide: bool = False


@dataclass(frozen=True)
class Cell:
    """Text for a table, on a background as dark as `shade`, from 0 to 1."""

    text: str
    shade: float = 0.0
    strong: bool = False

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Table:
    """Cells are text or `Cell`. The columns numbered in `words` are set to the left, and the figures to the right.

    The headings of the `upright` columns read from the bottom up, to save width.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    words: tuple[int, ...] = (0,)
    upright: Sequence[int] = ()


@dataclass(frozen=True)
class Section:
    """Its charts stand side by side where there is room, above its tables. A section with neither is left out."""

    title: str
    text: str
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()


@dataclass(frozen=True)
class Page:
    """`answer` is the headline, and `lead` the sentences that back it."""

    kind: str
    answer: str
    lead: Sequence[str]
    tiles: Sequence[Tile]
    sections: Sequence[Section]
    network: Network


def number(value: Any, form: str = ".3f") -> str:
    """A figure, or a dash for None and NaN."""
    return MISSING if value is None or value != value else format(value, form)


def p_number(value: float | None) -> str:
    return "< 0.001" if value is not None and value < 0.001 else number(value)


def share_text(share: float) -> str:
    """A percentage that is 0% or 100% only when it is exactly so."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def short(name: object, most: int = 40) -> str:
    """A user's id or name, cut to fit."""
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


def listing(names: Sequence[object]) -> str:
    return ", ".join(map(short, names))


def first_of(shown: int, total: int, what: str) -> str:
    """A sentence that owns up to a cut, or nothing if there was none."""
    return f" Shown: {shown:,} of the {total:,} {what}." if shown < total else ""
