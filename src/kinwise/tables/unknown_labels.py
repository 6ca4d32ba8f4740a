"""Labels that mean unknown: the words that plainly do, and the values that might."""

import re
from dataclasses import replace

import polars as pl

from kinwise.tables.missing import MISSING_WORDS, missing_option, named_missing
from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells
from kinwise.tables.spelling import respell, tidy

_UNKNOWN_WORDS = (
    *MISSING_WORDS,
    *("unknown", "unlabeled", "unlabelled", "missing", "not known", "not available", "(blank)", "(null)", "n.a."),
)
# Each of these is a class in some data. `None` is what Python writes; `none` is a person's word.
_MAYBE_UNKNOWN = re.compile(
    r"None|(?i:nil|unk|undefined|unclassified|unassigned|not set|tbd|pending|\.|--+|[–—]|\?\?+)"
)
_SPREADSHEET_ERROR = re.compile(r"#(REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!|SPILL!)")


def without_unknown(cells: Cells, options: ReadOptions, notes: list[str], heading: str) -> Cells:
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
    return replace(cells, values=respell(labels, {text: None for text, name in spelt.items() if name in unknown}))


def refuse_placeholders(cells: Cells, distinct: pl.Series, options: ReadOptions, heading: str) -> None:
    """A lone -1 or -999 is how scikit-learn and surveys mark an unknown label, and 999 among small codes is too."""
    numbers = distinct.cast(pl.Float64, strict=False).drop_nulls().sort()
    if "" in named_missing(options, "label", heading) or len(distinct) < 2 or numbers.is_empty():
        return
    least, most = numbers[0], numbers[-1]
    are_signs = len(distinct) == 2 and (least, most) == (-1, 1)
    if least in (-1, -9, -99, -999, -9999) and (numbers < 0).sum() == 1 and not are_signs:
        _ask_if_unknown(cells, cells.values.cast(pl.Float64, strict=False) == least, heading, int(least))
    if most in (99, 999, 9999) and len(numbers) > 2 and numbers[-2] < most / 10:
        _ask_if_unknown(cells, cells.values.cast(pl.Float64, strict=False) == most, heading, int(most))


def _ask_if_unknown(cells: Cells, where: pl.Series, heading: str, value: object) -> None:
    cells.refuse(
        where,
        f"{{}} may stand for unknown. Pass {missing_option(heading, value)} if it does, "
        f"or {missing_option(heading)} if only an empty cell does.",
    )
