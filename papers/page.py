"""The results as Markdown, with every verdict worked out from the stored figures."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from papers import figures, latent_group_claims, shrinkage_claims
from papers.chains import KNOWN, STEPS
from papers.claims import LEVEL, Claim, Scores
from papers.latent_group_claims import FEW, SOME


def results(stored: Callable[[str], pl.DataFrame], folder: Path) -> str:
    """The text, for a page in `folder`. Its figures are drawn into that folder's `figures`."""

    def picture(figure: Figure, name: str, caption: str) -> str:
        figures.save(figure, folder / "figures" / f"{name}.png")
        return f"![{caption}](figures/{name}.png)"

    snowballs, types = stored("shrinkage-figure1"), stored("groups-table1")
    real, generated, curves = (
        Scores(stored(name)) for name in ("shrinkage-figure2", "shrinkage-figure3", "groups-figure2")
    )
    sections = [
        "### The shrinkage paper",
        _claims(
            shrinkage_claims.of_figure1(snowballs),
            shrinkage_claims.of_figure2(real),
            shrinkage_claims.of_figure3(generated),
        ),
        "#### Figure 1: autocorrelation inside snowballs",
        picture(
            figures.snowball_figure(snowballs), "shrinkage-figure1", "Autocorrelation inside snowballs of four sizes"
        ),
        "#### Figure 2: AUC on real networks",
        picture(figures.bar_figure(real), "shrinkage-figure2", "AUC of each model on three networks"),
        _means(real),
        "#### Figure 3: generated networks",
        picture(
            figures.reduction_figure(generated), "shrinkage-figure3", "Reduction in error against the global model"
        ),
        "### The latent group paper",
        _claims(latent_group_claims.of_figure2(curves), latent_group_claims.of_table1(types)),
        "#### Figure 2: AUC as more of the test network is labelled",
        picture(figures.curve_figure(curves), "groups-figure2", "AUC of each model on six tasks"),
        f"With {FEW:.0%} / {SOME:.0%} of the labels shown:",
        _means(Scores(curves.table.filter(~pl.col("model").is_in(figures.FLAT))), (FEW, SOME)),
        "#### Table 1: types of studio",
        _table(["Groups", "Films", "Share above the median gross", "Largest studios"], types.rows()),
        "#### Short chains or sparse links?",
        *_chains(stored("chains")),
        "### Learning on one network, predicting another",
        "A fifth of the new network's labels are shown. Bold figures beat guessing under the corrected test.",
        _across(stored("across")),
    ]
    return "\n\n".join(sections) + "\n"


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def cell(value: Any) -> str:
        return f"{round(value, 3) + 0:.3f}" if isinstance(value, float) else str(value).replace("|", "\\|")

    return "\n".join(f"| {' | '.join(map(cell, row))} |" for row in (headings, ["---"] * len(headings), *rows))


def _claims(*lists: Iterable[Claim]) -> str:
    rows = [(claim.published, claim.found, claim.verdict) for claims in lists for claim in claims]
    counts = Counter(verdict for *_, verdict in rows)
    tally = f"{counts['held']} held, {counts['held in part']} held in part and {counts['did not hold']} did not hold"
    return f"Of {len(rows)} claims, {tally}.\n\n" + _table(["Published claim", "Here", "Verdict"], rows)


def _means(scores: Scores, shares: Sequence[float | None] = (None,)) -> str:
    sets, models = (scores.table[name].unique(maintain_order=True).to_list() for name in ("data", "model"))
    rows = [
        [f"`{model}`", *(" / ".join(f"{scores.mean(data, model, known):.3f}" for known in shares) for data in sets)]
        for model in models
    ]
    return _table(["Model", *sets], rows)


def _chains(table: pl.DataFrame) -> list[str]:
    published, long, reached, ceiling = map(pl.col, STEPS)
    means = table.fill_nan(None).group_by("data", maintain_order=True).agg(pl.col(*STEPS, "unreached").mean())
    gaps = means.select(
        "data",
        published,
        ceiling,
        chains=long - published,
        cut_off=reached - long,
        far=ceiling - reached,
        unreached=pl.format("{}%", (100 * pl.col("unreached")).round().cast(pl.Int64)),
    )
    real = gaps.filter(~pl.col("data").str.starts_with("generated")).select("chains", "cut_off", "far").sum().row(0)
    chains, cut_off, far = (round(100 * part / sum(real)) for part in real)
    short = f"{chains}%" if chains > 0 else f"none ({chains}%)"
    return [
        f"With {KNOWN:.0%} of the labels shown, over the real networks together, short chains account for {short} of "
        f"the gap between RDN and its ceiling. Nodes with no path to a label account for {cut_off}%, and nodes that "
        f"labels reach only through unknown neighbours for {far}%. "
        "The last two are the cost of sparse links and labels. "
        "The middle columns give the AUC gained by removing each cause in turn.",
        _table(
            ["Network", "RDN", "Ceiling", "Short chains", "No path", "Unknown neighbours", "Nodes with no path"],
            gaps.rows(),
        ),
    ]


def _across(table: pl.DataFrame) -> str:
    def cell(row: dict[str, Any]) -> str:
        wins = row["p_value"] is not None and row["p_value"] < LEVEL and row["difference"] > 0
        return f"{'**' * wins}{row['mean']:.3f}{'**' * wins}"

    tasks = table.group_by("data", "metric", maintain_order=True)
    models = [f"`{model}`" for model in table["model"].unique(maintain_order=True)]
    return _table(["Task", "Metric", *models], [[*key, *map(cell, rows.to_dicts())] for key, rows in tasks])
