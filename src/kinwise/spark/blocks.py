"""Row blocks that stay cached on Spark's executors, one to a partition."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, NoReturn

import numpy as np
from pyspark import RDD
from pyspark.sql import SparkSession

from kinwise.errors import InputError
from kinwise.graph.blocks import Block, Blocks, LocalBlocks, Pairs, Result, Shape
from kinwise.spark.dealing import Sample, cuts_for, emptied, into_blocks
from kinwise.spark.jobs import Kept, results
from kinwise.spark.messages import Message, Step

# Totals between groups come to the driver if they are this few, however many links they stand for.
MOST_GATHERED_TOTALS = 1 << 20


class SparkBlocks:
    """The blocks of `source`, after `steps`.

    A transform only adds a step, so a chain of them runs as one task. Steps are cached once they prove worth it.
    """

    def __init__(
        self, session: SparkSession, source: Kept, shape: Shape, steps: tuple[Step, ...] = (), totals: bool = False
    ) -> None:
        self.session, self.shape = session, shape
        self._source, self._steps, self._totals, self._used = source, steps, totals, False

    def __reduce__(self) -> NoReturn:
        raise TypeError("A network whose links are on Spark cannot be pickled.")

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return list(self._pass(8 * self.shape[0], function, *arguments))

    def fill(self, function: Callable[..., None], out: np.ndarray, *arguments: Any) -> np.ndarray:
        is_blank = out.flags.c_contiguous and not out.reshape(-1).view(np.uint8).any()
        given = out[:0] if is_blank else out
        with closing(self._pass(out.nbytes, _filled, function, given, *arguments)) as parts:
            for start, rows in parts:
                out[start : start + len(rows)] = rows
        return out

    def transform(self, function: Callable[..., Block], *arguments: Any, shape: Shape | None = None) -> Blocks:
        source, steps = self._use(cache=False)
        step = Step(self.session.sparkContext, function, *arguments)
        blocks = SparkBlocks(self.session, source, shape or self.shape, (*steps, step))
        return blocks._gathered_if_small() if self._totals else blocks

    def regroup(self, function: Callable[..., Pairs], sources: Sequence[tuple[Any, ...]], shape: Shape) -> Blocks:
        context = self.session.sparkContext
        kept, parts, used = [], [], list[Step]()
        for blocks, *arguments in sources:
            source, steps = blocks._use(cache=True)
            steps += (Step(context, function, *arguments),)
            parts.append(source.rdd.map(partial(_through, steps)))
            kept.append(source)
            used += steps
        pairs: RDD = parts[0] if len(parts) == 1 else context.union(parts)
        samples, likes = zip(*results(pairs, partial(map, _surveyed)), strict=True)
        raw = into_blocks(pairs, cuts_for(self.session, samples, shape[0]), likes[0])
        source = Kept(raw, *kept, steps=used, cached=False)
        return SparkBlocks(self.session, source, shape, totals=shape[0] < self.shape[0])

    def _use(self, cache: bool) -> tuple[Kept, tuple[Step, ...]]:
        """What to start from. Whatever is used twice is cached, even if not asked."""
        if self._source.rdd.context._jsc is None:
            raise InputError("The Spark session that holds this network's links has been stopped.")
        if (self._steps or not self._source.cached) and (cache or self._used):
            self._source = Kept(self._source.rdd.map(partial(_through, self._steps)), self._source, steps=self._steps)
            self._steps = ()
        self._used = True
        return self._source, self._steps

    def _pass(self, size: int, function: Callable[..., Any], *arguments: Any) -> Any:
        source, steps = self._use(cache=not self._source.cached)
        message = Message(self.session.sparkContext, function, *arguments)
        try:
            yield from results(source.rdd, partial(_each_through, (*steps, message)), size)
            source.computed()
        finally:
            message.destroy()

    def _gathered_if_small(self) -> Blocks:
        blocks = self.map(_if_sparse, MOST_GATHERED_TOTALS // self._source.rdd.getNumPartitions())
        small = [block for block in blocks if block is not None]
        return LocalBlocks(small, self.shape) if len(small) == len(blocks) else self


def _through(steps: Sequence[Message], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def _each_through(steps: Sequence[Message], blocks: Iterable[Block]) -> Iterator[Any]:
    return (_through(steps, block) for block in blocks)


def _filled(block: Block, function: Callable[..., None], out: np.ndarray, *arguments: Any) -> tuple[int, np.ndarray]:
    """An `out` without rows stands for zeros. Any other is copied, since a task may be tried again."""
    size = block.stop - block.start
    rows = out[block.start : block.stop].copy() if len(out) else np.zeros((size, *out.shape[1:]), out.dtype)
    function(block, rows, *arguments)
    return block.start, rows


def _surveyed(pairs: Pairs) -> tuple[Sample, Pairs]:
    return Sample.of(pairs.rows), emptied(pairs)


def _if_sparse(block: Block, most: int) -> Block | None:
    return block if len(block.indices) <= most else None
