"""The list of evidence. A new kind is one file and one line here."""

from collections.abc import Iterable, Iterator

from kinwise.evidence.attributes import attributes
from kinwise.evidence.collective import collective
from kinwise.evidence.diffusion import diffusion
from kinwise.evidence.group_estimates import group_estimates
from kinwise.evidence.link_rows import link_rows
from kinwise.evidence.local_estimates import local_estimates
from kinwise.evidence.position import position
from kinwise.evidence.roles import degrees, roles
from kinwise.evidence.signal import Evidence, Seen, Signal
from kinwise.evidence.votes import votes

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
