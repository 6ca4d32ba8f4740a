"""The dated learner as users meet it."""

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.errors import InputError
from kinwise.history.plan import Feature
from kinwise.synthetic.orders import SECTION
from tests.history import tables


def scores(model, network, name="bad"):
    """Every row's probability at arrival, by id."""
    outputs, _ = model.predict(network).scoring.score(np.arange(len(network)))
    return dict(zip(network.ids, outputs[:, model.classes_.to_list().index(name)], strict=True))


def wide(size=1500, seed=0, **columns):
    """Rows of 60 cards, each of which has a hidden level."""
    random = np.random.default_rng(seed)
    card = random.integers(60, size=size)
    table = pl.DataFrame({"id": np.arange(size), "time": np.sort(random.integers(300, size=size)), "card": card})
    return table.with_columns(**columns), random.normal(size=60)[card], random


def read(table, **options):
    return kw.Network(table, **{"time": "time", "label_delay": 2, "shared": ["card"], **options})


def test_later_rows_later_labels_and_row_order_change_no_earlier_score(model, network, frames):
    whole = scores(model, network)
    early = {name: frame.filter(pl.col("time") <= 35) if "time" in frame else frame for name, frame in frames.items()}
    known = pl.coalesce("known", pl.col("time") + tables.DELAY)
    unknown_by_then = [pl.when(known < 35).then(name).alias(name) for name in ("label", "known")]
    early["payments"] = early["payments"].with_columns(unknown_by_then)
    cut = scores(
        model, tables.network({name: frame.sample(fraction=1, shuffle=True, seed=1) for name, frame in early.items()})
    )
    assert len(cut) > 100 and np.ptp(list(cut.values())) > 0.2
    np.testing.assert_allclose(list(cut.values()), [whole[id_] for id_ in cut], atol=1e-7)


def test_shuffled_rows_fit_the_same_model(model, network, frames):
    shuffled = tables.network({name: frame.reverse() for name, frame in frames.items()})
    assert scores(kw.Auto().fit(shuffled), shuffled) == scores(model, network)


@pytest.mark.parametrize("was", [None, "good"])
def test_more_known_cases_never_lower_a_score(model, network, frames, was):
    changed = pl.col("label").eq_missing(pl.lit(was, pl.String)) & (pl.col("time") % 3 == 0)
    payments = frames["payments"].with_columns(label=pl.when(changed).then(pl.lit("bad")).otherwise("label"))
    before, after = scores(model, network), scores(model, tables.network({**frames, "payments": payments}))
    rises = np.array([after[id_] - before[id_] for id_ in before])
    assert rises.min() >= 0 < rises.max()


def test_runs_that_end_are_learned_and_said():
    table, _, random = wide(20_000)
    table = table.with_columns(card=random.integers(150, size=table.height))
    since = table["time"].to_numpy() - random.integers(300, size=150)[table["card"]]
    prediction = kw.classify(
        read(table.with_columns(label=(since >= 0) & (since < 30)), label_delay=8), replay_from=240
    )
    chance = prediction.to_polars().sort("id")["p_True"].to_numpy()
    since = since[-len(chance) :]
    assert chance[(since > 33) & (since < 38)].mean() < 0.3 < 0.8 < chance[(since > 14) & (since < 25)].mean()
    assert "runs of cases come to an end" in prediction.summary()


def test_a_saved_model_scores_the_same_and_holds_no_ids(model, network, tmp_path):
    model.save(tmp_path / "m.kinwise")
    assert scores(kw.load(tmp_path / "m.kinwise"), network) == scores(model, network)
    assert not re.search(r"'(shared|a1\d|c\d|s1\d)'", repr(model.history_.plan))


def test_a_plan_that_would_read_out_of_bounds_is_refused(model):
    plan = model.history_.plan
    for feature in (Feature("mean", column=99), Feature("partners", column=99), Feature("ratio")):
        with pytest.raises(ValueError, match="unknown column"):
            replace(plan, readings=[replace(plan.readings[0], features=[feature])])


