from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from helpers import dense, run

import kinwise as kw
from kinwise.schema.placeholders import placeholders
from kinwise.schema.reading import read_rows
from kinwise.schema.sections import Section

ROWS = pl.DataFrame(
    [
        ("a", "ok", 1, None, "c1", "d1", 5.0),
        ("b", "fraud", 2, 4, "c1", None, 7.0),
        ("c", None, 3, None, " c2", "d1", None),
        ("d", "fraud", 8, 9, "c2", "", 1.0),
        ("e", "ok", 9, None, "c3", "NULL", 2.0),
        ("f", "fraud", 10, 14, "c3", "d2", 3.0),
    ],
    ["id", "label", "time", "label_time", "card", "device", "amount"],
    orient="row",
)


def read(rows=ROWS, **options):
    return kw.Network(rows, **{"shared": ["card", "device"], "label_delay": 5} | options)


def ids_where(network, mask):
    return "".join(sorted(network.ids.filter(mask)))


def test_equal_values_tie_rows_and_empty_ones_do_not():
    network = read()
    order = network.locate(list("abcdef"))
    pairs = sum(dense(relation) @ dense(relation).T for relation in network.relations)[np.ix_(order, order)]
    assert [(i, j) for i, j in zip(*np.nonzero(np.triu(pairs, 1)), strict=True)] == [(0, 1), (0, 2), (2, 3), (4, 5)]


def test_a_label_is_known_at_its_own_time_or_after_the_delay():
    network = read()
    assert (network.database.now, network.database.score_at, network.database.in_steps) == (10, "arrival", True)
    assert ids_where(network, network.labels.codes >= 0) == "abd" and ids_where(network, network.settled) == "ab"
    np.testing.assert_array_equal(network.nodes.label_times[network.locate(list("abde"))], [6, 4, 9, np.nan])
    later, earlier = network.as_of(14), network.as_of(5)
    assert ids_where(later, later.labels.codes >= 0) == "abdef" and ids_where(later, later.settled) == "abde"
    assert (len(earlier), earlier.classes) == (3, ["fraud"])
    assert earlier.as_of(20).classes == ["fraud"]


def test_hidden_labels_stay_hidden_at_a_later_date():
    network = read()
    later = network.hiding(network.locate(["a", "f"])).as_of(20)
    assert ids_where(later, later.labels.codes >= 0) == "bde"


def test_other_labels_are_dated_by_the_same_delay():
    network = read().with_labels({"a": "x", "c": "y", "e": "y"})
    assert ids_where(network, network.labels.codes >= 0) == "ac"
    assert ids_where(network, network.as_of(14).labels.codes >= 0) == "ace"


def test_nothing_but_the_links_builds_the_graph():
    network = read(attributes=["amount"])
    hidden = network.hiding(np.array([0]))
    assert "shared device: 2 values; empty in 3 rows" in network.summary() and network.figures()["labelled"] == 3
    assert "built" not in vars(network.parts.links)
    assert hidden.links is network.links


def changed(column, row, value):
    return ROWS.with_columns(ROWS[column].clone().scatter(row, value))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (changed("time", 2, None), {}, "row 3: the time is missing"),
        (changed("label_time", 3, 7), {}, "id 'd' is dated step 7, before its row"),
        (changed("id", 4, " b"), {}, "row 5: the id 'b' is repeated from row 2"),
        (ROWS, {"label_delay": None}, "Only labels of the class 'fraud' have a label_time.*--label-delay"),
        (changed("label_time", 0, 3), {"label_delay": None}, "'e' has a label but no label_time"),
        (ROWS.drop("label_time"), {"label_delay": None}, "labels have none.*--label-delay"),
        (ROWS, {"label_delay": "5d"}, "count steps"),
        (ROWS, {"label_delay": -1}, "zero or more"),
        (ROWS.drop("time"), {}, "Name the column of times"),
        (ROWS.drop("time", "label_time"), {"label_delay": None, "score_at": "arrival"}, "needs each row's time"),
        (ROWS, {"score_at": "later"}, "must be 'arrival' or 'now'"),
        (ROWS, {"shared": ["crad"]}, "no column 'crad'. Did you mean 'card'"),
        (ROWS, {"shared": ["Label Time"]}, "give the answer away"),
        (ROWS, {"time": "when"}, "no column 'when'"),
        (ROWS, {"missing": {"crad": "x"}}, "no column 'crad'"),
        (ROWS.clear(), {}, "no nodes"),
    ],
)
def test_bad_input_is_named(rows, options, message):
    with pytest.raises(kw.InputError, match=message):
        read(rows, **options)


def test_values_that_differ_only_in_case_are_pointed_out():
    assert "'C1' and 'c1' differ only in case" in read(changed("card", 0, "C1")).summary()


