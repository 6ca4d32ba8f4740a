"""Forward-chaining cross-validation. Each fold is the network as it stood, without later nodes, links or labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kinwise.errors import InputError
from kinwise.evaluation.plan import Fold, Folds, Plan, only_positives
from kinwise.graph.label_delay import DAY
from kinwise.network import Network
from kinwise.network.dating import dated_by_column, dated_by_first_link
from kinwise.tables.roles import folded

DEFAULT_PERIODS = 10
ENOUGH_PERIODS = 6  # five splits, the customary number in cross-validation
FIRST_MONDAY = 4 * DAY
CALENDAR_UNITS = {"year": "Y", "month": "M", "day": "D"}


@dataclass(frozen=True, eq=False)
class Timeline:
    """`by_label` puts a node in the period when its label became known, and otherwise in that when it appeared."""

    network: Network
    by_label: bool
    subject: str

    def times(self, network: Network) -> np.ndarray:
        times = self.network.nodes.label_times if self.by_label else self.network.nodes.times
        assert times is not None
        return np.nan_to_num(times[positions_in(self.network, network)], nan=-np.inf, posinf=np.inf, neginf=-np.inf)


def positions_in(whole: Network, part: Network) -> np.ndarray:
    """Where each node of `part` stands in the network that it was cut from."""
    return np.arange(len(whole)) if len(part) == len(whole) else whole.locate(part.ids)


class Period(NamedTuple):
    name: str
    start: float
    end: float
    previous: float  # the start of the period before


def folds_by_time(network: Network, plan: Plan) -> Folds:
    timeline = _timeline(network, plan.by_time)
    if timeline.by_label and plan.shares[-1] > 0:
        raise InputError("In a split by label_time, no label of the scored period is known yet: pass --known 0.")
    periods, design = _periods(timeline, plan)
    by_name = {period.name: partial(_fold, timeline, period, plan.history) for period in periods}
    question = (
        "Each node was scored just before the period in which its label became known."
        if timeline.by_label
        else "Each node was scored at the end of its period, with the ties and earlier labels known by then, as in a "
        "review of that period. To score each on its own arrival, add --score-at arrival."
    )
    return Folds(design, dict(by_name), (question, *_cautions(timeline)))


def periods_at_arrival(network: Network, plan: Plan) -> tuple[list[Period], str]:
    """The periods of a backtest, and its design in words."""
    timeline = _timeline(network, plan.by_time)
    if timeline.by_label or timeline.network is not network:
        raise InputError("At arrival, periods go by the rows' own times. Leave --by-time out, or add --score-at now.")
    return _periods(timeline, plan)


def _periods(timeline: Timeline, plan: Plan) -> tuple[list[Period], str]:
    network = timeline.network
    times = timeline.times(network)[network.labels.known if timeline.by_label else network.settled]
    has_undated, times = bool((times == -np.inf).any()), np.unique(times[np.isfinite(times)])
    # A period can be scored once some earlier label has settled.
    delay = 0 if timeline.by_label or has_undated else network.nodes.label_delay or 0
    unit = plan.period or _fitting_period(times[times >= times[:1] + delay])
    starts = np.unique(_start(times, unit))
    periods = [
        Period(_name(start, unit), float(start), _following(start, unit), previous)
        for previous, start in zip([-np.inf, *starts], starts, strict=False)
        if has_undated or start > times[0] + delay
    ][-(plan.periods or DEFAULT_PERIODS) :]
    if not periods:
        found = f"these all fall in one {unit}. Choose a shorter --period"
        found = "the settled ones span too little beyond the label delay. Give older rows" if delay else found
        found = {0: "none has a date", 1: "these all have one date"}.get(len(times), found)
        raise InputError(f"A split by time needs labelled nodes in at least two periods; {found}.")
    noun = unit.replace("each", "time step")
    history = f"all earlier {noun}s" if plan.history == "all" else f"the {noun} before"
    span = f"from {periods[0].name} to {periods[-1].name}"
    return periods, f"{timeline.subject} in each {noun} {span} scored in turn, learning from {history}"


def _cautions(timeline: Timeline) -> Iterator[str]:
    """Where the dates cannot keep the future out."""
    network, nodes = timeline.network, timeline.network.nodes
    if network.database is None and (undated := [layer.name for layer in network.links.layers if not layer.dated]):
        yield f"Undated ties ({', '.join(undated)}) count as soon as their nodes exist, even if they were made later."
    unlabelled = nodes.listed & (nodes.codes < 0)
    if not timeline.by_label and unlabelled.any() and np.isinf(timeline.times(network)[unlabelled]).all():
        yield "Only labelled nodes have a date. If it is when the label became known, name it with --label-time too."


def names_role(column: object, role: str, read_as: object) -> bool:
    """Whether `column` means this role or the heading that it was read from, in any spelling that readers accept."""
    return folded(str(column)) in (folded(role), folded(str(read_as or role)))


def _timeline(network: Network, by_time: bool | str) -> Timeline:
    nodes = network.nodes
    if names_role(by_time, "label_time", nodes.columns.label_time):
        if nodes.label_times is None:
            raise InputError("The nodes table has no label_time column. Add one, or name it with --label-time.")
    elif by_time is not True and not names_role(by_time, "time", nodes.columns.time):
        return Timeline(dated_by_column(network, str(by_time)), False, "Nodes that appeared")
    elif _any_dated(nodes.times):
        return Timeline(network, False, "Nodes that appeared")
    elif not _any_dated(nodes.label_times):
        if not any(layer.dated for layer in network.links.layers):
            raise InputError("Nothing in this network has a date: add --by-time with the name of a column of dates.")
        return Timeline(dated_by_first_link(network), False, "Nodes first linked")
    return Timeline(network, True, "Labels that became known")


def _any_dated(times: np.ndarray | None) -> bool:
    return times is not None and bool(np.isfinite(times).any())


def _fold(timeline: Timeline, period: Period, history: str) -> Fold:
    """New nodes are scored at the end of their period. Labels are foretold from just before it, as a link made
    within the period may be a consequence of the label."""
    start, end, since = period.start, period.end, period.previous if history == "last" else -np.inf
    network = timeline.network.until(float(np.nextafter(start if timeline.by_label else end, -np.inf)))
    times = timeline.times(network)
    part = (start <= times) & (times < end)
    if timeline.by_label and only_positives(timeline.network):
        # With only positives known, the period's are ranked among the nodes that never get a label.
        part |= timeline.network.labels.codes[positions_in(timeline.network, network)] < 0
    return Fold(network, part, (since <= times) & (times < start) & ~part, timeline.by_label)


def _fitting_period(times: np.ndarray) -> str:
    """The longest period that gives several splits, or that parts the times as finely as any could."""
    for period in ("year", "month", "week", "day"):
        starts = _start(times, period)
        if len(np.unique(starts)) >= ENOUGH_PERIODS or np.array_equal(starts, times):
            return period
    return "each" if len(np.unique(starts)) == 1 else "day"


def _start(times: np.ndarray, period: str) -> np.ndarray:
    if period == "each":
        return times
    if period == "week":
        return times - (times - FIRST_MONDAY) % (7 * DAY)
    return _on_calendar(times, period).astype("datetime64[s]").astype(float)


def _following(start: float, period: str) -> float:
    if period in CALENDAR_UNITS:
        step = np.ones((), f"timedelta64[{CALENDAR_UNITS[period]}]")
        return float((_on_calendar(start, period) + step).astype("datetime64[s]").astype(float))
    return start + 7 * DAY if period == "week" else float(np.nextafter(start, np.inf))


def _on_calendar(times: np.ndarray | float, period: str) -> np.ndarray:
    seconds = np.floor(times).astype(np.int64).astype("datetime64[s]")
    return seconds.astype(f"datetime64[{CALENDAR_UNITS.get(period, 'D')}]")


def _name(start: float, period: str) -> str:
    if period != "each":
        return str(_on_calendar(start, period))
    if abs(start) < 1e6:  # steps of a count, not a moment in January 1970
        return f"{start:.15g}"
    return str(np.datetime64(round(start * 1e6), "us")).removesuffix(".000000").removesuffix("T00:00:00")
