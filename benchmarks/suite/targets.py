"""
kinwise beside the peers: seconds, peak memory and accuracy. File to file, each is a whole process. In memory, the
clock starts with the network in each library's own form. Where a target asks for no lower accuracy or for equal
modularity (to within 1%), a row meets it only if that holds too. Rows with attributes have 16 of them.
"""

import numpy as np
import polars as pl

import kinwise as kw
from benchmarks import groups, peer_pipeline
from benchmarks.suite.measuring import Run, isolated, speedup, timed, verdict

COLUMNS = ("Degrees", "Job", "kinwise", "Peer", "The peer's figures", "Ratio", "Target")
DEGREES = {"even": None, "heavy-tailed": 2.3}
PIPELINE = "pandas, SciPy and Diffusion"
PROPAGATIONS = {"diffusion": "scikit-network Diffusion", "propagation": "PyG label propagation, ten layers"}


def rows(base):
    for degrees, tail in DEGREES.items():
        for row in _comparisons(base.but(tail=tail)):
            yield degrees, *row
    for shape, case in {"groups of 10,000": base.but(group_size=10_000), "spatial": base.but(spatial=True)}.items():
        yield (
            "even",
            *_beside_the_pipeline(f"`auto`, file to file, {shape}", case, case.classified_by_peer("diffusion")),
        )


def _beside_the_pipeline(job, case, pipeline):
    auto = case.classified("auto")
    return _row(job, auto, PIPELINE, pipeline, 3, auto.accuracy >= pipeline.accuracy)


def _comparisons(case):
    pipeline = case.classified_by_peer("diffusion")
    yield _beside_the_pipeline("`auto`, file to file", case, pipeline)
    yield _row("`shrinkage`, file to file", case.classified("shrinkage"), PIPELINE, pipeline, 5)

    small = case.sized(3000)
    fastest, method = min(isolated(_propagations_in_memory, small, case))
    yield _row("`shrinkage`, in memory", isolated(_shrinkage_in_memory, small, case), PROPAGATIONS[method], fastest, 4)

    (ours, our_modularity), (plm, its_modularity) = isolated(_groups_in_memory, small, case)
    job = f"groups, modularity {our_modularity:.4f}"
    peer = f"NetworKit PLM, modularity {its_modularity:.4f}"
    yield _row(job, ours, peer, plm, 2, our_modularity >= 0.99 * its_modularity)

    for method, peer, target, nodes in (
        ("lightgbm", "LightGBM on neighbour means", 2, case.nodes),
        ("graphsage", "PyG GraphSAGE", 20, case.nodes // 10),
    ):
        wide = case.sized(nodes).but(attributes=16)
        auto, theirs = wide.classified("auto"), wide.classified_by_peer(method)
        job = f"`auto` with attributes, {wide.links:,} links"
        yield _row(job, auto, peer, theirs, target, auto.accuracy >= theirs.accuracy)


def _row(job, ours, peer, theirs, target, as_good=True):
    met = as_good and theirs.seconds >= target * ours.seconds
    return job, str(ours), peer, str(theirs), speedup(ours, theirs), f"{target}×: {verdict(met)}"


def _propagations_in_memory(small, case):
    for method in PROPAGATIONS:  # loads the libraries
        peer_pipeline.METHODS[method](*peer_pipeline.load(*small.tables)[:3])
    nodes, adjacency, labels, classes = peer_pipeline.load(*case.tables)
    runs = []
    for method in PROPAGATIONS:
        probabilities, seconds = timed(peer_pipeline.METHODS[method], nodes, adjacency, labels)
        table = pl.from_pandas(peer_pipeline.predictions(nodes, labels, classes, probabilities))
        runs.append((Run(seconds, accuracy=case.accuracy(table)), method))
    return runs


def _shrinkage_in_memory(small, case):
    """A network remembers its label-free work, so the timed one is fresh."""
    for lean in (True, False):  # loads the kernels
        kw.classify(small.network(), "shrinkage", lean=lean)
    prediction, seconds = timed(kw.classify, case.network(), "shrinkage")
    return Run(seconds, accuracy=case.accuracy(prediction.to_polars()))


def _groups_in_memory(small, case):
    for fast in (True, False):  # loads the kernels
        groups.find_groups(small.network(), resolution=1, fast=fast)
    network = case.network()
    found, seconds = timed(lambda: groups.find_groups(network, resolution=1))
    block = network.links.whole.rows(np.arange(len(network)))
    ends = block.row_of_each_link(), block.indices
    searches = (found.chosen, seconds), groups.plm(*ends, len(network))
    return [(Run(seconds), groups.modularity(group, *ends)) for group, seconds in searches]
