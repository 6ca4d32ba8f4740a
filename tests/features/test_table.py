"""`kinwise.evidence(network)`."""

import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from helpers import sketch
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import kinwise as kw
from kinwise.features.base import Observed
from kinwise.features.query import NodeQuery
from kinwise.features.registry import FAMILIES, fit_features


@pytest.fixture(scope="module")
def generated():
    return kw.generate(400, variance="high", shown=0.5, attributes=1, memberships=200, seed=3)


def evidence_of(generated, nodes):
    network = kw.Network(nodes, generated.links, generated.memberships, attributes=nodes.columns[2:])
    return kw.evidence(network, folds=3)


@pytest.fixture(scope="module")
def table(generated):
    return evidence_of(generated, generated.nodes)


def test_one_row_per_node_and_plain_names(generated, table):
    assert table["id"].equals(generated.nodes["id"])
    assert set(table.drop("id").dtypes) == {pl.Float32}
    assert np.isfinite(table.to_numpy()).all()
    assert all(re.fullmatch(r"\w+", name) for name in table.columns)
    assert {"neighbours_labels_links__c0", "neighbours_labels_links__c1"} < set(table.columns)


def test_a_nodes_own_label_never_reaches_its_row(generated, table):
    row = generated.nodes["label"].is_not_null().arg_true()[0]
    flipped = generated.nodes.clone()
    flipped[row, "label"] = {"c0": "c1", "c1": "c0"}[flipped[row, "label"]]
    other = evidence_of(generated, flipped)
    assert other.row(row) == table.row(row)
    assert not other.equals(table)


def test_row_order_and_class_names_change_nothing(generated, table):
    renamed = generated.nodes.reverse().with_columns(pl.col("label").replace({"c0": "c1", "c1": "c0"}))
    other = evidence_of(generated, renamed).reverse()
    assert other.columns == table.columns
    swapped = other.rename(lambda name: re.sub(r"(?<=__c)\d", lambda digit: str(1 - int(digit[0])), name))
    assert_frame_equal(swapped.select(table.columns), table, abs_tol=2e-3)


def test_unlabelled_nodes_see_every_label(generated, table):
    network = generated.network()
    feature = next(fit_features(observed := Observed(network, network.labels), FAMILIES, False))
    scores = feature.transform(feature.build(observed), NodeQuery(network))
    unlabelled = table.filter(generated.nodes["label"].is_null())
    np.testing.assert_allclose(unlabelled[:, 1:3], scores[network.locate(unlabelled["id"])])


def test_a_model_trained_on_it_does_as_well_on_new_nodes(generated, table):
    x, y = table.select("^.*__c1$").to_numpy(), generated.truth["label"].to_numpy() == "c1"
    known = generated.nodes["label"].is_not_null().to_numpy()
    scores = LogisticRegression(C=0.05, max_iter=500).fit(x[known], y[known]).decision_function(x)
    trained, new = (roc_auc_score(y[part], scores[part]) for part in (known, ~known))
    assert new > 0.75
    assert trained - new < 0.1


def test_a_class_with_one_label():
    assert np.isfinite(kw.evidence(sketch("a-b a-u b-v z a=A b=B")).drop("id").to_numpy()).all()


@pytest.mark.parametrize(("text", "settings"), [("a-b a=A", {}), ("a-b a=A b=B", {"folds": 1})])
def test_refusals(text, settings):
    with pytest.raises(kw.InputError, match="at least"):
        kw.evidence(sketch(text), **settings)


def test_it_is_callable_before_and_after_the_subpackage_loads():
    script = """
import kinwise as kw
for call in (kw.evidence, kw.evidence, __import__("kinwise.features.registry").evidence):
    try:
        call(None)
    except kw.InputError as error:
        print(error)
"""
    out = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    assert out.count("Expected a Network") == 3
