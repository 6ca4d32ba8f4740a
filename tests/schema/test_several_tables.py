import pickle
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from helpers import dense, probabilities, run

import kinwise as kw
from kinwise.schema.sections import as_toml


@pytest.fixture
def read(shop, shop_schema):
    return lambda **tables: kw.Network.from_schema(shop_schema(lambda name: {"file": (shop | tables)[name]}))


def values(database, table, column):
    key = database.tables[table].keys[column]
    return [None if code < 0 else database.spaces[key.space][int(code)] for code in key.codes]


def test_codes_lead_back_to_the_rows_that_were_given(read, shop):
    network = read()
    database, orders = network.database, shop["orders"][network.ids.to_list()]
    for column in ("order_id", "customer_id", "device"):
        assert values(database, "orders", column) == orders[column].to_list()
    assert database.rows.attributes["amount"].equals(orders["amount"])
    items = zip(values(database, "items", "order_id"), database.tables["items"].attributes["kind"], strict=True)
    assert sorted(items) == sorted(shop["items"].rows())
    assert network.column("amount").equals(orders["amount"])


def test_a_key_with_no_parent_is_counted_and_still_ties(read):
    network = read()
    assert "customer_id refers to customers; 3 rows name an id that it lacks" in network.summary()
    assert network.figures()["keys_without_parent"] == 3
    (customers,) = (relation for relation in network.relations if relation.name == "shared customers")
    assert customers.neighbour_sum(np.ones(300))[network.locate([0, 1, 2])].tolist() == [2, 2, 2]


def test_row_order_and_file_format_change_nothing(read, shop, shop_schema, contents, tmp_path):
    expected = read()
    shuffled = read(**{name: rows.sample(fraction=1, shuffle=True, seed=1) for name, rows in shop.items()})
    assert contents(shuffled) == contents(expected) == contents(pickle.loads(pickle.dumps(expected)))
    for suffix in ("csv", "parquet"):
        for name, rows in shop.items():
            getattr(rows, f"write_{suffix}")(tmp_path / f"{name}.{suffix}")
        schema = shop_schema(lambda name, suffix=suffix: {"file": f"{name}.{suffix}"})
        (tmp_path / "schema.toml").write_text(as_toml(schema))
        assert contents(kw.Network(tmp_path / "schema.toml")) == contents(expected)


def test_a_cut_equals_reading_the_rows_that_were_there(read, shop, contents):
    moment = shop["orders"]["ts"].sort()[150]
    orders = shop["orders"].filter(pl.col("ts") <= moment)
    items, visits = shop["items"].join(orders, "order_id", "semi"), shop["visits"].filter(pl.col("at") <= moment)
    assert contents(read().as_of(moment)) == contents(read(orders=orders, items=items, visits=visits))

    latest = shop["orders"].filter(pl.col("ts") > datetime(2024, 3, 1))
    expected = read(orders=latest, items=shop["items"].join(latest, "order_id", "semi"))
    assert contents(read().subgraph(latest["order_id"])) == contents(expected)


def test_the_graph_follows_keys_through_parents_and_children():
    network = kw.Network.from_schema(
        {
            "people": {
                "file": pl.DataFrame(
                    {"id": list("abc"), "y": [0, 1, None], "boss": ["b", "c", "a"], "firm": [1, 2, 2]}
                ),
                **{"id": "id", "label": "y", "refers": {"boss": "people", "firm": "firms"}},
            },
            "firms": {
                "file": pl.DataFrame({"id": ["1.0", "2.0"], "town": "x", "owner": ["c", None]}),
                **{"id": "id", "shared": "town", "refers": {"owner": "people"}},
            },
            "payments": {
                "file": pl.DataFrame({"payer": list("aabc"), "payee": list("bbzz"), "shop": ["s", None, None, "s"]}),
                **{"refers": {"payer": "people", "payee": "people"}, "shared": "shop"},
            },
        }
    )
    order, found = network.locate(list("abc")), {}
    for relation in network.relations:
        ties = dense(relation)
        ties = (
            np.triu((ties @ ties.T)[np.ix_(order, order)], 1) if relation.is_membership else ties[np.ix_(order, order)]
        )
        found[relation.name] = " ".join("abc"[i] + "abc"[j] for i, j in zip(*np.nonzero(ties), strict=True))
    assert found["outgoing boss links"] == "ab bc ca" and found["outgoing payments links"] == "ab"
    assert found["shared firms"] == "bc" and found["shared firms.town"] == "ab ac bc"
    assert found["shared payments.shop"] == "ab ac bc"
    assert "bc" in found["shared people"]  # both paid z, who has no row
    assert len(network.subgraph(["a", "b"]).relations) > 0


