"""Tables in SQLite, DuckDB and PostgreSQL. Each connection is read-only, and lasts for one statement."""

import os
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import polars as pl

from kinwise.errors import InputError, hint
from kinwise.tables.arrow import from_arrow
from kinwise.tables.pandas_frames import series_of
from kinwise.tables.raw import BATCH_ROWS, RawTable, check_width
from kinwise.tables.streams import reading

CONNECT_SECONDS = 10
_POSTGRES = re.compile(r"postgres(?:ql)?(?:\+\w+)?:/")
# A password may hold a stray @ or /. In `host:5432/db?user=a@b` there is none.
_PASSWORD = re.compile(r"(?<=://)([^:/?]*):(?!\d+(?:/[^?@]*)?\?)(.*)(?=@)", re.DOTALL)
_SECRET_PARAMETER = re.compile(r"(?<=[?&])(?:ssl)?password=([^&]*)&?")


class DeclaredKey(NamedTuple):
    """A primary key of one column or, with a parent, a foreign key."""

    table: str
    column: str
    parent: str | None
    parent_column: str | None


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


class Server(ABC):
    TABLES: str  # each table's schema, its name, and whether that name is enough to find it
    KEYS: str  # the fields of `DeclaredKey`

    @property
    @abstractmethod
    def name(self) -> str:
        """As messages and drafts show it."""

    @abstractmethod
    def frames(self, statement: str) -> Iterator[pl.DataFrame]:
        """The result in pieces, of which there is at least one."""

    def tables(self) -> dict[str, str]:
        """The quoted name of each table and view, by the name that a schema gives it."""
        rows = self._rows(self.TABLES)
        return {name if is_near else f"{schema}.{name}": quoted(schema, name) for schema, name, is_near in rows}

    def declared_keys(self) -> list[DeclaredKey]:
        return [DeclaredKey(*row) for row in self._rows(self.KEYS)]

    def empty(self, rows: str) -> pl.DataFrame:
        """The columns of `rows`, which can follow FROM."""
        return pl.concat(self.frames(f"SELECT * FROM {rows} LIMIT 0"))

    def column(self, rows: str, like: pl.Series) -> tuple[str, pl.DataType]:
        """How to select a column of `empty`, and the type that it then has. One that polars lacks is read as text."""
        if like.dtype == pl.Binary or isinstance(like.dtype, pl.BaseExtension):
            return f"CAST({quoted('t', like.name)} AS TEXT)", pl.String()
        return quoted("t", like.name), like.dtype

    def _rows(self, statement: str) -> list[tuple[Any, ...]]:
        return [row for frame in self.frames(statement) for row in frame.iter_rows()]

    @contextmanager
    def _errors(self, *kinds: type[Exception]) -> Iterator[None]:
        try:
            yield
        except kinds as error:
            raise InputError(f"Cannot read {self.name}: {self._told(str(error))}") from None

    def _told(self, message: str) -> str:
        return message.strip().partition("\n")[0]


