"""The page for `classify`."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinwise.diagnostics.group_map import group_map
from kinwise.explanation import queue_page
from kinwise.explanation.target import Target
from kinwise.explanation.wording import leading_reasons
from kinwise.groups import find_groups
from kinwise.report import drawing
from kinwise.report.classes import MOST_CLASSES
from kinwise.report.page import Chart, Page, Section, Table, Tile, first_of, listing, number, short
from kinwise.scores import RankScores, Scores

MOST_EVIDENCE, SUREST, TOP_RANKS = 10, 4, 100


def page(prediction: Scores) -> Page:
    network, rows, trust = prediction.network, prediction.rows, getattr(prediction.model, "trust_", None)
    chosen, confidence = prediction.probabilities.argmax(axis=1), prediction.probabilities.max(axis=1)
    unreached = int((~prediction.has_evidence[rows]).sum())
    tiles = [Tile(f"{len(rows):,}", "Nodes predicted", f"from {len(network.labels.known):,} labels")]
    if trust and trust.expected == trust.expected:
        tiles += [
            Tile(
                f"{trust.expected:.2f}",
                f"Expected {trust.metric}",
                f"{number(trust.low, '.2f')} to {number(trust.high, '.2f')}",
            ),
            Tile(number(trust.guess, ".2f"), "By guessing", trust.metric),
        ]
    tiles.append(Tile(f"{unreached:,}", "Without evidence", "no label can be reached"))
    lead = [line.strip() for line in prediction.summary().splitlines()]
    if not trust:
        lead.append("This model does not score itself. Run kinwise evaluate to learn how far to trust it.")
    sections = [_trust(trust)] if trust else []
    if len(rows):
        text = "Each unlabelled node counts for its likeliest class."
        sections.append(
            Section(
                "What was predicted?",
                text,
                [_confidence(confidence[rows])],
                [_by_class(prediction, chosen, confidence)],
            )
        )
    sections.append(_where(prediction, chosen))
    return Page("Prediction", _answer(len(rows), trust), lead, tiles, sections, network)


def ranking_page(ranking: RankScores) -> Page:
    """With only positives known, the page shows the top of the ranking, as a queue does."""
    target = Target.of(ranking, None)
    nodes = target.best_first(np.sort(ranking.rows))[:TOP_RANKS]
    answer = f"{len(ranking.rows):,} nodes ranked for {short(target.name)}"
    lead = [line.strip() for line in ranking.summary().splitlines()]
    sections = queue_page.node_sections(target, nodes, leading_reasons(target, nodes))
    return Page("Ranking", answer, lead, queue_page.tiles(target, len(nodes)), sections, ranking.network)


def _answer(predicted: int, trust: Any) -> str:
    if not predicted:
        return "Every node already has a label"
    done = f"{predicted:,} {'label' if predicted == 1 else 'labels'} predicted"
    if not trust:
        return done
    if trust.expected != trust.expected:
        return f"{done}, from too few known ones to tell how well"
    if not trust.better_than_guessing:
        return f"{done}, but not clearly better than by guessing"
    return f"{done}, with an expected {trust.metric} of {trust.expected:.2f}"


def _trust(trust: Any) -> Section:
    charts = []
    if len(trust.confidence):
        charts.append(drawing.reliability({"": (trust.confidence, trust.hit_rate)}, {"": drawing.BLUE}))
    if used := sorted((pair for pair in trust.evidence.items() if pair[1] > 0), key=lambda pair: -pair[1]):
        shown = dict(used[:MOST_EVIDENCE])
        caption = f"Each kind's share of the weight.{first_of(len(shown), len(used), 'kinds')}"
        charts.append(drawing.share_bars("What it goes by", shown, caption))
    text = f"Measured on {trust.labels:,} known labels, each hidden while it was scored."
    return Section("How far can it be trusted?", text, charts)


def _confidence(confidence: np.ndarray) -> Chart:
    def draw(axes: Axes) -> None:
        counts, edges = np.histogram(np.clip(confidence, 0, 1), 20, (0, 1))
        axes.bar(edges[:-1] + 0.025, counts, 0.045, color=drawing.BLUE)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set(xlim=(0, 1), xlabel="probability of the predicted class", ylabel="nodes")
        axes.grid(axis="y")

    return drawing.chart("How sure the model is", draw, height=2.2)


def _by_class(prediction: Scores, chosen: np.ndarray, confidence: np.ndarray) -> Table:
    network, rows, classes = prediction.network, prediction.rows, prediction.classes.to_list()
    known = network.figures()["labels_per_class"]
    counts = np.bincount(chosen[rows], minlength=len(classes))
    cells = []
    for code in np.argsort(-counts, kind="stable")[:MOST_CLASSES]:
        own = rows[chosen[rows] == code]
        surest = own[np.argsort(-confidence[own], kind="stable")[:SUREST]]
        cells.append(
            [
                short(classes[code]),
                f"{known.get(str(classes[code]), 0):,}",
                f"{len(own):,}",
                number(confidence[own].mean() if len(own) else None, ".0%"),
                listing(network.ids.gather(surest).to_list()),
            ]
        )
    header = ["Class", "Known", "Predicted", "Mean probability", "Surest"]
    return Table(header, cells, first_of(len(cells), len(classes), "classes"), (0, 4))


def _where(prediction: Scores, chosen: np.ndarray) -> Section:
    network = prediction.network
    # A model from another network may know other classes than this one does.
    names = list(dict.fromkeys(map(str, [*network.classes, *prediction.classes])))
    predicted = np.array([names.index(str(name)) for name in prediction.classes])[chosen]
    codes = np.where(network.labels.codes >= 0, network.labels.codes, predicted)
    group = find_groups(network).chosen
    counts = pl.DataFrame({"group": group, "code": codes}).group_by("group", "code").len().sort("group", "len", "code")
    leaders = counts.group_by("group", maintain_order=True).agg(
        pl.col("code").last(), share=pl.col("len").last() / pl.col("len").sum()
    )
    leaders = leaders.with_columns(pl.Series("class", names).gather(leaders["code"]))
    charts = [group_map(network, group, leaders, "its commonest class, known or predicted")]
    return Section(
        "Where are the classes?", "Groups are found from the links alone.", charts if network.relations else []
    )
