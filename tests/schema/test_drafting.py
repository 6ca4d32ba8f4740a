import tomllib

import numpy as np
import polars as pl
import pytest
from helpers import run

import kinwise as kw

SIZE = 600


@pytest.fixture
def draft(tmp_path, capsys):
    def of(label, *options, **tables):
        for name, rows in tables.items():
            pl.DataFrame(rows).write_csv(tmp_path / f"{name}.csv")
        status, _, err = run(capsys, "schema", tmp_path, "--label", label, "-o", tmp_path / "schema.toml", *options)
        assert status == 0, err
        kw.Network(tmp_path / "schema.toml")
        text = (tmp_path / "schema.toml").read_text()
        return tomllib.loads(text), text

    return of


def test_keys_are_found_by_name_and_by_value(draft):
    rng = np.random.default_rng(0)

    def drawn(count, size=SIZE):
        return rng.integers(count, size=size)

    schema, text = draft(
        "accounts.bad",
        accounts={
            "number": np.arange(SIZE),
            "bad": drawn(2),
            "home": [f"B{n}" for n in drawn(30)],
            "name": [f"person{n}" for n in range(SIZE)],
            "device_id": drawn(200),
            "children": drawn(6),
            'odd\n"name"': drawn(3),
            "note": [f"called {n} times this week" for n in drawn(500)],
        },
        branches={"code": [f"B{n}" for n in range(30)], "size": drawn(9, 30)},
        transfers={"payer": drawn(SIZE, 900), "payee": drawn(SIZE, 900), "count": drawn(SIZE, 900)},
        profiles={"account_number": np.arange(SIZE), "height": rng.random(SIZE)},
        weather={"id": range(9), "rain": rng.random(9)},
    )
    assert schema["accounts"] == {
        "file": "accounts.csv",
        "id": "number",
        "label": "bad",
        "refers": {"home": "branches"},
        "shared": ["device_id"],
        "attributes": ["children", 'odd\n"name"', "note"],
    }
    assert schema["transfers"]["refers"] == {"payer": "accounts", "payee": "accounts"}
    assert schema["profiles"]["refers"] == {"account_number": "accounts"}
    assert "weather" not in schema and "# [weather]" in text and '"name" is different in every row' in text


def test_what_gives_the_label_away_is_commented_out(draft):
    rng = np.random.default_rng(1)
    customer = rng.integers(300, size=SIZE)
    fraud = (customer < 30) & (rng.random(SIZE) < 0.9)
    schema, text = draft(
        "orders.fraud",
        orders={
            "id": np.arange(SIZE),
            "fraud": fraud.astype(int),
            "customer_id": customer,
            "device": [f"d{n}" for n in customer],  # predicts well, and rightly so
            "amount": rng.normal(fraud * 1.5),
            "state": np.where(fraud, "lost", "paid"),
            "loss": np.where(fraud, rng.random(SIZE), 0),
            "case": [f"k{n}" if bad else None for n, bad in enumerate(fraud)],
            "refunded": (fraud & (rng.random(SIZE) < 0.3)).astype(int),
        },
        customers={"id": np.arange(300), "grade": (np.arange(300) < 30).astype(int), "age": rng.integers(18, 80, 300)},
        claims={"order_id": np.flatnonzero(fraud), "sum": 1},
        events={
            "order_id": np.tile(np.arange(SIZE), 2),
            "what": ["made"] * SIZE + np.where(fraud, "x", "sent").tolist(),
        },
    )
    assert (schema["orders"]["shared"], schema["orders"]["attributes"]) == (["device"], ["amount"])
    assert (
        schema["customers"]["attributes"] == ["age"] and "claims" not in schema and "attributes" not in schema["events"]
    )
    for name in ("state", "loss", "case", "refunded", "grade", "what"):
        assert f'# Left out: "{name}" seems to give the label away' in text


def test_a_dated_table_gets_its_time_and_loses_later_dates(draft, monkeypatch):
    monkeypatch.setattr("kinwise.schema.profiling.MOST_SAMPLED", 500)
    orders = kw.generate_orders(3000, fraud=0.1).orders.with_columns(shipped=pl.col("ts").dt.offset_by("2d"))
    schema, text = draft("is_fraud", "--label-delay", "45d", orders=orders.select("shipped", pl.exclude("shipped")))
    assert [schema["orders"][key] for key in ("id", "time", "label_delay")] == ["order_id", "ts", "45d"]
    assert schema["orders"]["shared"] == ["card", "email", "device", "ip", "address"]
    assert schema["orders"]["attributes"] == ["amount", "category"] and '# label_time = "chargeback_ts"' in text


def test_an_edited_schema_is_kept_and_a_wrong_label_is_named(draft, tmp_path, capsys):
    schema, _ = draft("t.y", t={"id": range(50), "y": np.arange(50) / 7})
    assert schema["t"]["label_type"] == "number"
    (path := tmp_path / "schema.toml").write_text("# mine")
    assert "exists" in run(capsys, "schema", tmp_path, "--label", "t.y", "-o", path)[2] and path.read_text() == "# mine"
    assert "Did you mean 't.y'" in run(capsys, "schema", tmp_path, "--label", "t.yy")[2]


def test_a_time_with_a_gap_is_pointed_out(draft):
    days = [f"{day} March 2024" for day in range(1, 31)]
    rows = {"id": range(30), "y": [0, 1] * 15}
    schema, text = draft(
        "t.y", "--label-delay", 0, t=rows | {"date": days}, u={"t_id": range(30), "date": [None, *days[1:]]}
    )
    assert schema["t"]["time"] == "date" and "time" not in schema["u"] and '# Undated: "date" may be its time' in text
