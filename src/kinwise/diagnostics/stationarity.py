"""A test of stationarity: whether a network is equally autocorrelated everywhere.

Linked pairs that share a node depend on that node's label, so the test uses pairs that share none. Such pairs are
nearly independent whatever the groups and degrees. Unlike permuted labels, they keep the network's autocorrelation.
"""

import math
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from kinwise.diagnostics.overdispersion import LinkedPairs, Overdispersion, overdispersion_tests, random_matching
from kinwise.diagnostics.paths import Paths, Walks
from kinwise.graph.labels import Labels
from kinwise.groups import find_groups
from kinwise.groups.contraction import Graph
from kinwise.groups.louvain import Louvain
from kinwise.groups.partition import count
from kinwise.kernels.sampling import vote_without
from kinwise.network import Network

SIGNIFICANCE = 0.05
# These are round numbers. benchmarks/stationarity.py measures the size and power that they give.
MATCHINGS = 8
FEWEST_REGION_PAIRS = 5  # for a single region to be tested
DECISIVE_P_VALUE = 1e-4  # areas are easier to read than groups, so they are shown whenever they reach this
MOST_CHANCE_HOMOPHILY = 0.2  # inside groups, from chance and misplaced members
FEWEST_REGIONS = 8
# Low enough that groups go on merging until they reach the limit on size.
MERGING_RESOLUTION = 0.05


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
    differs: np.ndarray  # per region, at a false discovery rate of `SIGNIFICANCE`

    @property
    def rejected(self) -> bool:
        return self.p_value < SIGNIFICANCE


def stationarity(network: Network, seed: int = 0, linked: Paths | None = None) -> Stationarity:
    """Test the network at two scales. `linked` is its labelled pairs one step apart, if they are at hand."""
    rng, labels, whole = np.random.default_rng(seed), network.labels, network.links.whole.plain
    linked = linked or Walks(whole, labels).paths(1, rng)
    agrees = labels.codes[linked.first] == labels.codes[linked.second]
    class_rate = _agreement_by_class(linked, agrees, labels)[labels.codes[labels.known]]
    pair_rate = class_rate[labels.known.searchsorted(linked.first)]
    matchings = [random_matching(linked, len(network), rng) for _ in range(MATCHINGS)]
    rows, row = np.unique(linked.first, return_inverse=True)
    block = whole.rows(rows)

    regions = find_regions(network, seed)
    tests: dict[str, list[Overdispersion]] = {}
    for scale, part in regions.items():
        # A link helped to place its own ends, so each pair goes where its first node's other links would put it.
        home = part[linked.first]
        vote_without(block.indptr, block.indices, row, linked.via, part, np.zeros(count(part), np.int32), home)
        totals, labelled = (np.bincount(part[labels.known], weights, count(part)) for weights in (class_rate, None))
        mix = (totals + class_rate.sum() / max(len(class_rate), 1)) / (labelled + 1)
        links = LinkedPairs(home, home == part[linked.second], agrees, pair_rate)
        # On a ring or a grid, nearby pairs are dependent. Groups are too small to estimate that, so areas do.
        is_smooth = tests.get("areas") and abs(_homophily_inside(links, part, labels)) > MOST_CHANCE_HOMOPHILY
        least = np.mean([test.dependence for test in tests["areas"]]) if is_smooth else 1
        tests[scale] = overdispersion_tests(links, matchings, mix, float(least))

    pairs = round(np.mean([len(matching.pairs) for matching in matchings]))
    one_class = agrees.all() and len(np.unique(labels.codes[linked.first])) == 1
    if not (tested := [scale for scale in tests if tests[scale]]) or one_class:
        why = "the labelled pairs hold only one class" if one_class else "too few labelled pairs lie near each other"
        nothing = np.full(count(regions["areas"]), np.nan)
        return Stationarity(np.nan, why, pairs, "areas", np.nan, regions["areas"][: len(network)], nothing, nothing > 0)
    spreads = {scale: math.sqrt(max(0, fmean(test.variance for test in tests[scale]))) for scale in tested}
    # The test is one-sided, so a scale whose pooled variance is not positive cannot count against stationarity.
    p_values = {scale: [max(test.p_value, 0 if spreads[scale] else 0.5) for test in tests[scale]] for scale in tested}
    p_value, scale = _cauchy_combination([p for scale in tested for p in p_values[scale]]), tested[0]
    if p_value < SIGNIFICANCE:
        scale = min(tested, key=lambda scale: max(_cauchy_combination(p_values[scale]), DECISIVE_P_VALUE))
    excess, differs = _by_region(tests[scale])
    region = regions[scale][: len(network)]
    return Stationarity(p_value, None, pairs, scale, spreads[scale], region, excess, differs & (p_value < SIGNIFICANCE))


