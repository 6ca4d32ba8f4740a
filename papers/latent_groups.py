"""The experiments of Neville and Jensen (2005)."""

from typing import Any

import polars as pl

import kinwise as kw
from kinwise.models.latent_groups import group_table
from papers.data import Data
from papers.effort import Effort
from papers.shrinkage import scores

TASKS = ("films", "cora", "pubmed", "webkb", "films-snowball", "imdb-snowball")
LGMS = ("lgm-k", "lgm-2k")
STUDIOS_SHOWN = 5


def task(name: str, data: Data, effort: Effort) -> tuple[kw.Network, dict[str, Any]]:
    """A network, and how it is split."""
    by_year = {"by_time": True, "history": "last", "periods": min(5, effort.years)}
    match name:
        case "films":
            return data.films("studio", 1996, 2001), by_year
        case "cora":
            return data.cora_cocited(), {"by_column": "fifth"}
        case "pubmed":
            return data.pubmed_cocited(), by_year
        case "webkb":
            return data.webkb_cocited(), {"by_column": "department"}
    network = data.films("studio", 1996, 2001) if name == "films-snowball" else data.linked("imdb_netkit")
    return network, {"by_snowball": min(5, effort.years)}


def commonest(network: kw.Network) -> Any:
    return network.classes[network.labels.counts.argmax()]


def figure2(name: str, data: Data, effort: Effort) -> pl.DataFrame:
    """AUC of the commonest class, as more of the test network's labels are shown."""
    network, splits = task(name, data, effort)
    splits |= {"positive": commonest(network)}
    across = {
        "lgm-k": kw.LatentGroups(k="C", published=True),
        "lgm-2k": kw.LatentGroups(k="2C", published=True),
        **{model: model for model in ("rdn", "rdn-ceiling", "lgm", *effort.ours)},
    }
    # These two group the training and test networks together, and learn from the training labels alone.
    together = {"rbc": kw.RelationalBayes(groups="spectral"), "rpt": kw.ProbabilityTree(groups="spectral")}
    return pl.concat(
        [
            scores(
                network, across, name, across=True, known=[0, *effort.shares], repeats=effort.curve_trials, **splits
            ),
            scores(network, together, name, **splits),
        ]
    ).filter(pl.col("model") != "guess")


def table1(data: Data, effort: Effort) -> pl.DataFrame:
    """Four types of group among the films of 1996 to 2001, each with the studios that made most of its films."""
    found = group_table(data.films("studio", 1996, 2001), "spectral", k=4)
    films = found.to_polars().join(data.credits("studio"), on="id")
    largest = films.group_by("type", "entity").len().sort("len", "entity", descending=[True, False])
    studios = largest.group_by("type").agg(studios=pl.col("entity").head(STUDIOS_SHOWN).str.join(", "))
    types = found.types.join(studios, on="type").sort("p_high_gross", descending=True)
    return types.select("groups", "nodes", "p_high_gross", "studios")
