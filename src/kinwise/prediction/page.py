"""The page for `classify`."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from kinwise.diagnostics.group_map import group_map
from kinwise.explanation import queue_page
from kinwise.explanation.target import Target, amount_text
from kinwise.explanation.wording import leading_reasons
from kinwise.groups import find_groups
from kinwise.prediction.table_map import table_map
from kinwise.report import drawing
from kinwise.report.classes import MOST_CLASSES
from kinwise.report.page import Chart, Page, Section, Table, Tile, first_of, listing, number, short
from kinwise.scores import RankScores, Scores

MOST_EVIDENCE, SUREST, TOP_RANKS, LARGEST_SET = 10, 4, 100, 6


def page(prediction: Scores) -> Page:
    network, rows, trust = prediction.network, prediction.rows, prediction.trust
    unreached = int((~prediction.has_evidence[rows]).sum())
    tiles = [Tile(f"{len(rows):,}", "Nodes predicted", f"from {len(network.labels.known):,} labels")]
    if trust and trust.expected == trust.expected:
        interval = f"{number(trust.low, '.2f')} to {number(trust.high, '.2f')}"
        tiles.append(Tile(f"{trust.expected:.2f}", f"Expected {trust.metric}", interval))
        tiles.append(Tile(number(trust.guess, ".2f"), "By guessing", trust.metric))
    if prediction.precision is not None:
        tiles.append(
            Tile(f"{prediction.accepted.sum():,}", "Accepted", f"at {100 * prediction.precision:g}% precision")
        )
    tiles.append(Tile(f"{unreached:,}", "Without evidence", "no label can be reached"))
    lead = [line.strip() for line in prediction.summary().splitlines()]
    if not trust:
        lead.append("This model does not score itself. Run kinwise evaluate to learn how far to trust it.")
    sections = [_trust(trust)] if trust else []
    if len(rows):
        sections.append({"class": _classes, "number": _numbers, "set": _sets}[network.labels.type](prediction))
    if network.database is not None and (prediction.on_tables or len(network.database.tables) > 1):
        sections.append(_tables(prediction))
    elif network.labels.type == "class":
        sections.append(_where(prediction))
    return Page("Prediction", _answer(len(rows), trust), lead, tiles, sections, network)


def ranking_page(ranking: RankScores) -> Page:
    """With only positives known, the page shows the top of the ranking, as a queue does."""
    target = Target.of(ranking, None)
    nodes = target.best_first(np.sort(ranking.rows))[:TOP_RANKS]
    answer = f"{len(ranking.rows):,} nodes ranked for {short(target.word)}"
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
        return (
            f"{done}, {'but no score can be stated' if trust.withheld else 'from too few known ones to tell how well'}"
        )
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


def _histogram(title: str, values: np.ndarray, label: str, of_shares: bool = False) -> Chart:
    def draw(axes: Axes) -> None:
        ends = (0, 1) if of_shares else tuple(np.quantile(values, [0.005, 0.995]))  # outliers join the outer bars
        counts, edges = np.histogram(np.clip(values, *ends), 20, ends)
        axes.bar(edges[:-1], counts, 0.9 * np.diff(edges), align="edge", color=drawing.BLUE)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(PercentFormatter(1) if of_shares else lambda x, _: amount_text(x))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.set(xlabel=label, ylabel="nodes")
        axes.grid(axis="y")

    return drawing.chart(title, draw, height=2.2)


def _classes(prediction: Scores) -> Section:
    chances = prediction.probabilities[prediction.rows]
    chart = _histogram("How sure the model is", chances.max(axis=1), "probability of the predicted class", True)
    table = _by_class(prediction, chances.argmax(axis=1)[:, None] == np.arange(chances.shape[1]), "Class", "classes")
    return Section("What was predicted?", "Each unlabelled node counts for its likeliest class.", [chart], [table])


def _sets(prediction: Scores) -> Section:
    is_chosen = prediction.probabilities[prediction.rows] > (threshold := prediction.model.target_.threshold)
    sizes = np.bincount(np.minimum(is_chosen.sum(axis=1), LARGEST_SET)) / len(is_chosen)
    shares = {f"{size}{' or more' * (size == LARGEST_SET)}": share for size, share in enumerate(sizes)}
    text = f"A node gets each label whose probability is above {threshold:.0%}, the threshold that gives the best F1."
    tables = [_by_class(prediction, is_chosen, "Label", "labels")]
    return Section("What was predicted?", text, [drawing.share_bars("Labels for each node", shares)], tables)


def _numbers(prediction: Scores) -> Section:
    rows, name = prediction.rows, short(Target(prediction, 0).name)
    value, low, high = prediction.probabilities[rows].T
    charts = [
        _histogram("The predicted values", value, name),
        _histogram("How wide the intervals are", high - low, name),
    ]
    order = np.argsort(-value, kind="stable")
    ends = rows[order if len(order) <= 2 * SUREST else np.r_[order[:SUREST], order[-SUREST:]]]
    cells = [
        [short(prediction.network.ids[int(node)]), *map(amount_text, prediction.probabilities[node])] for node in ends
    ]
    table = Table(["Id", "Predicted", "Low", "High"], cells, "The highest and the lowest.")
    return Section("What was predicted?", "Nine intervals in ten should hold the true value.", charts, [table])


def _by_class(prediction: Scores, is_chosen: np.ndarray, heading: str, plural: str) -> Table:
    """`is_chosen` has a row for each scored node, and a column for each class."""
    cells = []
    for code in np.argsort(-is_chosen.sum(axis=0), kind="stable")[:MOST_CLASSES].tolist():
        own = prediction.rows[is_chosen[:, code]]
        chances = prediction.probabilities[own, code]
        cells.append(
            [
                short(prediction.classes[code]),
                f"{(prediction.outcomes(code) == 1).sum():,}",
                f"{len(own):,}",
                number(chances.mean() if len(own) else None, ".0%"),
                listing(prediction.network.ids.gather(own[np.argsort(-chances, kind="stable")[:SUREST]]).to_list()),
            ]
        )
    header = [heading, "Known", "Predicted", "Mean probability", "Surest"]
    return Table(header, cells, first_of(len(cells), len(prediction.classes), plural), (0, 4))


def _tables(prediction: Scores) -> Section:
    database, paths = prediction.network.database, getattr(prediction.scorings[0], "paths", ())
    assert database is not None
    charts = [table_map(database, paths)]
    if used := sorted(((name, share) for _, name, share in paths if share > 0), key=lambda path: -path[1]):
        shown = dict(used[:MOST_EVIDENCE])
        caption = first_of(len(shown), len(used), "paths")
        charts.append(drawing.share_bars("The weight that each path earned", shown, caption, wide=True))
    return Section("Where does the evidence come from?", "", charts)


def _where(prediction: Scores) -> Section:
    network, chosen = prediction.network, prediction.probabilities.argmax(axis=1)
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