def test_a_missing_table_or_column_is_named(model, frames):
    with pytest.raises(InputError, match="'logins'"):
        model.predict(tables.network({name: frames[name] for name in ("payments", "accounts")}))
    with pytest.raises(InputError, match="'amount'"):
        model.predict(tables.network(frames, attributes=["channel", "shop"]))


def test_reasons_sum_to_the_score_and_their_counts_are_true(model, network, frames):
    prediction, column = model.predict(network), model.classes_.to_list().index("bad")
    causes = prediction.scoring.causes(prediction.rows, column)
    sums = causes.group_by("node", maintain_order=True).agg(pl.sum("contribution"))
    np.testing.assert_allclose(sums["contribution"], prediction.log_odds(column, prediction.rows), atol=1e-4)
    payments, checked = frames["payments"].with_columns(pl.col("known").fill_null(pl.col("time") + tables.DELAY)), 0
    for node, reason in causes.select("node", "reason").iter_rows():
        if said := re.match(r"payer (\w+): (\d+) of (\d+) known rows? (?:is|are) bad", reason):
            known = payments.drop_nulls("label").filter(pl.col("known") < network.nodes.times[node], payer=said[1])
            assert (int(said[2]), int(said[3])) == ((known["label"] == "bad").sum(), known.height)
            checked += 1
    assert checked > 10


