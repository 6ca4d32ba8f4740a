"""Networks whose truth is known, for the review benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw

FRAUD = {"weibo": "suspicious", "reddit_banned": "banned", "bitcoin_otc": "fraudulent"}
DIRECTED = {"webkb", "polblogs", "email_eu_core"}


@dataclass(frozen=True)
class Case:
    """`full` shows every label that anyone knows."""

    name: str
    full: kw.Network

    @classmethod
    def read(cls, data: Path, name: str):
        links, memberships = (
            path if path.exists() else None for path in (data / name / "edges.csv", data / name / "memberships.csv")
        )
        nodes = pl.read_csv(data / name / "nodes.csv", infer_schema=False).select("id", "label")
        return cls(name, kw.Network(nodes, links, memberships, directed=name in DIRECTED))

    @property
    def truth(self):
        return self.full.labels.codes

    def is_class(self, name):
        return self.truth == self.full.classes.index(name)

    def draw(self, share, seed):
        """A mask over this share of the known labels, at random, with at least two of each class that has them."""
        rng = np.random.default_rng(seed)
        luck = rng.random(len(self.truth))
        shown = (luck < share) & (self.truth >= 0)
        for code in range(len(self.full.classes)):
            own = np.flatnonzero(self.truth == code)
            shown[own[np.argsort(luck[own])[:2]]] = True
        return shown

    def showing(self, shown):
        return self.full.hiding(~shown)

    def ids(self, mask):
        return self.full.ids.filter(mask)


def show(table, digits=3):
    settings = {"tbl_rows": -1, "tbl_cols": -1, "tbl_width_chars": 200, "float_precision": digits}
    with pl.Config(
        tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True, **settings
    ):
        print(table, end="\n\n", flush=True)
