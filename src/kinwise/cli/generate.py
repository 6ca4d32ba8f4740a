"""`kinwise generate`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from kinwise.cli.output import JsonFlag, emit, say
from kinwise.errors import InputError

TABLES = ("nodes", "links", "memberships")
OF_ORDERS = ("orders", "days", "fraud", "hub")


def generate(
    folder: Path,
    /,
    *,
    nodes: int = 1000,
    links: int | None = None,
    classes: int = 2,
    variance: Literal["none", "medium", "high"] = "medium",
    group_size: float = 30,
    inside: float = 0.8,
    affinity: float = 0.0,
    tail: float | None = None,
    shown: float = 0.2,
    memberships: int = 0,
    attributes: int = 0,
    orders: int | None = None,
    days: float = 365,
    fraud: float = 0.03,
    hub: float = 0.0,
    text_ids: Annotated[bool | None, Parameter(negative="--integer-ids")] = None,
    seed: int = 0,
    format: Literal["csv", "parquet"] = "csv",
    json: JsonFlag = False,
) -> None:
    """Draw a network from the latent group model or, with --orders, a shop's dated orders.

    Args:
        folder: Receives the nodes and links tables and, apart from them, the truth.
        nodes: Number of nodes.
        links: Number of distinct links; by default five per node, if they fit.
        classes: Number of classes.
        variance: How much the group types differ in purity.
        group_size: Mean number of nodes in a group.
        inside: Share of the links that stay inside a group.
        affinity: Share of the other links that stay among groups of one type.
        tail: Exponent of a power law for degrees, such as 2.5. Degrees are even by default.
        shown: Share of the labels that are shown.
        memberships: Number of memberships of shared entities.
        attributes: Number of noisy numeric attributes.
        orders: Draw this many dated orders, with fraud rings and late chargebacks, and a schema.toml for them.
        days: Length of the orders' period.
        fraud: Share of the orders that are fraud.
        hub: Share of the orders that come from one and the same ip.
        text_ids: Write ids as text, such as n0. By default, only those of orders are.
        seed: The same seed gives the same network.
        format: The format of the tables.
    """
    settings = {name: value for name, value in locals().items() if name not in ("folder", "format", "json")}
    from kinwise import synthetic
    from kinwise.tables.options import flag

    of_orders = orders is not None
    for name in [name for name in settings if (name in OF_ORDERS) != of_orders and name not in ("text_ids", "seed")]:
        if settings.pop(name) != (generate.__kwdefaults__ or {})[name]:
            raise InputError(f"{flag(name)} {'does not go with' if of_orders else 'needs'} --orders.")
    # Generated tables always have the truth beside them. Any others are somebody's data.
    if not any(folder.glob("truth.*")):
        names = [f"orders.{format}", "schema.toml"] if of_orders else [f"{name}.{format}" for name in TABLES]
        for table in (table for name in names for table in folder.glob(name)):
            raise InputError(f"{table} exists, and was not generated. Name another folder.")
    settings["text_ids"] = of_orders if text_ids is None else text_ids
    generated = synthetic.generate_orders(**settings) if of_orders else synthetic.generate(**settings)
    generated.write(folder, format)
    sizes = {name: len(table) for name, table in vars(generated).items() if table is not None}
    say(f"Wrote {', '.join(f'{name}.{format} ({rows:,} rows)' for name, rows in sizes.items())} in {folder}.")
    for table in (table for name in TABLES if name not in sizes for table in folder.glob(f"{name}.*")):
        say(f"Warning: {table} was there before, and is no part of this network.")
    emit(None, None, sizes if json else None)
