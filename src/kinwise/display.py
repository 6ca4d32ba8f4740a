"""Lets a result become a pandas frame, write its own report and show itself in a notebook."""

import os
from importlib import import_module
from typing import Any


class Tabular:
    """A result with one main table."""

    def to_polars(self) -> Any:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """`to_polars`, as a pandas frame. It needs no pyarrow."""
        import pandas

        return pandas.DataFrame({column.name: column.to_numpy() for column in self.to_polars()})


class Reportable(Tabular):
    """Reports are built on the results, so a result finds them by name, and only when asked for one."""

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page, whole or not at all."""
        import_module("kinwise.report").write_report(self, path)

    def _repr_html_(self) -> str:
        html: str = import_module("kinwise.report").notebook_html(self)
        return html
