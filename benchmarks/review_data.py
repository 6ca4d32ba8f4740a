"""Networks whose truth is known, for the review benchmarks."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import kinwise as kw

FRAUD = {"weibo": "suspicious", "reddit_banned": "banned", "bitcoin_otc": "fraudulent"}
GENERATED = {
    "generated, even classes": {"variance": "high"},
    "generated, rare rings": {"types": [[0.99, 0.01]] * 9 + [[0.3, 0.7]]},
    "generated, large weak groups": {"types": [[0.9, 0.1], [0.8, 0.2], [0.5, 0.5]], "group_size": 150},
}
DIRECTED = {"webkb", "polblogs", "email_eu_core"}


@dataclass(frozen=True)
class Case:
    """`full` shows every label that anyone knows."""

    name: str
    full: kw.Network

    @classmethod
    def read(cls, data: Path, name: str, attributes=None):
        links, memberships = (
            path if path.exists() else None for path in (data / name / "edges.csv", data / name / "memberships.csv")
        )
        return cls(name, kw.Network(data / name / "nodes.csv", links, memberships, name in DIRECTED, attributes))

    @classmethod
    def generated(cls, name: str, seed: int):
        drawn = kw.generate(3000, seed=seed, **GENERATED[name])
        return cls(name, kw.Network(drawn.truth.select("id", "label"), drawn.links))

    @property
    def truth(self):
        return self.full.labels.codes

    def is_class(self, name):
        return self.truth == self.full.classes.index(name)

    def draw(self, share, seed):
        """A mask over this share of the known labels, at random, with at least two of each class that has them."""
        rng = np.random.default_rng([seed, 0xFA1])  # apart from the generator's own draws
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