@dataclass(frozen=True)
class Sqlite(Server):
    path: Path

    TABLES = "SELECT 'main', name, 1 FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    KEYS = """
        SELECT m.name AS child, c.name, NULL AS parent, NULL FROM sqlite_master m, pragma_table_info(m.name) c
        WHERE m.type = 'table' AND c.pk GROUP BY m.name HAVING count(*) = 1
        UNION ALL SELECT m.name, k."from", k."table", k."to" FROM sqlite_master m, pragma_foreign_key_list(m.name) k
        WHERE m.type = 'table' GROUP BY m.name, k.id HAVING count(*) = 1"""

    @property
    def name(self) -> str:
        return self.path.name

    def frames(self, statement: str) -> Iterator[pl.DataFrame]:
        uri = f"{self.path.as_uri()}?mode=ro"
        with self._errors(sqlite3.Error), closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as link:
            cursor = link.execute(statement)
            names, rows = [column[0] for column in cursor.description], [()]
            while rows:
                rows = cursor.fetchmany(BATCH_ROWS // 10)  # as Python objects, rows take ten times the room
                columns = zip(*rows, strict=True) if rows else [()] * len(names)
                yield pl.DataFrame(
                    series_of(list(cells)).alias(name) for name, cells in zip(names, columns, strict=True)
                )

    def declared_keys(self) -> list[DeclaredKey]:
        spelt = {name.casefold(): name for name in self.tables()}  # REFERENCES may use any case
        return [
            key._replace(parent=key.parent and spelt.get(key.parent.casefold(), key.parent))
            for key in super().declared_keys()
        ]

    def column(self, rows: str, like: pl.Series) -> tuple[str, pl.DataType]:
        """Any cell of SQLite may hold any type, so the cells decide."""
        name = quoted("t", like.name)
        held = {kind for (kind,) in self._rows(f"SELECT DISTINCT typeof({name}) FROM {rows}")}
        if "blob" in held:
            return f"iif(typeof({name}) = 'blob', lower(hex({name})), {name})", pl.String()
        return name, pl.String() if "text" in held else pl.Float64() if "real" in held else pl.Int64()


@dataclass(frozen=True)
class DuckDb(Server):
    path: Path

    TABLES = """
        SELECT table_schema, table_name, table_schema = 'main' FROM information_schema.tables
        WHERE table_catalog = current_database()"""
    KEYS = """
        SELECT prefix || table_name, constraint_column_names[1], prefix || referenced_table, referenced_column_names[1]
        FROM (SELECT *, if(schema_name = 'main', '', schema_name || '.') AS prefix FROM duckdb_constraints())
        WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY') AND len(constraint_column_names) = 1"""

    @property
    def name(self) -> str:
        return self.path.name

    def frames(self, statement: str) -> Iterator[pl.DataFrame]:
        import pyarrow as pa

        with _extra("duckdb"):
            import duckdb

        with (
            self._errors(duckdb.Error, OSError, pa.ArrowException),
            duckdb.connect(str(self.path), read_only=True) as link,
        ):
            if len(link.extract_statements(statement)) > 1:  # a second one could write a file
                raise InputError("A query must be one SELECT statement.")
            link.execute("SET enable_progress_bar = false")
            yield from _arrow_frames(link.sql(statement))


@dataclass(frozen=True)
class Postgres(Server):
    """libpq finds a password in PGPASSWORD or the password file. One in the address is used, and never shown."""

    address: str = field(repr=False)

    TABLES = """
        SELECT nspname::text, relname::text, pg_table_is_visible(c.oid) FROM pg_class c
        JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
        AND nspname !~ '^pg_' AND nspname <> 'information_schema' AND has_any_column_privilege(c.oid, 'SELECT')"""
    KEYS = """
        WITH named AS (
            SELECT c.oid, CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE nspname || '.' END || relname AS name
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace)
        SELECT child.name AS child, own.attname::text AS own, parent.name, theirs.attname::text
        FROM pg_constraint
        JOIN named child ON child.oid = conrelid LEFT JOIN named parent ON parent.oid = confrelid
        JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = conkey[1]
        LEFT JOIN pg_attribute theirs ON theirs.attrelid = confrelid AND theirs.attnum = confkey[1]
        WHERE contype IN ('p', 'f') AND cardinality(conkey) = 1"""

    @property
    def name(self) -> str:
        return _SECRET_PARAMETER.sub("", _PASSWORD.sub(r"\1", self.address)).rstrip("?&")

    def frames(self, statement: str) -> Iterator[pl.DataFrame]:
        import pyarrow as pa

        with _extra("postgres"):
            from adbc_driver_postgresql import dbapi

        address = _PASSWORD.sub(lambda match: f"{match[1]}:{quote(unquote(match[2]), safe='')}", self.address)
        if "connect_timeout=" not in address and "PGCONNECT_TIMEOUT" not in os.environ:
            address += f"{'&' if '?' in address else '?'}connect_timeout={CONNECT_SECONDS}"
        with (
            self._errors(dbapi.Error, OSError, pa.ArrowException),
            dbapi.connect(address) as link,
            link.cursor() as cursor,
        ):
            cursor.execute("SET TRANSACTION READ ONLY")
            cursor.execute(statement)
            yield from _arrow_frames(cursor.fetch_record_batch())

    def _told(self, message: str) -> str:
        secrets = [match[2] for match in _PASSWORD.finditer(self.address)] + _SECRET_PARAMETER.findall(self.address)
        for secret in filter(None, secrets):
            for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
                message = message.replace(spelling, "***")
        told = re.sub(r"^.*?\[libpq\] ([\w \[\]]+: )?(ERROR: +)?", "", super()._told(message))
        return told + ". Give it in PGPASSWORD or in ~/.pgpass." * ("password" in told)


