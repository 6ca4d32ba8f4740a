import polars as pl
import pytest

import kinwise as kw

OPTIONS = {
    **{"id": "order_id", "label": "is_fraud", "time": "ts", "label_time": "chargeback_ts", "label_delay": "45d"},
    **{"shared": ["card", "email", "device", "ip", "address"], "attributes": ["amount", "category"]},
}


class Shop:
    """Orders in time order, a model of the first `cut`, and what a full run under that model gives the others."""

    cut = 3600

    def __init__(self):
        orders = kw.generate_orders(4000, fraud=0.08, seed=1).orders.sort("ts")
        self.orders = orders.with_columns(pl.col("ts").dt.truncate("2h"))  # many rows share their time
        self.history, self.later = self.orders[: self.cut], self.orders[self.cut :]
        self.model = kw.Auto().fit(self.network(self.history))

    def network(self, rows, **options):
        return kw.Network(rows, **OPTIONS, **options)

    def full_run(self, rows, of=None):
        network = self.network(rows)
        ids = (self.later if of is None else of)["order_id"]
        return self.model.predict(network).probabilities[network.locate(ids), self.model.classes_.to_list().index(1)]

    def scorer(self):
        return self.model.scorer(self.network(self.history))


@pytest.fixture(scope="session")
def shop():
    return Shop()
