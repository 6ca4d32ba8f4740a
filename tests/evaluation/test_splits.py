"""What models are given, as a user's own model sees it."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import kinwise as kw

MONDAY = datetime(2024, 1, 1)


def shown_to_models(network, **options):
    """The result, and a (fitted on, predicted) pair of networks for each split."""
    seen = []

    class Spy:
        def fit(self, network):
            self.train = network

        def predict(self, network):
            seen.append((self.train, network))
            return kw.Prediction(network, self.train.classes, np.eye(len(self.train.classes))[[0] * len(network)])

    return kw.evaluate(network, Spy(), keep_predictions=True, test="plain", **options), seen


def labelled(network):
    return set(network.ids.gather(network.labels.known))


def scored(result):
    rows = result.predictions.filter(model="guess").group_by("known", "split", "repeat", maintain_order=True).all()
    return [set(ids) for ids in rows["id"]]


def ring(size=60, **columns):
    """Node i links to node i + 1."""
    ids = np.arange(size)
    nodes = pl.DataFrame({"id": ids, "label": np.array(["a", "b"])[ids % 2], **columns})
    return nodes, pl.DataFrame({"source": ids, "target": (ids + 1) % size})


def test_random_splits_show_the_share_and_score_the_rest():
    result, seen = shown_to_models(kw.Network(*ring(100)), known=[0.5, 0.1], repeats=2)
    shown = [labelled(test) for _, test in seen]
    assert [len(ids) for ids in shown] == [10, 10, 50, 50]
    assert shown[0] != shown[1]
    assert shown[0] < shown[2]
    assert scored(result) == [set(range(100)) - ids for ids in shown]


def test_held_out_scores_the_same_nodes_at_every_share():
    result, seen = shown_to_models(kw.Network(*ring(100)), known=[0.2, 0.8], held_out=0.2, repeats=1)
    few, many = scored(result)
    assert few == many == set(range(100)) - labelled(seen[1][1])


def test_the_seed_changes_the_splits_and_row_order_does_not():
    nodes, links = ring()
    first, reversed_rows, reseeded = (
        scored(shown_to_models(kw.Network(table, links), known=0.5, seed=seed)[0])
        for table, seed in ((nodes, 0), (nodes.reverse(), 0), (nodes, 1))
    )
    assert first == reversed_rows
    assert not any(ids in first for ids in reseeded)


@pytest.mark.parametrize(("history", "first_taught"), [("all", 0), ("last", 20)])
def test_a_year_is_scored_without_later_nodes(history, first_taught):
    network = kw.Network(*ring(year=2000 + np.arange(60) // 10))
    result, seen = shown_to_models(network, by_time="year", periods=3, history=history)
    assert result.scores["split"].unique(maintain_order=True).to_list() == ["2003", "2004", "2005"]
    assert set(seen[0][1].ids) == set(range(40))
    assert labelled(seen[0][0]) == set(range(first_taught, 30))
    assert scored(result)[0] == set(range(30, 40))


def test_across_years_the_networks_are_disjoint():
    network = kw.Network(*ring(time=2000 + np.arange(60) // 10))
    _, [(train, test)] = shown_to_models(network, by_time=True, periods=1, history="last", across=True, repeats=1)
    assert set(train.ids) == labelled(train) == set(range(40, 50))
    assert set(test.ids) == set(range(50, 60))
    assert (len(labelled(test)), test.figures()["links"]) == (2, 9)


def test_a_weekly_replay_shows_only_labels_confirmed_by_the_end_of_the_week():
    opened = [MONDAY + timedelta(days=day) for day in range(42)]
    network = kw.Network(*ring(42, time=opened, label_time=[day + timedelta(days=10) for day in opened]))
    result, seen = shown_to_models(network, by_time=True, period="week", periods=2)
    assert result.scores["split"][0] == "2024-01-29"
    assert (set(seen[0][1].ids), labelled(seen[0][1])) == (set(range(35)), set(range(25)))
    assert scored(result) == [set(range(28, 35)), set(range(35, 42))]


@pytest.mark.parametrize("by_time", [True, "label_time"])
def test_labels_are_foretold_from_before_their_period(by_time):
    days = [MONDAY + timedelta(days=day) for day in range(42)]
    nodes, links = ring(42, label_time=days)
    result, seen = shown_to_models(kw.Network(nodes, links.with_columns(time=pl.Series(days))), by_time=by_time)
    assert labelled(seen[0][1]) == set(range(7))
    assert seen[0][1].figures()["links"] == 7
    assert scored(result)[0] == set(range(7, 14))


@pytest.mark.parametrize("directed", [False, True])
def test_with_only_links_dated_a_node_appears_with_its_first_link(directed):
    nodes, links = ring(30)
    links = links.head(25).with_columns(time=2000 + pl.col("target") // 10)
    result, seen = shown_to_models(kw.Network(nodes, links, directed=directed), by_time=True)
    assert set(seen[0][1].ids) == set(range(20))
    assert scored(result) == [set(range(10, 20)), set(range(20, 26))]


@pytest.mark.parametrize(
    ("times", "last"),
    [
        ([1990 + row // 20 for row in range(60)], "1992"),
        ([date(2024, 1, 1) + timedelta(days=5 * row) for row in range(60)], "2024-10"),
        ([f"2024-03-{1 + row // 10:02} 09:30" for row in range(60)], "2024-03-06"),
        ([row // 10 for row in range(60)], "5"),
    ],
)
def test_the_period_is_chosen_from_the_dates(times, last):
    assert kw.evaluate(kw.Network(*ring(when=times)), [], by_time="when").scores["split"][-1] == last


def test_an_ambiguous_date_names_the_option_that_settles_it():
    nodes, links = ring(when=[f"0{1 + row // 20}/0{2 + row // 20}/2024" for row in range(60)])
    with pytest.raises(kw.InputError, match="--date-order"):
        kw.evaluate(kw.Network(nodes, links), [], by_time="when")
    result = kw.evaluate(kw.Network(nodes, links, date_order="day-first"), [], by_time="when", period="month")
    assert result.scores["split"].to_list() == ["2024-03", "2024-04"]


def test_each_value_of_a_column_is_scored_in_turn():
    network = kw.Network(*ring(site=["x"] * 20 + ["y"] * 30 + [None] * 10))
    result, seen = shown_to_models(network, by_column="site")
    assert scored(result) == [set(range(20)), set(range(20, 50))]
    assert labelled(seen[0][1]) == set(range(20, 60))
    assert result.means.filter(model="guess", metric="auc")["mean"].item() == 0.5


def test_snowballs_score_every_node_once_and_stay_together():
    result, seen = shown_to_models(kw.Network(*ring()), by_snowball=3, across=True, known=0)
    assert sorted(node for ids in scored(result) for node in ids) == list(range(60))
    assert seen[0][1].figures()["links"] == 19
    assert not set(seen[0][0].ids) & set(seen[0][1].ids)


def test_a_class_missing_from_the_training_network_is_hidden_and_counts_as_a_miss():
    nodes, links = ring()
    other = kw.Network(nodes.with_columns(label=pl.when(pl.col("id") < 30).then("label").otherwise(pl.lit("c"))), links)
    result = kw.evaluate(other, "global", learn_from=kw.Network(nodes, links), keep_predictions=True)
    assert result.predictions["p_c"].max() == 0
    assert result.scores["learned"].unique().to_list() == [60]


def test_with_only_positives_the_unlabelled_nodes_are_the_rest():
    nodes, links = ring()
    network = kw.Network(nodes.filter(label="a"), links)
    result, seen = shown_to_models(network, known=0.5, repeats=1, positive="a", top=10)
    assert scored(result) == [set(range(60)) - labelled(seen[0][1])]
    assert result.metrics == ["auc", "average_precision", "precision_at_top", "seconds"]
    assert result.scores["precision_at_top"].to_list() == pytest.approx([15 / 45] * 2)


def test_splits_with_nothing_to_learn_are_left_out_and_named():
    nodes, links = ring(time=2000 + np.arange(60) // 20)
    nodes = nodes.with_columns(label=pl.when(pl.col("id") >= 20).then("label").otherwise(pl.lit("a")))
    result = kw.evaluate(kw.Network(nodes, links), "global", by_time=True)
    assert set(result.scores["split"]) == {"2002"}
    assert "2001" in result.notes[0]


@pytest.mark.parametrize(("options", "last"), [({"known": 0.1}, 49), ({"by_time": "label_time"}, 57)])
def test_rows_younger_than_the_delay_are_scored_only_by_their_labels_time(options, last):
    nodes, links = ring(time=np.arange(60))
    nodes = nodes.with_columns(label_time=pl.when(label="b").then(pl.col("time") + 1))
    result, _ = shown_to_models(kw.Network(nodes, links, label_delay=10), **options)
    assert result.predictions["id"].max() == last
    assert ("younger than the label delay" in result.summary()) == (last == 49)


def test_sampled_labels_count_for_their_weight():
    nodes, links = ring(weight=[9, 1] * 30)
    result = kw.evaluate(kw.Network(nodes, links, sample_weight="weight"), [], known=0.5)
    assert result.positive == "b"
    assert result.means.filter(metric="accuracy")["mean"].item() == pytest.approx(0.9, abs=0.03)
