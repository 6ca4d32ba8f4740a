"""The features of some target rows, from one sweep of each reading over the entities that those rows are tied to."""

from typing import NamedTuple

import numpy as np

from kinwise.history.logs import Events, History
from kinwise.history.plan import CALENDAR, Plan, Program, Reading
from kinwise.kernels import history as kernels
from kinwise.kernels.threads import in_threads

_THURSDAY = 3 * 86_400  # the day on which times start, counted from Monday


class Review(NamedTuple):
    """When the later readings of each asked row are taken, which then include that moment."""

    times: np.ndarray
    label_lag: float = 0.0  # how much earlier the labels stop
    hidden: np.ndarray | None = None  # marks the target rows whose labels are not read


def columns(history: History, rows: np.ndarray, review: Review | None = None) -> np.ndarray:
    """A float32 row of `plan.ids` for each of these target rows."""
    plan, own = history.plan, history.rows
    rows, times = rows.astype(np.int32, copy=False), own.times[rows]
    arrivals = Events(times, own.values)
    in_threads(lambda events: events.order, [arrivals, *history.events.values()])  # once, before the readings ask
    out = np.full((len(rows), len(plan.ids)), np.nan, np.float32)
    review = review or Review(times)
    own_columns(plan, times, own.values[rows], own.meetings[rows], review.times, out)

    def fill(number: int) -> None:
        reading, program = plan.readings[number], plan.programs[number]
        asked, codes = arrivals, history.keys[plan.target][reading.tie][rows]
        events = history.events[reading.table, reading.labels_of]
        if reading.later:
            until = np.nextafter(review.times - review.label_lag * bool(reading.labels_of), np.inf)
            asked = Events(np.maximum(until, times), own.values)
            if reading.labels_of and review.hidden is not None:
                events = history.label_events(reading, review.hidden)
        if reading.through:
            _pool(history, reading, events, asked, codes, out[:, plan.starts[number] : plan.starts[number + 1]])
            return
        if reading.tie == plan.layout.id and not reading.labels_of and plan.owners_of(reading.table):
            asked = Events(np.nextafter(asked.times, np.inf), own.values)  # such rows came with the row itself
        _sweep(history, reading, program, events, asked, codes, rows, out)

    in_threads(fill, range(len(plan.readings)))
    empty_hubs(plan, out)
    return out


def own_columns(
    plan: Plan, times: np.ndarray, values: np.ndarray, meetings: np.ndarray, reviewed: np.ndarray, out: np.ndarray
) -> None:
    for place, (kind, column, category) in enumerate(plan.own):
        if kind == "number":
            out[:, place] = values[:, column]
        elif kind == "elapsed":
            out[:, place] = times - plan.layout.attributes[column].decode(values[:, column])  # type: ignore[union-attr]
        elif kind == "category":
            out[:, place] = values[:, column] == category
        elif kind == "new pair":
            out[:, place] = meetings[:, column] != kernels.MET_BEFORE
        elif kind == "waited":
            out[:, place] = reviewed - times
        else:
            period, unit = CALENDAR[kind]
            out[:, place] = (times + _THURSDAY * (kind == "weekday")) % period // unit


def empty_hubs(plan: Plan, out: np.ndarray) -> None:
    """A placeholder would look like the busiest ring of all. Only its rates are kept, which are everyone's."""
    for column, limit, emptied in plan.hub_guards:
        if len(hubs := np.flatnonzero(out[:, column] >= limit)):
            out[hubs[:, None], emptied] = np.nan


def _sweep(
    history: History,
    reading: Reading,
    program: Program,
    events: Events,
    asked: Events,
    codes: np.ndarray,
    rows: np.ndarray,
    out: np.ndarray,
) -> None:
    own = history.rows
    queries = asked.by_entity(codes)
    grouped = events.by_entity(history.keys[reading.table][reading.key], np.diff(queries[0]) > 0)
    log = events.times, events.values, events.meetings
    kernels.sweep(grouped, log, queries, (asked.times, rows, own.values, own.meetings), program.arrays, out)


def _pool(
    history: History, reading: Reading, events: Events, asked: Events, codes: np.ndarray, out: np.ndarray
) -> None:
    """Reads each of a row's many entities, and keeps the mean of their rates and the extreme of the rest."""
    assert reading.through
    table, far, near = reading.through
    bridge, keys = history.events[table, None], history.keys[table]
    bounds, links = bridge.by_entity(keys[near], np.ones(int(codes.max(initial=-1)) + 1, bool))
    counts = np.append(np.diff(bounds), 0)[codes]
    place = np.repeat(np.arange(len(codes)), counts)
    links = links[np.arange(len(place)) + np.repeat(bounds[codes] - np.cumsum(counts) + counts, counts)]
    made = (bridge.times[links] <= asked.times[place]) & (keys[far][links] >= 0)
    if far in history.standing[table] and history.plan.layouts[table].keys[far] != history.plan.target:
        made &= history.standing[table][far][links] != kernels.HUB
    place, entities = place[made], keys[far][links[made]]
    if not len(place):
        return
    each = np.empty((len(place), len(reading.features)), np.float32)
    queries = Events(asked.times[place], asked.values)
    _sweep(history, reading, reading.program(0), events, queries, entities, np.zeros(len(place), np.int32), each)
    starts = np.flatnonzero(np.diff(place, prepend=-1))
    for column, feature in enumerate(reading.features):
        values = each[:, column].astype(float)
        if feature.statistic in ("rate", "mean"):
            given = ~np.isnan(values)
            with np.errstate(invalid="ignore"):
                pooled = np.add.reduceat(np.where(given, values, 0), starts) / np.add.reduceat(given, starts, dtype=int)
        else:
            pooled = (np.fmin if feature.statistic in ("since", "age") else np.fmax).reduceat(values, starts)
        out[place[starts], column] = pooled
