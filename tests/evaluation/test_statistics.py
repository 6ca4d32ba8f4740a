from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy import stats

import kinwise as kw
from kinwise.evaluation import jackknife
from kinwise.evaluation.jackknife import REGIONS, regions
from kinwise.evaluation.metrics import METRICS_OF_TYPE, ClassOutcomes
from kinwise.evaluation.statistics import estimate


def test_the_plain_test_is_the_paired_t_test():
    network = kw.generate(300, shown=1).network()
    result = kw.evaluate(network, ["local", "global"], known=0.5, baseline="global", test="plain")
    for metric, better in (("auc", "greater"), ("log_loss", "less")):
        local, overall = (result.scores.filter(model=model)[metric] for model in ("local", "global"))
        row = result.comparisons.filter(model="local", metric=metric).row(0, named=True)
        expected = stats.ttest_rel(local, overall)
        assert row["p_value"] == pytest.approx(expected.pvalue)
        assert row["p_better"] == pytest.approx(stats.ttest_rel(local, overall, alternative=better).pvalue)
        assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval())
        errors = [1 - each.mean() if metric == "auc" else each.mean() for each in (local, overall)]
        assert row["error_reduction"] == pytest.approx(1 - errors[0] / errors[1])


def test_the_jackknife_of_a_mean_gives_its_standard_error():
    sample = np.random.default_rng(0).normal(size=12)
    found = estimate(np.array([[sample.mean(), *(np.delete(sample, left).mean() for left in range(12))]]))
    assert (found.error, found.freedom) == pytest.approx((stats.sem(sample), 11))


@pytest.mark.parametrize("of_parts", [0, 0.5])
def test_luck_that_parts_and_regions_both_show_is_counted_once(of_parts):
    rng, variances = np.random.default_rng(0), []
    for _ in range(300):
        cells = rng.normal(size=(10, 20)) + rng.normal(scale=of_parts, size=(10, 1))
        without_each = (cells.sum(axis=1, keepdims=True) - cells) / 19
        variances.append(estimate(np.column_stack([cells.mean(axis=1), without_each])).error ** 2)
    assert np.mean(variances) == pytest.approx(1 / 200 + of_parts**2 / 10, rel=0.25)


def test_draws_within_one_part_count_as_one():
    found = estimate(np.array([1.0, 1.2, 2.0, 2.2, 4.0, 4.2]), units=np.array(list("aabbcc")))
    assert (found.error, found.freedom) == pytest.approx((stats.sem([1.1, 2.1, 4.1]), 2))


def test_undefined_splits_are_left_out_and_one_split_has_no_plain_interval():
    found = estimate(np.array([np.nan, 0.7]))
    assert (found.mean, found.splits) == (0.7, 1)
    assert np.isnan([*found.interval(), found.p_value()]).all()


def test_regions_keep_planted_groups_whole():
    generated = kw.generate(900, 7000, inside=0.97, shown=1)
    network = generated.network()
    region = regions(network, np.arange(len(network)))[network.locate(generated.truth["id"])]
    assert generated.truth.with_columns(region=region).n_unique(["group", "region"]) <= 33
    assert len(set(region)) > REGIONS * 0.75


def test_the_shortcut_for_large_splits_gives_the_jackknifes_spread(monkeypatch):
    rng = np.random.default_rng(0)
    region = rng.integers(REGIONS, size=20_000)
    second = rng.beta(2, 3, len(region))
    truth = (rng.random(len(region)) < second + rng.normal(0.1, 0.02, REGIONS)[region]).astype(int)
    scored = ClassOutcomes.of(np.column_stack([1 - second, second]), truth, 1, top=300)
    names = list(METRICS_OF_TYPE["class"])
    quick = jackknife.without_each_region(scored, region, names)
    monkeypatch.setattr(jackknife, "PLENTY_OF_A_CLASS", np.inf)
    exact = jackknife.without_each_region(scored, region, names)
    assert not np.array_equal(quick, exact)
    assert quick.std(axis=0) == pytest.approx(exact.std(axis=0), rel=0.15)


@dataclass
class Column:
    name: str

    def fit(self, network):
        pass

    def predict(self, network):
        second = 1 / (1 + np.exp(-network.column(self.name).to_numpy()))
        return kw.Prediction(network, network.classes, np.column_stack([1 - second, second]))


@pytest.mark.slow
def test_only_the_plain_test_finds_differences_between_equally_good_models():
    rejected = []
    for seed in range(30):
        generated = kw.generate(300, group_size=10, shown=1, seed=seed)
        noise = np.random.default_rng([seed, 1]).normal(size=(2, 300))[:, generated.truth["group"]]
        signal = (generated.truth["label"] == "c1").to_numpy()
        nodes = generated.nodes.with_columns(a=signal + noise[0], b=signal + noise[1])
        network = kw.Network(nodes, generated.links, attributes=["a", "b"])
        for test in ("corrected", "plain"):
            result = kw.evaluate(network, [Column("a"), Column("b")], known=0.2, metrics="auc", test=test)
            rejected.append((test, result.against("b").filter(model="a")["p_value"].item() < 0.05))
    counts = dict(pl.DataFrame(rejected, ["test", "rejected"], orient="row").group_by("test").sum().rows())
    assert counts["corrected"] <= 4
    assert counts["plain"] >= 20
