"""A test of whether a network is equally autocorrelated everywhere.

Linked pairs that share a node rise and fall with that node's label, so the test uses pairs that share none. Such pairs
are nearly independent whatever the groups and degrees, and keep the network's own autocorrelation, as shuffles do not.
"""

import math
from dataclasses import dataclass

import numpy as np

from kinwise.diagnostics.dispersion import Dispersion, Placed, dispersions
from kinwise.diagnostics.matching import random_matching
from kinwise.diagnostics.paths import Paths, Walks
from kinwise.diagnostics.regions import find_regions
from kinwise.graph.labels import Labels
from kinwise.groups.partition import count
from kinwise.kernels.sampling import vote_without
from kinwise.network import Network

LEVEL = 0.05
MATCHINGS = 8
FEWEST_TO_STAND_OUT = 5  # pairs
# Areas are easier to read than groups, so they are shown whenever their evidence is this strong.
DECISIVE = 1e-4
WELL_MIXED = 0.2  # the most homophily inside groups that chance and misplaced members give


@dataclass(frozen=True, eq=False)
class Stationarity:
    """The test's result, and the regions of the scale that shows the differences best."""

    p_value: float  # NaN if `undefined` gives a reason
    undefined: str | None
    pairs: int  # in each set of pairs that share no node
    scale: str  # "areas" or "groups"
    spread: float  # standard deviation of the regions' agreement, beyond chance
    region: np.ndarray  # per node
    excess: np.ndarray  # per region: agreement above what its class mix leads one to expect; NaN with no pairs
    differs: np.ndarray  # per region, at a false discovery rate of `LEVEL`

    @property
    def rejected(self) -> bool:
        return self.p_value < LEVEL


def stationarity(network: Network, seed: int = 0, linked: Paths | None = None) -> Stationarity:
    """Test the network at two scales. `linked` is its labelled pairs one step apart, if they are at hand."""
    rng, labels, whole = np.random.default_rng(seed), network.labels, network.links.whole.plain
    linked = linked or Walks(whole, labels).paths(1, rng)
    agrees = labels.codes[linked.first] == labels.codes[linked.second]
    usual = _agreement_by_class(linked, agrees, labels)[labels.codes[labels.known]]
    usual_of_pair = usual[labels.known.searchsorted(linked.first)]
    matchings = [random_matching(linked, len(network), rng) for _ in range(MATCHINGS)]
    rows, row = np.unique(linked.first, return_inverse=True)
    block = whole.rows(rows)

    regions = find_regions(network, seed)
    tests: dict[str, list[Dispersion]] = {}
    for scale, part in regions.items():
        # A link helped to place its own ends, so each pair goes where its first node's other links would put it.
        home = part[linked.first]
        vote_without(block.indptr, block.indices, row, linked.via, part, np.zeros(count(part), np.int32), home)
        totals, labelled = (np.bincount(part[labels.known], weights, count(part)) for weights in (usual, None))
        mix = (totals + usual.sum() / max(len(usual), 1)) / (labelled + 1)
        placed = Placed(home, home == part[linked.second], agrees, usual_of_pair)
        # On a ring or a grid nearby pairs err together. Groups are too small to show by how much, but areas do.
        is_smooth = tests.get("areas") and abs(_homophily_inside(placed, part, labels)) > WELL_MIXED
        least = np.mean([trial.dependence for trial in tests["areas"]]) if is_smooth else 1
        tests[scale] = dispersions(placed, matchings, mix, float(least))

    pairs = round(np.mean([len(matching.pairs) for matching in matchings]))
    one_class = agrees.all() and len(np.unique(labels.codes[linked.first])) == 1
    if not (tested := [scale for scale in tests if tests[scale]]) or one_class:
        why = "the labelled pairs hold only one class" if one_class else "too few labelled pairs lie near each other"
        nothing = np.full(count(regions["areas"]), np.nan)
        return Stationarity(np.nan, why, pairs, "areas", np.nan, regions["areas"][: len(network)], nothing, nothing > 0)
    p_value = _combined([trial for scale in tested for trial in tests[scale]])
    scale = min(tested, key=lambda scale: max(_combined(tests[scale]), DECISIVE)) if p_value < LEVEL else tested[0]
    excess, differs = _by_region(tests[scale])
    spread = math.sqrt(max(0, float(np.mean([trial.variance for trial in tests[scale]]))))
    region = regions[scale][: len(network)]
    return Stationarity(p_value, None, pairs, scale, spread, region, excess, differs & (p_value < LEVEL))


def _agreement_by_class(linked: Paths, agrees: np.ndarray, labels: Labels) -> np.ndarray:
    ends = labels.codes[np.concatenate([linked.first, linked.second])]
    agreeing, total = (np.bincount(ends, weights, labels.n_classes) for weights in (np.tile(agrees, 2), None))
    return agreeing / np.maximum(total, 1)


def _homophily_inside(placed: Placed, part: np.ndarray, labels: Labels) -> float:
    """How much more linked members of a region agree than any two of its members do: from 0 for no more, to 1."""
    own, region = part[labels.known].astype(np.int64), placed.region[placed.inner]
    cells, alike = np.unique(own * labels.n_classes + labels.codes[labels.known], return_counts=True)
    sizes = np.bincount(own, minlength=count(part))
    chance = np.bincount(cells // labels.n_classes, alike * (alike - 1), len(sizes)) / np.maximum(sizes**2 - sizes, 1)
    expected = chance[region].sum()
    return float((placed.agrees[placed.inner].sum() - expected) / max(len(region) - expected, 1))


def _combined(trials: list[Dispersion]) -> float:
    """One p-value from dependent ones, by the mean of their Cauchy quantiles."""
    p_values = np.clip([trial.p_value for trial in trials], 1e-300, 0.99)  # one near 1 would otherwise veto the rest
    return math.atan2(1, np.mean(1 / np.tan(np.pi * p_values))) / math.pi


def _by_region(trials: list[Dispersion]) -> tuple[np.ndarray, np.ndarray]:
    """Each region's excess agreement, and whether Benjamini and Hochberg's rule picks it out."""
    pairs, surplus, noise = np.mean([(trial.pairs, trial.surplus, trial.noise) for trial in trials], axis=0)
    # Averaging removes the part of the noise that comes from the choice of pairs; count on it for at most half.
    noise = np.maximum(noise - np.var([trial.surplus for trial in trials], axis=0), noise / 2)
    seen = np.flatnonzero((pairs >= FEWEST_TO_STAND_OUT) & (noise > 0))
    excess, p_values = surplus / np.where(pairs > 0, pairs, np.nan), np.ones(len(pairs))
    p_values[seen] = [math.erfc(z) for z in np.abs(surplus[seen]) / np.sqrt(2 * noise[seen])]
    ranked = np.sort(p_values[seen])
    return excess, p_values <= ranked[ranked <= LEVEL * np.arange(1, len(seen) + 1) / len(seen)].max(initial=-1)
