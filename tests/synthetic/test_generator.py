import numpy as np
import polars as pl
import pytest
from helpers import run

import kinwise as kw
from kinwise.synthetic import generate_orders


def test_sizes_and_the_share_inside_groups_are_as_asked():
    drawn = kw.generate(3000, 20_000, inside=0.7, shown=0.1, memberships=5000, seed=1)
    figures = drawn.network().figures()
    assert [figures[name] for name in ("nodes", "links", "labelled", "memberships")] == [3000, 20_000, 300, 5000]
    group = drawn.truth["group"].to_numpy()
    assert np.mean(group[drawn.links["source"]] == group[drawn.links["target"]]) == pytest.approx(0.7, abs=0.01)
    assert drawn.nodes.drop_nulls().join(drawn.truth, on=["id", "label"]).height == 300


@pytest.mark.parametrize(
    ("variance", "shares"), [("none", [0.85, 0.15]), ("medium", [0.95, 0.85, 0.75, 0.25, 0.15, 0.05])]
)
def test_types_have_the_published_class_shares(variance, shares):
    truth = kw.generate(60_000, 0, variance=variance).truth
    measured = truth.group_by("type").agg((pl.col("label") == "c1").mean()).sort("type")["label"]
    np.testing.assert_allclose(measured, shares, atol=0.015)


def test_a_tail_makes_hubs():
    even, heavy = (kw.generate(20_000, 100_000, tail=tail).network().relations[0].degree.max() for tail in (None, 2.2))
    assert even < 35 and heavy > 150


def test_a_seed_repeats_and_bad_settings_are_named():
    assert kw.generate(seed=4).links.equals(kw.generate(seed=4).links)
    assert not kw.generate(seed=4).links.equals(kw.generate(seed=5).links)
    with pytest.raises(kw.InputError, match="links must be from 0 to 22"):
        kw.generate(10, 100)


def test_counts_may_be_floats_and_the_folder_may_be_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    kw.generate(1e2, 2e2).write("~/drawn")
    assert (tmp_path / "drawn" / "links.csv").read_text() == kw.generate(100, 200).links.write_csv()


@pytest.mark.parametrize("setting", [{"nodes": 10.5}, {"seed": float("inf")}, {"types": [[1], [0.5, 0.5]]}])
def test_a_malformed_setting_is_named(setting):
    with pytest.raises(kw.InputError, match=f"{min(setting)} must"):
        kw.generate(**setting)


def test_orders_show_only_the_chargebacks_that_have_come():
    drawn = generate_orders(30_000, fraud=0.05, hub=0.3, seed=2)
    rows = drawn.orders.join(drawn.truth, left_on="order_id", right_on="id")
    assert rows.height == 30_000 and rows["label"].sum() == 1500 and drawn.orders["ts"].is_sorted()
    assert (rows["is_fraud"] == rows["chargeback_ts"].is_not_null()).all()
    assert (rows["chargeback_ts"] - rows["ts"]).dt.total_days().is_between(7, 45).all()
    settled = (rows["ts"].max() - rows["ts"]).dt.total_days() >= 45
    assert (rows["is_fraud"] == rows["label"]).filter(settled).all() and (rows["is_fraud"] < rows["label"]).any()
    per_day = rows["ts"].dt.ordinal_day().value_counts()["count"]
    assert per_day.max() < 1.7 * per_day.median()
    assert rows["ip"].value_counts()["count"].max() == pytest.approx(9000, rel=0.05)
    devices = rows.group_by("device").agg(
        pl.len(), cards=pl.col("card").n_unique() / pl.len(), ring=pl.col("ring").max()
    )
    busy = devices.filter(pl.col("len").is_between(4, 100))
    assert busy.drop_nulls("ring")["cards"].mean() > 0.9 and busy.filter(pl.col("ring").is_null())["cards"].mean() < 0.5


@pytest.mark.parametrize("options", [(), ("--integer-ids", "--format", "parquet")])
def test_generated_orders_are_read_by_their_schema(options, tmp_path, capsys):
    assert run(capsys, "generate", tmp_path, "--orders", 500, *options)[0] == 0
    written = kw.Network(tmp_path / "schema.toml")
    assert written.summary() == generate_orders(500, text_ids=not options).network().summary()
    assert "--links does not go with --orders" in run(capsys, "generate", tmp_path, "--orders", 500, "--links", 9)[2]
