"""The constants of the Louvain search. A saved model keeps its own, so that a change here moves none of its scores."""

from dataclasses import astuple, dataclass

from kinwise.storage.records import record


@record("louvain-settings")
@dataclass(frozen=True)
class LouvainSettings:
    """Tuned for modularity and time on generated networks, with `benchmarks/groups.py`."""

    fast_links: int = 1_000_000  # past these, the search is fast unless told otherwise
    # The first resolution is rows / finest, at which a group of s nodes must hold over s / finest of their links.
    finest: int = 64
    ladder_step: int = 3  # the factor by which the resolution falls
    fast_ladder_step: int = 8
    rounds: int = 4  # in a sweep over the rows
    most_sweeps: int = 40
    tolerance: float = 5e-4  # the least gain in modularity for which a sweep is followed by another; twice that if fast
    fast_share: float = 0.1  # a fast search also stops once a sweep adds less than this share of the gain so far
    least_merged: float = 0.1  # above the best level, a contraction must remove this share of the linked rows
    refined_share: float = 0.6  # to bound its memory, a fast search refines only graphs left with this share of links
    quick_share: float = 0.87  # if the first step leaves more than this share of the links, there are no small groups
    # In a nearly complete graph all rows propose the same move, so a step merges only a few. The search ends when a
    # step at the last resolution leaves this share of the links.
    stalled_share: float = 0.95
    level_ratio: float = 1.5  # the typical groups of any two levels that are kept differ in size by this factor
    # A fast ladder's last step can fall past the likeliest resolution, and merge small groups that no move can part.
    undoes_overshoot: bool = False
    # Where a fast search finds no small groups, its first steps only gather rows, and describe the links no better.
    drops_gathering: bool = False

    def __post_init__(self) -> None:
        numbers = [value for value in astuple(self) if not isinstance(value, bool)]
        if min(numbers) <= 0 or min(self.ladder_step, self.fast_ladder_step) < 2 or self.rounds > 127:
            raise ValueError("its settings for finding groups are damaged")


# The fields' own defaults are what a saved model means if it does not name them.
DEFAULTS = LouvainSettings(undoes_overshoot=True, drops_gathering=True)
