"""Lets a result become a pandas frame."""

from typing import Any

from kinwise.lazy import load


class Tabular:
    """A result with one main table."""

    def to_polars(self) -> Any:
        raise NotImplementedError

    def to_pandas(self) -> Any:
        """`to_polars`, as a pandas frame. It needs no pyarrow."""
        import pandas

        return pandas.DataFrame({column.name: column.to_numpy() for column in self.to_polars()})


class Reportable(Tabular):
    """The results whose pages still lie in `report/`."""

    def _page(self) -> Any:
        module = {"Diagnosis": "diagnosis", "Evaluation": "evaluation", "GroupTable": "groups"}[type(self).__name__]
        return load(f"kinwise.report.{module}", "page")(self)

    def report(self, path: Any) -> None:
        load("kinwise.report", "Reportable").report(self, path)

    def _repr_html_(self) -> Any:
        return load("kinwise.report", "Reportable")._repr_html_(self)
