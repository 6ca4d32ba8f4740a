"""`kinwise schema`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from kinwise.cli.output import say
from kinwise.errors import InputError


def schema(
    source: str,
    /,
    *,
    label: str,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    label_delay: str | None = None,
    label_type: Literal["class", "number", "set"] | None = None,
    missing: list[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: Literal["day-first", "month-first"] | None = None,
) -> None:
    """Draft a schema from a database or a folder of tables, for every other command to read.

    Args:
        source: A SQLite or DuckDB file, a postgresql:// address, a folder of tables, or one table.
        label: The column to predict, as TABLE.COLUMN.
        output: The .toml file to write. By default, the draft goes to standard output.
        label_delay: How long after its row a label is settled, such as 60d. A dated table needs it.
        label_type: Whether a label is one class, a number, or a set of labels.
        missing: COLUMN=VALUE: a value that means unknown in that column. May be repeated.
        encoding: The text encoding, if not UTF-8.
        decimal: The decimal mark, . or , where a column leaves it in doubt.
        date_order: How to read 01/02/2024.
    """
    from kinwise.schema.drafting import draft_schema
    from kinwise.tables import ReadOptions, check_output
    from kinwise.tables.output import atomic_path

    check_output(output, (".toml",))
    options = ReadOptions(
        label_type=label_type, missing=missing, encoding=encoding, decimal=decimal, date_order=date_order
    )
    draft = draft_schema(source, label, output.expanduser().parent if output else Path(), options, label_delay)
    if output is None:
        sys.stdout.write(draft.text)
    else:
        # A schema that differs has probably been edited by hand.
        if output.expanduser().is_file() and output.expanduser().read_bytes() not in (b"", draft.text.encode()):
            raise InputError(f"{output} exists, and differs from this draft. Delete it, or name another file.")
        with atomic_path(output) as path:
            path.write_bytes(draft.text.encode())
        say(f"Drafted {output}. Read it before you use it: its keys and columns are proposals.")
    for note in draft.notes:
        say(note)
