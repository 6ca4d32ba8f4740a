"""Free text as hashed words, in any script."""

import numpy as np
import polars as pl

from kinwise.graph.hashing import text_keys

# Scripts that put no space between words, and Hangul, whose words carry their particles. They are read as overlapping
# pairs of characters, as Lucene's CJK analyser does.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = r"\p{L}\p{M}\p{N}"
_UNSPACED_LETTER = rf"[[{_LETTER}]&&[{_UNSPACED}]]"
_WORD = rf"[[{_LETTER}]--[{_UNSPACED}]]+|\p{{Extended_Pictographic}}"

SAMPLE_ROWS = 5_000
FEWEST_TEXTS = 13  # fewer different values are each a column of their own anyway
FEWEST_WORDS = 2.0  # on average; names of places and products stay below it, and the shortest titles above


def is_text(column: pl.Series) -> bool:
    """Whether a column holds many different values of several words each. Codes such as `a1-b2` are one word."""
    if column.dtype != pl.String:
        return False
    values = column.drop_nulls().head(SAMPLE_ROWS).unique()
    lengths = values.str.count_matches(r"\S+") + values.str.count_matches(_UNSPACED_LETTER) // 2
    return len(values) >= FEWEST_TEXTS and lengths.sum() >= FEWEST_WORDS * len(values)


def words(column: pl.Series) -> pl.DataFrame:
    """A `row` and a `word` for each word of each cell, in lower case and Unicode's compatibility form (NFKC)."""
    cells = column.cast(pl.String).str.normalize("NFKC").str.to_lowercase().to_frame("word").with_row_index("row")
    word = pl.col("word")
    spaced, runs = (
        cells.with_columns(word.str.extract_all(pattern)).explode("word").drop_nulls()
        for pattern in (_WORD, _UNSPACED_LETTER + "+")
    )
    # Matches cannot overlap, so the pairs at odd places come from the runs without their first character.
    pairs = [
        runs.with_columns(word.str.slice(start).str.extract_all(pattern)).explode("word").drop_nulls()
        for start, pattern in ((0, "..|^.$"), (1, ".."))
    ]
    return pl.concat([spaced, *pairs])


def word_keys(column: pl.Series, stem: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The row and the lasting 64-bit hash of each word, repeats included.

    With `stem`, a longer word also counts as its first so many characters: stemming by truncation, in any language.
    """
    found, word = words(column), pl.col("word")
    if stem:
        found = pl.concat([found, found.filter(word.str.len_chars() > stem).with_columns(word.str.head(stem))])
    return found["row"].to_numpy(), text_keys(found["word"])


def category_keys(column: pl.Series) -> np.ndarray:
    """A lasting hash for each cell. Categories that happen to be all digits in one file arrive as numbers."""
    return text_keys(column.cast(pl.String).str.strip_suffix(".0" if column.dtype.is_float() else "").fill_null(""))
