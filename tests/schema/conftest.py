import os
import shutil
import subprocess
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

PASSWORD = "s3cret/p@ss"


@pytest.fixture(scope="session")
def shop():
    """Orders, their customers and items, and dated visits. Orders 0 to 2 name a customer who has no row."""
    rng, start = np.random.default_rng(0), datetime(2024, 1, 1)
    days = rng.integers(0, 100, 300)
    is_fraud = rng.random(300) < 0.2
    ts = pl.Series([start + timedelta(days=int(day), hours=int(day) % 7) for day in days])
    orders = pl.DataFrame(
        {
            "order_id": np.arange(300),
            "is_fraud": is_fraud.astype(int),
            "ts": ts,
            "chargeback": (ts + timedelta(days=4)).scatter(np.flatnonzero(~is_fraud), None),
            "customer_id": [999] * 3 + rng.integers(40, size=297).tolist(),
            "device": [None if n > 70 else f"d{n}" for n in rng.integers(80, size=300)],
            "amount": rng.gamma(2, 20, 300),
        }
    )
    return {
        "orders": orders,
        "customers": pl.DataFrame(
            {"id": np.arange(40), "region": [f"r{n % 6}" for n in range(40)], "age": rng.integers(18, 80, 40)}
        ),
        "items": pl.DataFrame({"order_id": rng.integers(300, size=500), "kind": rng.choice(["a", "b", "c"], 500)}),
        "visits": pl.DataFrame(
            {
                "customer_id": rng.integers(40, size=200),
                "at": [start + timedelta(hours=int(hour)) for hour in rng.integers(2300, size=200)],
            }
        ),
    }


@pytest.fixture(scope="session")
def shop_schema():
    """The shop's schema, given a function from a table's name to the keys that say where it is."""
    sections = {
        "orders": {
            **{"id": "order_id", "label": "is_fraud", "time": "ts", "label_time": "chargeback", "label_delay": "10d"},
            **{"refers": {"customer_id": "customers"}, "shared": ["device"], "attributes": ["amount"]},
        },
        "customers": {"id": "id", "shared": ["region"], "attributes": ["age"]},
        "items": {"refers": {"order_id": "orders"}, "attributes": ["kind"]},
        "visits": {"refers": {"customer_id": "customers"}, "time": "at"},
    }
    return lambda place: {name: place(name) | section for name, section in sections.items()}


@pytest.fixture(scope="session")
def contents():
    """Everything that a learner can read of a network with a database, as plain values."""

    def of(network):
        database, nodes = network.database, network.nodes
        held = {"spaces": {space: ids.cast(pl.String).to_list() for space, ids in database.spaces.items()}}
        for name, table in database.tables.items():
            keys = {column: (key.space, key.codes.tolist()) for column, key in table.keys.items()}
            held[name] = keys, table.attributes.to_dicts(), None if table.times is None else table.times.tolist()
        label_times = None if nodes.label_times is None else np.nan_to_num(nodes.label_times, nan=-1).tolist()
        held["labels"] = list(map(str, network.classes)), nodes.codes.tolist(), label_times
        return held | {"now": (database.now, database.label_delay, database.score_at)}

    return of


@pytest.fixture(scope="session")
def postgres():
    """A server of the tests' own, on a socket in a private folder. Its address, and its password."""
    pytest.importorskip("adbc_driver_postgresql")
    if not (found := shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)):
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(found).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL, timeout=120)

        run("initdb", "-U", "tester", "-A", "md5", "--pwfile", "password", "-E", "UTF8", "--no-sync")
        run("pg_ctl", "-l", "log", "-o", f"-c listen_addresses='' -k {folder} -c fsync=off", "start")
        try:
            yield f"postgresql://tester@/postgres?host={folder}", PASSWORD
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
