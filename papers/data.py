"""The nearest public relatives of the papers' networks, built from a data folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import kinwise as kw


@dataclass(frozen=True)
class Data:
    folder: Path

    def _table(self, name: str, table: str) -> pl.DataFrame:
        return pl.read_csv(self.folder / name / f"{table}.csv")

    def linked(self, name: str) -> kw.Network:
        """A network as it is published, with undirected links."""
        return kw.Network(self.folder / name / "nodes.csv", self.folder / name / "edges.csv")

    def pubmed(self) -> kw.Network:
        """Citations among the papers up to 1998, the last year that both papers score."""
        return kw.Network(self._table("pubmed", "nodes"), self._table("pubmed", "edges"), time="year").as_of(1998)

    def credits(self, kind: str) -> pl.DataFrame:
        return self._table("movies", "memberships").filter(kind=kind)

    def films(self, kind: str, first: int, last: int) -> kw.Network:
        """The films of these years, tied by a shared actor or studio."""
        films = self._table("movies", "nodes").filter(pl.col("year").is_between(first, last))
        return kw.Network(films, memberships=self.credits(kind).join(films, on="id", how="semi"), time="year")

    def cora_cocited(self) -> kw.Network:
        """Cora's public copies have no years, so a random `fifth` stands in for one."""
        papers = self._table("cora", "nodes").sort("id")
        cites = pl.read_csv(
            self.folder / "formats" / "cora.cites", separator="\t", has_header=False, new_columns=["target", "source"]
        )
        return _cocited(papers.with_columns(fifth=np.random.default_rng(0).permutation(len(papers)) % 5), cites)

    def pubmed_cocited(self) -> kw.Network:
        """The links have no direction: the later paper is taken to cite the earlier, and ties are dropped."""
        papers, links = self._table("pubmed", "nodes"), self._table("pubmed", "edges")
        both_ways = pl.concat([links, links.select(source="target", target="source")])
        source, target = (pl.col(end).replace_strict(papers["id"], papers["year"]) for end in ("source", "target"))
        return _cocited(
            papers.filter(pl.col("year").is_between(1993, 1998)), both_ways.filter(source > target), time="year"
        )

    def webkb_cocited(self) -> kw.Network:
        return _cocited(self._table("webkb", "nodes"), self._table("webkb", "edges"))


def _cocited(nodes: pl.DataFrame, cites: pl.DataFrame, **options: Any) -> kw.Network:
    """Each citing paper or page is an entity, shared by those that it cites."""
    memberships = cites.select(id="target", entity="source").join(nodes, on="id", how="semi")
    return kw.Network(nodes, memberships=memberships, **options)
