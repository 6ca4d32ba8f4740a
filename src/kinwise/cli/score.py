"""`kinwise score`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from kinwise.cli.inputs import READING, Inputs
from kinwise.cli.output import JsonFlag, OutputPath, announce_compiling, emit, say
from kinwise.errors import InputError


def score(
    scorer: Path,
    rows: Path | None = None,
    /,
    *,
    output: OutputPath = None,
    json: JsonFlag = False,
    reasons: bool = False,
    positive: str | None = None,
    update: bool = False,
    replace: bool = False,
    labels: Path | None = None,
    links: Path | None = None,
    memberships: Path | None = None,
    table: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    delimiter: Annotated[str | None, READING] = None,
    encoding: Annotated[str | None, READING] = None,
    sheet: Annotated[str | None, READING] = None,
    decimal: Annotated[str | None, READING] = None,
    date_order: Annotated[Literal["day-first", "month-first"] | None, READING] = None,
    time_unit: Annotated[Literal["seconds", "years"] | None, READING] = None,
    label_case: Annotated[Literal["fold", "keep"] | None, READING] = None,
    missing: Annotated[list[str] | None, READING] = None,
) -> None:
    """Score new rows with a saved scorer: one output row for each, and a warning if they have drifted.

    Args:
        scorer: The file that --save-scorer wrote.
        rows: The new rows, with the columns of the table that the scorer was made from.
        reasons: Add a column that says what most raises each score.
        positive: The class that the reasons are for. By default, each row's likeliest.
        update: Also add the rows and their labels to the scorer, and save it. Running it twice is harmless.
        replace: Let a row take the place of the held row with its id, where they differ.
        labels: With --update, a table of ids that the scorer holds and their labels. It is added first.
        links: New links, for a network of nodes and links.
        memberships: New shared entities, likewise.
        table: NAME=FILE: new rows of another table of the schema. May be repeated.
        delimiter: The character between fields. This and the options below default to those of the first reading.
        encoding: The text encoding, if not UTF-8.
        sheet: The sheet of a workbook.
        decimal: The decimal mark, . or , where a column leaves it in doubt.
        date_order: How to read 01/02/2024.
        time_unit: What the bare numbers in a time column are.
        label_case: Whether Fraud and fraud are one class (fold) or two (keep).
        missing: COLUMN=VALUE: a value that means unknown in that column. May be repeated.
    """
    from kinwise.models.saving import load
    from kinwise.serving import Scorer
    from kinwise.serving.saving import locked
    from kinwise.serving.scored import describe_counts
    from kinwise.tables import check_output

    tables = _named_tables(table) | {
        name: path for name, path in (("links", links), ("memberships", memberships)) if path
    }
    spelling = Inputs(
        **{"delimiter": delimiter, "encoding": encoding, "sheet": sheet, "decimal": decimal, "missing": missing},  # type: ignore[arg-type]
        date_order=date_order,
        time_unit=time_unit,
        label_case=label_case,
    ).options
    if labels and not update:
        raise InputError("--labels changes the scorer, so it needs --update.")
    if rows is None and not (update and (labels or tables)):
        raise InputError("Give the rows to score after the scorer, as in: kinwise score live.kinwise today.csv")
    for source in (scorer, rows, labels, *tables.values()):
        Inputs().refuse_overwriting(source, output)
    check_output(output)
    check_output(scorer if update else None, suffixes=None)
    announce_compiling()
    with locked(scorer) if update else nullcontext():
        if not isinstance(live := load(scorer), Scorer):
            raise InputError(f"{scorer} is a model without its rows. Write a scorer with classify --save-scorer.")
        counts = live.add(labels, spelling=spelling) if labels else {}
        if rows is None:
            more = live.add(replace=replace, spelling=spelling, **tables) if tables else {}
            counts = {name: counts.get(name, 0) + more.get(name, 0) for name in counts or more}
            emit(None, None, counts if json else None)
            summary = describe_counts(counts)
        else:
            settings = {"reasons": reasons, "positive": positive, "update": update, "replace": replace}
            scored = live.predict(rows, **settings, spelling=spelling, **tables)  # type: ignore[arg-type]
            for name, count in counts.items():
                scored.counts[name] += count
            emit(scored.to_polars(), output, scored.figures() if json else None)
            summary = scored.summary()
        if update:
            live.save(scorer)
    say(summary)


def _named_tables(given: tuple[str, ...]) -> dict[str, Path]:
    tables = {}
    for entry in given:
        name, _, path = entry.partition("=")
        if not path or name in tables:
            raise InputError(f"--table takes NAME=FILE, once for each table, not {entry!r}.")
        tables[name] = Path(path)
    return tables
