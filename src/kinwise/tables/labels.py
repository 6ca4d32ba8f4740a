"""Labels and kinds: few values, each of which people spell in several ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_CLASSES
from kinwise.tables.numbers import MISSING_WORDS
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells, shown

UNSPECIFIED_KIND = "unspecified"

_SPREADSHEET_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!)")


def tidy(text: str) -> str:
    """Without the padding and the choice of accent encoding, neither of which a reader can see."""
    return unicodedata.normalize("NFC", re.sub(r"^[\s\0\u200b\ufeff]+", "", text).rstrip().rstrip("\0\u200b").rstrip())


def check_labels(cells: Cells, options: ReadOptions, notes: list[str]) -> pl.Series:
    """Null where unknown, one spelling per class, and the source's own type."""
    cells.require_plain("classes")
    labels = cells.values
    if labels.dtype.is_float() or labels.dtype == pl.Decimal:
        labels = labels.cast(pl.Float64).fill_nan(None)
        cells.refuse(labels.is_infinite(), "{} is not a class.")
        if ((labels == labels.floor()) & (labels.abs() <= 2**53)).all():
            labels = labels.cast(pl.Int64)
    elif not labels.dtype.is_integer() and labels.dtype != pl.Boolean:
        labels = labels.cast(pl.String)
    distinct = labels.drop_nulls().unique()
    # Spellings may yet merge, but not tenfold.
    if labels.dtype == pl.String and len(distinct) <= 10 * MOST_CLASSES:
        labels = _respell(labels, _classes(Cells(labels, cells.rows, cells.table), options, notes))
        distinct = labels.drop_nulls().unique()
    if len(distinct) > MOST_CLASSES:
        examples = ", ".join(map(shown, labels.drop_nulls().head(3)))
        raise InputError(
            f"{cells.table}: the label column has {len(distinct):,} distinct values ({examples}, ...); the limit is "
            f"{MOST_CLASSES:,} classes. Is it the right column? Name another with --label."
        )
    return labels


def check_kinds(cells: Cells, options: ReadOptions) -> pl.Series:
    cells.require_plain("names")
    kinds = cells.values.cast(pl.String).fill_null("")
    spelling = _key if options.label_case == "fold" else tidy
    return _respell(kinds, {kind: spelling(kind) or UNSPECIFIED_KIND for kind in kinds.unique()})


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


def _classes(cells: Cells, options: ReadOptions, notes: list[str]) -> dict[str, str | None]:
    """The class that each text stands for, or None."""
    counts = dict(cells.values.drop_nulls().alias("text").value_counts().iter_rows())
    spelt = {text: tidy(text) for text in counts}
    unknown = {name for name in spelt.values() if name.lower() in MISSING_WORDS}
    if broken := [text for text, name in spelt.items() if _SPREADSHEET_ERROR.fullmatch(name)]:
        cells.refuse(cells.values.is_in(broken), "{} is a spreadsheet's error, not a class. Correct it or empty it.")
    codes = set(spelt.values()) - unknown
    if codes and all(re.fullmatch("[A-Z]{2}", code) for code in codes) and "NA" in unknown:
        unknown.remove("NA")  # North America or Namibia
    if words := sorted(unknown - {""}):
        notes.append(f"took the label{'s' * (len(words) > 1)} {', '.join(map(repr, words))} as unknown")
    names = set(spelt.values()) - unknown
    # pandas saves whole numbers as 1.0 once a column has gaps, and as 1 otherwise.
    wholes = {name: match[1] for name in names if (match := re.fullmatch(r"(-?\d+)(\.0+)?", name))}
    merged = {name: whole for name, whole in wholes.items() if whole in names or len(wholes) == len(names)}
    spelt = {text: merged.get(name, name) for text, name in spelt.items() if name not in unknown}
    if options.label_case is None:
        refuse_lookalikes(Cells(_respell(cells.values, spelt), cells.rows, cells.table), spelt.values())
    elif options.label_case == "fold":
        uses: dict[str, int] = defaultdict(int)
        for text, name in spelt.items():
            uses[name] += counts[text]
        commonest = {name: max(group, key=uses.__getitem__) for group in _lookalikes(uses) for name in group}
        spelt = {text: commonest[name] for text, name in spelt.items()}
    return {text: spelt.get(text) for text in counts}


def _key(text: str) -> str:
    key = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return key.removesuffix(".") or key


def _lookalikes(spellings: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for spelling in sorted(set(spellings)):
        groups[_key(spelling)].append(spelling)
    return list(groups.values())


def _respell(values: pl.Series, spellings: dict[str, str] | dict[str, str | None]) -> pl.Series:
    changed = {old: new for old, new in spellings.items() if old != new}
    return values.replace(list(changed), pl.Series(list(changed.values()), dtype=pl.String)) if changed else values
