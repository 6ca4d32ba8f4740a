import numpy as np
import polars as pl
import pytest
from helpers import by_id

import kinwise as kw


def gaps(drawn, nodes, column, **options):
    """Between twenty newcomers' rows and those that a full predict gives them. No two of them are linked."""
    new = nodes.filter(pl.col("label").is_null())["id"][:20].to_list()
    links = drawn.links.remove(pl.col("source").is_in(new) & pl.col("target").is_in(new))
    whole = kw.Network(nodes, links, drawn.memberships)
    prediction = kw.classify(whole.subgraph(set(range(len(nodes))) - set(new)), **options)
    full, found = by_id(prediction.model.predict(whole)), []
    for id_ in new:
        linked = [*links.filter(source=id_)["target"], *links.filter(target=id_)["source"]]
        row = prediction.newcomer(linked, drawn.memberships.filter(id=id_)["entity"])
        assert row["has_evidence"] == full[id_]["has_evidence"]
        found.append(abs(row[column] - full[id_][column]))
    return np.array(found)


@pytest.mark.parametrize(("model", "most"), [("shrinkage", 0.002), ("auto", 0.03)])
def test_a_newcomer_gets_what_a_full_predict_gives(drawn, model, most):
    assert gaps(drawn, drawn.nodes, "p_c1", model=model).mean() < most


def test_a_newcomer_joins_the_group_that_it_is_most_tied_to():
    drawn = kw.generate(6000, 60_000, memberships=1000, seed=1)
    assert gaps(drawn, drawn.nodes, "p_c1", lean=True).mean() < 0.01


def test_so_it_does_with_only_positives_known(drawn):
    nodes = drawn.nodes.with_columns(pl.when(pl.col("label") == "c1").then("label"))
    assert gaps(drawn, nodes, "p_c1", model="shrinkage", positive="c1", base_rate=0.2).mean() < 0.03


def test_weights_and_directions_count_as_in_a_table(drawn):
    links = drawn.links.with_columns(weight=np.random.default_rng(0).uniform(1, 50, 2400))
    prediction = kw.classify(kw.Network(drawn.nodes, links, directed=True), "shrinkage")
    bad, good = (drawn.nodes.filter(label=name)["id"][0] for name in ("c1", "c0"))
    found = []
    for heavy, light in [(bad, good), (good, bad)]:
        rows = pl.DataFrame([(800, heavy, 90.0), (800, light, 2.0), (heavy, 800, 30.0)], links.schema, orient="row")
        full = prediction.model.predict(kw.Network(drawn.nodes, pl.concat([links, rows]), directed=True))
        row = prediction.newcomer([(heavy, 40), (heavy, 50), (light, 2)], incoming=[(heavy, 30)])
        assert row["p_c1"] == pytest.approx(by_id(full)[800]["p_c1"], abs=0.005)
        found.append(row["p_c1"])
    assert found[0] > found[1] + 0.1


def test_without_ties_there_is_no_evidence(prediction):
    for row in (prediction.newcomer(), prediction.newcomer(memberships=["never seen"])):
        assert not row["has_evidence"] and row["p_c0"] + row["p_c1"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("ties", "message"),
    [
        ({"links": ["nobody"]}, "not in the network"),
        ({"links": [(1, 2.0)]}, "have no weights"),
        ({"links": [None]}, "A tie is"),
        ({"incoming": [1]}, "no directed links"),
        ({"memberships": {"card": ["e1"]}}, "of the kind 'card'"),
    ],
)
def test_slips_are_named(prediction, ties, message):
    with pytest.raises(kw.InputError, match=message):
        prediction.newcomer(**ties)
