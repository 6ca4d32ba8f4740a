"""Classes and kinds: few values, each of which people spell in several ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

import polars as pl

from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells, shown

UNSPECIFIED_KIND = "unspecified"


def tidy(text: str) -> str:
    """Without the padding and the choice of accent encoding, neither of which a reader can see."""
    return unicodedata.normalize("NFC", re.sub(r"^[\s\0\u200b\ufeff]+", "", text).rstrip().rstrip("\0\u200b").rstrip())


def check_kinds(cells: Cells, options: ReadOptions) -> pl.Series:
    cells.require_plain("names")
    kinds = cells.values.cast(pl.String).fill_null("")
    spelling = _key if options.label_case == "fold" else tidy
    return respell(kinds, {kind: spelling(kind) or UNSPECIFIED_KIND for kind in kinds.unique()})


def refuse_lookalikes(cells: Cells, spellings: Iterable[str]) -> None:
    """Raise if two spellings differ only in case, width or a full stop."""
    for group in _lookalikes(spellings):
        if len(group) > 1:
            present = [spelling for spelling in group if (cells.values == spelling).any()]
            rarest = min(present, key=lambda spelling: (cells.values == spelling).sum())
            cells.refuse(
                cells.values == rarest,
                f"{{}} is spelt in several ways: {', '.join(map(shown, group))}. "
                "Pass --label-case fold if they mean the same, or --label-case keep if they differ.",
            )


def class_spellings(cells: Cells, distinct: pl.Series, options: ReadOptions) -> dict[str, str]:
    """The class that each text stands for."""
    spelt = {text: tidy(text) for text in distinct}
    names = set(spelt.values())
    # pandas saves whole numbers as 1.0 once a column has gaps, and as 1 otherwise.
    wholes = {name: match[1] for name in names if (match := re.fullmatch(r"(-?\d+)(\.0+)?", name))}
    merged = {name: whole for name, whole in wholes.items() if whole in names or len(wholes) == len(names)}
    spelt = {text: merged.get(name, name) for text, name in spelt.items()}
    if options.label_case is None:
        refuse_lookalikes(Cells(respell(cells.values, spelt), cells.rows, cells.table), spelt.values())
    elif options.label_case == "fold":
        uses: dict[str, int] = defaultdict(int)
        for text, count in cells.values.drop_nulls().alias("text").value_counts().iter_rows():
            uses[spelt[text]] += count
        commonest = {name: max(group, key=uses.__getitem__) for group in _lookalikes(uses) for name in group}
        spelt = {text: commonest[name] for text, name in spelt.items()}
    return spelt


def _key(text: str) -> str:
    key = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return key.removesuffix(".") or key


def _lookalikes(spellings: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for spelling in sorted(set(spellings)):
        groups[_key(spelling)].append(spelling)
    return list(groups.values())


def respell(values: pl.Series, spellings: Mapping[str, str | None]) -> pl.Series:
    changed = {old: new for old, new in spellings.items() if old != new}
    return values.replace(list(changed), pl.Series(list(changed.values()), dtype=pl.String)) if changed else values
