"""What Neville and Jensen (2005) report, checked against the rerun."""

from collections.abc import Iterator, Sequence

import polars as pl

from papers.claims import Claim, Scores
from papers.latent_groups import LGMS, TASKS

NEAR_RANDOM = 0.05
NEAR_CEILING = 0.02
FEW, SOME = 0.1, 0.4
OVERLAPPING, DISJOINT = TASKS[:3], TASKS[3:]
CITATIONS = ("cora", "pubmed")


def of_figure2(scores: Scores) -> Iterator[Claim]:
    most = scores.shares[-1]
    blind = [scores.mean(data, model, 0) for data in TASKS for model in (*LGMS, "rdn")]
    yield Claim(
        "With no labels shown, LGM and RDN are random",
        f"AUC {min(blind):.2f} to {max(blind):.2f}",
        [abs(auc - 0.5) <= NEAR_RANDOM for auc in blind],
    )

    def lead(sets: Sequence[str], other: str, known: float) -> dict[str, float]:
        """Of the better of the two published variants."""
        return {
            data: max(scores.mean(data, model, known) for model in LGMS) - scores.mean(data, other, known)
            for data in sets
        }

    gaps = lead(TASKS, "rdn", FEW)
    yield Claim(
        "LGM beats RDN when few labels are shown", f"lead at 10%: {_gaps(gaps)}", [gap > 0 for gap in gaps.values()]
    )
    gaps = lead([data for data in TASKS if data not in CITATIONS], "rdn-ceiling", SOME)
    yield Claim(
        "Films and WebKB: LGM nears the ceiling by 40% shown",
        f"lead at 40%: {_gaps(gaps)}",
        [gap >= -NEAR_CEILING for gap in gaps.values()],
    )
    gaps = lead(CITATIONS, "rdn", most)
    yield Claim(
        "Cora: RDN overtakes LGM in the end",
        f"LGM's lead at {most:.0%}: {_gaps(gaps)}",
        [gap < 0 for gap in gaps.values()],
    )
    gaps = lead(CITATIONS, "rdn-ceiling", most)
    yield Claim(
        "Cora: LGM stays below the ceiling", f"lead at {most:.0%}: {_gaps(gaps)}", [gap < 0 for gap in gaps.values()]
    )
    yield _random("RPT is near random", scores, "rpt", TASKS)
    rivals = (*LGMS, "rdn", "rdn-ceiling")
    gaps = {
        data: scores.mean(data, "rbc") - max(scores.mean(data, model, most) for model in rivals) for data in OVERLAPPING
    }
    yield Claim(
        "RBC beats every other model when the test set links into the training set",
        f"lead over the best at {most:.0%}: {_gaps(gaps)}",
        [gap > 0 for gap in gaps.values()],
    )
    yield _random("RBC is random when the two are disjoint", scores, "rbc", DISJOINT)


def _random(claim: str, scores: Scores, model: str, sets: Sequence[str]) -> Claim:
    means = {data: scores.mean(data, model) for data in sets}
    found = "AUC " + ", ".join(f"{data} {auc:.2f}" for data, auc in means.items())
    return Claim(claim, found, [abs(auc - 0.5) <= NEAR_RANDOM for auc in means.values()])


def _gaps(gaps: dict[str, float]) -> str:
    return ", ".join(f"{data} {gap:+.3f}" for data, gap in gaps.items())


def of_table1(types: pl.DataFrame) -> Iterator[Claim]:
    shares = types["p_high_gross"].to_list()
    yield Claim(
        "Studios fall into types, whose shares of hits are 0.90, 0.59, 0.30 and 0.00",
        ", ".join(f"{share:.2f}" for share in shares),
        [abs(ours - theirs) <= 0.1 for ours, theirs in ((shares[0], 0.9), (shares[-1], 0))],
    )
