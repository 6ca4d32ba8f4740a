"""A folder that was prepared once, and that every later version must open. It is never written again."""

from pathlib import Path

import numpy as np
import polars as pl
from helpers import dense

import kinwise as kw

FOLDER = Path(__file__).parents[1] / "fixtures" / "prepared"

NODES = pl.DataFrame(
    {
        "id": ["ann", "São Paulo", "007", "an id of over twelve bytes"],
        "label": ["fraud", "ok", None, "ok"],
        "time": [2020, 2020, 2021, 2022],
        "label_time": [2021, 2022, None, 2022],
        "age": [31.5, None, 7, 40],
        "country": ["se", "br", None, "se"],
        "branch": ["north", "south", "north", None],
    }
)
LINKS = pl.DataFrame(
    [("ann", "007", 2.5, "pays", 2021), ("ann", "007", 1.0, "pays", 2022), ("bo", "São Paulo", 4.0, "calls", None)],
    ["source", "target", "weight", "kind", "time"],
    orient="row",
)
SHARED = pl.DataFrame({"id": ["ann", "bo", "007"], "entity": [1, 1, 2], "kind": ["device", "device", "address"]})


def read():
    return kw.Network(NODES, LINKS, SHARED, directed=True, attributes=["age", "country"])


def test_a_folder_of_version_1_holds_the_network_that_its_tables_give():
    opened, expected = kw.Network(FOLDER), read()
    assert opened.column("branch").equals(expected.column("branch"))
    np.testing.assert_array_equal(opened.locate(NODES["id"]), expected.locate(NODES["id"]))
    for ours, theirs in [(opened, expected), (opened.as_of(2021), expected.as_of(2021))]:
        assert ours.figures() == theirs.figures() and ours.ids.equals(theirs.ids)
        assert ours.nodes.attributes.equals(theirs.nodes.attributes)
        np.testing.assert_array_equal(ours.labels.codes, theirs.labels.codes)
        np.testing.assert_array_equal(ours.links.vertex_keys, theirs.links.vertex_keys)
        for one, other in zip(ours.relations, theirs.relations, strict=True):
            assert one.name == other.name
            np.testing.assert_allclose(dense(one), dense(other), rtol=1e-6)
            np.testing.assert_allclose(dense(one.back), dense(other.back), rtol=1e-6)
