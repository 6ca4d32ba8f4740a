"""Generated inputs, kept on disk between runs."""

import hashlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import polars as pl

import kinwise as kw
from benchmarks.suite import spatial
from benchmarks.suite.measuring import isolated, run_kinwise, run_python


@dataclass(frozen=True)
class Case:
    """Few labels, and half the links outside the groups: on easier networks every model reaches the same accuracy."""

    cache: Path
    nodes: int
    links: int
    seed: int
    memberships: int = 0
    classes: int = 7
    variance: str = "high"
    group_size: int = 30
    inside: float = 0.5
    shown: float = 0.1
    tail: float | None = None
    attributes: int = 0
    text_ids: bool = True
    format: str = "csv"
    spatial: bool = False  # in place of groups

    def but(self, **changes):
        return replace(self, **changes)

    def sized(self, nodes):
        """As many links to a node, on another number of nodes."""
        return self.but(nodes=nodes, links=self.links * nodes // self.nodes)

    def size(self):
        return f"{self.nodes:,} nodes, {self.links:,} links"

    def described(self):
        return (
            f"{self.size()}, {self.classes} classes, {self.shown:.0%} of the labels shown, "
            f"{self.inside:.0%} of the links inside groups, even degrees, text ids, CSV, seed {self.seed}"
        )

    def file(self, table):
        """The path of a table. The first call generates them all."""
        settings = {name: value for name, value in asdict(self).items() if name not in ("cache", "format", "spatial")}
        name = hashlib.sha256(repr((settings, self.format)).encode()).hexdigest()[:12]
        folder = self.cache / (name + "-spatial" * self.spatial)
        if not (folder / f"truth.{self.format}").exists():  # the truth is written last
            if self.spatial:
                isolated(spatial.write, folder, self.nodes, self.links, self.classes, self.shown, self.seed)
            else:
                isolated(_generate, settings, folder, self.format)
        return folder / f"{table}.{self.format}"

    @property
    def tables(self):
        return self.file("nodes"), self.file(self._ties)

    @property
    def arguments(self):
        """What every command needs to read this case."""
        attributes = ["--attributes", ",".join(self._columns)] if self.attributes else []
        return [self.file("nodes"), f"--{self._ties}", self.file(self._ties), *attributes]

    def network(self):
        return kw.Network(self.file("nodes"), **{self._ties: self.file(self._ties)}, attributes=self._columns or None)

    @property
    def _ties(self):
        return "memberships" if self.memberships else "links"

    @property
    def _columns(self):
        return [f"x{number}" for number in range(self.attributes)]

    def accuracy(self, predictions):
        """Over all the unlabelled nodes, so that one left out counts as wrong."""
        scored = predictions.lazy().select("id", "predicted").join(self._scan("truth"), on="id")
        right = scored.select((pl.col("predicted") == pl.col("label")).sum()).collect().item()
        return right / (self.nodes - round(self.shown * self.nodes))

    def classified(self, model, *arguments):
        """`kinwise classify`, file to file. `arguments` may name another source of the same network."""
        run = run_kinwise("classify", *(arguments or self.arguments), "--model", model, "-o", self.file("predictions"))
        return self._scored(run)

    def classified_by_peer(self, method):
        return self._scored(
            run_python("-m", "benchmarks.peer_pipeline", *self.tables, self.file("predictions"), method)
        )

    def _scored(self, run):
        run = run._replace(accuracy=self.accuracy(self._scan("predictions")))
        self.file("predictions").unlink()
        return run

    def _scan(self, table):
        return (pl.scan_csv if self.format == "csv" else pl.scan_parquet)(self.file(table))


def _generate(settings, folder, format):
    kw.generate(**settings).write(folder, format)
