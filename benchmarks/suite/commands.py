"""
Every model and command at two sizes. On the command line, each is a whole process: seconds, peak memory and accuracy.
In Python, the clock starts with the kernels loaded and a fresh network in memory.
"""

import tempfile
from functools import partial
from pathlib import Path

import kinwise as kw
from benchmarks.suite.measuring import Run, isolated, run_kinwise, timed
from kinwise.models.latent_groups import group_table
from kinwise.models.registry import MODELS

COLUMNS = ("Size", "Job", "Command line", "Python")


def rows(base):
    for nodes in (3000, max(6000, base.nodes // 30)):
        case = base.sized(nodes)
        with tempfile.TemporaryDirectory(dir=case.file("nodes").parent) as scratch:
            in_python = isolated(_in_python, base.sized(1000), case, Path(scratch))
            for model in MODELS:
                yield case.size(), f"`classify --model {model}`", str(case.classified(model)), str(in_python[model])
            for name, (arguments, _) in _commands(case, Path(scratch)).items():
                yield case.size(), f"`{name}`", str(run_kinwise(name, *arguments)), str(in_python[name])


def _commands(case, scratch):
    """Each command's arguments, and the same job as a function of a network."""
    inputs = case.arguments
    node = kw.classify(case.network(), "global").to_polars()["id"][0]  # an unlabelled one
    return {
        "diagnose": (inputs, kw.diagnose),
        "evaluate": ([*inputs, "--known", 0.5], partial(kw.evaluate, known=0.5)),
        "groups": (inputs, group_table),
        "queue": ([*inputs, "--positive", "c1", "--top", 200], partial(kw.queue, positive="c1", top=200)),
        "explain": ([*inputs, "--node", node], lambda network: kw.classify(network).explain(node)),
        "suggest": ([*inputs, "--top", 50], partial(kw.suggest, top=50)),
        "prepare": ([*inputs, "-o", scratch / "prepared"], lambda network: network.prepare(scratch / "prepared")),
        "generate": (
            [scratch / "generated", "--nodes", case.nodes, "--links", case.links],
            lambda _: kw.generate(case.nodes, case.links),
        ),
    }


def _in_python(small, case, scratch):
    _each_job(small, scratch)  # loads the kernels
    return _each_job(case, scratch)


def _each_job(case, scratch):
    runs = {model: timed(kw.classify, case.network(), model) for model in MODELS}
    runs |= {name: timed(job, case.network()) for name, (_, job) in _commands(case, scratch).items()}
    return {name: Run(seconds) for name, (_, seconds) in runs.items()}
