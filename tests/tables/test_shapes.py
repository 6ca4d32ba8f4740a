"""Tables that are not one link a row, written by the libraries that users write them with."""

import json
import re
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from tables.reading import graph, links, memberships, nodes, refusal, rows, settings, utc

import kinwise as kw
from kinwise import tables

KARATE = nx.karate_club_graph()
PAIRS = sorted((str(one), str(other)) for one, other in KARATE.edges)
WEIGHTED = sorted((str(one), str(other), weight) for one, other, weight in KARATE.edges(data="weight"))


def advised(message, first):
    """The run of options in a message that starts with `first`, as keywords."""
    words = shlex.split(re.search(rf"(?={first})(--[a-z]+ \w+ ?)+", message)[0])
    return {option[2:]: value for option, value in zip(words[::2], words[1::2], strict=True)}


@pytest.mark.parametrize("corner", [None, "member"])
@pytest.mark.parametrize("name", [str, "m{}".format])
def test_a_matrix_with_names_is_read(file, name, corner):
    network = nx.relabel_nodes(KARATE, name)
    table = tables.read_links(file(nx.to_pandas_adjacency(network).to_csv(index_label=corner)), *settings({}))
    assert table.directed is False
    assert sorted(rows(table)) == sorted(
        (a, b, weight / 2) for a, b, weight in network.to_directed().edges(data="weight")
    )


def test_a_matrix_is_read_by_name_and_shows_its_direction(file):
    path = file(";a;b;c\nc;1;;\na;0;1;NA\nb;0,0;0;0\n")
    assert links(path) == [("c", "a"), ("a", "b")]
    assert "directed" in kw.Network(links=path).summary().replace("undirected", "")
    assert "row 2: the entry '-1'" in refusal(links, file(",a,b,c\na,0,-1,0\nb,0,0,0\n"))


def test_a_matrix_of_things_shared_is_memberships(file):
    path = file(",x,y,z,w\na,1,0,0,0\nb,0,0,2,0\nc,0,0,0,0\n")
    assert "--memberships" in refusal(links, path)
    assert memberships(path) == memberships(file("id,x,z\na,1,0\nb,0,1\n")) == [("a", "x"), ("b", "z")]


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("dense", [False, True])
def test_a_matrix_without_ids_is_named(file, header, dense):
    matrix = nx.floyd_warshall_numpy(KARATE) if dense else nx.to_numpy_array(KARATE, weight=None, dtype=int)
    assert "matrix of 34 rows and 34 columns" in refusal(
        links, file(pd.DataFrame(matrix).to_csv(index=False, header=header))
    )


def test_small_matrices_and_frames(file):
    assert "matrix of 3 rows" in refusal(links, file("0 1 1\n1 0 0\n1 0 0\n"))
    assert "from_scipy" in refusal(links, nx.to_pandas_adjacency(KARATE))
    assert "from_scipy" in refusal(links, nx.to_pandas_adjacency(nx.relabel_nodes(KARATE, "m{}".format)))


@pytest.mark.parametrize("names", [{"header": False, "index": False}, {"index": False}, {"header": False}])
def test_a_transposed_list_is_named(file, names):
    assert "transposed" in refusal(links, file(pd.DataFrame(PAIRS, columns=["source", "target"]).T.to_csv(**names)))


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
def test_adjacency_lists(tmp_path, delimiter):
    nx.write_adjlist(KARATE, path := tmp_path / "club.txt", delimiter=delimiter)
    assert ".adjlist" in refusal(links, path)
    read = graph(path.rename(path.with_suffix(".adjlist")))
    assert (sorted(links(read.links)), read.nodes.height) == (PAIRS, 34)


def test_sif(file):
    read = graph(file("a pp b c\nlone\n\nb pd a\n", "net.sif"))
    assert links(read.links) == [("a", "b", "pp"), ("a", "c", "pp"), ("b", "a", "pd")]
    assert "lone" in read.nodes["id"]
    assert links(graph(file("gene a\tbinds to\tgene b\r\n", "net.sif")).links) == [("gene a", "gene b", "binds to")]
    assert "row 1" in refusal(graph, file("a b\n", "net.sif"))


