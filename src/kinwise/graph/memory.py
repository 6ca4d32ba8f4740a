"""Refuse a job that clearly cannot fit in memory, before it starts. Every estimate here is a lower bound."""

import sys
from collections.abc import Iterable
from typing import Any

from kinwise.errors import InputError
from kinwise.tables.sizes import fewest_rows

# Reading peaks at about 45 bytes a link, of which the pairs, their sort keys and the result take 32.
BYTES_PER_ROW = 32
# Python and the libraries take this much by themselves, so smaller jobs skip the check.
SMALL_BYTES = 64 * 2**20


def require_room_to_read(sources: Iterable[Any]) -> None:
    rows = sum(map(fewest_rows, sources))
    require_room(rows * BYTES_PER_ROW, f"Reading about {rows:,} rows", "Use a part of the network, or --spark.")


def require_room_for_scores(nodes: int, classes: int, arrays: int = 3) -> None:
    """`arrays` is how many float32 values are held at once for each node and class."""
    require_room(
        4 * nodes * classes * arrays, f"Scoring {nodes:,} nodes for {classes:,} classes", "Use fewer of either."
    )


def installed_memory() -> int:
    """The machine's memory, or this process's control group's share of it."""
    import proclimits
    import psutil

    budget = proclimits.get_memory_budget()
    return psutil.virtual_memory().total if budget is None else budget.limit


def require_room(needed: int, job: str, advice: str) -> None:
    if needed > SMALL_BYTES and needed > (most := _most_memory()):
        raise InputError(
            f"{job} needs at least {needed / 2**30:,.1f} GB of memory, "
            f"and this process can have {most / 2**30:,.1f} GB. {advice}"
        )


def _most_memory() -> int:
    import psutil

    limits = [installed_memory() + psutil.swap_memory().total]
    if sys.platform != "win32":
        import resource

        soft = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        limits += [limit for limit in soft if limit != resource.RLIM_INFINITY]
    return min(limits)
