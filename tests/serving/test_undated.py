"""A scorer of an undated network gives what predicting the network with the new rows in it gives."""

import numpy as np
import polars as pl
import pytest
from helpers import by_id
from polars.testing import assert_frame_equal

import kinwise as kw

NEW = 380  # the nodes from here on are the newcomers
is_new = pl.col("id") >= NEW


@pytest.fixture(scope="module")
def tables():
    """Directed, weighted and dated links of two kinds, entities, a number and a category of digits."""
    drawn, rng = kw.generate(400, memberships=300, attributes=1, shown=0.5, seed=3), np.random.default_rng(0)
    size = len(drawn.links)
    nodes = drawn.nodes.with_columns(
        pl.when(~is_new).then("label"), shop=pl.Series(rng.choice(["01", "02"], 400)).cast(pl.Categorical)
    )
    links = drawn.links.with_columns(
        weight=rng.integers(1, 9, size) / 2,
        kind=rng.choice(["pays", "calls"], size),
        time=rng.integers(2015, 2025, size),
    )
    return nodes, links, drawn.memberships


def network_of(nodes, links, memberships):
    return kw.Network(nodes, links, memberships, directed=True, attributes=["x0", "shop"])


def split(tables):
    nodes, links, memberships = tables
    touches = pl.max_horizontal("source", "target") >= NEW
    new = {"links": links.filter(touches), "memberships": memberships.filter(is_new)}
    return (nodes.remove(is_new), links.remove(touches), memberships.remove(is_new)), nodes.filter(is_new), new


@pytest.fixture(scope="module")
def model(tables):
    return kw.Auto().fit(network_of(*split(tables)[0]))


@pytest.fixture
def scorer(tables, model):
    return model.scorer(network_of(*split(tables)[0]))


def test_newcomers_in_a_table_see_each_other(tables, model, scorer):
    _, rows, ties = split(tables)
    expected = model.predict(network_of(*tables)).to_polars().filter(is_new)
    for _ in range(2):  # scoring changes nothing
        assert_frame_equal(scorer.score(rows, **ties), expected, abs_tol=1e-5)
    assert scorer.add(rows, **ties)["unchanged"] == 0


def test_added_rows_are_saved_and_may_come_again(tables, model, scorer, tmp_path):
    _, rows, ties = split(tables)
    size = len(rows) + sum(map(len, ties.values()))
    assert scorer.add(rows, **ties) == {"added": size, "labelled": 0, "replaced": 0, "unchanged": 0}
    scorer.save(tmp_path / "first")
    loaded = kw.load(tmp_path / "first")
    assert loaded.add(rows.reverse(), **ties) == {"added": 0, "labelled": 0, "replaced": 0, "unchanged": size}
    loaded.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    expected = model.predict(network_of(*tables)).to_polars().filter(is_new)
    assert_frame_equal(loaded.score(rows.select("id")), expected, abs_tol=1e-5)


def test_a_label_for_a_held_id_counts_and_can_be_corrected(tables, model, scorer):
    nodes, links, memberships = split(tables)[0]
    one, other = next(
        pair for pair in links.select("source", "target").rows() if nodes["label"][list(pair)].is_null().all()
    )
    found = []
    for label in ("c0", "c1"):
        assert scorer.add({"id": one, "label": label})["labelled"] == 1
        labelled = nodes.with_columns(label=pl.when(id=one).then(pl.lit(label)).otherwise("label"))
        expected = by_id(model.predict(network_of(labelled, links, memberships)))[other]
        found.append(scorer.score({"id": other}))
        assert found[-1] == pytest.approx(expected, abs=1e-5)
    assert found[0]["p_c1"] < found[1]["p_c1"]


def test_a_rows_own_label_does_not_reach_its_score(tables, scorer):
    _, rows, ties = split(tables)
    assert_frame_equal(scorer.score(rows.with_columns(label=pl.lit("c1")), **ties), scorer.score(rows, **ties))


def test_one_newcomer_is_scored_with_its_attributes(tables, model, scorer):
    prediction = model.predict(network_of(*split(tables)[0]))
    found = []
    for value in (-2.0, 2.0):
        row = {"x0": value, "shop": "01"}
        found.append(scorer.score({"id": 900, **row}))
        assert found[-1]["p_c1"] == pytest.approx(scorer.score([{"id": 900, **row}])["p_c1"][0], abs=0.02)
        assert {"id": 900} | prediction.newcomer(attributes=row) == found[-1]
    assert abs(found[0]["p_c1"] - found[1]["p_c1"]) > 0.1
    with pytest.raises(kw.InputError, match="no column 'x0'"):
        scorer.score({"id": 900, "shop": "01"})


