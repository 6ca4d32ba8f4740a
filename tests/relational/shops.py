"""A small database with every shape of join, and a way to follow its paths one row at a time."""

import numpy as np
import polars as pl

import kinwise as kw


def tables(customers=60, seed=0):
    """With empty cells, keys that have no parent, a table that refers to itself and one that refers twice."""
    rng = np.random.default_rng(seed)

    def ids(prefix, size, count):
        return [None if rng.random() < 0.05 else f"{prefix}{i}" for i in rng.integers(size + 2, size=count)]

    def numbers(count):
        return [None if rng.random() < 0.05 else x for x in rng.lognormal(3, 1.5, count).round().tolist()]

    orders, products = 5 * customers, max(customers // 4, 8)
    return {
        "customers": pl.DataFrame(
            {
                "id": [f"c{i}" for i in range(customers)],
                "label": rng.choice(np.array(["bad", "good", None]), customers).tolist(),
                "sponsor": ids("c", customers, customers),
                "city": ids("city", 6, customers),
                "device": ids("d", customers // 6, customers),
                "income": numbers(customers),
            }
        ),
        "orders": pl.DataFrame(
            {
                "customer": ids("c", customers, orders),
                "product": ids("p", products, orders),
                "amount": numbers(orders),
                "channel": ids("channel", 1, orders),
            }
        ),
        "products": pl.DataFrame(
            {"id": [f"p{i}" for i in range(products)], "weight": numbers(products), "maker": ids("m", 2, products)}
        ),
        "gifts": pl.DataFrame({side: ids("c", customers, 2 * customers) for side in ("giver", "taker")}),
    }


SCHEMA = {
    "customers": {
        **{"id": "id", "label": "label", "refers": {"sponsor": "customers"}},
        **{"shared": ["city", "device"], "attributes": ["income"]},
    },
    "orders": {"refers": {"customer": "customers", "product": "products"}, "attributes": ["amount", "channel"]},
    "products": {"id": "id", "shared": ["maker"], "attributes": ["weight"]},
    "gifts": {"refers": {"giver": "customers", "taker": "customers"}},
}


def network(frames, **of_customers):
    schema = {name: {**SCHEMA[name], "file": frame} for name, frame in frames.items()}
    schema["customers"] |= of_customers
    return kw.Network.from_schema(schema)


def heaviest(frames):
    """For each customer, the log of the weight of the heaviest product that it ordered: a value two joins away."""
    bought = frames["orders"].join(frames["products"], left_on="product", right_on="id")
    most = bought.group_by("customer").agg(pl.max("weight").log1p())
    found = frames["customers"].join(most, left_on="id", right_on="customer", how="left", maintain_order="left")
    return found["weight"].fill_null(0).to_numpy()


def labelled(frames, truth):
    """With two thirds of these labels shown."""
    shown = pl.when(pl.int_range(pl.len()) % 3 > 0).then(pl.Series(truth)).alias("label")
    return frames | {"customers": frames["customers"].with_columns(shown)}
