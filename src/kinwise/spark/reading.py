"""From tables to nodes and layers, with the links on the executors throughout. The twin of `read_locally`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark.sql import SparkSession

from kinwise.errors import InputError
from kinwise.graph.blocks import Pairs
from kinwise.graph.building import Read, keep_layer, node_id_dtypes, number_listed, usable
from kinwise.graph.numbering import Numbering, Settled, settle
from kinwise.spark.blocks import SparkBlocks
from kinwise.spark.chunks import Chunk, Staged, checksum_of, stage
from kinwise.spark.dealing import Sample, cuts_for, emptied, into_blocks
from kinwise.spark.ids import MEMBER, NODES, SOURCE, TARGET, Directory, Space, distinct_ids
from kinwise.spark.jobs import Kept, results
from kinwise.spark.limit import refuse_too_many_nodes
from kinwise.spark.messages import Step
from kinwise.spark.session import is_connect
from kinwise.spark.spreading import Input
from kinwise.tables import Table


class Part(NamedTuple):
    """A chunk's usable rows of one kind, under their final numbers."""

    kind: str | None
    pairs: Pairs
    dropped: Counter[str]


def read_on_spark(session: SparkSession, nodes: Table, rows: pl.DataFrame, inputs: list[Input], directed: bool) -> Read:
    """Number every id, and build a layer for each kind."""
    if is_connect(session):
        raise InputError("Spark Connect cannot keep links on its executors. Use spark-submit or a classic session.")
    refuse_too_many_nodes(len(rows))
    dtypes = node_id_dtypes([nodes, *(given.table for given in inputs)])
    staged = [stage(session.sparkContext, given, dtypes) for given in inputs]
    found = distinct_ids(staged)

    read, directory = _settle_nodes(Numbering(dtypes), rows, nodes.name, found.pop(NODES, None))
    shared = {space: settle(ids["id"], []) for space, ids in found.items()}
    for given, table in zip(inputs, staged, strict=True):
        if not given.is_membership:
            _add_layers(session, read, table, {NODES: directory}, {}, directed)
        else:
            directories = {space: Directory.of(found[space]["id"], shared[space].of_arrival) for space in shared}
            _add_layers(session, read, table, {NODES: directory} | directories, shared, True)
    return read


def _settle_nodes(
    numbering: Numbering, rows: pl.DataFrame, table: str, linked: pl.DataFrame | None
) -> tuple[Read, Directory]:
    listed = number_listed(rows, table, numbering)
    id_columns = [[listed]]
    if linked is not None:
        numbers, columns = numbering.number(linked["id"]), linked["columns"].to_numpy()
        id_columns += [[numbers[columns & column > 0]] for column in (SOURCE, TARGET, MEMBER)]
    ids = numbering.distinct()
    del numbering, linked
    settled = settle(ids, id_columns)
    return Read(settled, settled.of_arrival[listed]), Directory.of(ids, settled.of_arrival)


def _add_layers(
    session: SparkSession,
    read: Read,
    table: Staged,
    directories: dict[Space, Directory],
    shared: dict[Space, Settled],
    directed: bool,
) -> None:
    renumber = Step(session.sparkContext, _renumbered, directories, table.checksums, table.name)
    parts = Kept(table.chunks.rdd.mapPartitionsWithIndex(renumber), table.chunks, steps=[renumber])
    surveys = defaultdict(list)
    for part, *samples in results(parts.rdd, partial(map, _surveyed)):
        surveys[part.kind].append((part, *samples))
    parts.computed()

    for kind, survey in surveys.items():
        outlines, rows, columns = zip(*survey, strict=True)
        read.dropped += sum((outline.dropped for outline in outlines), Counter())
        entities, like = shared.get((kind,)), outlines[0].pairs
        size, far = len(read.settled.keys), len((entities or read.settled).keys)
        sides = [((False,), rows, (size, far)), ((True,), columns, (far, size))]
        blocks = []
        for flips, samples, shape in sides if directed else [((False, True), rows + columns, (size, far))]:
            pairs = parts.rdd.flatMap(partial(_of_kind, kind, flips))
            raw = into_blocks(pairs, cuts_for(session, samples, shape[0]), like)
            blocks.append(SparkBlocks(session, Kept(raw, parts, cached=False), shape))
        backward = blocks[1] if directed else None
        keep_layer(read, kind, blocks[0], backward, entities, like, sum(sample.size for sample in rows))


def _renumbered(
    partition: int, chunks: Iterable[Chunk], directories: dict[Space, Directory], checksums: list[int], name: str
) -> Iterator[Part]:
    """Spark reads a table again to replace what it has lost, and must then find the same rows."""
    changed = InputError(
        f"{name} changed while Spark was using it. Save it first if it is drawn at random or still being written."
    )

    def numbers(space: Space, ids: pl.Series) -> np.ndarray:
        if space not in directories or (found := directories[space].look_up(ids)) is None:
            raise changed
        return found

    digests = []
    for chunk in chunks:
        digests.append(chunk.digest)
        if not chunk.pairs:
            continue
        near = numbers(NODES, chunk.ids)
        for kind, pairs in chunk.pairs.items():
            far = numbers((kind,), chunk.entities[kind]) if chunk.entities else near
            final = pairs._replace(rows=near[pairs.rows], columns=far[pairs.columns])
            yield Part(kind, *usable(final, bool(chunk.entities)))
    if checksum_of(digests) != checksums[partition]:
        raise changed


def _surveyed(part: Part) -> tuple[Part, Sample, Sample]:
    return part._replace(pairs=emptied(part.pairs)), Sample.of(part.pairs.rows), Sample.of(part.pairs.columns)


def _of_kind(kind: str | None, flips: tuple[bool, ...], part: Part) -> list[Pairs]:
    return [part.pairs.flipped() if flip else part.pairs for flip in flips if part.kind == kind]
