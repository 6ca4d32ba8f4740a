"""Prepared folders, through the command line and from Python."""

import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from helpers import dense, sketch

import kinwise as kw
from kinwise.kernels import sums
from kinwise.prepared.archive import CONTENTS, DATA


@pytest.fixture
def prepared(files, kinwise):
    kinwise("prepare", *files, "-o", "net")
    return Path("net")


@pytest.fixture
def rich(files, generated):
    """Tables with every optional column, and the arguments that name them."""
    random, size = np.random.default_rng(0), len(generated.links)
    generated.nodes.with_columns(
        age=random.normal(size=300),
        town=random.choice(["Oslo", "Köln", ""], 300),
        broken=pl.Series(["1"] * 299 + ["one"]),
        label_time=random.integers(2000, 2012, 300),
    ).write_csv("nodes.csv", separator=";", decimal_comma=True)
    generated.links.with_columns(
        weight=random.random(size), kind=random.choice(["pays", "calls"], size), time=random.integers(2000, 2012, size)
    ).write_csv("links.csv")
    members = {"id": random.integers(0, 320, 400), "entity": random.integers(0, 60, 400), "kind": ["ip", "card"] * 200}
    pl.DataFrame(members).write_csv("members.csv")
    return *files, "--memberships", "members.csv", "--directed"


@pytest.mark.parametrize(
    "command",
    [
        "classify --model shrinkage",
        "classify --model shrinkage --as-of 2008 --json",
        "classify --model lgm --set k=2 --attributes town",
        "groups --groups town --types 2",
        "diagnose --snowball-size 50",
    ],
)
def test_results_equal_those_from_the_files(rich, kinwise, command):
    name, *options = command.split()
    kinwise("prepare", *rich, "-o", "net")
    expected = kinwise(name, *rich, *options)
    for table in Path().glob("*.csv"):
        table.unlink()
    assert kinwise(name, "net", *options) == expected


def test_a_split_by_time(rich, kinwise):
    kinwise("prepare", *rich, "-o", "net")
    for name, network in (("a.csv", rich), ("b.csv", ["net"])):
        kinwise("evaluate", *network, "--model", "wvrn", "--by-time", "label_time", "--predictions", name)
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


def test_everything_is_kept(rich):
    network = kw.Network("nodes.csv", "links.csv", "members.csv", True, ["age", "town"]).faded(1e8)
    network.prepare("net")
    opened = kw.Network("net")
    assert opened.summary().replace("\n  prepared in net", "") == network.summary()
    assert opened.nodes.attributes.equals(network.nodes.attributes)
    for ours, theirs in zip(opened.relations, network.relations, strict=True):
        assert (ours.name, ours.is_membership, ours.back.name) == (theirs.name, theirs.is_membership, theirs.back.name)
        np.testing.assert_array_equal(dense(ours), dense(theirs))
        np.testing.assert_array_equal(dense(ours.back), dense(theirs.back))
    assert kw.Network("net", attributes=[]).column("age").equals(network.column("age"))
    for name, message in (("broken", "row 301"), ("label", "give the answer away"), ("twon", "'town'")):
        with pytest.raises(kw.InputError, match=message):
            opened.column(name)


@pytest.mark.parametrize("form", [np.asfortranarray, scipy.sparse.csr_array])
def test_a_matrix_of_attributes_is_kept(generated, tmp_path, form):
    network = kw.Network(generated.nodes, generated.links, attributes=form(np.arange(900.0).reshape(300, 3)))
    network.prepare(tmp_path / "net")
    opened = kw.Network(tmp_path / "net")
    assert opened.ids.equals(network.ids, check_dtypes=True)
    np.testing.assert_array_equal(opened.nodes.matrix @ np.eye(3), network.nodes.matrix @ np.eye(3))


@pytest.mark.parametrize("text", ["a-b", "a=A z"])
def test_networks_without_labels_or_links(tmp_path, text):
    sketch(text).prepare(tmp_path / "net")
    assert kw.Network(tmp_path / "net").figures() == sketch(text).figures()


def test_hidden_labels_and_other_nodes_stay_out_of_the_folder(tmp_path):
    nodes = pl.DataFrame({"id": ["a", "b", "c"], "label": ["x", "secret", "y"], "note": ["p", "q", "private"]})
    network = kw.Network(nodes, pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})).subgraph(["a", "b"])
    network.hiding(network.locate(["b"])).prepare(tmp_path / "net")
    opened = kw.Network(tmp_path / "net")
    assert opened.classes == ["x"]
    assert pl.read_parquet(opened.nodes.source.source.tobytes()).rows() == [(1, "a", "p"), (2, "b", "q")]


