"""Which evidence is read on a network that is large enough for shortcuts."""

import numpy as np
import pytest
from planted import accuracy, communities, network_of

import kinwise as kw
from kinwise.features.registry import FAMILIES
from kinwise.stacking import shortcuts


def small_groups():
    return communities(np.random.default_rng(0), 6000, 48_000, 3, 40, 0.5, 1500)


def hubs_differ():
    """A hub has the class after its community's, so neither the community nor the degree tells by itself."""
    rng = np.random.default_rng(0)
    source, target, truth, shown = communities(rng, 12_000, 200_000, 4, 3000, 0.8, 1500)
    is_hub = rng.random(12_000) < 0.5
    kept = rng.random(200_000) < np.where(is_hub, 1, 0.2)[source] * np.where(is_hub, 1, 0.2)[target]
    return source[kept], target[kept], (truth + is_hub) % 4, shown


def read(drawn, lean):
    network = network_of(*drawn)
    return shortcuts.read_evidence(network, network.labels, list(FAMILIES), 0, lean)


def test_costly_evidence_is_not_read_where_groups_explain_the_labels():
    assert not read(drawn := small_groups(), lean=True).read & {*shortcuts.COSTLY}
    assert accuracy(kw.classify(network_of(*drawn), lean=True), drawn[2]) > 0.98


def test_costly_evidence_is_read_where_the_role_changes_what_a_group_means(monkeypatch):
    drawn = hubs_differ()
    monkeypatch.setattr(shortcuts, "SIGNS", ())  # so that only the interaction can call for more
    monkeypatch.setattr(shortcuts, "WORTH_MORE_WORK", np.inf)
    checked = accuracy(kw.classify(network_of(*drawn), lean=True), drawn[2])
    monkeypatch.setattr(shortcuts, "NEGLIGIBLE_SHARE", np.inf)
    assert checked > accuracy(kw.classify(network_of(*drawn), lean=True), drawn[2]) + 0.05


def test_costly_evidence_is_read_where_labels_are_too_few_to_tell():
    *ties, shown = small_groups()
    assert read((*ties, shown[:500]), lean=True).read >= {*shortcuts.COSTLY}


@pytest.mark.parametrize(("shape", "kept"), [(small_groups, True), (hubs_differ, False)])
@pytest.mark.slow
def test_a_middling_network_keeps_its_shortcuts_only_if_groups_suffice(shape, kept, monkeypatch):
    monkeypatch.setattr(shortcuts, "TRIED_FROM", 10_000)
    evidence = read(shape(), lean=None)
    assert evidence.lean == kept
    assert max(len(fold.hidden) for fold in evidence.held.folds) == 150  # a tenth of the labels, either way
