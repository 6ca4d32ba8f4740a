import numpy as np
import polars as pl
import pytest
from helpers import accuracy, sketch

import kinwise as kw
from kinwise.review.suggesting import _evenly_spaced


def test_suggestions_are_open_doubtful_and_spread(prediction):
    rows = prediction.to_polars()
    table = kw.suggest(prediction, 30, exclude=rows["id"][:100]).table
    assert len(set(table["id"]) & set(rows["id"][100:])) == 30
    assert table["group"].n_unique() > 12
    variance = pl.col("p_c0") * pl.col("p_c1")
    assert rows.join(table, on="id").select(variance.mean()).item() > 1.5 * rows.select(variance.mean()).item()


def test_they_beat_labelling_at_random():
    leads = []
    for seed in range(8):
        drawn = kw.generate(900, variance="none", types=np.eye(3), shown=0.03, seed=seed)
        hidden = drawn.nodes.filter(pl.col("label").is_null())["id"]
        scored, rest = hidden[::2], hidden[1::2]

        def after(ids, drawn=drawn, scored=scored):
            labels = pl.concat([drawn.nodes.drop_nulls(), drawn.truth[ids, ["id", "label"]]])
            return accuracy(kw.classify(kw.Network(labels, drawn.links), "grf"), drawn.truth[scored])

        chosen = kw.suggest(drawn.network(), 40, exclude=scored, model="grf").table["id"]
        leads.append(after(chosen) - after(rest.sample(40, seed=seed)))
    assert np.mean(leads) > 0.02


def test_with_no_label_each_clique_gets_one():
    cliques = " ".join(f"{name}{a}-{name}{b}" for name in "wxyz" for a in range(5) for b in range(a))
    assert sorted(kw.suggest(sketch(cliques), 4).table["id"].str.head(1)) == list("wxyz")


def test_only_positives_will_do(ranking):
    assert kw.suggest(ranking, 10).table["id"].n_unique() == 10


@pytest.mark.parametrize(("text", "count"), [("a-b a=A b=B", 0), ("a-b z a=A b=B", 1), ("a-b a=A", 1)])
def test_there_may_be_fewer_than_were_asked_for(text, count):
    assert len(kw.suggest(sketch(text)).table) == count


def test_even_spacing_picks_each_stretch_in_proportion_and_nothing_twice():
    assert np.bincount(_evenly_spaced(np.repeat([1.0, 3.0], 100), 20) // 100).tolist() == [5, 15]
    for count in range(1, 50):
        assert len(set(_evenly_spaced(np.random.default_rng(count).random(50) ** 30 + 1e-9, count))) == count
