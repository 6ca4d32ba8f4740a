"""`auto` on databases whose answer is planted at a known place."""

import pickle

import numpy as np
import polars as pl
import pytest
from relational import shops
from scipy.stats.contingency import chi2_contingency, crosstab
from sklearn.metrics import r2_score, roc_auc_score

import kinwise as kw
from kinwise.features.registry import FAMILIES
from kinwise.learning.splits import k_fold
from kinwise.learning.targets import Classes
from kinwise.relational.screening import ScoreTest
from kinwise.relational.search import Examples
from kinwise.relational.synthesis import Synthesis

SIZE = 450
HIDDEN = np.arange(0, SIZE, 3)


def quick():
    """With little of the network's own evidence, which is not under test."""
    return kw.Auto(without=[family for family in FAMILIES if family != "neighbours' labels"], trees=False)


def said(prediction, column):
    table = prediction.to_polars()
    return dict(zip(table["id"], table[column], strict=True))


def of_hidden(prediction, column):
    scores = said(prediction, column)
    return np.array([scores[f"c{index}"] for index in HIDDEN])


@pytest.fixture(scope="module")
def shop():
    frames = shops.tables(SIZE)
    del frames["gifts"]
    return frames, shops.heaviest(frames) + np.random.default_rng(1).normal(0, 0.3, SIZE)


@pytest.fixture(scope="module")
def fitted(shop):
    frames, signal = shop
    frames = shops.labelled(frames, np.where(signal > np.median(signal), "bad", "good"))
    network = shops.network(frames)
    return frames, quick().fit(network).predict(network)


def test_a_value_two_joins_away_is_found_and_named(shop, fitted):
    _, prediction = fitted
    score = roc_auc_score(shop[1][HIDDEN] > np.median(shop[1]), of_hidden(prediction, "p_bad"))
    trust = prediction.model.trust_
    assert score > 0.93
    assert trust.low < score < trust.high
    assert prediction.scoring.paths[0][:2] == (("customers", "orders", "products"), "orders → products")
    assert next(iter(trust.evidence)) == "orders → products"
    assert sum(trust.evidence.values()) == pytest.approx(1, abs=0.05)
    weights = prediction.model.input_weights()
    assert weights["products.weight"] > 0.5 > 0.1 > weights["orders.amount"]


def test_the_order_of_rows_columns_and_tables_changes_nothing(fitted):
    frames, prediction = fitted
    schema = {
        name: {key: value[::-1] if isinstance(value, list) else value for key, value in shops.SCHEMA[name].items()}
        | {"file": frames[name].sample(fraction=1, shuffle=True, seed=2)}
        for name in reversed(frames)
    }
    other = kw.classify(kw.Network.from_schema(schema), quick())
    assert said(other, "p_bad") == pytest.approx(said(prediction, "p_bad"), abs=1e-5)


def test_a_saved_model_holds_no_text_and_ignores_what_ids_are_called(fitted, tmp_path):
    frames, prediction = fitted
    prediction.model.save(tmp_path / "shop.kinwise")
    assert "channel0" not in repr(prediction.model.tables_.features)
    ids = pl.selectors.by_name("id", "sponsor", "city", "device", "customer", "product", "maker", require_all=False)
    renamed = {name: frame.with_columns(ids.as_expr() + "x") for name, frame in frames.items()}
    scores = said(kw.load(tmp_path / "shop.kinwise").predict(shops.network(renamed)), "p_bad")
    assert {id[:-1]: p for id, p in scores.items()} == pytest.approx(said(prediction, "p_bad"), abs=1e-5)


def test_a_rows_own_label_never_reaches_its_features():
    network = shops.network(shops.tables())
    labels, synthesis = network.labels, Synthesis(network.database, network.labels)
    paths = [path for start in synthesis.longer(()) for path in (start, *synthesis.longer(start))]
    features = [feature for path in paths for feature in synthesis.features(path) if feature.reads_labels]
    folds = k_fold(labels, network.nodes.keys, 3, 0)
    flipped = labels.hiding([])
    flipped.codes[folds[0].scored] ^= 1
    before, after = (Examples(network.database, x, labels.known, folds).read(features) for x in (labels, flipped))
    own = np.isin(labels.known, folds[0].scored)
    np.testing.assert_array_equal(before[own], after[own])
    assert not np.array_equal(before[~own], after[~own], equal_nan=True)


