"""A worker forked from a process that has used polars gets the parent's results, and does not hang."""

import inspect
import multiprocessing
import pickle
import warnings

import numpy as np
import pytest

import kinwise as kw
from kinwise.forks import ForkSafe
from kinwise.models.base import Model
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

    def fitted_in_place():
        class Vote(Model):  # the helper process cannot import it
            name = "vote"

            def _fit(self, network, labels):
                self.prior_ = labels.counts / len(labels.known)

            def _predict(self, network, labels):
                warnings.warn("from the model", kw.ConvergenceWarning, stacklevel=1)
                votes = network.neighbour_sum(labels.one_hot()) + self.prior_
                return votes / votes.sum(axis=1, keepdims=True)

        model = Vote()
        assert model.fit(network) is model
        with pytest.warns(kw.ConvergenceWarning, match="from the model"):
            predicted = model.predict(network)
        assert predicted.network is network
        return model.prior_, table(predicted)

    def generated_files():
        drawn.write(folder / "drawn")
        return (folder / "drawn" / "links.csv").read_text()

    def evaluated():
        result = kw.evaluate(network, "local", known=0.5)
        scores = [row for row in result.to_polars().to_dicts() if row["metric"] != "seconds"]
        return scores, result.verdict(), result.summary().splitlines()[-1]  # the summary's table holds times

    return {
        **{model: lambda model=model: table(kw.classify(network, model)) for model in MODELS},
        "reading": lambda: table(kw.classify(kw.Network(folder / "nodes.csv", links, attributes=["x1"]), trees=True)),
        "generating": lambda: table(kw.classify(kw.generate(200, seed=2).network())),
        "cutting": lambda: table(kw.classify(network.as_of(2021).subgraph(range(200)))),
        "class method": lambda: kw.Network.from_scipy(np.ones((3, 3)), ["a", "b", None]).summary(),
        "relabelling": lambda: table(kw.classify(network.with_labels({0: "a", 1: "b", 2: "a"}))),
        "positives": lambda: table(kw.classify(network, positive="c1", only_positives=True)),
        "newcomer": lambda: prediction.newcomer([0, 1], ["new"]),
        "pandas": lambda: prediction.to_pandas().to_dict(),
        "evidence": lambda: kw.evidence(network, folds=2).to_dict(as_series=False),
        "explain": lambda: prediction.explain(node).to_polars()["reason"].to_list(),
        "queue": lambda: table(kw.queue(network, positive="c1", top=5)),
        "suggest": lambda: table(kw.suggest(network, top=5)),
        "diagnose": lambda: table(kw.diagnose(network)),
        **{job.__name__: job for job in (refusal, saved, written, evaluated, fitted_in_place, generated_files)},
    }


@pytest.mark.slow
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


def test_every_public_name_is_covered():
    for name in kw.__all__:
        value = getattr(kw, name)
        assert pickle.loads(pickle.dumps(value)) is value
        if inspect.isclass(value):
            assert issubclass(value, ForkSafe | Exception), name
        else:
            assert value.__code__.co_filename == inspect.getfile(ForkSafe), name
