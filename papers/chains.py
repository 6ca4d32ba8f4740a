"""The latent group paper's open question: is the dependency network held back by short chains or by sparse links?

The gap between its AUC and its ceiling's is closed in three steps, each of which takes one cause away.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

import kinwise as kw
from kinwise.evaluation.plan import Plan
from kinwise.evaluation.splits import Split, make_folds, splits_of
from kinwise.learning.metrics import auc
from papers.data import Data
from papers.effort import Effort
from papers.latent_groups import TASKS, commonest, task

KNOWN = 0.1
DEGREES = (2, 5, 10, 20)
STEPS = ("published", "long", "reached", "ceiling")


def on_real_networks(data: Data, effort: Effort) -> pl.DataFrame:
    rows: list[dict[str, Any]] = []
    for name in TASKS[:4]:
        network, splits = task(name, data, effort)
        rows += _measure(name, network, effort, across=True, **splits)
    return pl.DataFrame(rows)


def on_generated_networks(data: Data, effort: Effort) -> pl.DataFrame:
    """Here the links can be made denser, while the groups and labels stay the same."""
    rows: list[dict[str, Any]] = []
    for degree in DEGREES:
        for seed in range(effort.networks):
            train, test = (
                kw.generate(effort.nodes, effort.nodes * degree // 2, shown=1, seed=2 * seed + side).network()
                for side in (0, 1)
            )
            rows += _measure(f"generated, degree {degree}", test, effort, learn_from=train)
    return pl.DataFrame(rows)


def _measure(name: str, network: kw.Network, effort: Effort, **splits: Any) -> Iterator[dict[str, Any]]:
    plan = Plan(known=KNOWN, repeats=effort.trials, **splits)
    for part, build in make_folds(network, plan).by_name.items():
        for split in filter(None, splits_of(network, part, build(), plan)):
            yield {"data": name, "split": part, "repeat": split.repeat, **_steps(network, split, effort)}


def _steps(network: kw.Network, split: Split, effort: Effort) -> dict[str, float]:
    """`long` averages several long chains. `reached` also gives nodes with no path to a label the ceiling."""
    model, positive = kw.DependencyNetwork().fit(split.train), commonest(network)
    column = model.classes_.index_of(positive)
    published = model.predict(split.test)
    ceiling = model.ceiling(split.test, split.revealed(network)).probabilities[:, column]
    chains = (
        model.set_params(sweeps=effort.sweeps, seed=1 + chain).predict(split.test) for chain in range(effort.chains)
    )
    long = np.mean([chain.probabilities[:, column] for chain in chains], axis=0)
    answers = published.probabilities[:, column], long, np.where(published.has_evidence, long, ceiling), ceiling
    truth = network.labels.codes[split.origin[split.scored]] == network.classes.index(positive)
    figures = {step: auc(answer[split.scored], truth) for step, answer in zip(STEPS, answers, strict=True)}
    return {**figures, "unreached": float(1 - published.has_evidence[split.scored].mean())}
