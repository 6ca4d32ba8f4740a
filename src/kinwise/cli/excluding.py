"""The option that leaves out nodes which were already reviewed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

if TYPE_CHECKING:
    from kinwise.network import Network

Exclude = Annotated[
    tuple[str, ...],
    Parameter(
        help="Nodes to leave out: a file of ids, such as an earlier output, or id,id,... May be repeated.",
        show_default=False,
    ),
]


def excluded_files(exclude: tuple[str, ...]) -> set[Path]:
    return {Path(text).resolve() for text in exclude if _is_file(text)}


def excluded_ids(exclude: tuple[str, ...], network: "Network") -> list[str]:
    from kinwise.review.excluding import ids_in

    return [str(id_) for text in exclude for id_ in (ids_in(text, network) if _is_file(text) else text.split(","))]


def _is_file(text: str) -> bool:
    """A name that only looks like a file's counts too: a slip in it must not pass for an unknown id."""
    from kinwise.tables.output import TABLE_SUFFIXES

    return text.lower().endswith(TABLE_SUFFIXES) or os.path.exists(text)  # noqa: PTH110 (Path raises on long text)
