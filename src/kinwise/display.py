"""Lets a result become a pandas frame."""

from typing import Any

from kinwise.forks import ForkSafe


class Tabular(ForkSafe):
    """A result with one main table."""

    def to_polars(self) -> Any:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """`to_polars`, as a pandas frame. It needs no pyarrow."""
        import pandas

        return pandas.DataFrame({column.name: column.to_numpy() for column in self.to_polars()})