@pytest.mark.parametrize("prefix", ["", "gene"])
def test_triples_under_another_name_get_advice_that_works(file, prefix):
    path = file("".join(f"{prefix}{one} pp {prefix}{other}\n" for one, other in PAIRS))
    expected = [(prefix + one, prefix + other, "pp") for one, other in PAIRS]
    assert links(path, **advised(refusal(links, path), "--source")) == expected


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_networkx_edge_lists(tmp_path, delimiter):
    nx.write_edgelist(KARATE, path := tmp_path / "club.txt", delimiter=delimiter)
    assert sorted(links(path)) == WEIGHTED
    data = {"kind": "pays, often", "weight": np.float64(0.5), "year": 2020}
    nx.write_edgelist(nx.DiGraph([("a", "b", {}), ("b", "c", data)]), path, delimiter=delimiter)
    assert links(path, time="year") == [
        ("a", "b", 1, "unspecified", None),
        ("b", "c", 0.5, "pays, often", utc(2020, 1, 1)),
    ]


def test_the_header_of_a_pandas_frame_without_names(file):
    frame, people = pd.DataFrame(PAIRS[1:]), file("id,label\n0,x\n33,y\n", "nodes.csv")
    path = file(frame.to_csv(index=False))
    assert "--header if it is, or --no-header" in refusal(links, path)
    assert links(path, header=True) == links(path, source="0", target="1") == PAIRS[1:]
    assert kw.Network(people, links=path, header=False).figures()["links"] == len(PAIRS)
    assert kw.Network(people, links=path, header=False).classes == ["x", "y"]
    assert links(file(frame.to_csv())) == links(frame) == PAIRS[1:]
    assert links(file(pd.DataFrame(WEIGHTED).to_csv())) == WEIGHTED
    assert links(file("0,1\nann,bob\n")) == [("ann", "bob")]
    assert links(file("0,1\n1,0\n")) == links(file("0 1\n1 0\n", "net.txt")) == [("0", "1"), ("1", "0")]
    assert nodes(file("0,1\n0,x\n1,y\n")) == nodes(file(pd.Series(["x", "y"]).to_csv())) == [("0", "x"), ("1", "y")]
    assert nodes(file("0,1\n1,0\n")) == [("0", "1"), ("1", "0")]


def test_no_column_without_a_header_is_dropped_unasked(file):
    path = file("1,2,5,1400000000\n2,3,-3,1400000001\n")
    message = refusal(links, path)
    assert links(path, **advised(message, "--kind")) == [("1", "2", "5", 1.4e9), ("2", "3", "-3", 1.4e9 + 1)]
    assert links(path, **advised(message, "--source")) == [("1", "2"), ("2", "3")]
    people = file("id,label,age,town\n1,x,30,Oslo\n", "nodes.csv")
    assert kw.Network(people, links=path, **advised(message, "--kind")).nodes.times is None
    assert ".adjlist" in refusal(links, file("1 2 3 4\n2 3 4 5\n3 4 5 1\n4 5 1 2\n5 1 2 3\n"))
    path = file("a,d1,phone\nb,d1,phone\n")
    assert memberships(path, **advised(refusal(memberships, path), "--kind"))[0] == ("a", "d1", "phone")


def test_signed_weights_can_be_left_out(file):
    path = file("source,target,weight\na,b,-1\n")
    assert kw.Network(links=path, **advised(refusal(links, path), "--weight")).figures()["links"] == 1
    assert links(path, kind="weight") == [("a", "b", "-1")]


def test_other_tables_that_lack_something(file):
    assert "labels without their ids" in refusal(nodes, file("1\n0\nnan\n" * 5))
    assert "as R writes it" in refusal(links, file('"source" "target"\n"1" "a" "b"\n"2" "b" "c"\n'))
    assert "does not read .mat files" in refusal(links, file(b"MATLAB", "net.mat"))
    assert "is not text" in refusal(links, file(b"\x93NUMPY" + bytes(99), "net.dat"))


def test_a_missing_end_is_no_hub(file):
    people, body = file("id,label\n0,x\n33,y\n", "nodes.csv"), "".join(f"{a},{b}\n" for a, b in PAIRS)
    path = file(f"source,target\n{body}5,NA\nNA,7\n")
    assert "--missing source=NA --missing target=NA" in refusal(kw.Network, people, links=path)
    assert len(kw.Network(people, links=path, missing=["source=NA", "target=NA"])) == 34
    assert len(kw.Network(people, links=path, missing="source=")) == 35
    listed = file("id,label\n0,x\nNA,y\n", "nodes.csv")
    assert "--missing id=NA" in refusal(kw.Network, listed, links=path)
    assert "null" in kw.Network(file("id\nnull\n", "nodes.csv"), links=file("source,target\nnull,ann\n")).ids


