"""The limit that follows from keeping every per-node array on the driver."""

from contextlib import suppress
from pathlib import Path

import psutil

from kinwise import limits
from kinwise.errors import InputError

# The least that the driver's Python needs: integer ids, two classes and `shrinkage`. benchmarks/spark.py measures it.
DRIVER_BYTES_PER_NODE = 200


def driver_memory() -> int:
    """The machine's memory, or its container's share of it."""
    memory: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        return min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def refuse_too_many_nodes(count: int) -> None:
    """`count` is of nodes and entities together, and may be an estimate."""
    memory = driver_memory()
    most = min(memory // DRIVER_BYTES_PER_NODE, limits.MOST_NODES)
    if count > most:
        raise InputError(
            f"There are about {count:,} nodes and entities. Each takes {DRIVER_BYTES_PER_NODE} bytes on the driver, "
            f"so with its {memory / 2**30:.1f} GB the limit is {most:,}. Use a larger driver, or a part of the network."
        )
