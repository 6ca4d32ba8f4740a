"""The limit that follows from keeping every per-node array on the driver."""

from kinwise import limits
from kinwise.errors import InputError
from kinwise.graph.memory import installed_memory

# What the driver needs at best: integer ids, two classes and `shrinkage`. From benchmarks/spark.py, rounded up.
DRIVER_BYTES_PER_NODE = 200


def refuse_too_many_nodes(count: int) -> None:
    """`count` is of nodes and entities together, and may be an estimate."""
    memory = installed_memory()
    most = min(memory // DRIVER_BYTES_PER_NODE, limits.MOST_NODES)
    if count > most:
        raise InputError(
            f"There are about {count:,} nodes and entities. Each takes {DRIVER_BYTES_PER_NODE} bytes on the driver, "
            f"so with its {memory / 2**30:.1f} GB the limit is {most:,}. Use a larger driver, or a part of the network."
        )
