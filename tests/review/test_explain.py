import numpy as np
import polars as pl
import pytest
from helpers import sketch

import kinwise as kw
from kinwise.explanation.causes import causes, ties_of
from kinwise.explanation.target import Target
from kinwise.learning.targets import Classes


def largest_gap(prediction, positive):
    """Before the starting point takes up what float32 rounds away."""
    target, nodes = Target.of(prediction, positive), np.sort(prediction.rows)[:60]
    table, shares = causes(target, ties_of(target, nodes))
    by_cause = table.group_by("node").agg(pl.col("contribution").sum()).sort("node")["contribution"].to_numpy()
    return np.abs(np.array([by_cause, sum(shares.by_feature.values())]) - target.scores[nodes]).max()


def test_contributions_sum_to_the_score(prediction, ranking, drawn):
    for result in (prediction, ranking, kw.classify(drawn.network(), "shrinkage")):
        assert largest_gap(result, "c1") < 1e-5


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.slow
def test_they_do_with_trees_attributes_kinds_and_weights(classes):
    """The label goes with the difference of two attributes, which only the trees can follow."""
    drawn = kw.generate(2400, classes=classes, inside=0.2, shown=0.8, seed=2)
    rng = np.random.default_rng(0)
    x, code = rng.integers(classes, size=2400), drawn.truth["label"].str.slice(1).cast(int).to_numpy()
    y = (x + code + (rng.random(2400) < 0.05)) % classes
    nodes = drawn.nodes.with_columns(x=x, y=y, land=rng.choice(["fr", "de"], 2400))
    links = drawn.links.with_columns(kind=rng.choice(["call", "pay"], 12_000), weight=rng.random(12_000))
    network = kw.Network(nodes, links, directed=True, attributes=["x", "y", "land"])
    prediction = kw.classify(network, trees=True, without=["position"], lean=True)
    assert prediction.model.ensemble_.forest is not None
    assert largest_gap(prediction, "c1") < 1e-5
    row = prediction.to_polars().sort("p_c1").row(-5, named=True)
    explanation = prediction.explain(row["id"], "c1")
    for table in (explanation.table, explanation.evidence):
        assert 1 / (1 + np.exp(-table["contribution"].sum())) == pytest.approx(row["p_c1"], abs=1e-6)
    assert f"its x is {x[row['id']]:.0f}" in explanation.table["reason"]


def test_there_is_a_row_for_each_tie_and_the_rank_is_the_queue_s(prediction, drawn):
    id_, rank, score = kw.queue(prediction, "c1").table.row(7)[:3]
    explanation = prediction.explain(id_, "c1")
    assert (explanation.rank, explanation.score) == (rank, score)
    linked = pl.concat([drawn.links.filter(source=id_)["target"], drawn.links.filter(target=id_)["source"]])
    assert set(explanation.table.filter(source="neighbour")["name"]) == set(map(str, linked))
    assert set(explanation.table.filter(source="entity")["name"]) == set(drawn.memberships.filter(id=id_)["entity"])


def test_a_tie_s_share_follows_what_cutting_it_does(drawn):
    model = kw.Shrinkage().fit(drawn.network())
    model.target_ = Classes(model.target_.prior)  # label noise levels a sure score off, and then no single cut moves it
    prediction = model.predict(drawn.network())
    claimed, measured = [], []
    for id_ in prediction.to_polars()["id"][:10]:
        explanation = prediction.explain(id_, "c1")
        for name, share in explanation.table.filter(source="entity")["name", "contribution"].rows():
            cut = kw.Network(drawn.nodes, drawn.links, drawn.memberships.remove(id=id_, entity=name))
            claimed.append(share)
            measured.append(explanation.score - prediction.model.predict(cut).explain(id_, "c1").score)
    assert len(claimed) > 10 and np.corrcoef(claimed, measured)[0, 1] > 0.95


def test_the_shared_device_is_named_with_its_two_estimates():
    labels = {**dict.fromkeys("abcd", "fraud"), **dict.fromkeys("efghijkl", "ok")}
    devices = {"d81": "abcdemu", "d2": "fghi", "d3": "jkl"}
    network = kw.Network(
        pl.DataFrame({"id": list(labels), "label": list(labels.values())}),
        memberships=pl.DataFrame([{"id": id_, "entity": d, "kind": "device"} for d in devices for id_ in devices[d]]),
    )
    row = kw.classify(network).explain("u", "fraud").table.filter(name="d81").row(0, named=True)
    assert row["reason"] == "device d81 is shared with 6 others; 4 of the 5 labelled are fraud"
    assert row["contribution"] > 0
    assert (row["local_estimate"], row["global_estimate"]) == pytest.approx((4 / 5, 4 / 12), abs=0.01)
    assert 0 < row["local_weight"] < 1 and row["local_weight"] + row["global_weight"] == pytest.approx(1)


def test_a_link_s_direction_is_named():
    prediction = kw.classify(sketch("a>u u>b c>b a=c=A b=B"))
    reasons = set(prediction.explain("u", "A").table.filter(source="neighbour")["reason"])
    assert reasons == {"link from a (A)", "link to b (B), which is also linked from 1 other; the 1 labelled is A"}


@pytest.mark.parametrize("id_", ["z", "x"])
def test_a_node_that_no_label_reaches_has_only_its_starting_point(id_):
    explanation = kw.classify(sketch("a-b c-d x-y z a=F c=d=ok"), "shrinkage").explain(id_, "F")
    moving = explanation.table.filter(pl.col("contribution") != 0)
    assert moving["source"].to_list() == ["base rate"] and moving["contribution"][0] == pytest.approx(np.log(1 / 2))


def test_what_cannot_be_explained_says_why():
    network = sketch("a-b c-d a-u c-v a=b=A c=d=B")
    for model, id_, message in [
        ("auto", "w", "not in the network"),
        ("auto", "a", "is labelled"),
        ("grf", "u", "cannot"),
    ]:
        with pytest.raises(kw.InputError, match=message):
            kw.classify(network, model).explain(id_)