def test_no_byte_of_a_node_that_was_left_out_is_stored(tmp_path):
    """Text of over twelve bytes lies in buffers that a filtered column shares with the whole one."""
    ids = [f"account number {number}" for number in range(300)] + ["the secret account"]
    nodes = pl.DataFrame({"id": ids, "label": ["an ordinary class"] * 300 + ["the secret class"], "note": ids})
    shared = pl.DataFrame({"id": ids, "entity": ids})
    network = kw.Network(nodes.cast({"id": pl.Enum(ids)}), None, shared, attributes="note")
    network.subgraph(ids[:-1]).prepare(tmp_path / "net")
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "net").iterdir())
    assert pl.read_parquet_schema(kw.Network(tmp_path / "net").nodes.source.source.tobytes())["0"] != pl.Enum


def test_kernels_are_not_compiled_again(prepared, generated):
    generated.network().neighbour_sum(np.ones(300, np.float32))
    compiled = len(sums.sum_narrow.signatures)
    kw.Network(prepared).neighbour_sum(np.ones(300, np.float32))
    assert len(sums.sum_narrow.signatures) == compiled


def test_labels_change_without_preparing_again(prepared, files, classify, generated):
    before = classify(prepared)
    fewer = generated.nodes.with_columns(pl.when(pl.col("id") % 3 > 0).then("label"))
    fewer.drop_nulls().rename({"id": "account", "label": "verdict"}).write_csv("new.txt", separator="|")
    fewer.drop_nulls().write_csv("new.csv")
    changed = classify(prepared, "--labels", "new.txt", "--id", "account", "--label", "verdict", "--delimiter", "|")
    assert changed == classify(*files, "--labels", "new.csv")
    fewer.write_csv("nodes.csv")
    assert changed == classify(*files) != before == classify(prepared)


def test_learning_from_a_prepared_folder(prepared, files, classify):
    assert classify(*files, "--learn-from", prepared) == classify(*files)


def test_nodes_from_a_pipe(files, kinwise, classify):
    reader, writer = os.pipe()
    os.write(writer, Path("nodes.csv").read_bytes())
    os.close(writer)
    kinwise("prepare", f"/dev/fd/{reader}", "--links", "links.csv", "-o", "net")
    os.close(reader)
    assert classify("net") == classify(*files)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("net --directed", "prepared with undirected links"),
        ("net --weight amount", "prepared without --weight"),
        ("net --label topic", "--labels"),
        ("net --time-unit years", "prepared without --time-unit"),
        ("net --links links.csv", "Give it alone"),
        ("nodes.csv --links net", "Give it alone"),
        ("net --spark local[1]", "one machine"),
        ("net --attributes age", "no column 'age'"),
        ("net --labels links.csv --id source", "no 'label' column"),
        ("net -o net", "would lose it"),
    ],
)
def test_conflicting_options(prepared, refused, arguments, message):
    assert message in refused("classify", *arguments.split())


def test_options_that_agree_are_accepted(prepared, classify):
    assert classify(prepared, "--undirected", "--label", "Label", "--date-order", "day-first") == classify(prepared)


def test_any_damage_is_noticed(prepared):
    random = np.random.default_rng(0)
    for file in (prepared / DATA, prepared / CONTENTS):
        whole = file.read_bytes()
        places = random.integers(0, len(whole), 60)
        versions = [whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :] for at in places]
        versions += [
            b"",
            b"[]",
            whole[:-1],
            whole[: len(whole) // 2],
            whole[4096:] + whole[:4096] + b"0" * (len(whole) < 4096),
        ]
        for damaged in versions:
            file.write_bytes(damaged)
            with pytest.raises(kw.InputError, match=r"repare it again"):
                kw.Network(prepared)
        file.unlink()
        with pytest.raises(kw.InputError, match="is missing"):
            kw.Network(prepared)
        file.write_bytes(whole)
    assert len(kw.Network(prepared)) == 300


def test_a_newer_folder_says_so(prepared, refused):
    (prepared / CONTENTS).write_text(json.dumps({"version": 3}))
    assert "Upgrade kinwise" in refused("classify", prepared)


def test_only_our_own_folder_is_replaced(prepared, files, kinwise, refused):
    opened = kw.Network(prepared)
    assert json.loads(kinwise("prepare", *files, "--directed", "-o", prepared, "--json"))["nodes"] == 300
    assert (len(kw.Network(prepared).relations), len(opened.relations)) == (2, 1)
    assert sorted(opened.column("id")) == list(range(300))  # still its own data
    (prepared / "notes.txt").write_text("mine")
    for target in (prepared, ".", "truth.csv", "missing/net"):
        assert "Read 300" not in refused("prepare", *files, "-o", target)


def test_an_interrupted_run_leaves_the_earlier_folder(prepared, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = sorted(Path().rglob("*"))
    monkeypatch.setattr("kinwise.prepared.folder._write_nodes", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sketch("a-b").prepare(prepared)
    assert (sorted(Path().rglob("*")), len(kw.Network(prepared))) == (before, 300)
