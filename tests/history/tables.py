"""Small random databases with many ties in time, empty cells, a hub, and rows that name no parent."""

import numpy as np
import polars as pl

import kinwise as kw

DELAY = 4


def frames(seed=0, rows=260):
    random = np.random.default_rng(seed)

    def ids(prefix, count, size, empty=0.05):
        return [None if random.random() < empty else f"{prefix}{code}" for code in random.integers(count, size=size)]

    def steps(size):
        return random.integers(1, 60, size)

    def numbers(size):
        return pl.Series(random.lognormal(3, 1, size).round(1)).scatter(np.arange(0, size, 9), None)

    times, payers = steps(rows), ids("a", 22, rows)
    is_bad = np.array([payer in ("a1", "a2", "a3", "a4") for payer in payers]) ^ (random.random(rows) < 0.1)
    payments = pl.DataFrame(
        {
            "id": [f"p{row}" for row in range(rows)],
            "time": times,
            "label": pl.Series(np.where(is_bad, "bad", "good")).scatter(np.arange(0, rows, 11), None),
            "payer": payers,
            "payee": ids("a", 22, rows),
            "device": ["shared" if random.random() < 0.4 else device for device in ids("d", 400, rows)],
            "amount": numbers(rows),
            "channel": ids("c", 3, rows),
            "shop": ids("s", 20, rows),
        }
    )
    early = pl.Series(times + random.integers(DELAY, size=rows))
    payments = payments.with_columns(known=pl.when(pl.col("label") == "bad").then(early))
    accounts = pl.DataFrame({"id": [f"a{n}" for n in range(20)], "bank": ids("b", 4, 20), "limit": numbers(20)})
    logins = pl.DataFrame(
        {"time": steps(150), "account": ids("a", 22, 150), "ip": ids("i", 12, 150), "tries": numbers(150)}
    )
    logins = logins.with_columns(app=pl.Series(ids("x", 14, 150)))
    apps = pl.DataFrame({"id": [f"x{n}" for n in range(12)], "time": steps(12) // 2, "size": numbers(12)})
    apps = apps.with_columns(maker=pl.Series(["m0", "m1"] * 6))
    return {"payments": payments, "accounts": accounts, "logins": logins, "apps": apps}


def network(tables, **options):
    payments = {
        **{"id": "id", "label": "label", "time": "time", "label_time": "known", "label_delay": DELAY},
        **{"refers": {"payer": "accounts", "payee": "accounts"}, "shared": ["device"]},
        "attributes": ["amount", "channel", "shop"],
    }
    sections = {
        "payments": payments | options,
        "accounts": {"id": "id", "shared": ["bank"], "attributes": ["limit"]},
        "logins": {
            **{"time": "time", "refers": {"account": "accounts", "app": "apps"}},
            **{"shared": ["ip"], "attributes": ["tries"]},
        },
        "apps": {"id": "id", "time": "time", "attributes": ["size", "maker"]},
    }
    return kw.Network.from_schema({name: {**sections[name], "file": frame} for name, frame in tables.items()})
