import re

import numpy as np
import polars as pl
import pytest
from helpers import sketch
from polars.testing import assert_frame_equal

import kinwise as kw


def test_the_queue_is_the_top_of_the_prediction(prediction, is_positive):
    table = kw.queue(prediction, "c1", 40).to_polars()
    best = prediction.to_polars().sort("p_c1", descending=True)[:40]
    assert table["p_c1"].equals(best["p_c1"]) and set(table["id"]) == set(best["id"])
    assert table["rank"].to_list() == list(range(1, 41))
    assert np.allclose(1 / (1 + np.exp(-table["score"])), table["p_c1"], atol=1e-6)
    assert is_positive[table["id"]].mean() > 3 * is_positive.mean()


def test_the_counts_in_reasons_are_those_of_the_tables(drawn):
    prediction = kw.classify(kw.Network(drawn.nodes, memberships=drawn.memberships))
    members = drawn.memberships.unique().join(drawn.nodes, on="id")
    pattern = r"entity (\w+) is shared with (\d+) others; (\d+) of the (\d+) labelled"
    found = [
        (id_, *m)
        for id_, why in kw.queue(prediction, "c1").table["id", "reasons"].rows()
        for m in re.findall(pattern, why)
    ]
    assert len(found) > 10
    for id_, entity, *counts in found:
        others = members.filter(pl.col("id") != id_, entity=entity)["label"]
        assert id_ in members.filter(entity=entity)["id"]
        assert list(map(int, counts)) == [len(others), (others == "c1").sum(), others.count()]


@pytest.mark.parametrize("model", ["auto", "shrinkage", "wvrn"])
def test_an_address_that_half_the_accounts_share_leads_no_reasons(drawn, model):
    hub = pl.DataFrame({"id": range(0, 800, 2), "entity": "hub"})
    network = kw.Network(drawn.nodes, drawn.links, pl.concat([drawn.memberships, hub]))
    table = kw.queue(network, "c1", 50, model=model).table
    assert not table["reasons"].str.starts_with("entity hub").any()
    assert model == "wvrn" or 10 < (table["id"] % 2).sum() < 40


def test_each_way_to_exclude_moves_the_rest_up(prediction, tmp_path):
    first, longer = kw.queue(prediction, "c1", 5), kw.queue(prediction, "c1", 10).table["id"]
    first.write(tmp_path / "seen.xlsx")
    (tmp_path / "bare.txt").write_text("\n".join(map(str, longer[:5])))
    given = [longer[:5], [str(id_) for id_ in longer[:5]], first, first.to_pandas(), *tmp_path.iterdir()]
    for exclude in given:
        assert kw.queue(prediction, "c1", 5, exclude=exclude).table["id"].equals(longer[5:])
    assert kw.queue(prediction, "c1", 5, exclude=["nobody"]).figures()["excluded_not_found"] == 1


@pytest.mark.parametrize("rings", [False, True])
def test_a_queue_may_be_short_or_empty(prediction, rings):
    everyone = prediction.to_polars()["id"]
    assert len(kw.queue(prediction, "c1", 10**6, exclude=everyone[3:], rings=rings).members) <= 3
    empty = kw.queue(prediction, "c1", exclude=everyone, rings=rings)
    assert empty.table.is_empty() and empty.figures()["hits_low"] is None


@pytest.mark.parametrize("rings", [False, True])
def test_the_order_of_rows_changes_nothing(drawn, rings):
    tables = drawn.nodes, drawn.links, drawn.memberships
    shuffled = [table.sample(fraction=1, shuffle=True, seed=1) for table in tables]
    queues = [kw.queue(kw.Network(*own), "c1", 20, model="shrinkage", rings=rings) for own in (tables, shuffled)]
    assert_frame_equal(queues[0].table, queues[1].table)
    assert queues[0].hits == pytest.approx(queues[1].hits)


def test_groups_are_numbered_as_the_groups_command_does(prediction):
    from kinwise.models.latent_groups import group_table

    both = kw.queue(prediction, "c1").table.join(group_table(prediction.network).to_polars(), on="id")
    assert both["group"].equals(both["group_right"])


def test_rings_are_the_planted_groups(prediction, drawn):
    queue = kw.queue(prediction, "c1", 4, rings=True)
    members = queue.members.join(drawn.truth, on="id")
    assert members["id"].is_unique().all() and len(members) == queue.table["to_review"].sum()
    assert (members["type"] == 4).mean() > 0.8
    assert members.select((pl.col("group") == pl.col("group").mode().first().over("rank")).mean()).item() > 0.7


def test_a_ring_names_the_entity_that_binds_it_and_not_one_that_everyone_shares():
    entities = {"d1": range(6), "d2": range(6, 12), "d3": range(12, 18), "everyone": range(18)}
    memberships = pl.DataFrame([{"id": n, "entity": e, "kind": "device"} for e, ids in entities.items() for n in ids])
    nodes = pl.DataFrame({"id": [0, 1, 6, 7, 12, 13], "label": ["fraud"] * 2 + ["ok"] * 4})
    queue = kw.queue(kw.Network(nodes, memberships=memberships), "fraud", 1, rings=True)
    assert queue.reasons[0][:2] == [
        "a ring of 6; 2 of the 2 labelled are fraud",
        "device d1 is shared by 6 of its members alone",
    ]


