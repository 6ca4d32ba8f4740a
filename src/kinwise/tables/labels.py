"""Labels of each type, and kinds: values that people spell in several ways."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from kinwise.errors import InputError
from kinwise.limits import MOST_CLASSES, MOST_LABEL
from kinwise.tables.missing import MISSING_WORDS, missing_option, named_missing
from kinwise.tables.numbers import parse_numbers
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells, shown

UNSPECIFIED_KIND = "unspecified"

_UNKNOWN_WORDS = (
    *MISSING_WORDS,
    *("unknown", "unlabeled", "unlabelled", "missing", "not known", "not available", "(blank)", "(null)", "n.a."),
)
# Each of these is a class in some data. `None` is what Python writes; `none` is a person's word.
_MAYBE_UNKNOWN = re.compile(
    r"None|(?i:nil|unk|undefined|unclassified|unassigned|not set|tbd|pending|\.|--+|[–—]|\?\?+)"
)
_AMOUNT = r"^[-+−(]?\p{Sc}?\s?[\d.,'’\s]*\d([eE][-+]?\d+)?\s?[\p{Sc}%)]?$"
_FRACTION = r"^[^.]*\.\d*[1-9]\d*([eE]-\d+)?\D*$|,\d*[1-9]\d*\D*$|\d[eE]-\d"
_SPREADSHEET_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!)")


def tidy(text: str) -> str:
    """Without the padding and the choice of accent encoding, neither of which a reader can see."""
    return unicodedata.normalize("NFC", re.sub(r"^[\s\0\u200b\ufeff]+", "", text).rstrip().rstrip("\0\u200b").rstrip())


def check_labels(cells: Cells, options: ReadOptions, notes: list[str], heading: str = "label") -> pl.Series:
    """Null where unknown. Classes keep their own type, numbers are Float64, and sets are sorted lists of text."""
    if options.label_type == "set":
        return _label_sets(cells, options, notes, heading)
    if cells.values.dtype in (pl.List, pl.Array):
        raise InputError(
            f"{cells.table}: the label column holds lists. Pass --label-type set if they are sets of labels."
        )
    cells.require_plain("labels")
    cells = _without_unknown(cells, options, notes, heading)
    if options.label_type == "number":
        return _label_numbers(cells, options, heading)
    if options.label_type is None:
        _refuse_other_types(cells)
    return _classes(cells, options, heading)


def joined_sets(ids: pl.Series, sets: pl.Series) -> pl.Series:
    """Each row gets the labels of all the rows with its id."""
    if not ids.is_duplicated().any():
        return sets
    labels = pl.col("labels")
    joined = pl.when(labels.is_not_null().any()).then(labels.explode().drop_nulls().unique().sort().implode())
    rows = pl.DataFrame({"id": ids, "labels": sets})
    return (
        rows.select("id").join(rows.group_by("id").agg(joined), "id", maintain_order="left")["labels"].alias(sets.name)
    )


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


def _without_unknown(cells: Cells, options: ReadOptions, notes: list[str], heading: str) -> Cells:
    """Null for the words that plainly mean unknown. Raises for those that might."""
    if cells.values.dtype.is_numeric() or cells.values.dtype == pl.Boolean:
        return cells
    labels = cells.values.cast(pl.String)
    # Only words are looked at one by one, since a column of numbers may have millions of values.
    texts = labels.drop_nulls().unique()
    spelt = {text: tidy(text) for text in texts.filter(~texts.str.contains(r"[1-9]") | texts.str.contains("^#"))}
    if broken := [text for text, name in spelt.items() if _SPREADSHEET_ERROR.fullmatch(name)]:
        cells.refuse(labels.is_in(broken), "{} is a spreadsheet's error, not a label. Correct it or empty it.")
    unknown = {""}
    if "" not in named_missing(options, "label", heading):
        unknown |= {name for name in spelt.values() if name.lower() in _UNKNOWN_WORDS}
        codes = set(spelt.values()) - unknown
        if codes and len(spelt) == len(texts) and all(re.fullmatch("[A-Z]{2}", code) for code in codes):
            unknown.discard("NA")  # North America or Namibia
        for text in sorted(text for text, name in spelt.items() if _MAYBE_UNKNOWN.fullmatch(name)):
            _ask_if_unknown(cells, labels == text, heading, spelt[text])
    if words := sorted(unknown - {""}):
        notes.append(f"took the label{'s' * (len(words) > 1)} {', '.join(map(repr, words))} as unknown")
    return replace(cells, values=_respell(labels, {text: None for text, name in spelt.items() if name in unknown}))


def _ask_if_unknown(cells: Cells, where: pl.Series, heading: str, value: object) -> None:
    cells.refuse(
        where,
        f"{{}} may stand for unknown. Pass {missing_option(heading, value)} if it does, "
        f"or {missing_option(heading)} if only an empty cell does.",
    )


def _refuse_placeholders(cells: Cells, numbers: pl.Series, options: ReadOptions, heading: str) -> None:
    """A lone -1 or -999 is how scikit-learn and surveys mark an unknown label, and 999 among small codes is too."""
    distinct = numbers.drop_nulls().unique().sort()
    labels = cells.values.drop_nulls().n_unique()
    if "" in named_missing(options, "label", heading) or labels < 2 or distinct.is_empty():
        return
    least, most = distinct[0], distinct[-1]
    signs = labels == 2 and (least, most) == (-1, 1)
    if least in (-1, -9, -99, -999, -9999) and (distinct < 0).sum() == 1 and not signs:
        _ask_if_unknown(cells, numbers == least, heading, int(least))
    if most in (99, 999, 9999) and labels > 2 and len(distinct) > 1 and distinct[-2] < most / 10:
        _ask_if_unknown(cells, numbers == most, heading, int(most))


def _refuse_other_types(cells: Cells) -> None:
    """Raise if what would become classes is amounts, or sets of labels."""
    if cells.values.dtype.is_integer():
        return
    texts = cells.values.drop_nulls().unique().cast(pl.String).str.strip_chars()
    if texts.str.contains(_AMOUNT).sum() * 2 > len(texts):
        cells.refuse(
            cells.values.cast(pl.String).str.contains(_FRACTION),
            "{} is a fractional number. Pass --label-type number to predict amounts, or --label-type class if each "
            "value is a class.",
        )
    if (joined := _made_of_others(texts, "|;")) or (
        joined := texts.filter(texts.str.contains(r"^\[.*,.*\]$")).to_list()
    ):
        cells.refuse(
            cells.values.cast(pl.String).str.strip_chars().is_in(joined),
            "{} looks like several labels. Pass --label-type set if it is, or --label-type class if it is one class.",
        )


def _made_of_others(texts: pl.Series, separators: str) -> list[str]:
    """The texts that hold a separator, if some of their parts are labels on their own."""
    joined = texts.filter(texts.str.contains(f"[{separators}]"))
    parts = joined.str.extract_all(f"[^{separators}]+").list.eval(pl.element().str.strip_chars())
    return joined.filter(parts.list.eval(pl.element().is_in(texts.implode())).list.any()).to_list()


def _label_numbers(cells: Cells, options: ReadOptions, heading: str) -> pl.Series:
    numbers = parse_numbers(cells, options).alias(cells.values.name)
    for word in cells.values.filter(numbers.is_null()).drop_nulls().head(1):
        cells.refuse(
            cells.values == word,
            f"{{}} is not a number. Correct it, or pass {missing_option(heading, word.strip())} if it means unknown.",
        )
    numbers = numbers.fill_nan(None)
    cells.refuse(numbers.is_infinite(), "{} is not finite. Leave the cell empty if the value is unknown.")
    cells.refuse(numbers.abs() > MOST_LABEL, f"{{}} is above the limit of {MOST_LABEL:.0e}. Use a larger unit.")
    _refuse_placeholders(cells, numbers, options, heading)
    return numbers


def _label_sets(cells: Cells, options: ReadOptions, notes: list[str], heading: str) -> pl.Series:
    sets = cells.values
    if sets.dtype in (pl.List, pl.Array):
        sets = sets.cast(pl.List(sets.dtype.inner))  # type: ignore[attr-defined]
    else:
        cells.require_plain("sets of labels")
        text = _without_unknown(cells, options, notes, heading).values
        text = (text.fill_nan(None) if text.dtype.is_float() else text).cast(pl.String).str.strip_chars()
        # Python, JSON and PostgreSQL write a list in brackets, with commas and perhaps quotes.
        listed = text.str.extract_all(r"""'[^']*'|"[^"]*"|[^\[\](){},'"\s][^\[\](){},]*""")
        listed = listed.list.eval(pl.element().str.replace(r"""^['"](.*)['"]$""", "$1"))
        plain = text.str.replace(r"(?i)^(none|set\(\))$", "").str.extract_all("[^|;]+")
        sets = listed.zip_with(
            text.str.contains(r"^(\[[^|;]*\]|\{[^|;]*\}|\((['\"\d].*,.*)?\))$").fill_null(False), plain
        )
    members = (
        pl.DataFrame({"row": cells.rows, sets.name: sets}).with_row_index("at").explode(sets.name, empty_as_null=True)
    )
    each = Cells(members[sets.name], members["row"], cells.table)
    each.require_plain("sets of labels")
    each = _without_unknown(each, options, notes, heading)
    if each.values.dtype == pl.String:
        each.refuse(
            each.values.is_in(_made_of_others(each.values.drop_nulls().unique(), ",")),
            "{} looks like several labels. Join labels with | or ; and not with commas.",
        )
    members = members.with_columns(_classes(each, options, heading).cast(pl.String))
    known = members.group_by("at", maintain_order=True).agg(pl.col(sets.name).drop_nulls().unique().sort())[sets.name]
    return known.to_frame().select(pl.when(sets.is_not_null()).then(pl.first())).to_series()


