"""Numbers and sets of labels, in `grf` and in `evaluate`."""

import numpy as np
import polars as pl
import pytest
from helpers import dense
from sklearn import metrics as reference

import kinwise as kw

DRAWN = kw.generate(900, 4500, shown=1)


def network_of(label_type, shown=1.0, scale=1.0):
    rng, group = np.random.default_rng(0), DRAWN.truth["group"].to_numpy()
    labels = pl.Series(scale * np.exp((rng.normal(size=900)[group] + 0.5 * rng.normal(size=900)) / 2))
    if label_type == "set":
        has = rng.random((900, 8)) < rng.choice([0.05, 0.05, 0.8], (900, 8))[group]
        labels = pl.Series([[f"t{label}" for label in np.flatnonzero(row)] or ["t0"] for row in has])
    nodes = DRAWN.nodes.with_columns(label=pl.when(pl.Series(rng.random(900) < shown)).then(labels))
    return kw.Network(nodes, DRAWN.links, label_type=label_type)


@pytest.mark.parametrize(("label_type", "scale"), [("number", 1e-40), ("number", 1e28), ("set", 1)])
def test_grf_gives_the_harmonic_mean_of_any_label(label_type, scale, tmp_path):
    network = network_of(label_type, 0.4, scale)
    weights, free = dense(network.relations[0]), network.labels.codes < 0
    laplacian = (np.diag(weights.sum(axis=1)) - weights)[free][:, free].astype(float)
    exact = np.linalg.solve(laplacian, weights[free] @ network.labels.one_hot().astype(float))
    kw.GaussianField().fit(network).save(tmp_path / "model")
    ours = kw.load(tmp_path / "model").predict(network).probabilities[free, : exact.shape[1]]
    np.testing.assert_allclose(ours / scale, exact / scale, atol=1e-5)


def test_grf_states_its_score_and_its_intervals_hold():
    network, truth = network_of("number", 0.5), network_of("number").labels.one_hot()[:, 0]
    prediction = kw.classify(network, "grf")
    (predicted, low, high), truth = prediction.probabilities[prediction.rows].T, truth[prediction.rows]
    assert 0.86 < ((low <= truth) & (truth <= high)).mean() < 0.94
    assert prediction.model.trust_.low < reference.r2_score(truth, predicted) < prediction.model.trust_.high


@pytest.mark.parametrize("model", ["wvrn", "lgm", "rdn", "link", "rbc", "local"])
@pytest.mark.parametrize("label_type", ["number", "set"])
def test_other_models_say_that_they_cannot(model, label_type):
    with pytest.raises(kw.InputError, match=f"The {model} model cannot predict a {label_type}"):
        kw.evaluate(network_of(label_type), model)


def test_the_scores_of_numbers_follow_from_the_predictions(tmp_path):
    result = kw.evaluate(network_of("number"), "grf", known=0.5, repeats=2, keep_predictions=True)
    for (repeat, model), rows in result.predictions.group_by("repeat", "model"):
        expected = {
            "r2": reference.r2_score(rows["label"], rows["predicted"]),
            "mean_absolute_error": reference.mean_absolute_error(rows["label"], rows["predicted"]),
            "interval_coverage": rows["label"].is_between(rows["low"], rows["high"]).mean(),
        }
        assert result.scores.filter(repeat=repeat, model=model)[list(expected)].row(0, named=True) == pytest.approx(
            expected
        )
    assert result.means.filter(model="guess", metric="r2")["low"].item() < 0
    assert set(result.comparisons["metric"]) == {"r2", "mean_absolute_error"}
    assert "over guessing is clear" in result.verdict()[1]
    result.report(tmp_path / "page.html")
    assert "Interval coverage" in (tmp_path / "page.html").read_text()


def test_the_unit_of_a_number_changes_no_test():
    large, small = (
        kw.evaluate(network_of("number", scale=scale), "grf", known=0.5, repeats=2) for scale in (1e6, 1e-6)
    )
    assert large.comparisons["p_value"].to_list() == pytest.approx(small.comparisons["p_value"].to_list(), rel=0.01)


def test_the_scores_of_sets_follow_from_the_predictions(tmp_path):
    seen = []

    class Spy(kw.GaussianField):
        def predict(self, network):
            seen.append(super().predict(network))
            return seen[-1]

    result = kw.evaluate(network_of("set"), {"grf": Spy()}, known=0.5, repeats=1, keep_predictions=True)
    rows = result.predictions.filter(model="grf")
    truth = np.column_stack([rows["label"].str.contains(f"t{label}") for label in range(8)])
    said = rows.select(pl.col("^p_.*$")).to_numpy()
    scores = result.scores.filter(model="grf").row(0, named=True)
    assert scores["mean_auc"] == pytest.approx(reference.roc_auc_score(truth, said))
    chosen = said > seen[0].model.target_.threshold
    assert scores["micro_f1"] == pytest.approx(reference.f1_score(truth, chosen, average="micro"))
    assert "over guessing is clear" in result.verdict()[1]
    result.report(tmp_path / "page.html")
    assert "Micro-F1" in (tmp_path / "page.html").read_text()


class Memory:
    """Gives each node the number that it had in fitting, in a table without an interval."""

    def fit(self, network):
        self.table = pl.DataFrame({"id": network.ids, "predicted": network.labels.one_hot()[:, 0]})

    def predict(self, network):
        return self.table


@pytest.mark.parametrize("from_copy", [False, True])
def test_no_scored_number_reaches_a_model(from_copy):
    network = network_of("number")
    result = kw.evaluate(network, Memory(), known=0.5, learn_from=network if from_copy else None, keep_predictions=True)
    assert set(result.predictions.filter(model="Memory")["predicted"]) == {0}
    assert result.scores.filter(model="Memory")["interval_coverage"].is_null().all()


def test_a_label_that_only_scored_nodes_have_gets_no_probability():
    nodes = DRAWN.nodes.with_columns(site=pl.col("id") % 2)
    nodes = nodes.with_columns(label=pl.when(site=1).then(pl.col("label") + "|new").otherwise("label"))
    network = kw.Network(nodes, DRAWN.links, label_type="set")
    result = kw.evaluate(network, "grf", by_column="site", across=True, repeats=1, keep_predictions=True)
    assert result.predictions.filter(split="1")["p_new"].max() == 0
