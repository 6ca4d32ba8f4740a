"""The papers' figures, redrawn."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from kinwise.evaluation.statistics import estimate
from kinwise.tables import atomic_path
from papers.claims import Scores
from papers.latent_groups import TASKS
from papers.shrinkage import BASELINES, VARIANCES

FLAT = ("rbc", "rpt")


def snowball_figure(table: pl.DataFrame) -> Figure:
    figure, panels = _panels(
        table["data"].unique(maintain_order=True).to_list(), "autocorrelation", "share at or below"
    )
    for data, panel in panels.items():
        rows = table.filter(data=data).drop_nulls("autocorrelation")
        for (size,), parts in rows.group_by("size", maintain_order=True):
            panel.ecdf(parts["autocorrelation"], label=f"snowballs of {size}")
        panel.axvline(table.filter(data=data)["overall"][0], color="grey", label="whole network")
        panel.legend(frameon=False)
    return figure


def bar_figure(scores: Scores) -> Figure:
    figure, panels = _panels(
        scores.table["data"].unique(maintain_order=True).to_list(), "AUC, with its standard error", ""
    )
    models = [model for model in _models(scores) if model != "guess"][::-1]
    for data, panel in panels.items():
        found = [estimate(scores.by_split(data, model)) for model in models]
        panel.errorbar([each.mean for each in found], models, xerr=[each.error for each in found], fmt="o")
        panel.grid(axis="y", color="0.92")
        panel.label_outer()
    return figure


def reduction_figure(scores: Scores) -> Figure:
    figure, panels = _panels(VARIANCES, "share of the training set labelled", "less error than global (%)")
    for level, panel in panels.items():
        panel.set_title(f"variance: {level}")
        panel.axhline(0, color="grey", linewidth=0.8)
        for model in (model for model in _models(scores) if model not in (*BASELINES, "guess")):
            cuts = [100 * scores.reduction(level, model, "global", known) for known in scores.shares]
            panel.plot(scores.shares, cuts, marker=".", label=model)
    return _with_legend(figure)


def curve_figure(scores: Scores) -> Figure:
    figure, panels = _panels(TASKS, "share of the test network labelled", "AUC")
    for data, panel in panels.items():
        for model in _models(scores):
            means = [scores.mean(data, model, None if model in FLAT else known) for known in scores.shares]
            style = ":" if model in FLAT else "--" if model == "rdn-ceiling" else ".-"
            panel.plot(scores.shares, means, style, label=model)
    return _with_legend(figure)


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with atomic_path(path) as draft:
        figure.savefig(draft, dpi=90)


def _models(scores: Scores) -> list[str]:
    return scores.table["model"].unique(maintain_order=True).to_list()


def _panels(titles: Sequence[str], x: str, y: str) -> tuple[Figure, dict[str, Any]]:
    rows = -(-len(titles) // 3)
    figure = Figure((10, 0.6 + 2.7 * rows), layout="constrained")
    panels = dict(zip(titles, np.ravel(figure.subplots(rows, len(titles) // rows, sharey=True)), strict=True))
    for title, panel in panels.items():
        panel.set_title(title)
        panel.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(x, fontsize="medium")
    figure.supylabel(y, fontsize="medium")
    return figure, panels


def _with_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
