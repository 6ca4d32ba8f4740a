"""Numbers as people write them: decimal commas, grouped thousands and typographic signs."""

import polars as pl

from kinwise.tables.options import ReadOptions
from kinwise.tables.raw import Cells

UNIT = r"[\p{Sc}%]"
_ONE_GROUP = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def parse_numbers(cells: Cells, options: ReadOptions) -> pl.Series:
    """Float64, with null where the cell is empty or no number. Raises where the decimal mark is in doubt."""
    values = cells.values
    if values.dtype.is_numeric() or values.dtype in (pl.Boolean, pl.Null):
        return values.cast(pl.Float64)
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise cells.wrong_type("numbers")
    text = values.cast(pl.String)
    # Files with semicolons come from places where 1.234 is often a thousand and more.
    plain = options.decimal == "." or (options.decimal is None and options.delimiter != ";")
    if plain and (numbers := text.cast(pl.Float64, strict=False)).null_count() == text.null_count():
        return numbers
    # One currency, or per cent, throughout. Several would not be comparable, and so stay unread.
    units = text.str.extract(f"({UNIT})").drop_nulls().unique()
    if len(units) == 1:
        share = text.str.contains("%", literal=True).fill_null(False)
        bare = text.str.replace(rf"^(\s*[-−(]?){UNIT}\s?|\s?{UNIT}\s*$", "$1")
        numbers = _from_text(cells, bare, options)
        return (numbers / 100).zip_with(share, numbers)
    return _from_text(cells, text, options)


def _from_text(cells: Cells, text: pl.Series, options: ReadOptions) -> pl.Series:
    text = (
        text.str.normalize("NFKC")
        .str.strip_chars()
        .str.replace("−", "-", literal=True)
        .str.replace(r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", "-${1}${2}")
    )
    point = _read_with(text, ".", ",")
    comma = _read_with(text, ",", ".")
    if options.decimal:
        return point if options.decimal == "." else comma
    only_point, only_comma = point.is_not_null() & comma.is_null(), comma.is_not_null() & point.is_null()
    if only_point.any() and only_comma.any():
        rarer = only_point if only_point.sum() < only_comma.sum() else only_comma
        cells.refuse(rarer, "{} has another decimal mark than the rest of its column.")
    if not only_point.any() and not only_comma.any():
        doubtful = text.str.contains(_ONE_GROUP)
        if options.delimiter != ";":
            doubtful &= text.str.contains(",", literal=True)
        cells.refuse(doubtful, "{} could have decimals or thousands. Name the decimal mark: --decimal . or --decimal ,")
    return comma if only_comma.any() else point


def _read_with(text: pl.Series, decimal: str, thousands: str) -> pl.Series:
    separator = f"[{thousands} '’]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{2,3}})*{separator}\d{{3}}([{decimal}]\d*)?$")
    cell = pl.first()
    bare = (
        pl.when(grouped).then(cell.str.replace_all(separator, "")).when(~cell.str.contains(thousands, literal=True))
    ).then(cell)
    return text.to_frame().select(bare.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)).to_series()