def test_a_history_shorter_than_the_delay_can_be_read_but_not_learned_from():
    with pytest.raises(kw.InputError, match="history is shorter than the label delay"):
        kw.Auto().fit(read(label_delay=12))


def test_delays_of_dates_need_a_unit_and_a_bare_day_may_be_its_rows_own():
    rows = pl.DataFrame(
        {
            "id": [1, 2, 3],
            "label": [1, 0, 0],
            "time": [datetime(2024, 1, 1, 9), datetime(2024, 1, 1, 12), datetime(2024, 1, 3)],
            "label_time": [date(2024, 1, 1), None, None],
            "card": 7,
        }
    )
    for delay in ("36h", "1.5d", timedelta(hours=36)):
        network = kw.Network(rows, shared="card", label_delay=delay)
        waited = (network.nodes.label_times - network.nodes.times)[network.locate([1, 2])]
        np.testing.assert_allclose(waited / 3600, [15, 36])
    with pytest.raises(kw.InputError, match="needs a unit"):
        kw.Network(rows, shared="card", label_delay=60)


def test_the_command_takes_shared_columns_and_missing_values(tmp_path, capsys):
    ROWS.write_csv(path := tmp_path / "rows.csv")
    options = ("--shared", "card, device", "--label-delay", 0, "--missing", "device=d1", "--missing", "card=c3")
    status, _, err = run(capsys, "classify", path, *options, "--score-at", "now", "--model", "wvrn")
    assert status == 0 and "card: 2 values; empty in 2" in err and "device: 1 values; empty in 5" in err
    pl.DataFrame({"id": list("abc"), "verdict": ["x", "y", "open"]}).write_csv(labels := tmp_path / "labels.csv")
    options += ("--labels", labels, "--label", "verdict", "--missing", "verdict=open")
    status, _, err = run(capsys, "classify", path, *options, "--score-at", "now", "--model", "wvrn")
    assert status == 0 and "card: 2 values; empty in 2" in err and "labels: x 1, y 1\n" in err


@pytest.mark.parametrize("size", [2000, 30_000])
def test_placeholders_are_told_from_busy_customers_and_make_no_neighbours(size):
    orders = kw.generate_orders(size, seed=size).orders.drop("ts", "chargeback_ts")
    network = kw.Network(orders, id="order_id", label="is_fraud", shared=["card", "email", "device", "ip", "address"])
    found = {
        id_ for space, codes in placeholders(network.database).items() for id_ in network.database.spaces[space][codes]
    }
    named = {"unknown", "guest@shop.example"}
    assert named <= found and all(
        orders["ip"].eq(id_).any() for id_ in found - named
    )  # carriers' ips tie strangers too
    assert not any(layer.entities.is_in(list(found)).any() for layer in network.links.layers)
    assert "device 'unknown'" in network.summary()


def test_new_rows_are_read_as_the_first_ones_were():
    first = ROWS.with_columns(code=pl.Series(["x", "y", "7", "x", "y", "z"]))
    section = read(first, attributes=["amount", "code"], missing={"card": "none"}).database.schema["rows"]
    section = Section.from_dict(section.as_dict())
    new = pl.DataFrame({"id": [7, 8], "time": [11, 12], "card": ["none", " 3.0"], "code": [7.0, None], "amount": "1.5"})
    assert read_rows(section, new).to_dict(as_series=False) == {
        "id": ["7", "8"],
        "time": [11.0, 12.0],
        "card": [None, "3"],
        "amount": [1.5, 1.5],
        "code": ["7", None],
    }
    with pytest.raises(kw.InputError, match="amount 'much' is not a number"):
        read_rows(section, new.with_columns(amount=pl.lit("much")))


@pytest.mark.parametrize("shared", [None, ["card"]])
def test_labels_may_be_numbers_or_sets(shared):
    rows = pl.DataFrame({"id": list("abc"), "n": [2**30 + 0.5, None, 0], "s": ["x|y", None, "z"], "card": 1, "w": 2})
    numbers = kw.Network(rows, shared=shared, label="n", label_type="number", sample_weight="w")
    order = numbers.locate(list("abc"))
    assert numbers.labels.values[order, 0].tolist() == [2**30 + 0.5, 0, 0]
    assert numbers.labels.codes[order].tolist() == [0, -1, 0] and numbers.labels.weights.tolist() == [2, 2, 2]
    assert not numbers.hiding(order[:1]).labels.values.any() and numbers.nodes.attributes is None
    sets = kw.Network(rows, shared=shared, label="s", label_type="set")
    assert sets.labels.values[order].tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 1]]
    assert sets.hiding(order[:1]).classes == sets.subgraph(["c"]).classes == ["z"]
    other = sets.with_labels({"b": {"p", "q"}, "c": []})
    assert other.classes == ["p", "q"] and other.labels.codes[order].tolist() == [-1, 0, 0]
