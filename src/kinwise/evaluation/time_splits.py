"""Forward-chaining cross-validation. Each fold is the network as it stood, without later nodes, links or labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from kinwise.errors import InputError
from kinwise.evaluation.plan import Fold, Folds, Plan
from kinwise.network import Network
from kinwise.network.dating import dated_by_column, dated_by_first_link
from kinwise.tables.roles import folded

DEFAULT_PERIODS = 10
ENOUGH_PERIODS = 6
DAY = 86_400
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


def folds_by_time(network: Network, plan: Plan) -> Folds:
    timeline = _timeline(network, plan.by_time)
    if timeline.by_label and plan.shares[-1] > 0:
        raise InputError("In a split by label_time, no label of the scored period is known yet: pass --known 0.")
    times = timeline.times(network)[network.labels.known]
    has_undated, times = bool((times == -np.inf).any()), np.unique(times[np.isfinite(times)])
    period = plan.period or _fitting_period(times)
    starts = np.unique(_start(times, period))
    # The first period has nothing before it to learn from, unless some labels have no date.
    candidates = list(zip([-np.inf, *starts], starts, strict=False))[0 if has_undated else 1 :]
    if not candidates:
        found = f"these all fall in one {period}. Choose a shorter --period"
        found = {0: "none has a date", 1: "these all have one date"}.get(len(times), found)
        raise InputError(f"A split by time needs labelled nodes in at least two periods; {found}.")
    chosen = candidates[-(plan.periods or DEFAULT_PERIODS) :]
    by_name = {
        _name(start, period): partial(_fold, timeline, before if plan.history == "last" else -np.inf, start, period)
        for before, start in chosen
    }
    first, last, noun = _name(chosen[0][1], period), _name(chosen[-1][1], period), period.replace("each", "time step")
    history = f"all earlier {noun}s" if plan.history == "all" else f"the {noun} before"
    design = f"{timeline.subject} in each {noun} from {first} to {last} scored in turn, learning from {history}"
    return Folds(design, dict(by_name), tuple(_cautions(timeline)))


def _cautions(timeline: Timeline) -> Iterator[str]:
    """Where the dates cannot keep the future out."""
    network, nodes = timeline.network, timeline.network.nodes
    if undated := [layer.name for layer in network.links.layers if not layer.dated]:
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
            raise InputError("Nothing in this network has a date. Give --by-time the name of a column of dates.")
        return Timeline(dated_by_first_link(network), False, "Nodes first linked")
    return Timeline(network, True, "Labels that became known")


def _any_dated(times: np.ndarray | None) -> bool:
    return times is not None and bool(np.isfinite(times).any())


def _fold(timeline: Timeline, since: float, start: float, period: str) -> Fold:
    """New nodes are scored at the end of their period. Labels are foretold from just before it, as a link made
    within the period may be a consequence of the label."""
    end = _following(start, period)
    network = timeline.network.until(float(np.nextafter(start if timeline.by_label else end, -np.inf)))
    times = timeline.times(network)
    part = (start <= times) & (times < end)
    if timeline.by_label and len(timeline.network.classes) == 1:
        # With only positives known, the period's are ranked among the nodes that never get a label.
        part |= timeline.network.labels.codes[positions_in(timeline.network, network)] < 0
    return Fold(network, part, (since <= times) & (times < start) & ~part)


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
