"""The families of features. A new one is one file and one line here."""

from collections.abc import Callable, Collection, Iterable, Iterator

from kinwise.features.attributes import fit_attributes
from kinwise.features.base import Feature, Observed
from kinwise.features.collective import fit_collective
from kinwise.features.diffusion import fit_diffusion
from kinwise.features.groups import fit_groups
from kinwise.features.harmonic import fit_harmonic
from kinwise.features.kriging import fit_kriging
from kinwise.features.label_sets import fit_overlaps, for_labels
from kinwise.features.link_rows import fit_link_rows
from kinwise.features.local_estimates import fit_local_estimates
from kinwise.features.pooled_estimates import fit_positions
from kinwise.features.residual_walk import fit_residual_walks
from kinwise.features.roles import fit_degrees, fit_roles
from kinwise.features.votes import fit_votes
from kinwise.features.waiting_time import fit_waiting_time

# Each takes what is observed, and whether to save passes over the links.
FAMILIES: dict[str, Callable[[Observed, bool], Iterator[Feature]]] = {
    "groups": fit_groups,  # first, so that they are found while the others hold no memory
    "neighbours' labels": fit_votes,
    "local estimates": fit_local_estimates,
    "degree": fit_degrees,
    "own row of links": fit_link_rows,
    "diffusion": fit_diffusion,
    "long range": fit_harmonic,
    "collective": fit_collective,
    "position": fit_positions,
    "friends of friends": fit_residual_walks,
    "role": fit_roles,
    "attributes": fit_attributes,
    "waiting time": fit_waiting_time,
    "residuals": fit_kriging,
    "overlaps": fit_overlaps,
}


def fit_features(
    observed: Observed, families: Iterable[str], lean: bool, in_full: Collection[str] = ()
) -> Iterator[Feature]:
    """`in_full` names families that take no shortcuts even if `lean`."""
    found = (feature for family in families for feature in FAMILIES[family](observed, lean and family not in in_full))
    return (for_labels(observed, feature) for feature in found)
