"""`auto` where trees on a database correct the network's evidence."""

from dataclasses import replace

import pytest

import kinwise as kw
from kinwise.errors import InputError
from tests.relational import shops


@pytest.mark.slow
def test_unlike_kinds_of_link_are_refused_as_on_a_plain_network():
    frames = shops.tables(300)
    network = shops.network(shops.labelled(frames, shops.heaviest(frames) > 4))
    model = kw.Auto().fit(network)
    assert model.tables_.features
    model.ensemble_ = replace(model.ensemble_, relations=("calls",))
    with pytest.raises(InputError, match="fitted on calls, but this network has"):
        model.predict(network)
