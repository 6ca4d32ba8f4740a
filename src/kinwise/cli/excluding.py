"""The option that leaves out nodes which were already reviewed."""

import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Exclude = Annotated[
    tuple[str, ...],
    Parameter(
        help="Nodes to leave out: a file of ids, such as an earlier output, or id,id,... May be repeated.",
        show_default=False,
    ),
]


def files_and_ids(exclude: tuple[str, ...]) -> tuple[list[Path], list[str]]:
    files = dict.fromkeys(Path(text) for text in exclude if _is_file(text))
    return list(files), [id_ for text in exclude if not _is_file(text) for id_ in text.split(",") if id_.strip()]


def _is_file(text: str) -> bool:
    """A name that only looks like a file's counts too: a slip in it must not pass for an unknown id."""
    from kinwise.tables.output import TABLE_SUFFIXES

    return text.lower().endswith(TABLE_SUFFIXES) or os.path.exists(text)  # noqa: PTH110 (Path raises on long text)
