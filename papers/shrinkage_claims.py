"""What Angin and Neville (2008) report, checked against the rerun."""

from collections.abc import Iterator, Sequence
from itertools import product

import polars as pl

from papers.claims import LEVEL, Claim, Scores, span, tally
from papers.shrinkage import BASELINES, RIVALS, RULES, VARIANCES

SAME_COEFFICIENT = 0.05
SAME_REDUCTION = 0.05
CITATIONS = ("cora", "pubmed")


def of_figure1(table: pl.DataFrame) -> Iterator[Claim]:
    for data, name, overall, size, share in (("cora", "Cora", 0.824, 25, 0.25), ("films", "Films", 0.112, 30, 0.3)):
        parts = table.filter(data=data, size=size)
        ours, p_value = parts["overall"][0], parts["stationarity_p"][0]
        above = int((parts["autocorrelation"] > ours).sum()) / len(parts)
        yield Claim(f"{name}: autocorrelation is {overall}", f"{ours:.3f}", [abs(ours - overall) <= SAME_COEFFICIENT])
        yield Claim(
            f"{name}: over {share:.0%} of snowballs of {size} lie above the global value",
            f"{above:.0%}; {parts['autocorrelation'].null_count() / len(parts):.0%} hold one class and have no value",
            [above > share],
        )
        yield Claim(f"{name}: autocorrelation is not stationary", f"p = {p_value:.2g}", [p_value < LEVEL])


def of_figure2(scores: Scores) -> Iterator[Claim]:
    others = (*BASELINES, *RIVALS)
    yield _wins("Cora: each shrinkage rule beats every other model", scores, CITATIONS, RULES, others)
    yield _cuts("Cora: they cut the error of local and global by over 25%", scores, CITATIONS, BASELINES, 0.25)
    yield _wins("Films: two-branch beats every other model", scores, ["films"], RULES[:1], (*RULES[1:], *others))
    yield _wins("Films: Dirichlet and Chernoff beat global, RDN and GRF", scores, ["films"], RULES[1:], others[1:])
    yield _cuts("Films: they cut the error of local and global by 7% to 11%", scores, ["films"], BASELINES, 0.07)
    yield _cuts("Films: they cut the error of RDN and GRF by 17% to 22%", scores, ["films"], RIVALS, 0.17)
    yield _wins("Local and global beat RDN and GRF", scores, (*CITATIONS, "films"), BASELINES, RIVALS)


def _wins(claim: str, scores: Scores, sets: Sequence[str], winners: Sequence[str], losers: Sequence[str]) -> Claim:
    won = {data: [scores.beats(data, *pair) for pair in product(winners, losers)] for data in sets}
    found = "; ".join(f"{data}: {tally(checks, 'tests')}" for data, checks in won.items())
    return Claim(claim, found, [check for checks in won.values() for check in checks])


def _cuts(claim: str, scores: Scores, sets: Sequence[str], baselines: Sequence[str], least: float) -> Claim:
    cuts = {data: [scores.reduction(data, *pair) for pair in product(RULES, baselines)] for data in sets}
    found = "; ".join(f"{data}: {span(shares)}" for data, shares in cuts.items())
    return Claim(claim, found, [cut >= least for shares in cuts.values() for cut in shares])


def of_figure3(scores: Scores) -> Iterator[Claim]:
    ahead = [
        scores.reduction(level, "global", "local", known) > 0 for level, known in product(VARIANCES, scores.shares)
    ]
    yield Claim("Generated: global always beats local", tally(ahead, "settings"), ahead)
    cuts = {
        level: [scores.reduction(level, rule, "global", known) for rule, known in product(RULES, scores.shares)]
        for level in VARIANCES
    }
    none, medium, high = (sum(shares) / len(shares) for shares in cuts.values())
    yield Claim(
        "Generated: with no variance, shrinkage and global are level",
        f"{none:.1%} less error on average",
        [abs(none) <= SAME_REDUCTION],
    )
    yield Claim(
        "Generated: the gain over global grows with variance",
        f"{none:.1%}, {medium:.1%}, {high:.1%}",
        [none < medium < high],
    )
    yield Claim(
        "Generated: at high variance it reaches 40%", span(cuts["high"]), [max(cuts["high"]) >= 0.4 - SAME_REDUCTION]
    )
