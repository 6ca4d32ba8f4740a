import numpy as np
import polars as pl
import pytest
from helpers import dense

import kinwise as kw
from kinwise.diagnostics import paths


def numbered(seed=0, shown=0.7, noise=1.0, **options):
    """Numbers that follow the planted groups."""
    drawn, rng = kw.generate(300, seed=seed, **options), np.random.default_rng(seed)
    values = rng.normal(size=300)[drawn.truth["group"]] + noise * rng.normal(size=300)
    nodes = drawn.nodes.with_columns(label=pl.when(pl.Series(rng.random(300) < shown)).then(pl.Series(values)))
    return kw.Network(nodes, drawn.links, drawn.memberships, label_type="number")


def labelled_pairs(network):
    """How many steps join each two labelled nodes."""
    whole, known = dense(network.links.whole.plain), network.labels.known
    shared = whole[known, len(network) :]
    return whole[np.ix_(known, known)] + shared @ shared.T - np.diag(shared.sum(axis=1))


def by_formula(weights, rows):
    weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    z = rows - rows.mean(axis=0)
    return len(z) / weights.sum() * np.vdot(z, weights @ z) / np.vdot(z, z)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"links": 300, "memberships": 400, "noise": 6}])
def test_morans_i_is_that_of_pysal(options):
    from esda import Moran
    from libpysal.weights import full2W

    network = numbered(**options)
    np.random.seed(0)
    theirs = Moran(network.labels.rows(network.labels.known)[:, 0], full2W(labelled_pairs(network)))
    ours = kw.diagnose(network).figures()
    assert ours["morans_i"] == ours["autocorrelation"] == pytest.approx(theirs.I, abs=1e-9)
    assert ours["autocorrelation_shuffled"] == pytest.approx(theirs.EI, abs=0.01)
    assert ours["autocorrelation_p"] == pytest.approx(theirs.p_rand, abs=0.05)


def test_morans_i_follows_its_formula_with_entities_and_islands(monkeypatch):
    network = numbered(links=200, memberships=300)
    rows, pairs = network.labels.rows(network.labels.known), labelled_pairs(network)
    assert (pairs.sum(axis=1) == 0).any()
    monkeypatch.setattr(paths, "MOST_WALKS", 100)  # linked pairs stay exact even so
    assert kw.diagnose(network).autocorrelation == pytest.approx(by_formula(pairs, rows))


def test_two_steps_apart_counts_paths_that_do_not_turn_back():
    network = numbered(shown=1, links=600)
    twice = labelled_pairs(network) @ labelled_pairs(network)
    expected = by_formula(twice - np.diag(np.diag(twice)), network.labels.one_hot())
    assert kw.diagnose(network).by_length["autocorrelation"][1] == pytest.approx(expected)


def ring(labels, label_type):
    ids = np.arange(len(labels))
    links = pl.DataFrame({"source": ids, "target": np.roll(ids, 1)})
    return kw.Network(pl.DataFrame({"id": ids, "label": labels}), links, label_type=label_type)


def test_alternating_numbers_are_a_strong_signal_of_unlike_to_unlike(tmp_path):
    diagnosis = kw.diagnose(ring([1.5, 4.0] * 30, "number"))
    assert "strong signal, and unlike links to unlike: Moran's I is -1.00" in diagnosis.verdict()[0]
    assert diagnosis.to_polars()["label"].to_list() == [1.5, 4.0] * 30
    diagnosis.report(tmp_path / "page.html")
    assert "above and below the median" in (tmp_path / "page.html").read_text()


def test_the_labels_of_sets_are_pooled():
    labels = ["a|b"] * 20 + ["b"] * 15 + ["c", "a|c"] * 10 + [None]
    diagnosis = kw.diagnose(network := ring(labels, "set"))
    rows = network.labels.rows(network.labels.known)
    assert diagnosis.autocorrelation == pytest.approx(by_formula(labelled_pairs(network), rows), abs=1e-6)
    assert diagnosis.to_polars()["label"].to_list() == labels


def test_a_constant_number_has_no_autocorrelation():
    assert (
        kw.diagnose(ring([0.1] * 30, "number")).verdict()[0] == "Autocorrelation is undefined: the labels do not vary."
    )
