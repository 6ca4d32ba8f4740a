"""Learn on one network and predict another, with a fifth of its labels shown."""

from itertools import permutations
from typing import Any

import polars as pl

import kinwise as kw
from papers.data import Data
from papers.effort import Effort

LANGUAGES = ("de", "es", "fr")


def twitch(data: Data, effort: Effort) -> pl.DataFrame:
    networks = {language: data.linked(f"twitch_{language}") for language in LANGUAGES}
    return pl.concat(
        _compare(f"twitch, {source} to {target}", networks[target], effort, "auc", learn_from=networks[source])
        for source, target in permutations(LANGUAGES, 2)
    )


def webkb(data: Data, effort: Effort) -> pl.DataFrame:
    """Three departments against the fourth."""
    return pl.concat(
        _compare(f"webkb, {name}", network, effort, metric, by_column="department", across=True)
        for name, network in {"hyperlinks": data.linked("webkb"), "co-citation": data.webkb_cocited()}.items()
        for metric in ("auc", "accuracy")
    )


def _compare(name: str, network: kw.Network, effort: Effort, metric: str, **splits: Any) -> pl.DataFrame:
    models = ["lgm", "rdn", *effort.ours]
    table = kw.evaluate(network, models, known=0.2, repeats=effort.trials, metrics=metric, **splits).to_polars()
    return table.filter(metric=metric).select(
        pl.lit(name).alias("data"), "metric", "model", "mean", "low", "high", "p_value", "difference"
    )
