"""The experiments of Angin and Neville (2008)."""

from typing import Any

import polars as pl

import kinwise as kw
from kinwise.diagnostics.autocorrelation import autocorrelation, local_autocorrelation
from kinwise.diagnostics.snowballs import snowballs
from kinwise.diagnostics.stationarity import stationarity
from papers.data import Data
from papers.effort import Effort

RULES = ("shrinkage-two-branch", "shrinkage-dirichlet", "shrinkage-chernoff")
BASELINES, RIVALS = ("local", "global"), ("rdn", "grf")
VARIANCES = ("none", "medium", "high")
SNOWBALL_SIZES = {"cora": (25, 50, 100, 200), "films": (30, 60, 120, 240)}
HELD_OUT = 0.2


def figure1(data: Data, effort: Effort) -> pl.DataFrame:
    """The autocorrelation inside each snowball, beside that of the whole network."""
    tables = []
    for name, network in {"cora": data.linked("cora_ml"), "films": data.films("actor", 1980, 2006)}.items():
        whole = {"overall": autocorrelation(network), "stationarity_p": stationarity(network).p_value}
        for size in SNOWBALL_SIZES[name]:
            parts = local_autocorrelation(network, snowballs(network, size))
            tables.append(parts.with_columns(data=pl.lit(name), size=size, **whole))
    return pl.concat(tables)


def figure2(data: Data, effort: Effort) -> pl.DataFrame:
    """Each year from all those before it: 1994 to 1998 for papers, and 1982 to 1988 for films."""
    tasks: dict[str, tuple[kw.Network, dict[str, Any]]] = {
        "cora": (data.linked("cora_ml"), {"known": 1 - HELD_OUT, "repeats": max(effort.trials, 2)}),
        "pubmed": (data.pubmed(), {"by_time": True, "periods": min(5, effort.years)}),
        "films": (data.films("actor", 1980, 1988), {"by_time": True, "periods": effort.years}),
    }
    models = [*BASELINES, *RULES, *RIVALS, *effort.ours]
    return pl.concat(scores(network, models, name, **splits) for name, (network, splits) in tasks.items())


def figure3(variance: str, data: Data, effort: Effort) -> pl.DataFrame:
    """The paper gives no group size or link density, so both are the generator's defaults."""
    models, shares = [*BASELINES, *RULES, *effort.ours], [share * (1 - HELD_OUT) for share in (*effort.shares, 1)]
    tables = []
    for seed in range(effort.networks):
        network = kw.generate(effort.nodes, variance=variance, shown=1, seed=seed).network()
        table = scores(network, models, variance, known=shares, held_out=HELD_OUT, repeats=effort.trials)
        tables.append(
            table.with_columns(split=pl.lit(f"network {seed}"), known=(pl.col("known") / (1 - HELD_OUT)).round(6))
        )
    return pl.concat(tables)


def scores(network: kw.Network, models: Any, name: str, **options: Any) -> pl.DataFrame:
    """The AUC of each model on each split."""
    table = kw.evaluate(network, models, metrics="auc", test="plain", **options).scores
    return table.select(pl.lit(name).alias("data"), "known", "split", "repeat", "model", "auc")