def test_a_placeholder_that_starts_after_fitting_is_named_and_raises_no_alarm():
    table, level, _ = wide(4000)
    cases, card = level > 1, pl.col("card").cast(pl.String)
    table = table.with_columns(label=cases, card=card + "-" + (pl.col("time") // 20).cast(pl.String))
    model = kw.Auto().fit(read(table.filter(pl.col("time") < 150)))
    broken = read(table.with_columns(card=pl.when(pl.col("time") >= 150).then(pl.lit("guest")).otherwise("card")))
    prediction = model.predict(broken)
    assert prediction.scoring.placeholders == {"card": ["guest"]} and "card 'guest'" in prediction.summary()
    late = prediction.probabilities[broken.nodes.times > 200][:, model.classes_.to_list().index(True)]
    assert late.mean() < 2 * cases.mean()


@pytest.mark.parametrize("score_at", ["arrival", "now"])
def test_noise_is_not_called_evidence(score_at):
    table, _, random = wide()
    labels = pl.Series(random.random(table.height) < 0.3).scatter(np.arange(0, table.height, 5), None)
    trust = kw.Auto().fit(read(table.with_columns(label=labels), score_at=score_at)).trust_
    assert not trust.better_than_guessing and trust.expected < 0.58


def test_now_uses_the_labels_of_later_rows():
    table, level, _ = wide(3000)
    truth, card = level > 0, pl.col("card") + 60 * (pl.col("time") // 10)
    table = table.with_columns(card=card, label=pl.when(pl.col("id") % 4 > 0).then(pl.Series(truth)))
    found = {at: kw.classify(read(table, score_at=at)).to_polars() for at in ("arrival", "now")}
    arrival, now = (roc_auc_score(truth[rows["id"]], rows["p_True"]) for rows in found.values())
    assert now > arrival + 0.05


@pytest.mark.parametrize("kind", ["class", "number", "set"])
def test_every_type_of_label_is_learned_and_explained(kind):
    table, level, random = wide()
    labels = {
        "class": np.array(["low", "middle", "high"])[np.digitize(level, [-0.5, 0.5])],
        "number": np.exp(level + 0.2 * random.normal(size=len(level))),
        "set": np.array(["cold", "cold|mild", "hot|mild"])[np.digitize(level, [-0.5, 0.5])],
    }[kind]
    prediction = kw.classify(read(table.with_columns(label=labels), label_type=kind))
    assert prediction.trust.expected > 0.8
    found = prediction.to_polars()
    if kind == "number":
        assert np.corrcoef(np.log(found["predicted"]), level[found["id"]])[0, 1] > 0.9
    else:
        assert (found["predicted"].to_numpy() == labels[found["id"]]).mean() > 0.8
    causes = prediction.scoring.causes(prediction.rows[:1], 0)
    score = (
        prediction.probabilities[prediction.rows[0], 0]
        if kind == "number"
        else prediction.log_odds(0, prediction.rows[:1])
    )
    assert causes["contribution"].sum() == pytest.approx(score, abs=1e-3)


def test_words_and_the_age_of_a_parent_are_read():
    table, _, random = wide()
    day, start = pl.duration(days=pl.col("time")), pl.date(2024, 1, 1)
    filler, urgent = random.integers(500, size=(2, table.height)), random.random(table.height) < 0.2
    opened = table["time"].to_numpy() - random.integers(1, 40, table.height)
    notes = [f"item{a} for client{b}" + " Urgent!" * bool(flag) for a, b, flag in zip(*filler, urgent, strict=True)]
    truth = urgent | (table["time"].to_numpy() - opened < 8)
    rows = table.select("id", time=start + day, label=truth, note=pl.Series(notes), account="id")
    accounts = table.with_columns(time=opened).select("id", opened=start + day)
    own = {"id": "id", "label": "label", "time": "time", "label_delay": "1d", "refers": {"account": "accounts"}}
    schema = {
        "orders": {"file": rows, "attributes": ["note"], **own},
        "accounts": {"file": accounts, "id": "id", "attributes": ["opened"]},
    }
    prediction = kw.classify(kw.Network.from_schema(schema), replay_from="2024-09-01")
    found = prediction.to_polars()
    assert roc_auc_score(truth[found["id"]], found["p_True"]) > 0.99
    reasons = " ".join(prediction.scoring.causes(prediction.rows[:30], 0)["reason"])
    assert "note has the word 'urgent'" in reasons and "opened is 2024-0" in reasons


@pytest.mark.parametrize(("attribute", "told"), [("price", "price has a mean of"), ("kind", "kind is toy")])
def test_the_products_behind_all_earlier_purchases_are_read(attribute, told):
    random, size = np.random.default_rng(0), 12_000
    customer, product, asked = random.integers(400, size=size), random.integers(size, size=size), np.arange(400)
    leaves = asked % 2 == 0
    is_toy = np.zeros(size, bool)
    is_toy[product] = random.random(size) < np.where(leaves[customer], 0.7, 0.3)  # one purchase says little
    products = pl.DataFrame({"id": range(size), "price": 9.0 - is_toy, "kind": np.where(is_toy, "toy", "tool")})
    purchases = pl.DataFrame({"customer": customer, "product": product, "time": random.integers(100, size=size)})
    questions = pl.DataFrame({"id": asked, "customer": asked, "time": 100 + asked, "label": leaves})
    dated = {"time": "time", "refers": {"customer": "customers"}}
    schema = {
        "questions": {"file": questions, "id": "id", "label": "label", "label_delay": 1, **dated},
        "purchases": {"file": purchases, "time": "time", "refers": {"customer": "customers", "product": "products"}},
        "customers": {"file": questions.select("id"), "id": "id"},
        "products": {"file": products, "id": "id", "attributes": [attribute]},
    }
    prediction = kw.classify(kw.Network.from_schema(schema), replay_from=400)
    found = prediction.to_polars()
    assert roc_auc_score(leaves[found["id"]], found["p_True"]) > 0.9
    assert f"product's {told}" in " ".join(prediction.scoring.causes(prediction.rows[:30], 0)["reason"])
    weights = prediction.model.input_weights()
    assert min(weights[f"products.{attribute}"], weights["purchases.product"]) > 0.5


def test_three_tables_at_arrival_read_only_earlier_neighbours():
    data = kw.generate(1500, memberships=2000, seed=1)
    times = np.random.default_rng(0).integers(100, size=1500)
    nodes = data.truth.select("id", "label", time=times)
    network = kw.Network(nodes, data.links, data.memberships, score_at="arrival", label_delay=0)
    prediction = kw.classify(network, replay_from=80)
    model, found = prediction.model, prediction.to_polars().join(nodes, "id")
    name = model.classes_[0]
    assert roc_auc_score(found["label"] == name, found[f"p_{name}"]) > 0.7
    assert prediction.scoring.causes(prediction.rows[:20], 0)["reason"].str.contains("through links").any()
    whole, early = scores(model, network, name), scores(model, network.until(85), name)
    np.testing.assert_allclose(list(early.values()), [whole[id_] for id_ in early], atol=1e-7)


def test_three_tables_at_arrival_must_say_when_labels_are_known():
    data = kw.generate(100, seed=1)
    nodes = data.truth.select("id", "label", time=np.arange(100))
    with pytest.raises(InputError, match="--label-delay"):
        kw.Network(nodes, data.links, score_at="arrival")
    dated = kw.Network(nodes.with_columns(label_time=pl.col("time") + 10), data.links, score_at="arrival")
    assert len(dated.labels.known) == 90


@pytest.mark.parametrize("setting", [{"lean": True}, {"trees": False}, {"without": "groups"}])
def test_a_setting_for_networks_is_refused(network, setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))} is a setting for networks"):
        kw.Auto(**setting).fit(network)


@pytest.mark.parametrize("options", [{}, {"positive": 1, "only_positives": True}, {"positive": 1, "base_rate": 0.05}])
def test_a_replay_learns_what_it_would_if_the_later_rows_were_deleted(options):
    """The later rows are unlike the rest in all that a plan reads: a placeholder, hours, amounts and categories."""
    start, orders = datetime(2024, 9, 1), kw.generate_orders(4000, days=700, seed=3).orders
    later, row = pl.col("ts") >= start, pl.int_range(pl.len())
    orders = orders.with_columns(
        ts=pl.when(later).then("ts").otherwise(pl.col("ts").dt.truncate("1d")),
        card=pl.when(later & (row % 2 == 0)).then(pl.lit("none given")).otherwise("card"),
        amount=pl.when(later).then(pl.col("amount") * 50).otherwise("amount"),
        category=pl.when(later).then((row % 40).cast(pl.String) + "x").otherwise("category"),
    )
    network = kw.Network(orders, **SECTION)
    moment = float(np.nextafter(network.moment(start, end=False), -np.inf))
    replayed = kw.classify(network, replay_from=start, **options)
    model = kw.classify(network.until(moment), **options).model
    expected = model.predict(kw.Network(orders, **SECTION)).replayed_from(start)
    assert_frame_equal(replayed.to_polars(), expected.to_polars(), abs_tol=1e-6)
    assert replayed.summary() == expected.summary()


@pytest.mark.slow
def test_a_weak_signal_in_one_column_of_many_is_found():
    table, _, random = wide(8000)
    noise = {f"x{number}": random.normal(size=table.height) for number in range(80)}
    label = pl.Series(random.random(table.height) < np.where(noise["x0"] > 0, 0.3, 0.17))
    model = kw.Auto().fit(read(table.with_columns(**noise, label=label), attributes=list(noise)))
    assert model.input_weights()["x0"] > 0.6


def test_a_backtest_learns_nothing_from_its_period(network, frames):
    flipped = pl.when(pl.col("time") >= 41).then(pl.lit("bad")).otherwise("label")
    other = tables.network({**frames, "payments": frames["payments"].with_columns(label=flipped)})
    ours, theirs = (kw.Auto().backtest(one, [(1, 30), (30, 45), (45, 46)]) for one in (network, other))
    assert ours[0] is None and len(ours[2][0])
    np.testing.assert_array_equal(ours[2][1][:, 0].round(6), theirs[2][1][:, 0].round(6))


def test_cases_that_have_not_settled_are_not_learned_from():
    late = pl.col("time") > 280
    table, _, _ = wide(300, label=late, known=pl.when(late).then("time"))
    with pytest.raises(InputError, match="all of one class"):
        kw.Auto().fit(read(table, label_time="known", label_delay=40))


def test_rows_with_nothing_in_common_get_a_clear_error():
    table, level, _ = wide(100)
    with pytest.raises(InputError, match="nothing to learn from"):
        kw.Auto().fit(read(table.with_columns(card="id", label=level > 0)))
