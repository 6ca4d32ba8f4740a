"""The list of evidence. A new kind is one file and one line here."""

from collections.abc import Iterable, Iterator

from kinwise.features.attributes import attributes
from kinwise.features.collective import collective
from kinwise.features.diffusion import diffusion
from kinwise.features.group_estimates import group_estimates
from kinwise.features.link_rows import link_rows
from kinwise.features.local_estimates import local_estimates
from kinwise.features.position import position
from kinwise.features.roles import degrees, roles
from kinwise.features.signal import Evidence, Seen, Signal
from kinwise.features.votes import votes

EVIDENCE: dict[str, Evidence] = {
    "groups": group_estimates,  # first, so that they are found while the other kinds hold no memory
    "neighbours' labels": votes,
    "local estimates": local_estimates,
    "degree": degrees,
    "own row of links": link_rows,
    "diffusion": diffusion,
    "collective": collective,
    "position": position,
    "role": roles,
    "attributes": attributes,
}


def signals(seen: Seen, kinds: Iterable[str]) -> Iterator[tuple[str, Signal]]:
    """Each signal of these kinds of evidence, with its kind."""
    return ((kind, signal) for kind in kinds for signal in EVIDENCE[kind](seen))