def test_a_dict_may_list_its_ties_and_ask_for_reasons():
    drawn = kw.generate(200, memberships=100, shown=0.5, seed=1)
    scorer = kw.Shrinkage().fit(drawn.network()).scorer(drawn.network())
    bad = drawn.nodes.filter(label="c1")["id"][:3].to_list()
    before = scorer.score({"memberships": ["fresh"]})
    first = {"id": "a", "label": "c1", "links": bad, "memberships": ["fresh"]}
    assert scorer.add(first)["added"] == 5
    assert scorer.add(first | {"links": []}, links=pl.DataFrame({"from": bad, "to": "a"}))["unchanged"] == 5
    after = scorer.score({"memberships": ["fresh"]}, reasons=True, positive="c1")
    assert after["has_evidence"] and not before["has_evidence"]
    assert after["p_c1"] > before["p_c1"]
    assert "fresh is shared with 1 other" in after["reasons"]


@pytest.mark.parametrize(
    ("model", "label_type", "label"),
    [
        ("wvrn", "class", pl.col("label") == "c1"),
        ("grf", "number", (pl.col("label") == "c1") + pl.col("id") % 7 / 10),
        ("grf", "set", pl.concat_str("label", pl.col("id") % 2, separator="|")),
    ],
)
def test_other_models_and_types_of_label_on_a_wide_table(model, label_type, label, tmp_path):
    drawn = kw.generate(400, shown=0.5, seed=2)
    rows = drawn.nodes.with_columns(
        label=label, team=drawn.truth["group"], desk=drawn.truth["group"] * 9 + pl.col("id") % 3
    )
    rows = rows.with_columns(pl.when(pl.col("id") < 390).then("label"))

    def read(table):
        return kw.Network(table, shared=["team", "desk"], label_type=label_type)

    fitted = kw.classify(read(rows[:370]), model).model
    fitted.scorer(read(rows[:370])).save(tmp_path / "live")
    (scorer := kw.load(tmp_path / "live")).add(rows[370:390])
    assert_frame_equal(scorer.score(rows[390:]), fitted.predict(read(rows)).to_polars().tail(10), abs_tol=1e-5)


def test_a_child_table_without_ids_is_known_by_its_content():
    people = pl.DataFrame({"id": range(6), "label": ["a", "b"] * 2 + [None] * 2})
    visits = pl.DataFrame({"person": [0, 1, 2, 3, 4, 4], "place": ["x", "y", "x", "y", "x", "x"]})
    schema = {
        "people": {"file": people, "id": "id", "label": "label"},
        "visits": {"file": visits, "refers": {"person": "people"}, "shared": ["place"]},
    }
    network = kw.Network.from_schema(schema)
    scorer = kw.WeightedVote().fit(network).scorer(network)
    assert scorer.add(visits=visits)["added"] == 0
    assert scorer.add(visits=[{"person": 4, "place": "x"}] * 3)["added"] == 1
    assert not scorer.score({"id": 5})["has_evidence"]
    assert scorer.score({"id": 5}, visits={"person": 5, "place": "y"})["predicted"] == "b"
    with pytest.raises(kw.InputError, match="Did you mean 'visits'"):
        scorer.add(visit=visits)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"score_at": "arrival", "label_delay": 5}, {"link_attributes": ["amount"]}, {"shared": ["team"]}]
)
def test_three_tables_with_arrivals_link_attributes_or_shared_columns(options, tmp_path):
    drawn = kw.generate(400, shown=0.7, seed=4)
    nodes = drawn.nodes.with_columns(team=drawn.truth["group"], **({"time": "id"} if "score_at" in options else {}))
    nodes = nodes.with_columns(pl.when(pl.col("id") < (395 if "score_at" in options else NEW)).then("label"))
    is_bad = (drawn.truth["label"] == "c1").to_numpy()[drawn.links["source"]]
    links = drawn.links.with_columns(amount=is_bad + np.random.default_rng(0).random(len(is_bad)))
    touches = pl.max_horizontal("source", "target") >= NEW
    before, whole = (
        kw.Network(nodes.remove(is_new), links.remove(touches), **options),
        kw.Network(nodes, links, **options),
    )
    model = kw.Auto().fit(before)
    model.scorer(before).save(tmp_path / "live")
    scores = kw.load(tmp_path / "live").score(nodes.filter(is_new), links=links.filter(touches))
    expected = model.predict(whole).probabilities[whole.locate(scores["id"]), model.classes_.to_list().index("c1")]
    assert np.ptp(expected) > 0.2
    np.testing.assert_allclose(scores["p_c1"], expected, atol=1e-5)
    if "shared" in options:
        assert model.scorer(before).score({"team": nodes["team"][0]})["has_evidence"]


def test_rows_that_would_spoil_the_network_are_not_taken_in():
    nodes = pl.DataFrame({"id": ["Ann", "Bob", "Cy"], "label": ["x", "y", None]})
    network = kw.Network(nodes, pl.DataFrame({"source": ["Ann"], "target": ["Cy"], "kind": ["pays"]}))
    scorer = kw.WeightedVote().fit(network).scorer(network)
    with pytest.raises(kw.InputError, match="limit"):
        for batch in range(3):
            scorer.add(links=[{"source": "Bob", "target": "Ann", "kind": f"{batch} {kind}"} for kind in range(40)])
    assert scorer.score({"id": "Cy"})["predicted"] == "x"
