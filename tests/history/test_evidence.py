"""`kinwise.evidence` where the nodes have times."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from polars.testing import assert_frame_equal

import kinwise as kw
from kinwise.errors import InputError
from kinwise.graph.links import Links
from kinwise.synthetic.orders import SECTION

SIZE, LATER = 400, 300
MATRIX = np.random.default_rng(0).normal(size=(SIZE, 3)).astype(np.float32)
is_later = pl.col("time") >= LATER

dated = partial(kw.Network, label_delay=3)


@pytest.fixture(scope="module")
def drawn():
    data = kw.generate(SIZE, seed=1)
    return data.truth.select("id", "label", time=np.arange(SIZE)), data.links.select("source", "target")


@pytest.mark.parametrize("attributes", [None, MATRIX, scipy.sparse.csr_array(MATRIX)], ids=["none", "dense", "sparse"])
@pytest.mark.parametrize("changed", ["labels", "blanks", "links"])
def test_later_labels_and_links_move_no_earlier_row(drawn, attributes, changed):
    nodes, links = drawn
    late_links = pl.DataFrame({"source": nodes["id"][LATER:], "target": nodes["id"][: SIZE - LATER]})
    others = {
        "labels": (nodes.with_columns(label=pl.when(is_later).then(pl.first("label")).otherwise("label")), links),
        "blanks": (nodes.with_columns(label=pl.when(~is_later).then("label")), links),
        "links": (nodes, pl.concat([links, late_links])),
    }
    before, after = (kw.evidence(dated(*tables, attributes=attributes)) for tables in (drawn, others[changed]))
    assert_frame_equal(before[:LATER], after[:LATER], check_exact=True)
    assert not before[LATER:].equals(after[LATER:])


def test_a_matrix_is_read_as_its_columns_would_be(drawn):
    nodes, links = drawn
    named = {f"attribute {number}": values for number, values in enumerate(MATRIX.T, 1)}
    found = kw.evidence(dated(nodes, links, attributes=MATRIX))
    assert_frame_equal(found, kw.evidence(dated(nodes.with_columns(**named), links, attributes=list(named))))
    assert any("attribute_3" in name for name in found.columns)


def test_later_chargebacks_move_no_earlier_order():
    orders = kw.generate_orders(3000, seed=2).orders
    cleared = pl.when(pl.int_range(3000) < 2000)
    other = orders.with_columns(cleared.then("is_fraud").otherwise(0), cleared.then("chargeback_ts"))
    before, after = (kw.evidence(kw.Network(table, **SECTION)) for table in (orders, other))
    assert_frame_equal(before[:2000], after[:2000], check_exact=True)
    assert not before.equals(after)


def test_labels_and_ties_that_begin_late_still_give_columns(drawn):
    nodes, links = drawn
    late = nodes.filter(is_later)
    clubs = late.select("id", entity="label")
    found = kw.evidence(dated(nodes.with_columns(label=pl.when(is_later).then("label")), links, clubs))
    rates = found.select(pl.col("^entity_labels_rate__.*$")).to_series()
    assert rates[LATER:].n_unique() > 10


def test_an_undated_node_is_refused_and_both_fixes_work(drawn):
    nodes, links = drawn
    gaps = nodes.with_columns(time=pl.when(pl.col("time") != 7).then("time"))
    with pytest.raises(InputError, match=rf"{nodes['id'][7]!r} has no time.*time=\"none\""):
        kw.evidence(dated(gaps, links))
    assert kw.evidence(dated(gaps.with_columns(pl.col("time").fill_null(0)), links)).height == SIZE
    declined, undated = kw.Network(gaps, links, time="none"), kw.Network(nodes.drop("time"), links)
    assert_frame_equal(*(kw.evidence(network, folds=2, lean=True) for network in (declined, undated)))


def test_labels_are_not_taken_to_be_known_at_once(drawn):
    with pytest.raises(InputError, match="label_delay"):
        kw.evidence(kw.Network(*drawn))


def test_links_on_spark_are_refused(drawn, monkeypatch):
    network = kw.Network(*drawn)
    monkeypatch.setattr(Links, "is_local", property(lambda _: False))
    with pytest.raises(InputError, match="on one machine"):
        kw.evidence(network)


def test_dated_rows_without_ties_do_not_fall_back_on_folds(drawn):
    with pytest.raises(InputError, match="No row is tied"):
        kw.evidence(dated(drawn[0].with_columns(size=MATRIX[:, 0]), attributes=["size"]))