def test_causes_add_up_and_the_leading_one_is_a_fact(fitted):
    frames, prediction = fitted
    best = prediction.to_polars().sort("p_bad")["id"][-1]
    explanation = prediction.explain(best, "bad")
    causes = prediction.scoring.causes(prediction.network.locate([best]), prediction.classes.to_list().index("bad"))
    assert causes["contribution"].sum() == pytest.approx(explanation.score, abs=1e-3)
    orders = frames["orders"].filter(customer=best)
    most = orders.join(frames["products"], left_on="product", right_on="id")["weight"].max()
    assert explanation.table["relation"][0] == "orders → products"
    assert explanation.table["reason"][0].startswith(
        f"over its {len(orders)} orders, the weight of the product goes up to {most:,.0f}, against"
    )


def test_causes_are_the_same_in_any_order_of_asking(fitted):
    scoring, nodes = fitted[1].scoring, fitted[1].network.locate(["c0", "c3", "c6"])
    assert scoring.causes(nodes, 0).equals(scoring.causes(nodes[::-1], 0))


def test_a_prediction_survives_pickling(fitted):
    copy = pickle.loads(pickle.dumps(fitted[1]))
    assert copy.explain("c0", "bad").table.equals(fitted[1].explain("c0", "bad").table)


def test_new_rows_may_have_no_child_rows_at_all(fitted):
    frames, prediction = fitted
    scores = prediction.model.predict(shops.network(frames | {"orders": frames["orders"].clear()}))
    assert 0 < scores.to_polars()["p_bad"].mean() < 0.5


def test_a_changed_schema_is_refused_in_one_line(fitted):
    frames, prediction = fitted
    schema = {name: {**shops.SCHEMA[name], "file": frame} for name, frame in frames.items()}
    schema["products"]["attributes"] = []
    with pytest.raises(kw.InputError, match="'weight' of 'products'"):
        prediction.model.predict(kw.Network.from_schema(schema))
    with pytest.raises(kw.InputError, match="tables tied by keys"):
        prediction.model.predict(kw.Network(frames["customers"]))


@pytest.mark.parametrize("label_type", ["number", *(pytest.param(x, marks=pytest.mark.slow) for x in ("set", "class"))])
def test_every_type_of_label_is_learned_and_explained(shop, label_type):
    frames, signal = shop
    third = np.searchsorted(np.quantile(signal, [1 / 3, 2 / 3]), signal)
    truth = {"number": 10 * signal, "set": np.array(["a", "a|b", "b|c"])[third], "class": np.array([*"abc"])[third]}
    prediction = kw.classify(shops.network(shops.labelled(frames, truth[label_type]), label_type=label_type), quick())
    if label_type == "number":
        assert r2_score(truth["number"][HIDDEN], of_hidden(prediction, "predicted")) > 0.8
    else:
        assert roc_auc_score(third[HIDDEN] == 2, of_hidden(prediction, "p_c")) > 0.9
    best = f"c{HIDDEN[signal[HIDDEN].argmax()]}"
    explanation = prediction.explain(best, None if label_type == "number" else "c")
    column = 0 if label_type == "number" else prediction.classes.to_list().index("c")
    causes = prediction.scoring.causes(prediction.network.locate([best]), column)
    assert causes["contribution"].sum() == pytest.approx(explanation.score, abs=1e-3)
    assert explanation.table.filter(pl.col("source") != "base rate")["relation"][0] == "orders → products"


def test_random_labels_are_not_said_to_be_predictable():
    assert not quick().fit(shops.network(shops.tables(300, seed=3))).trust_.better_than_guessing


def test_a_feature_that_owes_its_place_to_one_fold_fails_without_it():
    """The column follows the errors of the first fold alone, which is what chance does to one of many features."""
    y, fold = np.eye(2, dtype=np.float32)[np.arange(400) // 4 % 2], np.arange(400) % 4
    target = Classes(np.array([0.5, 0.5]))
    test = ScoreTest(target, np.zeros((400, 2), np.float32), y, np.ones(400), fold)
    whole, without_first, *others = test.statistics(np.where(fold == 0, y[:, 1], np.nan))
    assert without_first == pytest.approx(0)
    assert min(whole, *others) > test.threshold(1_000)


def test_the_score_test_is_pearsons_chi_squared_on_many_rows():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=20_000)
    y = rng.random(20_000) < 0.3 + 0.03 * x
    target = Classes(np.array([1 - y.mean(), y.mean()]))
    test = ScoreTest(target, np.tile(target.base, (len(y), 1)), np.c_[~y, y], np.ones(len(y)), np.arange(len(y)) % 2)
    expected = [
        chi2_contingency(crosstab(x[rows], y[rows]).count, False)[0] for rows in (slice(None), slice(1, None, 2))
    ]
    assert test.statistics(x.astype(float))[:2] == pytest.approx(expected, rel=0.02)