@dataclass
class SqlTable(RawTable):
    """A table or a query, which selects only the columns that are read."""


class _Selection:
    def __init__(self, server: Server, rows: str) -> None:
        self._server, self._rows, self.empty = server, rows, server.empty(rows)
        self._columns: dict[int, tuple[str, pl.DataType]] = {}

    def dtype(self, position: int) -> pl.DataType:
        return self._column(position)[1]

    def read(self, positions: Mapping[str, int]) -> Iterator[pl.DataFrame]:
        """In batches of one size, as files are read, since dates and decimals are told from their batch."""
        wanted = ", ".join(f"{self._column(at)[0]} AS c{place}" for place, at in enumerate(positions.values()))
        row, held = 1, pl.DataFrame()
        for piece in self._server.frames(f"SELECT {wanted} FROM {self._rows}"):
            named = zip(piece, positions.items(), strict=True)
            held = held.vstack(pl.DataFrame(cells.cast(self.dtype(at)).alias(name) for cells, (name, at) in named))
            while held.height >= BATCH_ROWS:
                yield held[:BATCH_ROWS].with_row_index("row", row)
                row, held = row + BATCH_ROWS, held[BATCH_ROWS:]
        yield held.with_row_index("row", row)

    def _column(self, position: int) -> tuple[str, pl.DataType]:
        if position not in self._columns:
            self._columns[position] = self._server.column(self._rows, self.empty.to_series(position))
        return self._columns[position]


def open_sql(server: Server, table: str, query: str | None = None) -> SqlTable:
    """With a `query`, `table` only names it in messages."""
    if query is None:
        tables = server.tables()
        found = [held for name, held in tables.items() if name == table or held == quoted(*table.split(".", 1))]
        found += [held for name, held in tables.items() if name.casefold() == table.casefold()]
        if not found:
            raise InputError(f"{server.name} has no table {table!r}. {hint(table, tables)}")
    selection = _Selection(server, f"{found[0]} AS t" if query is None else f"({query.strip().rstrip(';')}\n) AS t")
    check_width(table, selection.empty.width)
    return SqlTable(table, selection.empty.columns, selection.read, selection.dtype)


def server_at(address: str | os.PathLike[str], folder: Path) -> Server:
    """A PostgreSQL address, or the path of a SQLite or DuckDB file from `folder`."""
    text = os.fspath(address)
    if match := _POSTGRES.match(text):
        return Postgres("postgresql://" + text[match.end() :].removeprefix("/"))
    if "://" in text or "password=" in text:  # not repeated, since it may hold a password
        raise InputError(
            "A database is the path of a SQLite or DuckDB file, or an address that starts with postgresql://."
        )
    path = (folder / Path(text).expanduser()).absolute()
    if (kind := _kind_of(path)) is None:
        raise InputError(f"{path.name} is neither a SQLite nor a DuckDB database.")
    return kind(path)


def is_database(source: str | os.PathLike[str], folder: Path = Path()) -> bool:
    if _POSTGRES.match(os.fspath(source)):
        return True
    path = folder / Path(source).expanduser()
    return os.path.isfile(path) and _kind_of(path) is not None  # noqa: PTH113 (Path's own raises for a long name)


def _kind_of(path: Path) -> type[Sqlite] | type[DuckDb] | None:
    with reading(path), path.open("rb") as file:
        start = file.read(16)
    return Sqlite if start == b"SQLite format 3\0" else DuckDb if start[8:12] == b"DUCK" else None


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise InputError(f"This database needs a driver: run `pip install '.[{name}]'` in kinwise's clone.") from None


def _arrow_frames(result: Any) -> Iterator[pl.DataFrame]:
    import pyarrow as pa

    reader = result if isinstance(result, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(result)
    yield from_arrow(reader.schema.empty_table())
    yield from map(from_arrow, reader)
