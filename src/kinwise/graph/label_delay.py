"""Late labels: when each became known, and which were known at a moment."""

import re
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from kinwise.errors import InputError
from kinwise.graph.labels import UNKNOWN
from kinwise.graph.nodes import Nodes
from kinwise.tables.dates import MOST_STEPS
from kinwise.tables.raw import shown

DAY = 86_400
UNITS = {"w": 7 * DAY, "d": DAY, "h": 3600, "m": 60, "s": 1}
ASK_DELAY = "Say how long a label takes to settle, as in --label-delay 60d (label_delay in Python or a schema)"


def parse_delay(given: Any) -> tuple[float, bool]:
    """The delay in seconds or steps, and whether it had a unit."""
    text = f"{given.total_seconds()}s" if isinstance(given, timedelta) else str(given)
    if not (match := re.fullmatch(r"\s*(\d{1,15}(?:\.\d*)?|\.\d+)\s*([wdhms]?)\s*", text)):
        raise InputError(
            f"--label-delay takes a number of zero or more with s, m, h, d or w, such as 60d, not {shown(given)}."
        )
    return float(match[1]) * UNITS.get(match[2], 1), bool(match[2])


def counts_steps(times: np.ndarray) -> bool:
    return bool(max(np.fmax.reduce(times, initial=0), -np.fmin.reduce(times, initial=0)) < MOST_STEPS)


def spoken_span(span: float, in_steps: bool) -> str:
    """A length of time, as `--label-delay` takes it."""
    unit = "" if in_steps else next((unit for unit in "dhm" if span >= UNITS[unit]), "s")
    return f"{round(span / UNITS.get(unit, 1), 1):g}{unit}"


def spoken_time(moment: float, in_steps: bool) -> str:
    if in_steps:
        return f"step {moment:g}"
    return str(np.datetime64(int(moment // 1), "s")).replace("T", " ").removesuffix(" 00:00:00")


def with_delay(nodes: Nodes, given: Any) -> Nodes:
    """The nodes with this delay, if one is given. Now is their latest time, unless they have been cut at a date."""
    if nodes.times is None or np.isnan(nodes.times).all():
        if given is not None:
            raise InputError("--label-delay counts from each row's time. Name the column of times with --time.")
        return nodes
    delay = nodes.label_delay
    if given is not None:
        delay, has_unit = parse_delay(given)
        if delay and has_unit == counts_steps(nodes.times) and nodes.options.time_unit != "seconds":
            raise InputError(
                f"The times count steps, so --label-delay takes a bare number, not {shown(given)}. "
                "If they are seconds, pass --time-unit seconds."
                if has_unit
                else f"The times are dates, so --label-delay {given} needs a unit: s, m, h, d or w, as in {given}d."
            )
    return replace(nodes, label_delay=delay, now=float(np.nanmax(nodes.times)) if nodes.now is None else nodes.now)


def with_label_times(nodes: Nodes) -> Nodes:
    """Date each label: by its `label_time`, or else by its row's time and the delay. With neither, it is an error."""
    labelled, times, given = nodes.codes >= 0, nodes.times, nodes.label_times
    refuse_one_dated_class(nodes)
    if times is None:
        return nodes
    known_at = np.full(len(times), np.nan) if given is None else _not_before_rows(nodes, times, given)
    undated = labelled & np.isnan(known_at)
    if nodes.label_delay is not None:
        np.add(times, nodes.label_delay, out=known_at, where=undated)
    elif given is None and undated.any():
        raise InputError(
            f"The rows have times, but their labels have none. {ASK_DELAY}, or 0 if it is known at once. "
            "If a column records when each label became known, name it with --label-time."
        )
    elif undated.any():
        raise InputError(f"The id {_first_id(nodes, undated)} has a label but no label_time. {ASK_DELAY}.")
    return replace(nodes, label_times=known_at)


def known_by(nodes: Nodes, moment: float) -> Nodes:
    """Without the labels that became known after `moment`."""
    if nodes.label_times is None or not (late := nodes.label_times > moment).any():
        return nodes
    return nodes.with_codes(np.where(late, UNKNOWN, nodes.codes))


def settled(nodes: Nodes) -> np.ndarray:
    """Whether each node has a label, and is at least as old as the delay."""
    if not nodes.label_delay or nodes.times is None or nodes.now is None:
        return nodes.codes >= 0
    return (nodes.codes >= 0) & ~(nodes.times + nodes.label_delay > nodes.now)


def require_settled(nodes: Nodes) -> None:
    if nodes.label_delay and nodes.times is not None and nodes.now is not None:
        first, in_steps = nodes.times.min(), counts_steps(nodes.times)
        if first + nodes.label_delay > nodes.now:
            raise InputError(
                f"The history is shorter than the label delay: it spans {spoken_span(nodes.now - first, in_steps)} "
                f"up to {spoken_time(nodes.now, in_steps)}, and a label takes "
                f"{spoken_span(nodes.label_delay, in_steps)} to settle, so there is nothing to learn from. Give older "
                "rows or a shorter --label-delay, or a later --as-of if the labels have settled since."
            )


def refuse_one_dated_class(nodes: Nodes) -> None:
    """The other classes would count as always known, so that having no label yet would give this class away."""
    if nodes.label_delay is not None or nodes.label_times is None or len(nodes.classes) < 2 or nodes.values is not None:
        return
    dated = (nodes.codes >= 0) & ~np.isnan(nodes.label_times)
    present = np.flatnonzero(np.bincount(nodes.codes[dated], minlength=1))
    if len(present) == 1:
        raise InputError(
            f"Only labels of the class {shown(nodes.classes[int(present[0])])} have a label_time, so the others would "
            f"count as known from the start. {ASK_DELAY}{' with --time' * (nodes.times is None)}, "
            "or give every label its time."
        )


def _not_before_rows(nodes: Nodes, times: np.ndarray, given: np.ndarray) -> np.ndarray:
    known_at = np.where(nodes.codes >= 0, given, np.nan)
    if (early := known_at < times).any():
        in_steps = counts_steps(times)
        # Labels may have bare dates where rows have a time of day. One from its row's own day is known at its end.
        if not in_steps and not (known_at % DAY > 0).any():
            same_day = early & (times - known_at < DAY)
            known_at[same_day] = np.nextafter(known_at[same_day] + DAY, -np.inf)
            early &= ~same_day
        for node in np.flatnonzero(early)[np.argsort(nodes.arrival[early])[:1]]:
            raise InputError(
                f"The label of id {_first_id(nodes, early)} is dated {spoken_time(known_at[node], in_steps)}, "
                f"before its row ({spoken_time(times[node], in_steps)}). Correct the label_time, or empty it."
            )
    return known_at


def _first_id(nodes: Nodes, among: np.ndarray) -> str:
    return shown(nodes.ids[int(np.flatnonzero(among)[nodes.arrival[among].argmin()])])
