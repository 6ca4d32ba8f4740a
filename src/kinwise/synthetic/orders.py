"""A shop's dated orders, with fraud rings, stolen accounts, placeholders and late chargebacks.

The shares below are plausible for a web shop, and are fitted to no data.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kinwise import limits
from kinwise.forks import ForkSafe
from kinwise.graph.label_delay import DAY
from kinwise.network import Network
from kinwise.schema.sections import as_toml
from kinwise.synthetic.generator import write_tables
from kinwise.synthetic.settings import check_range, whole
from kinwise.tables.output import atomic_path

START = np.datetime64("2024-01-01", "s")
SOONEST_CHARGEBACK, LATEST_CHARGEBACK = 7, 45  # days
SHARED = ("card", "email", "device", "ip", "address")
SECTION: dict[str, Any] = {
    "id": "order_id",
    "label": "is_fraud",
    "time": "ts",
    "label_time": "chargeback_ts",
    "label_delay": f"{LATEST_CHARGEBACK}d",
    "shared": list(SHARED),
    "attributes": ["amount", "category"],
}
PLACEHOLDERS = {"email": ("guest@shop.example", 0.04), "device": ("unknown", 0.08), "ip": ("0.0.0.0", 0.03)}
CATEGORIES = ("books", "clothes", "electronics", "gift cards", "groceries", "home")
HONEST_TASTE, FRAUD_TASTE = (0.2, 0.25, 0.12, 0.03, 0.2, 0.2), (0.08, 0.22, 0.35, 0.17, 0.06, 0.12)
ORDERS_PER_CUSTOMER, ORDERS_PER_RING, ORDERS_PER_THEFT = 6, 40, 3

Drawn = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class GeneratedOrders(ForkSafe):
    """`orders` as the shop would export them on the last day, when recent frauds still look good.

    `truth` has each order's final `label`, and its `ring` if it has one.
    """

    orders: pl.DataFrame
    truth: pl.DataFrame

    def network(self, **options: Any) -> Network:
        return Network(self.orders, **(SECTION | options))

    def write(self, folder: str | Path, suffix: str = "csv") -> None:
        """The two tables, and a `schema.toml` for the orders."""
        write_tables(vars(self), folder, suffix)
        with atomic_path(Path(folder, "schema.toml")) as draft:
            draft.write_text(as_toml({"orders": {"file": f"orders.{suffix}", **SECTION}}), encoding="utf-8")


def generate_orders(
    orders: int = 20_000,
    *,
    days: float = 365,
    fraud: float = 0.03,
    hub: float = 0.0,
    text_ids: bool = True,
    seed: int = 0,
) -> GeneratedOrders:
    """Draw a dated table of orders, tied by card, email, device, ip and address.

    Args:
        orders: Number of orders.
        days: Length of the period, which starts on 1 January 2024.
        fraud: Share of the orders that are fraud.
        hub: Share of the orders that come from one and the same ip, such as 0.33.
        text_ids: Write ids as text. Otherwise they are integers, and the placeholders are 0.
        seed: The same seed gives the same table.

    >>> generate_orders(1000).orders.columns[:6]
    ['order_id', 'ts', 'is_fraud', 'chargeback_ts', 'card', 'email']
    """
    orders, seed = whole("orders", orders, 10, limits.MOST_NODES // 8), whole("seed", seed, 0)
    check_range("days", days, 1, 20_000)
    check_range("fraud", fraud, 0, 0.5)
    check_range("hub", hub, 0, 1)
    rng, span, frauds = np.random.default_rng(seed), days * DAY, round(fraud * orders)
    customers = _Customers(rng, max(1, orders // ORDERS_PER_CUSTOMER), span, first_unused=2 * orders)
    in_rings, stolen = round(0.65 * frauds), round(0.25 * frauds)
    parts = [
        _rings(customers, in_rings),
        _stolen_accounts(customers, stolen),
        customers.orders(frauds - in_rings - stolen),  # disputes that nothing foretells
        customers.orders(orders - frauds),
    ]
    rings = parts[0].pop("ring")
    seconds = np.concatenate([part.pop("ts") for part in parts]) % span
    order = seconds.argsort()
    seconds, is_fraud = seconds[order].astype(np.int64), order < frauds

    charged = np.full(orders, np.inf)
    charged[is_fraud] = seconds[is_fraud] + rng.integers(DAY * SOONEST_CHARGEBACK, DAY * LATEST_CHARGEBACK, frauds)
    known = charged <= seconds[-1]
    columns = {
        "order_id": _named("o", np.arange(1, orders + 1, dtype=np.int32), text_ids),
        "ts": _moments(pl.Series(seconds)),
        "is_fraud": pl.Series(known.astype(np.int8)),
        "chargeback_ts": _moments(pl.Series(np.where(known, charged, np.nan)).fill_nan(None).cast(pl.Int64)),
    }
    for name in SHARED:
        values = np.concatenate([part.pop(name) for part in parts])[order]
        columns[name] = _key_column(rng, name, values, hub * (name == "ip"), text_ids)
    columns["amount"] = pl.Series(np.exp(np.concatenate([part.pop("amount") for part in parts])[order]).round(2))
    category = rng.choice(len(CATEGORIES), orders, p=HONEST_TASTE)
    category[order < in_rings + stolen] = rng.choice(len(CATEGORIES), in_rings + stolen, p=FRAUD_TASTE)
    columns["category"] = pl.Series(CATEGORIES).gather(category)
    ring = pl.Series(np.append(rings, np.int32(-1))[np.minimum(order, in_rings)]).replace(-1, None)
    truth = pl.DataFrame({"id": columns["order_id"], "label": is_fraud.astype(np.int8), "ring": ring})
    return GeneratedOrders(pl.DataFrame(columns), truth)


class _Customers:
    """Each has a usual amount and two cards. Households share an address, an ip and now and then a device."""

    def __init__(self, rng: np.random.Generator, count: int, span: float, first_unused: int) -> None:
        self.rng, self.count, self.span, self._unused = rng, count, span, first_unused
        # Each orders at a steady rate for one span, which may reach past either end. So no date is busier than another.
        rate, joined = np.minimum(rng.pareto(1.8, count) + 0.2, 60), rng.uniform(-span, span, count)
        self._first, self._stay = np.maximum(joined, 0), span - np.abs(joined)
        self._activity = np.cumsum(rate * self._stay)
        self._usual = rng.normal(3.7, 0.7, count)
        self._household = rng.integers(max(1, count * 3 // 2), size=count, dtype=np.int32)

    def fresh(self, size: int) -> np.ndarray:
        """Ids that nobody has used."""
        self._unused += size
        return np.arange(self._unused - size, self._unused, dtype=np.int32)

    def mixed(self, usual: np.ndarray, share: float, others: np.ndarray | None = None) -> np.ndarray:
        """`usual`, with a share of them replaced by `others` or by fresh ids."""
        values, changed = usual.astype(np.int32), self.rng.random(len(usual), np.float32) < share
        values[changed] = self.fresh(int(changed.sum())) if others is None else others[changed]
        return values

    def orders(self, size: int) -> Drawn:
        rng, count = self.rng, self.count
        who = self._activity.searchsorted(np.sort(rng.random(size)) * self._activity[-1]).astype(np.int32)
        home = self._household[who]
        carrier = 2 * count + rng.integers(max(1, count // 200), size=size, dtype=np.int32)
        return {
            "ts": self._first[who] + rng.random(size) * self._stay[who],
            "card": self.mixed(self.mixed(who, 0.15, who + count), 0.03),
            "email": self.mixed(who, 0.02),
            "device": self.mixed(self.mixed(who, 0.2, home + count), 0.08),
            "ip": self.mixed(self.mixed(home, 0.25, carrier), 0.1),
            "address": self.mixed(home, 0.07),
            "amount": self._usual[who] + rng.normal(0, 0.45, size),
        }


def _rings(customers: _Customers, size: int) -> Drawn:
    """Stolen cards, tried in three bursts weeks apart. A ring keeps its addresses, and changes its devices and ips."""
    rng, count = customers.rng, max(1, size // ORDERS_PER_RING)
    drawn = {name: values[rng.permutation(size)] for name, values in customers.orders(size).items()}
    ring = rng.integers(count, size=size, dtype=np.int32)
    burst = 3 * ring + rng.integers(3, size=size)
    starts = rng.uniform(0, customers.span, (count, 1)) + rng.exponential(35 * DAY, (count, 3)).cumsum(axis=1)

    def one_of(owner: np.ndarray, owners: int, each: int) -> np.ndarray:
        return customers.fresh(owners * each)[owner * each + rng.integers(each, size=size)]

    return {
        "ring": ring,
        "ts": starts.ravel()[burst] + rng.exponential(2 * DAY, size),
        "card": customers.mixed(drawn["card"], 0.6),
        "email": customers.mixed(one_of(burst, 3 * count, 4), 0.5),
        "device": customers.mixed(customers.mixed(one_of(burst, 3 * count, 2), 0.3, one_of(ring, count, 2)), 0.3),
        "ip": customers.mixed(one_of(burst, 3 * count, 3), 0.4, drawn["ip"]),
        "address": customers.mixed(one_of(ring, count, 4), 0.35),
        "amount": rng.normal(4.3, 0.8, size),
    }


def _stolen_accounts(customers: _Customers, size: int) -> Drawn:
    """A customer's own card and email, for a few large orders from a new device to a new address."""
    rng, count = customers.rng, max(1, size // ORDERS_PER_THEFT)
    theft, victims = rng.integers(count, size=size), customers.orders(count)
    drawn = {name: values[theft] for name, values in victims.items()}
    drawn |= {name: customers.mixed(customers.fresh(count)[theft], 0.2, drawn[name]) for name in SHARED[2:]}
    drawn["ts"] += rng.exponential(DAY / 4, size)
    drawn["amount"] += rng.normal(0.9, 0.4, size)
    return drawn


def _key_column(rng: np.random.Generator, name: str, values: np.ndarray, hub: float, text_ids: bool) -> pl.Series:
    # Renumbered at random, so that an id does not show how it was drawn.
    used = np.zeros(values.max() + 1, bool)
    used[values] = True
    numbers = np.zeros(len(used), np.int32)
    numbers[used] = rng.permutation(int(used.sum())) + 2
    values, chance = numbers[values], rng.random(len(values), np.float32)
    placeholder, share = PLACEHOLDERS.get(name, (None, 0.04 * (name == "address")))
    values[chance < share], values[chance >= 1 - hub] = 0, 1
    column = _named(name[0], values, text_ids)
    return column.scatter(np.flatnonzero(values == 0), placeholder) if placeholder is None or text_ids else column


def _named(prefix: str, numbers: np.ndarray, text_ids: bool) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String) if text_ids else pl.Series(numbers)


def _moments(seconds: pl.Series) -> pl.Series:
    return ((seconds + START.astype(int)) * 1000).cast(pl.Datetime("ms"))
