"""Shorthand for the tests of the readers."""

from dataclasses import fields
from datetime import UTC, datetime

import pytest

from kinwise import tables
from kinwise.errors import InputError


def settings(given):
    names = {field.name for field in fields(tables.Columns)}
    return (
        tables.Columns(**{name: value for name, value in given.items() if name in names}),
        tables.ReadOptions(**{name: value for name, value in given.items() if name not in names}),
    )


def rows(table):
    return [row for batch in table.batches() for row in batch.drop("row").rows()]


def links(source, /, **given):
    return rows(tables.read_links(source, *settings(given)))


def memberships(source, /, **given):
    return rows(tables.read_memberships(source, *settings(given)))


def nodes(source, extra=(), **given):
    return rows(tables.read_nodes(source, *settings(given), extra))


def graph(path, **given):
    return tables.read_graph(path, *settings(given))


def refusal(read, *arguments, **given):
    with pytest.raises(InputError) as caught:
        read(*arguments, **given)
    return str(caught.value)


def utc(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()
