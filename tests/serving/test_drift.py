import numpy as np
import polars as pl
import pytest

import kinwise as kw
from kinwise.learning.drift import Profile, cohens_h

DAY, START = 86_400, 1_700_000_000


def payments(days, seed, first_day=0, each_day=400):
    """With columns that vary as ordinary ones do: by the hour, by the weekday, and by a trend."""
    rng, size = np.random.default_rng(seed), int(days * each_day)
    time = START + DAY * (first_day + np.sort(rng.uniform(0, days, size)))
    return pl.DataFrame(
        {
            "id": np.arange(size) + 10**6 * seed,
            "time": time,
            "label": rng.random(size) < 0.05,
            "card": rng.integers(2000, size=size),
            "amount": rng.lognormal(3, 1.5, size).round(2),
            "channel": rng.choice(["web", "shop", "phone"], size, p=[0.6, 0.3, 0.1]),
            "hour": time // 3600 % 24,
            "weekday": np.array(list("abcdefg"))[(time // DAY % 7).astype(int)],
            "age": time // DAY,
        }
    )


def network_of(rows):
    attributes = ["amount", "channel", "hour", "weekday", "age"]
    return kw.Network(rows, time="time", label_delay="7d", shared=["card"], attributes=attributes)


@pytest.fixture(scope="module")
def history():
    return payments(90, 0)


@pytest.fixture(scope="module")
def profile(history):
    return Profile.of(network_of(history), [False, True])


def test_cohens_h_is_that_of_his_table():
    assert cohens_h(0.65, 0.45) == pytest.approx(1.875 - 1.471, abs=0.002)


@pytest.mark.parametrize("days", [0.05, 1, 7])
def test_ordinary_rows_raise_no_alarm(history, profile, days):
    for seed in range(1, 5):
        assert not profile.drift_in(network_of(pl.concat([history, payments(days, seed, 90 + 3.3 * seed)])))
    assert not profile.drift_in(network_of(history))


@pytest.mark.parametrize(
    ("column", "broken", "words"),
    [
        ("amount", pl.col("amount") * 100, "above the usual"),
        ("amount", pl.col("amount") / 100, "below the usual range"),
        ("amount", pl.col("amount").mean(), "one and the same"),
        ("card", pl.lit(None, pl.Int64), "100% are empty, where at most 0% is usual"),
        ("card", pl.col("card") + 5000, "never seen"),
        ("card", pl.lit(0, pl.Int64), "one and the same"),
        ("channel", pl.col("channel").replace("shop", "store"), "never seen"),
    ],
)
def test_a_broken_feed_is_named(history, profile, column, broken, words):
    drift = profile.drift_in(network_of(pl.concat([history, payments(1, 1, 90).with_columns(broken.alias(column))])))
    assert drift.columns == [column]
    assert words in str(drift)


def test_rows_without_their_history_are_named(profile):
    assert profile.drift_in(network_of(payments(1, 1, 90))).columns == ["card"]


def test_scores_drift_only_far_from_the_labels_share(profile):
    def drifted(chance, rows):
        return profile.drift({}, np.tile([1 - chance, chance], (rows, 1))).columns

    assert drifted(0.4, 500) == drifted(0.001, 500) == ["predicted"]
    assert drifted(0.15, 50_000) == drifted(0.4, 12) == []


@pytest.fixture(scope="module")
def graph():
    drawn = kw.generate(500, attributes=1, shown=0.5, seed=1)
    links = drawn.links.with_columns(kind=pl.lit("pays"))
    model = kw.Auto().fit(
        kw.Network(
            drawn.nodes, links, drawn.links[:40].select(id="source", entity=1, kind=pl.lit("device")), attributes=["x0"]
        )
    )
    return drawn, links, model


def test_a_saved_model_withholds_its_score_under_drift(graph, tmp_path):
    drawn, links, model = graph
    model.save(tmp_path / "model")
    memberships = drawn.links[:40].select(id="source", entity=1, kind=pl.lit("device"))

    def predicted(nodes):
        return kw.load(tmp_path / "model").predict(kw.Network(nodes, links, memberships, attributes=["x0"]))

    same, shifted = predicted(drawn.nodes), predicted(drawn.nodes.with_columns(pl.col("x0") * 100))
    assert same.figures()["drifted"] == [] and "Expect AUC" in same.summary()
    assert shifted.figures()["drifted"] == ["x0"] and shifted.figures()["expected_score"] is None
    assert "Drift in x0" in shifted.summary() and "Expect" not in shifted.summary()


def test_a_renamed_kind_that_carries_weight_is_an_error(graph):
    drawn, links, model = graph
    memberships = drawn.links[:40].select(id="source", entity=1, kind=pl.lit("device"))
    renamed = links.with_columns(kind=pl.lit("payment"))
    with pytest.raises(kw.InputError, match=r"weight on 'pays'.*'payment'"):
        model.predict(kw.Network(drawn.nodes, renamed, memberships, attributes=["x0"]))
    scorer = model.scorer(kw.Network(drawn.nodes, links, memberships, attributes=["x0"]))
    rows = drawn.nodes[:30].select(pl.col("id") + 500, "x0")
    with pytest.raises(kw.InputError, match=r"weight on 'pays'.*'payment'"):
        scorer.score(rows, links=renamed.filter(pl.col("source") < 30).with_columns(pl.col("source") + 500))