def _agreement_by_class(linked: Paths, agrees: np.ndarray, labels: Labels) -> np.ndarray:
    ends = labels.codes[np.concatenate([linked.first, linked.second])]
    agreeing, total = (np.bincount(ends, weights, labels.n_classes) for weights in (np.tile(agrees, 2), None))
    return agreeing / np.maximum(total, 1)


def _homophily_inside(links: LinkedPairs, part: np.ndarray, labels: Labels) -> float:
    """How much more linked members of a region agree than any two of its members do: from 0 for no more, to 1."""
    own, region = part[labels.known].astype(np.int64), links.region[links.inner]
    cells, alike = np.unique(own * labels.n_classes + labels.codes[labels.known], return_counts=True)
    sizes = np.bincount(own, minlength=count(part))
    chance = np.bincount(cells // labels.n_classes, alike * (alike - 1), len(sizes)) / np.maximum(sizes**2 - sizes, 1)
    expected = chance[region].sum()
    return float((links.agrees[links.inner].sum() - expected) / max(len(region) - expected, 1))


def _cauchy_combination(p_values: list[float]) -> float:
    """One p-value from dependent ones, by the Cauchy combination test of Liu and Xie (2020)."""
    clipped = np.clip(p_values, 1e-300, 0.99)  # one near 1 would otherwise cancel the rest
    return math.atan2(1, np.mean(1 / np.tan(np.pi * clipped))) / math.pi


def _by_region(tests: list[Overdispersion]) -> tuple[np.ndarray, np.ndarray]:
    """Each region's excess agreement, and whether the procedure of Benjamini and Hochberg (1995) selects it."""
    pairs, surplus, noise = np.mean([(test.pairs, test.surplus, test.noise) for test in tests], axis=0)
    # Averaging removes the part of the noise that comes from the choice of pairs; count on it for at most half.
    noise = np.maximum(noise - np.var([test.surplus for test in tests], axis=0), noise / 2)
    seen = np.flatnonzero((pairs >= FEWEST_REGION_PAIRS) & (noise > 0))
    excess, p_values = surplus / np.where(pairs > 0, pairs, np.nan), np.ones(len(pairs))
    p_values[seen] = [math.erfc(z) for z in np.abs(surplus[seen]) / np.sqrt(2 * noise[seen])]
    ranked = np.sort(p_values[seen])
    return excess, p_values <= ranked[ranked <= SIGNIFICANCE * np.arange(1, len(seen) + 1) / len(seen)].max(initial=-1)


def find_regions(network: Network, seed: int) -> dict[str, np.ndarray]:
    """Two partitions of the rows of `links.whole`: groups, and areas of neighbouring groups up to an eighth of all."""
    largest = max(2, int(network.links.linked.sum()) // FEWEST_REGIONS)
    groups = find_groups(network, largest=largest, seed=seed)
    coarsest = groups.levels[-1]
    graph = Graph.of(network.links.whole, len(network)).contracted(coarsest)
    merged = Louvain(graph, MERGING_RESOLUTION, largest, seed, fast=True).groups()
    return {"areas": merged.levels[merged.best][coarsest], "groups": groups.levels[groups.best]}
