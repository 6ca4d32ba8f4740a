import sqlite3
from contextlib import closing
from urllib.parse import quote

import numpy as np
import polars as pl
import pytest
from helpers import probabilities, run

import kinwise as kw
from kinwise.schema.sections import as_toml

TYPES = {pl.Int64: "bigint", pl.Float64: "double precision", pl.String: "text", pl.Datetime: "timestamp"}
ODD = 'a "b"; DROP TABLE orders; --'


def literal(value):
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


def statements(shop):
    keys = {("customers", "id"): " PRIMARY KEY", ("visits", "who"): " REFERENCES customers (id)"}
    for name, rows in (shop | {"visits": shop["visits"].rename({"customer_id": "who"})}).items():
        columns = (f'"{c}" {TYPES[dtype.base_type()]}{keys.get((name, c), "")}' for c, dtype in rows.schema.items())
        yield f"CREATE TABLE {name} ({', '.join(columns)})"
        rows = rows.sample(fraction=1, shuffle=True, seed=2)
        yield f"INSERT INTO {name} VALUES " + ", ".join(f"({', '.join(map(literal, row))})" for row in rows.iter_rows())
    odd = '"' + ODD.replace('"', '""') + '"'
    overflow = "abs(-9223372036854775807 - 1 + 0 * order_id)"
    yield f"CREATE VIEW {odd} AS SELECT order_id, kind AS {odd}, {overflow} AS bad FROM items"


@pytest.fixture(scope="module", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.slow)])
def address(request, shop, tmp_path_factory):
    path = tmp_path_factory.mktemp("a b%20") / "shop#1.db"
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "postgres":
            from adbc_driver_postgresql import dbapi

            path, password = request.getfixturevalue("postgres")
            patch.setenv("PGPASSWORD", password)
            connection = dbapi.connect(path, autocommit=True)
        elif request.param == "duckdb":
            connection = pytest.importorskip("duckdb").connect(path)
        else:
            connection = sqlite3.connect(path, isolation_level=None)
        with closing(connection), closing(connection.cursor()) as cursor:
            for statement in statements(shop):
                cursor.execute(statement)
        yield str(path)


@pytest.fixture
def schema(address, shop_schema):
    schema = shop_schema(lambda name: {"database": address})
    schema["visits"]["query"] = 'SELECT who AS customer_id, "at" FROM visits -- all of them'
    return schema


def test_a_database_gives_what_frames_give(schema, shop, shop_schema, contents, tmp_path):
    network = kw.Network.from_schema(schema, score_at="now")
    expected = kw.Network.from_schema(shop_schema(lambda name: {"file": shop[name]}), score_at="now")
    assert contents(network) == contents(expected) and network.ids.equals(expected.ids)
    assert network.column("device").equals(expected.column("device"))
    np.testing.assert_array_equal(*(probabilities(kw.classify(one, "grf")) for one in (network, expected)))
    network.prepare(tmp_path / "folder")
    assert contents(kw.Network(tmp_path / "folder")) == contents(expected)


def test_names_are_quoted_and_unused_columns_are_not_read(schema):
    schema["items"] |= {"table": ODD, "attributes": [ODD]}
    assert kw.Network.from_schema(schema).database.tables["items"].attributes[ODD].n_unique() == 3
    schema["items"]["attributes"] = ["bad"]  # working it out overflows
    with pytest.raises(kw.InputError, match=r"(?i)overflow|out of range"):
        kw.Network.from_schema(schema)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": "itmes"}, "has no table 'itmes'. Did you mean 'items'"),
        ({"attributes": ["knid"]}, "no column 'knid'"),
        ({"query": "SELECT nothing FROM items"}, "Cannot read"),
        ({"query": "DELETE FROM items RETURNING *"}, "Cannot read"),
        ({"query": "SELECT 1) AS a; DELETE FROM items; SELECT * FROM (SELECT 1"}, "Cannot read|one SELECT"),
    ],
)
def test_a_bad_table_or_query_gets_one_line_and_changes_nothing(change, message, schema):
    with pytest.raises(kw.InputError, match=message) as error:
        kw.Network.from_schema(schema | {"items": schema["items"] | change})
    assert "\n" not in str(error.value) and kw.Network.from_schema(schema).database.tables["items"].size == 500


