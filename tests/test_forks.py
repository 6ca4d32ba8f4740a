"""A worker forked from a process that has used polars gets the parent's results, and does not hang."""

import multiprocessing

import numpy as np
import pytest

import kinwise as kw
from kinwise.models.registry import MODELS

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


def jobs(folder):
    drawn = kw.generate(300, memberships=200, attributes=2, classes=2, shown=0.5, seed=1)
    drawn.nodes.write_csv(folder / "nodes.csv")
    links = drawn.links.with_columns(time=2020 + np.arange(len(drawn.links)) % 4)
    network = kw.Network(drawn.nodes, links, drawn.memberships, attributes=["x0"])
    prediction = kw.classify(network)
    node = prediction.to_polars()["id"][0]

    def table(result):
        return {column.name: column.to_list() for column in result.to_polars()}

    def refusal():
        with pytest.raises(kw.InputError) as caught:
            kw.Network(drawn.nodes, label="lable")
        return str(caught.value)

    def saved():
        prediction.model.save(folder / "model.kinwise")
        return table(kw.load(folder / "model.kinwise").predict(network))

    def written():
        prediction.write(folder / "out.csv")
        return (folder / "out.csv").read_text(), prediction.summary(), network.summary()

    def evaluated():
        result = kw.evaluate(network, "local", known=0.5)
        scores = [row for row in result.to_polars().to_dicts() if row["metric"] != "seconds"]
        return scores, result.verdict(), result.summary().splitlines()[-1]  # the summary's table holds times

    return {
        **{model: lambda model=model: table(kw.classify(network, model)) for model in MODELS},
        "reading": lambda: table(kw.classify(kw.Network(folder / "nodes.csv", links, attributes=["x1"]), trees=True)),
        "generating": lambda: table(kw.classify(kw.generate(200, seed=2).network())),
        "cutting": lambda: table(kw.classify(network.as_of(2021).subgraph(range(200)))),
        "relabelling": lambda: table(kw.classify(network.with_labels({0: "a", 1: "b", 2: "a"}))),
        "positives": lambda: table(kw.classify(network, positive="c1", only_positives=True)),
        "newcomer": lambda: prediction.newcomer([0, 1], ["new"]),
        "pandas": lambda: prediction.to_pandas().to_dict(),
        "evidence": lambda: kw.evidence(network, folds=2).to_dict(as_series=False),
        "explain": lambda: prediction.explain(node).to_polars()["reason"].to_list(),
        "queue": lambda: table(kw.queue(network, positive="c1", top=5)),
        "suggest": lambda: table(kw.suggest(network, top=5)),
        "diagnose": lambda: table(kw.diagnose(network)),
        **{job.__name__: job for job in (refusal, saved, written, evaluated)},
    }


def test_a_forked_worker_gets_the_same_results(tmp_path):
    work, context = jobs(tmp_path), multiprocessing.get_context("fork")
    expected = {name: job() for name, job in work.items()}
    receiver, sender = context.Pipe(False)
    worker = context.Process(target=lambda: [sender.send(job()) for job in work.values()], daemon=True)
    worker.start()
    sender.close()
    for name in work:
        assert receiver.poll(600), f"{name} hangs"
        np.testing.assert_equal(receiver.recv(), expected[name], name)
