"""How the labels are split into those that models see and those they are scored on."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from kinwise.errors import InputError, hint
from kinwise.graph.labels import Labels
from kinwise.network import Network
from kinwise.tables.options import flag

PERIODS = ("year", "month", "week", "day", "each")
HISTORIES = ("all", "last")
WAYS = ("by_time", "by_column", "by_snowball", "learn_from")
MOST_SPLITS = 10_000  # a guard against slips


@dataclass(frozen=True, kw_only=True)
class Plan:
    """With none of `by_time`, `by_column`, `by_snowball` and `learn_from`, the splits are random.

    A dated wide table or schema is split by time instead, unless `known` is given.

    Args:
        known: Shares of the scored part's labels to show. The default is 0.2, 0.5 and 0.8 for random splits,
            0.2 across networks, and otherwise 0.
        held_out: Score the same share of the labels whatever is shown. By default all the rest is scored.
        repeats: Random draws at each share.
        by_time: True for the network's own dates, "label_time", or a column of the nodes table.
        period: "year", "month", "week", "day", or "each" for each distinct time. By default, chosen from the dates.
        periods: How many of the latest periods to score.
        history: Learn from "all" earlier periods, or the "last" alone.
        by_column: Score each value of this column of the nodes table in turn.
        by_snowball: Cut the network into this many snowball samples, and score each in turn.
        across: Cut the links between the scored part and the rest: learn on one network and predict another.
        learn_from: Learn on this other network.
        seed: The seed of the splits.
    """

    known: float | Sequence[float] | None = None
    held_out: float | None = None
    repeats: int = 5
    by_time: bool | str = False
    period: str | None = None
    periods: int | None = None
    history: str = "all"
    by_column: str | None = None
    by_snowball: int | None = None
    across: bool = False
    learn_from: Any = None
    seed: int = 0

    def __post_init__(self) -> None:
        has_periods = (self.period, self.periods, self.history) != (None, None, "all")
        if has_periods and not self._ways():
            object.__setattr__(self, "by_time", True)
        if len(ways := self._ways()) > 1:
            raise InputError(f"{' and '.join(map(flag, ways))} are different ways to split. Choose one.")
        if self.across and not ways:
            raise InputError("--across needs parts to cut apart: add --by-time, --by-column or --by-snowball.")
        if has_periods and not self.by_time:
            raise InputError("--period, --periods and --history belong to a split by time, and no other.")
        require_choice("period", self.period or PERIODS[0], PERIODS)
        require_choice("history", self.history, HISTORIES)
        require_whole("seed", self.seed, 0)
        for name, least in (("repeats", 1), ("periods", 1), ("by_snowball", 2)):
            if (value := getattr(self, name)) is not None or name == "repeats":
                require_whole(name, value, least, MOST_SPLITS)
        self._check_shares()

    def suited_to(self, network: Network) -> "Plan":
        is_dated = network.database is not None and network.nodes.times is not None
        plan = replace(self, by_time=True) if is_dated and self.by == "random" and self.known is None else self
        if at_arrival(network) and (
            plan.by != "time" or plan.shares[-1] or plan.across or plan.history != "all" or plan.held_out
        ):
            raise InputError(
                "Rows that are scored at arrival are backtested period by period, which takes only --period and "
                "--periods. For other splits, add --score-at now."
            )
        return plan

    def _ways(self) -> list[str]:
        return [way for way in WAYS if getattr(self, way) is not None and getattr(self, way) is not False]

    def _check_shares(self) -> None:
        if not self.shares:
            raise InputError("--known needs at least one share, such as 0.2.")
        if self.by == "random" and self.shares[0] == 0:
            raise InputError("With --known 0, a random split shows no label to learn from.")
        if self.held_out is not None and not 0 < _share("held_out", self.held_out) <= 1 - self.shares[-1] + 1e-9:
            raise InputError(f"--held-out must be above 0, and at most 1 when added to --known {self.shares[-1]}.")

    @property
    def by(self) -> str:
        """One of random, time, column, snowball and network."""
        return next((way.removeprefix("by_").replace("learn_from", "network") for way in self._ways()), "random")

    @property
    def is_across(self) -> bool:
        return self.across or self.by == "network"

    @property
    def shares(self) -> list[float]:
        """`known`, ascending, with its default."""
        if self.known is None:
            return [0.2, 0.5, 0.8] if self.by == "random" else [0.2] if self.is_across else [0.0]
        given = self.known if isinstance(self.known, Iterable) and not isinstance(self.known, str) else [self.known]
        return sorted({_share("known", share) for share in given})

    def draws(self, share: float) -> int:
        """A split that leaves nothing to chance is run once."""
        return self.repeats if share or self.held_out else 1


@dataclass(frozen=True, eq=False)
class Fold:
    """The network as it stood, with masks of the nodes to score and of those whose labels are there to learn from."""

    network: Network
    part: np.ndarray
    taught: np.ndarray
    by_label: bool = False  # whether `part` goes by when labels became known, so that young rows are a fair test too


@dataclass(frozen=True, eq=False)
class Folds:
    """Each fold is built when its turn comes, since a cut by date copies the links."""

    design: str
    by_name: dict[str, Callable[[], Fold]]
    notes: tuple[str, ...] = ()


def only_positives(network: Network) -> bool:
    return network.labels.type == "class" and len(network.classes) == 1


def can_teach(labels: Labels, taught: np.ndarray, whole: Network) -> bool:
    """Whether these nodes have labels that differ, or any at all if only positives are known."""
    rows = labels.codes[taught] if labels.values is None else labels.values[taught]
    return bool(rows.size and (only_positives(whole) or (rows != rows[0]).any()))


def at_arrival(network: Network) -> bool:
    return network.database is not None and network.database.score_at == "arrival"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _share(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise InputError(f"{flag(name)} must be a share from 0 to below 1, such as 0.2, not {value!r}.")
    return float(value)


def require_whole(name: str, value: Any, least: int, most: int = 2**32) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{flag(name)} must be a whole number from {least} to {most:,}, not {value!r}.")


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{flag(name)} cannot be {value!r}. {hint(value, choices)}")