@pytest.mark.slow
def test_the_draft_uses_declared_keys_and_runs(address, tmp_path, capsys):
    path = tmp_path / "schema.toml"
    status, _, err = run(capsys, "schema", address, "--label", "orders.is_fraud", "-o", path)
    assert status == 0 and "needs a label_delay" in err and "orders.chargeback" in err
    assert "--label-delay" in run(capsys, "classify", path)[2]
    sections = kw.Network(path, label_delay="10d").database.schema
    assert (sections["orders"].time, sections["orders"].shared, sections["orders"].attributes) == (
        "ts",
        ("device",),
        ("amount",),
    )
    assert {name: sections[name].refers for name in ("orders", "items", "visits")} == {
        "orders": {"customer_id": "customers"},
        "items": {"order_id": "orders"},
        "visits": {"who": "customers"},
    }


def test_postgres_is_read_only_and_its_own_types_are_read(postgres, monkeypatch):
    from adbc_driver_postgresql import dbapi

    address, password = postgres
    monkeypatch.setenv("PGPASSWORD", password)
    with dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE SCHEMA risk")
        cursor.execute("CREATE SEQUENCE counter")
        cursor.execute("CREATE TYPE mood AS ENUM ('ok', 'bad')")
        cursor.execute(
            "CREATE TABLE risk.rows AS SELECT md5(n::text)::uuid AS id, 'ok'::mood AS y, '10.0.0.1'::inet AS ip, "
            "1.250::numeric AS amount, '2024-01-01 02:00+02'::timestamptz AS ts FROM generate_series(1, 2) n"
        )
    section = {"database": address, "id": "id", "label": "y", "time": "ts", "label_delay": 0}
    network = kw.Network.from_schema({"risk.rows": section | {"shared": ["ip"], "attributes": ["amount"]}})
    assert "c4ca4238-a0b9-2382-0dcc-509a6f75849b" in network.ids and network.classes == ["ok"]
    assert network.database.now == 1_704_067_200 and network.column("amount").to_list() == [1.25, 1.25]
    assert network.database.spaces["risk.rows.ip"][0].startswith("10.0.0.1")
    with pytest.raises(kw.InputError, match="read-only"):
        kw.Network.from_schema({"rows": section | {"query": "SELECT nextval('counter') AS id, y, ts FROM risk.rows"}})


def test_a_password_is_used_and_never_shown(postgres, tmp_path, monkeypatch, capsys):
    from adbc_driver_postgresql import dbapi

    address, password = postgres
    monkeypatch.delenv("PGPASSWORD", raising=False)
    monkeypatch.setenv("PGPASSFILE", str(passwords := tmp_path / "passwords"))
    inline = address.replace("tester@", f"tester:{password}@")
    as_parameter = f"{address}&password={quote(password, safe='')}"
    with dbapi.connect(as_parameter, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE few AS SELECT n AS id, n % 2 AS y, n % 7 AS card FROM generate_series(1, 40) n")

    def prepare(database):
        (tmp_path / "s.toml").write_text(as_toml({"few": {"database": database, "id": "id", "label": "y"}}))
        return run(capsys, "prepare", tmp_path / "s.toml", "-o", tmp_path / "folder")

    unreachable = inline.replace("host=", f"host={tmp_path}")
    said = [prepare(given) for given in (inline, as_parameter, address, unreachable, f"{as_parameter}%zz")]
    said += [run(capsys, "schema", inline, "--label", "few.y"), run(capsys, "classify", inline)]
    assert [status for status, *_ in said] == [0, 0, 2, 2, 2, 0, 2]
    assert "PGPASSWORD" in said[2][2] and said[3][2].count("\n") == 1 and address in said[5][1]
    assert "s3cret" not in str(said) + str([file.read_bytes() for file in (tmp_path / "folder").iterdir()])
    passwords.touch(0o600)
    passwords.write_text(f"*:*:*:tester:{password}\n")
    assert prepare(address)[0] == 0


def test_sqlite_columns_of_mixed_types_and_missing_files(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "mixed.sqlite")) as connection:
        connection.executescript(
            "CREATE TABLE t (id, y, card, amount);"
            "INSERT INTO t VALUES (1, 0, 7, 1), ('x', 1, '7', 0.30000000000000004), (x'ab', NULL, 7.0, '')"
        )
    section = {"database": path, "id": "id", "label": "y", "shared": ["card"], "attributes": ["amount"]}
    network = kw.Network.from_schema({"t": section})
    assert network.column("amount")[network.locate(["1", "x", "ab"])].to_list() == [1, 0.1 + 0.2, None]
    assert network.database.spaces["t.card"].to_list() == ["7"]
    with pytest.raises(kw.InputError, match=r"absent\.sqlite"):
        kw.Network.from_schema({"t": section | {"database": tmp_path / "absent.sqlite"}})
    assert list(tmp_path.iterdir()) == [path]
