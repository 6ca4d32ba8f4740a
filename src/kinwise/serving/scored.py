"""The scores of a table of new rows, and how far to trust them."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from kinwise.display import Tabular
from kinwise.learning.drift import Drift
from kinwise.learning.trust import Trust


@dataclass(frozen=True, eq=False, repr=False)
class ScoredRows(Tabular):
    table: pl.DataFrame
    model_name: str
    drift: Drift
    trust: Trust | None  # with its score withheld, if there is drift
    counts: dict[str, int] = field(default_factory=dict)  # what `Scorer.add` returns, if the rows were added

    def to_polars(self) -> pl.DataFrame:
        """One row for each given row, in the same order, with the columns of a prediction."""
        return self.table

    def figures(self) -> dict[str, Any]:
        """The figures behind `summary`."""
        return {
            "model": self.model_name,
            "predicted": len(self.table),
            "without_evidence": int((~self.table["has_evidence"]).sum()),
            "drifted": self.drift.columns,
            **(self.trust.figures() if self.trust else {}),
            **self.counts,
        }

    def summary(self) -> str:
        lines = [f"Scored {len(self.table):,} rows with {self.model_name}."]
        lines += [str(said)] if (said := self.trust or self.drift) else []
        return "\n  ".join(lines + [describe_counts(self.counts)] * bool(self.counts))

    def __repr__(self) -> str:
        return self.summary()


def describe_counts(counts: dict[str, int]) -> str:
    words = {"added": "added", "labelled": "given a label", "replaced": "replaced", "unchanged": "held already"}
    return f"Rows: {', '.join(f'{count:,} {words[name]}' for name, count in counts.items() if count) or 'none'}."
