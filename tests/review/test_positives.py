import numpy as np
import polars as pl
import pytest

import kinwise as kw


def test_hidden_positives_come_first_and_no_probability_is_claimed(ranking, is_positive):
    table = ranking.to_polars()
    assert table.columns == ["id", "rank", "score", "has_evidence"]
    queue = kw.queue(ranking, top=40).table
    assert queue["id"].equals(table.sort("rank")["id"][:40]) and "p_c1" not in queue.columns
    assert is_positive[queue["id"]].mean() > 0.7


def test_a_base_rate_gives_probabilities_that_add_up_to_it(ranking, positives_only):
    table = kw.queue(positives_only, "c1", 800, model=ranking.model, base_rate=0.2).table
    assert table["p_c1"].sum() + len(positives_only.labels.known) == pytest.approx(0.2 * 800, abs=0.1)
    assert table["id"].equals(ranking.to_polars().sort("rank")["id"])
    assert ranking.model.base_rate is None


@pytest.mark.parametrize("base_rate", [0.01, 1.0, 7, "high"])
def test_an_impossible_base_rate_is_refused(positives_only, base_rate):
    with pytest.raises(kw.InputError, match=r"base.rate"):
        kw.classify(positives_only, positive="c1", base_rate=base_rate)


def test_standing_in_for_a_negative_leaves_no_mark_on_a_score(ranking):
    """With its own stand-in label in the mean, a node of the round that was fitted on would score lower."""
    scores, rounds = ranking.scores[ranking.rows], ranking.stand_ins[ranking.rows]
    means = [scores[rounds == number].mean() for number in range(4)]
    assert np.ptp(means) < 0.35 * scores.std()


@pytest.mark.parametrize("model", ["auto", "grf"])
def test_it_is_saved_and_loaded(positives_only, model, tmp_path):
    fitted = kw.OnlyPositives(model, base_rate=0.2).fit(positives_only)
    fitted.save(tmp_path / "model.kinwise")
    before, after = (each.predict(positives_only) for each in (fitted, kw.load(tmp_path / "model.kinwise")))
    assert np.abs(before.probabilities - after.probabilities).max() < 1e-6
    assert after.to_polars().columns == ["id", "rank", "score", "p_c1", "has_evidence"]


def test_cleared_nodes_leave_the_queue_of_a_model_that_never_saw_their_class(ranking, drawn):
    cleared = kw.queue(ranking, top=3).table["id"]
    label = pl.when(pl.col("id").is_in(cleared.implode())).then(pl.lit("cleared")).when(label="c1").then("label")
    later = kw.Network(drawn.nodes.with_columns(label=label), drawn.links, drawn.memberships)
    assert not set(cleared) & set(kw.queue(later, top=800, model=ranking.model).table["id"])


@pytest.mark.slow
def test_cleared_cases_do_not_turn_next_week_s_queue_around():
    drawn = kw.generate(3000, types=[[0.99, 0.01]] * 9 + [[0.3, 0.7]], seed=4)
    truth, is_positive = drawn.truth.select("id", "label"), drawn.truth["label"] == "c1"
    known = truth.filter(label="c1").sample(fraction=0.15, seed=0)
    reviewed = truth[kw.queue(kw.Network(known, drawn.links), "c1", model="shrinkage").table["id"]]
    network = kw.Network(pl.concat([known, reviewed]), drawn.links)
    default, trusting = (kw.queue(network, "c1", 50, only_positives=choice) for choice in (None, False))
    assert default.hits is None and "reviewed cases" in default.target.prediction.summary()
    assert is_positive[default.table["id"]].mean() > is_positive[trusting.table["id"]].mean() + 0.15


@pytest.mark.parametrize("seed", range(5))
def test_a_fair_sample_is_trusted_even_if_the_negatives_are_the_positives_neighbours(seed):
    rng = np.random.default_rng(seed)
    links = pl.DataFrame({"source": rng.integers(20, size=900), "target": rng.integers(20, 600, 900)})
    nodes = pl.DataFrame({"id": range(600), "label": ["shop"] * 20 + ["buyer"] * 580}).sample(fraction=0.4, seed=seed)
    assert kw.queue(kw.Network(nodes, links), "buyer", model="shrinkage").hits is not None