def _classes(cells: Cells, options: ReadOptions, heading: str) -> pl.Series:
    labels = cells.values
    if labels.dtype.is_float() or labels.dtype == pl.Decimal:
        labels = labels.cast(pl.Float64).fill_nan(None)
        cells.refuse(labels.is_infinite(), "{} is not a class.")
        if ((labels == labels.floor()) & (labels.abs() <= 2**53)).all():
            labels = labels.cast(pl.Int64)
    # Spellings may yet merge, but not tenfold.
    if labels.dtype == pl.String and labels.n_unique() <= 10 * MOST_CLASSES:
        labels = _respell(labels, _spellings(cells, options))
    if (count := labels.drop_nulls().n_unique()) > MOST_CLASSES:
        examples = ", ".join(map(shown, labels.drop_nulls().head(3)))
        raise InputError(
            f"{cells.table}: the label column has {count:,} distinct values ({examples}, ...); the limit is "
            f"{MOST_CLASSES:,} classes. Is it the right column? Name another with --label, or pass "
            "--label-type number if it holds amounts."
        )
    _refuse_placeholders(replace(cells, values=labels), labels.cast(pl.Float64, strict=False), options, heading)
    return labels


def _spellings(cells: Cells, options: ReadOptions) -> dict[str, str]:
    """The class that each text stands for."""
    counts = dict(cells.values.drop_nulls().alias("text").value_counts().iter_rows())
    spelt = {text: tidy(text) for text in counts}
    names = set(spelt.values())
    # pandas saves whole numbers as 1.0 once a column has gaps, and as 1 otherwise.
    wholes = {name: match[1] for name in names if (match := re.fullmatch(r"(-?\d+)(\.0+)?", name))}
    merged = {name: whole for name, whole in wholes.items() if whole in names or len(wholes) == len(names)}
    spelt = {text: merged.get(name, name) for text, name in spelt.items()}
    if options.label_case is None:
        refuse_lookalikes(Cells(_respell(cells.values, spelt), cells.rows, cells.table), spelt.values())
    elif options.label_case == "fold":
        uses: dict[str, int] = defaultdict(int)
        for text, name in spelt.items():
            uses[name] += counts[text]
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


def _respell(values: pl.Series, spellings: Mapping[str, str | None]) -> pl.Series:
    changed = {old: new for old, new in spellings.items() if old != new}
    return values.replace(list(changed), pl.Series(list(changed.values()), dtype=pl.String)) if changed else values
