"""Folders that were prepared once, and that every later version must open. They are never written again."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import dense
from scipy import sparse

import kinwise as kw
from kinwise.prepared import archive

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


def read_tables():
    nodes = NODES.with_columns(label=pl.Series(["a|b", "b", None, "c"]), share=pl.Series([2.0, 1, None, 5]))
    own = {
        "id": "id",
        "label": "label",
        "label_type": "set",
        "sample_weight": "share",
        "attributes": ["age", "country"],
    }
    own |= {"time": "time", "label_time": "label_time", "label_delay": "400d", "shared": ["branch"]}
    links = {"refers": {"source": "people", "target": "people"}, "attributes": ["weight", "kind"], "time": "time"}
    return kw.Network.from_schema(
        {
            "people": own | {"file": nodes.with_columns(label_time=pl.Series([2021, 2023, None, 2022]))},
            "calls": links | {"file": LINKS.fill_null(2020)},
        }
    )


def test_a_folder_of_version_2_holds_the_tables_and_the_labels_that_come_later():
    opened, expected = kw.Network(FOLDER.with_name("prepared-2")), read_tables()
    assert opened.database.schema == expected.database.schema and opened.column("country").equals(
        expected.column("country")
    )
    for ours, theirs in [(opened, expected), (opened.as_of(2023), expected.as_of(2023))]:
        assert ours.figures() == theirs.figures() and ours.database.now == theirs.database.now
        for name in ("codes", "values", "weights", "times", "label_times"):
            np.testing.assert_array_equal(getattr(ours.nodes, name), getattr(theirs.nodes, name))
        assert all(ids.equals(theirs.database.spaces[space]) for space, ids in ours.database.spaces.items())
        for one, other in zip(ours.database.tables.values(), theirs.database.tables.values(), strict=True):
            assert one.attributes.equals(other.attributes) and np.array_equal(one.times, other.times)
            assert [(column, key.space, key.codes.tolist()) for column, key in one.keys.items()] == [
                (column, key.space, key.codes.tolist()) for column, key in other.keys.items()
            ]
    assert (opened.figures()["labelled"], opened.as_of(2023).figures()["labelled"]) == (2, 3)


def arrays_in(value, path=""):
    if isinstance(value, list) and len(value) == 3 and str(value[1])[:1] in "<|":
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from arrays_in(item, f"{path}/{key}")


@pytest.mark.parametrize(
    "network",
    [read, read_tables, lambda: kw.Network(NODES, attributes=sparse.eye_array(4))],
    ids=["graph", "tables", "matrix"],
)
def test_arrays_that_do_not_fit_are_refused_although_the_checksum_matches(network, tmp_path):
    network().prepare(tmp_path)
    text, data = (tmp_path / archive.CONTENTS).read_text(), np.fromfile(tmp_path / archive.DATA, np.uint8)

    def opens(index, fault):
        contents, changed = json.loads(text), data.copy()
        _, (offset, dtype, shape) = list(arrays_in(contents))[index]
        if fault == "shorter":
            shape[0] -= 1
        else:
            np.ndarray(shape, dtype, changed, offset)[-1] = fault
        contents["checksum"] = archive._checksum(contents["network"], changed)
        (tmp_path / archive.CONTENTS).write_text(json.dumps(contents))
        changed.tofile(tmp_path / "new")
        (tmp_path / "new").replace(tmp_path / archive.DATA)
        try:
            return bool(kw.Network(tmp_path))
        except kw.InputError as error:
            assert "is damaged" in str(error)
            return False

    faults = []
    for index, (path, (_, dtype, shape)) in enumerate(arrays_in(json.loads(text))):
        if shape[0] and dtype != "|u1":  # Arrow and Parquet check themselves
            are_positions = dtype.startswith("<i") and not path.endswith(("/array", "/arrival"))
            faults += [(path, index, fault) for fault in ["shorter", *(9, -2) * are_positions]]
    assert len(faults) >= 15 and not [(path, fault) for path, index, fault in faults if opens(index, fault)]
