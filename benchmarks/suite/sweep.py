"""
One change at a time, file to file, beside pandas, SciPy and scikit-network's Diffusion, which reads no attributes.
Cells give seconds, peak memory and accuracy.
"""

from benchmarks.suite.measuring import speedup, verdict

COLUMNS = ("Case", "Peer", "`auto`", "Ratio", "Target", "`shrinkage`", "Ratio")


def rows(base):
    middle = base.sized(base.nodes * 3 // 10)
    smaller = [base.sized(nodes) for nodes in (3000, 30_000) if nodes < middle.nodes]
    largest = base.but(nodes=10 * base.nodes, links=2 * base.links)  # sparse, so that the peer fits in memory
    cases = {
        middle.size(): middle,
        "heavy-tailed degrees": middle.but(tail=2.3),
        "memberships, no links": middle.but(links=0, memberships=middle.links),
        "groups of 10,000 nodes, not 30": middle.but(group_size=10_000),
        "spatial": middle.but(spatial=True),
        "2 classes": middle.but(classes=2),
        "50 classes": middle.but(classes=50),
        "integer ids": middle.but(text_ids=False),
        "Parquet": middle.but(format="parquet"),
        "16 attributes": middle.but(attributes=16),
        "1% of labels shown": middle.but(shown=0.01),
        "50% of labels shown": middle.but(shown=0.5),
        **{case.size(): case for case in (*smaller, largest)},
    }
    for name, case in cases.items():
        peer = case.classified_by_peer("diffusion")
        auto, shrinkage = case.classified("auto"), case.classified("shrinkage")
        target = 2 if case.nodes >= middle.nodes else 1 if case.links >= 300_000 else None
        met = f"{target}×: {verdict(peer.seconds >= target * auto.seconds)}" if target else ""
        yield name, str(peer), str(auto), speedup(auto, peer), met, str(shrinkage), speedup(shrinkage, peer)