def test_a_pair_of_ids_is_found_where_neither_says_anything_alone():
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"id": range(1200), **{name: rng.integers(14, size=1200) for name in ("user", "door", "day")}})
    truth = ((rows["user"] + rows["door"]) % 2).to_numpy()
    rows = rows.with_columns(label=pl.when(pl.col("id") >= 300).then(pl.Series(truth)))
    prediction = kw.classify(kw.Network(rows, shared=["user", "door", "day"]), quick())
    assert roc_auc_score(truth[:300], prediction.to_polars()["p_1"]) > 0.98
    assert prediction.scoring.paths[0][1] == "rows with the same door and user"


def test_a_price_is_compared_with_its_products_usual_one():
    rng = np.random.default_rng(0)
    product, quantity, odd = rng.integers(60, size=900), rng.lognormal(3, 1, 900), rng.random(900) < 0.15
    value = quantity * rng.lognormal(0, 1, 60)[product] * rng.lognormal(0, 0.05, 900) * np.where(odd, 1.4, 1)
    rows = pl.DataFrame({"id": range(900), "product": product, "quantity": quantity, "value": 10 * value})
    rows = rows.with_columns(label=pl.when(pl.col("id") >= 300).then(pl.Series(odd.astype(int))))
    prediction = kw.classify(kw.Network(rows, shared=["product"], attributes=["quantity", "value"]), quick())
    chances = prediction.to_polars()["p_1"]
    assert roc_auc_score(odd[:300], chances) > 0.98
    best = chances.arg_max()
    others = rows.filter(pl.col("product") == product[best], pl.col("id") != best)
    own, usual = 10 * value[best] / quantity[best], np.exp((others["value"] / others["quantity"]).log().median())
    assert prediction.explain(best, 1).table["reason"][0] == (
        f"its value per quantity is {own:.3g}, against a median of {usual:.3g} "
        f"among the {len(others)} other rows with product {product[best]}"
    )


def test_a_word_in_the_child_rows_is_found():
    rng = np.random.default_rng(0)
    truth, owner = rng.random(300) < 0.3, rng.integers(300, size=1_500)
    notes = [
        f"w{a} w{b} {'退款' if truth[at] and a % 3 else 'w0'}"
        for at, a, b in np.c_[owner, rng.integers(60, size=(1_500, 2))]
    ]
    users = pl.DataFrame({"id": range(300), "label": [None] * 100 + truth[100:].tolist()})
    tickets = {
        "file": pl.DataFrame({"user": owner, "note": notes}),
        "refers": {"user": "users"},
        "attributes": ["note"],
    }
    network = kw.Network.from_schema({"users": {"file": users, "id": "id", "label": "label"}, "tickets": tickets})
    prediction = kw.classify(network, quick())
    chances = prediction.to_polars()["p_True"]
    assert roc_auc_score(truth[:100], chances) > 0.93
    assert '"退款" in note' in prediction.explain(chances.arg_max(), True).table["reason"][0]


def test_the_sign_of_a_rating_says_whether_its_ends_are_alike():
    rng = np.random.default_rng(0)
    truth, ends = rng.integers(2, size=450), rng.integers(450, size=(2, 2_000))
    agree = (truth[ends[0]] == truth[ends[1]]) ^ (rng.random(2_000) < 0.1)
    links = pl.DataFrame({"source": ends[0], "target": ends[1], "rating": np.where(agree, 1, -1)})
    nodes = pl.DataFrame({"id": range(450), "label": [None] * 150 + truth[150:].tolist()})
    prediction = kw.classify(kw.Network(nodes, links, link_attributes=["rating"]), quick())
    assert roc_auc_score(truth[:150], prediction.to_polars()["p_1"]) > 0.93