@pytest.mark.parametrize(
    ("table", "change", "message"),
    [
        ("orders", {"atributes": ["amount"]}, r"\[orders\]: There is no key 'atributes'. Did you mean 'attributes'"),
        ("orders", {"label": None}, "no table has a label"),
        ("orders", {"id": None}, "needs an id"),
        ("orders", {"refers": {"customer_id": "costumers"}}, "not in the schema. Did you mean 'customers'"),
        ("orders", {"refers": ["customer_id"]}, "refers takes a table"),
        ("orders", {"attributes": ["chargeback"]}, "give the answer away"),
        ("orders", {"types": {"amount": "money"}}, "must be 'number', 'category' or 'date'"),
        ("items", {"label": "kind"}, r"both \[orders\] and \[items\] have a label"),
        ("items", {"label_delay": "1d"}, "belongs to the table that has the label"),
        ("items", {"refers": None}, "Nothing ties this table"),
        ("items", {"refers": None, "shared": ["order_id"]}, r"Nothing ties this table to \[orders\]"),
        ("items", {"file": "absent.csv"}, "absent.csv"),
        ("items", {"file": None}, "Say where the table is"),
        ("items", {"time": "order_id"}, r"\[items\] count steps, but those of \[orders\] are dates"),
        ("customers", {"id": None}, r"refers to \[customers\], which has no id"),
        ("customers", {"id": "age", "attributes": []}, "is repeated from row"),
    ],
)
def test_a_fault_in_the_schema_gets_one_line(table, change, message, shop, shop_schema):
    schema = shop_schema(lambda name: {"file": shop[name]})
    schema[table] |= change
    with pytest.raises(kw.InputError, match=message) as error:
        kw.Network.from_schema(schema)
    assert "\n" not in str(error.value)


def test_no_output_replaces_a_table_of_the_schema(shop, shop_schema, tmp_path, capsys):
    for name, rows in shop.items():
        rows.write_csv(tmp_path / f"{name}.csv")
    (schema := tmp_path / "schema.toml").write_text(as_toml(shop_schema(lambda name: {"file": f"{name}.csv"})))
    status, _, err = run(capsys, "classify", schema, "-o", tmp_path / "orders.csv")
    assert status == 2 and "would lose it" in err and pl.read_csv(tmp_path / "orders.csv").height == 300
    schema.write_text("[orders\n")
    assert "schema.toml is not valid TOML" in run(capsys, "classify", schema)[2]


def test_a_prepared_database_is_the_same_network(read, contents, tmp_path):
    network = read()
    for name, held in {"whole": network, "cut": network.as_of("2024-02-15")}.items():
        held.prepare(tmp_path / name)
        opened = kw.Network(tmp_path / name)
        assert contents(opened) == contents(held) and opened.database.schema == held.database.schema
        assert contents(opened.as_of(2025)) == contents(held.as_of(2025))
    now = kw.Network(tmp_path / "whole", score_at="now", attributes=["customer_id"], label_delay="240h")
    assert now.database.rows.attributes.columns == ["customer_id"]
    assert probabilities(kw.classify(now, "wvrn")).shape == (300 - now.figures()["labelled"], 2)
    with pytest.raises(kw.InputError, match="not prepared with this --label-delay"):
        kw.Network(tmp_path / "whole", label_delay="3d")


def devices(dated):
    """Each order has a device of its own, of which only the logins tell anything."""
    random, size = np.random.default_rng(0), 900
    is_fraud, device = random.random(size) < 0.3, np.repeat(np.arange(size), 3)
    label = pl.when(pl.col("id") < 700).then(pl.Series(is_fraud))
    orders = pl.DataFrame({"id": range(size), "device": range(size), "day": range(1, size + 1)}).with_columns(
        label=label
    )
    logins = pl.DataFrame({"device": device, "day": device, "failures": random.poisson(1 + 4 * is_fraud[device])})
    keys = {"shared": ["device"]} | ({"time": "day"} if dated else {})
    target = {"id": "id", "label": "label"} | ({"label_delay": 1} if dated else {})
    schema = {
        "logins": {"file": logins, "attributes": ["failures"], **keys},
        "orders": {"file": orders, **target, **keys},
    }
    return schema, is_fraud


@pytest.mark.parametrize("dated", [False, True])
def test_shared_columns_of_one_name_tie_rows_across_tables(dated, tmp_path):
    schema, is_fraud = devices(dated)
    network = kw.Network.from_schema(schema)
    assert "shared device: 900 values, here and in logins" in network.summary()
    prediction = kw.classify(network)
    found = prediction.to_polars()
    assert (found["predicted"].to_numpy() == is_fraud[found["id"]]).mean() > 0.9
    assert "failures" in str(prediction.explain(int(np.flatnonzero(is_fraud)[-1])))

    network.prepare(tmp_path / "prepared")
    np.testing.assert_array_equal(
        kw.classify(kw.Network(tmp_path / "prepared")).probabilities, prediction.probabilities
    )
    orders, logins = schema["orders"]["file"], schema["logins"]["file"]
    for name, rows in (("orders", orders[:-1]), ("logins", logins[:-3])):
        schema[name]["file"] = rows
    scorer = prediction.model.scorer(kw.Network.from_schema(schema))
    scored = scorer.score(orders[-1:].drop("label"), logins=logins[-3:])
    assert scored["p_True"].item() == pytest.approx(found.filter(id=899)["p_True"].item(), abs=0.01)