def test_since_keeps_the_rings_that_formed_or_grew():
    """Four cliques with known fraud: one old, one new, one that gained a member, one that only gained a link."""
    dates = {"old": 2001, "new": 2005, "grown": 2001, "busy": 2001, **{f"ok{n}_": 2001 for n in range(8)}}
    pairs = [(a, b) for a in range(6) for b in range(a)]
    links = [
        (f"{name}{a}", f"{name}{b}", 2005 if (name, a) == ("grown", 5) or (name, a, b) == ("busy", 1, 0) else year)
        for name, year in dates.items()
        for a, b in pairs
    ]
    labels = [(f"{name}{n}", "ok" if name.startswith("ok") else "fraud") for name in dates for n in range(3)]
    network = kw.Network(
        pl.DataFrame(labels, ["id", "label"], orient="row"),
        pl.DataFrame(links, ["source", "target", "time"], orient="row"),
    )

    def joined(since):
        table = kw.queue(network, "fraud", since=since, model="wvrn").table
        return dict(zip(table["id"].str.head(-1), table["joined"], strict=True))

    assert joined(2005) == joined("2003-06-01") == {"new": 6, "grown": 1}
    assert joined(2001) == dict.fromkeys(["old", "new", "grown", "busy"], 6)
    assert joined(2006) == {}


def test_a_fitted_model_is_used_as_it_is(prediction):
    other = kw.generate(200, memberships=300, seed=9).network()
    assert kw.queue(other, "c1", model=prediction.model).target.prediction.model.ensemble_ is prediction.model.ensemble_


@pytest.mark.parametrize("text", ["a-b c-d a-u c-v a=b=A c=d=B", "a=A b=B z", "a-b a=A b=B", "a-b b-c a=A"])
@pytest.mark.parametrize("rings", [False, True])
def test_next_to_nothing_still_gives_a_queue(text, rings):
    queue = kw.queue(sketch(text), "A", rings=rings)
    assert queue.table["score"].is_finite().all() and (queue.table["reasons"].str.len_chars() > 0).all()
    assert rings or len(queue.table) == len(queue.target.prediction.rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"positive": None}, "Name the class"),
        ({"positive": "c11"}, "Did you mean 'c1'"),
        ({"top": 0}, "top must be"),
        ({"top": 2.5}, "top must be"),
        ({"exclude": 7}, "exclude takes"),
        ({"since": "2024"}, "needs dates"),
        ({"base_rate": 0.1}, "pass the network"),
        ({"network": "nodes.csv"}, "Expected a Network"),
    ],
)
def test_slips_are_named(prediction, options, message):
    with pytest.raises(kw.InputError, match=message):
        kw.queue(**{"network": prediction, "positive": "c1", **options})


def test_several_earlier_results_can_be_excluded_at_once(prediction):
    earlier = [kw.queue(prediction, "c1", 2, rings=True), kw.suggest(prediction, 30)]
    seen = set(earlier[0].members["id"]) | set(earlier[1].table["id"])
    for later in (kw.queue(prediction, "c1", 800, exclude=earlier), kw.suggest(prediction, 800, exclude=earlier)):
        assert set(later.table["id"]) == set(prediction.to_polars()["id"]) - seen


def test_the_summary_counts_one_hit_and_says_why_no_ring_is_listed(prediction):
    assert "about 1 hit (" in kw.queue(prediction, "c1", 1).summary()
    assert "No group has open" in kw.queue(prediction, "c1", rings=True, exclude=prediction.to_polars()).summary()


def test_with_many_classes_every_reason_names_something_to_check():
    network = kw.generate(1000, classes=50, group_size=10, variance="none", shown=0.5).network()
    prediction = kw.classify(network, "shrinkage")
    table = kw.queue(prediction, "c7", 10).table
    assert prediction.explain(table["id"][0], "c7").table.filter(source="combination")["contribution"].item() > 0.5
    assert not table["reasons"].str.contains("taken together").any()


@pytest.mark.parametrize(("start", "span"), [(0, "7,200 steps"), (1_700_000_000, "2 hours")])
def test_a_half_life_is_given_in_the_network_s_own_terms(drawn, start, span):
    links = drawn.links.with_columns(time=start + pl.int_range(pl.len()))
    prediction = kw.classify(kw.Network(drawn.nodes, links, time_unit="seconds"), "wvrn")
    prediction.model.half_life_ = 7200
    assert f"every {span}." in prediction.summary()


@pytest.mark.parametrize(("labels", "typed"), [([1, 0], 1.0), ([1, 0], "1.0"), ([True, False], "true")])
def test_the_class_may_be_typed_as_a_table_shows_it(labels, typed):
    links = pl.DataFrame({"source": ["a", "b"], "target": ["u", "v"]})
    queue = kw.queue(kw.Network(pl.DataFrame({"id": ["a", "b"], "label": labels}), links), typed, 1, model="wvrn")
    assert queue.reasons == [[f"link with a (class {labels[0]})"]]