def test_neo4j_exports_both_tables_in_one_file(file):
    path = file('"_id","_labels","risk","_start","_end","_type"\n"0",":A","x",,,\n"1",":A","",,,\n,,,"0","1","PAID"\n')
    assert nodes(path, label="risk") == [("0", "x"), ("1", None)]
    assert links(path, source="_start", target="_end") == [("0", "1")]


def test_gephis_captions_are_no_classes(file):
    path = file("Id,Label,party\n" + "".join(f"{at},Book {at},{'lr'[at % 2]}\n" for at in range(12)))
    table = tables.read_nodes(path, *settings({}))
    assert {label for _, label in rows(table)} == {None}
    assert "captions" in table.notes[0] and "--label" in table.notes[1] and "'party'" in table.notes[1]
    assert nodes(path, label="label")[0] == ("0", "Book 0")


@pytest.mark.parametrize("as_frame", [False, True])
def test_gephis_directions(file, as_frame):
    def read(*types):
        path = file("Source,Target,Type\n" + "".join(f"a,b{at},{kind}\n" for at, kind in enumerate(types)))
        table = tables.read_links(pl.read_csv(path) if as_frame else path, *settings({}))
        return table.directed, rows(table)

    assert read("Directed") == (True, [("a", "b0")])
    assert read("Undirected") == (False, [("a", "b0")])
    assert read("Directed", "Undirected") == (True, [("a", "b0"), ("a", "b1"), ("b1", "a")])
    assert read("cheque") == (None, [("a", "b0")])
    assert as_frame or "row 302" in refusal(read, *["Undirected"] * 300, "Directed")


def test_gephis_sets_of_times(file):
    text = 'Source,Target,timeset\na,b,"<[2019.0, 2020.0]; [2022.0, 2023.0]>"\nb,c,"<[-Infinity, 2020.0]>"\nc,d,\n'
    assert [row[2] for row in links(file(text))] == [utc(2019, 1, 1), None, None]


@pytest.mark.parametrize("key", ["links", "edges"])
@pytest.mark.parametrize("directed", [False, True])
def test_node_link_json(file, key, directed):
    network = KARATE.to_directed() if directed else KARATE
    read = graph(file(json.dumps(nx.node_link_data(network, edges=key), indent=1), "club.json"))
    assert (read.directed, links(read.links)) == (directed, list(network.edges(data="weight")))
    assert nodes(read.nodes, label="club") == list(network.nodes(data="club"))


@pytest.mark.parametrize(("key", "ends"), [("id", ["a", "b"]), ("id", [0, 1]), ("name", ["a", "b"])])
def test_d3_json(file, key, ends):
    content = {"nodes": [{key: "a"}, {key: "b"}], "links": [{"source": ends[0], "target": ends[1], "value": 3}]}
    read = graph(file(json.dumps(content), "d3.json"))
    assert (read.nodes["id"].to_list(), links(read.links)) == (["a", "b"], [("a", "b", 3)])


@pytest.mark.parametrize(("name", "lines"), [("a.jsonl", True), ("a.json", True), ("a.json", False)])
def test_json_tables(file, name, lines):
    frame = pd.DataFrame({"id": [2**53 + 1, 2], "label": [["x", "y"], None], "more": [{"a": 1}, None]})
    path = file(frame.to_json(orient="records", lines=lines), name)
    assert nodes(path, label_type="set") == [(2**53 + 1, ["x", "y"]), (2, None)]


def test_bad_json_is_named(file):
    assert "a.jsonl, row 3: this is not JSON" in refusal(nodes, file('{"id": 1}\n\n{"id": }\n', "a.jsonl"))
    assert "a.jsonl, row 3: the id is missing" in refusal(nodes, file('{"id": 1}\n\n{"x": 1}\n', "a.jsonl"))
    assert "an object for each row" in refusal(nodes, file(pd.DataFrame({"id": [1]}).to_json(), "a.json"))
    assert "not node-link JSON" in refusal(graph, file(json.dumps(nx.cytoscape_data(KARATE)), "a.json"))
    assert "too deeply" in refusal(nodes, file("[" * 100_000, "a.json"))
