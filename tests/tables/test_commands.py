"""From differently saved files to the same predictions, through the command line."""

import os
import subprocess
import sys

import networkx as nx
import polars as pl
import pytest

import kinwise as kw
from kinwise import tables
from kinwise.cli import main

NODES = pl.DataFrame({"id": ["007", "José", "=1+1", "d"], "label": ["fraud", "fraud", "ok", "ok"]})
LINKS = pl.DataFrame(
    {
        "source": ["007", "=1+1", "007", "7", "7"],
        "target": ["José", "d", "7", "d", "#tag"],
        "weight": [1.0, 1, 2.5, 0.5, 1],
    }
)


@pytest.fixture
def classify(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main(["classify", *map(str, arguments), "--model", "wvrn", "-o", "out.parquet"]) == 0
        return pl.read_parquet("out.parquet").sort("id")

    return run


@pytest.fixture(scope="module")
def expected():
    prediction = kw.classify(kw.Network(NODES, links=LINKS), model="wvrn").to_polars().sort("id")
    assert prediction["p_fraud"].to_list() == pytest.approx([2.5 / 3] * 2, abs=0.02)
    return prediction


@pytest.mark.parametrize("suffix", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_tables(classify, expected, suffix):
    tables.write_table(NODES, f"nodes.{suffix}")
    tables.write_table(LINKS, f"links.{suffix}")
    assert classify(f"nodes.{suffix}", "--links", f"links.{suffix}").equals(expected)


def test_a_european_export(classify, expected, file):
    people = NODES.rename({"id": "Konto", "label": "Prüfung"}).write_csv(separator=";")
    nodes = file(f"Konten 2024\r\n\r\n{people};\r\n".encode("cp1252"), "nodes.csv")
    links = file(LINKS.write_csv(separator=";", decimal_comma=True, include_header=False).encode("cp1252"))
    assert classify(nodes, "--links", links, "--id", "konto", "--label", "Prüfung", "--encoding", "cp1252").equals(
        expected
    )


@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_a_graph_file_alone_or_as_the_links(classify, expected, suffix):
    tables.write_graph(NODES.rename({"label": "verdict"}), LINKS, False, f"net.{suffix}")
    tables.write_table(NODES, "nodes.csv")
    assert classify(f"net.{suffix}", "--label", "verdict").equals(expected)
    assert classify("nodes.csv", "--links", f"net.{suffix}").equals(expected)


def test_objects(expected):
    graph = nx.Graph()
    graph.add_weighted_edges_from(LINKS.rows())
    nx.set_node_attributes(graph, dict(NODES.rows()), "label")
    labels = [label for _, label in graph.nodes(data="label")]
    matrix = nx.to_scipy_sparse_array(graph)
    for network in (kw.Network.from_networkx(graph), kw.Network.from_scipy(matrix, labels, list(graph))):
        assert kw.classify(network, model="wvrn").to_polars().sort("id").equals(expected)


def test_a_bad_row_gives_status_2_and_keeps_earlier_output(file, capsys):
    nodes, links = file(NODES.write_csv(), "nodes.csv"), file(LINKS.write_csv() + "a,b,lots\n", "links.csv")
    output = file("earlier", "out.csv")
    assert main(["classify", str(nodes), "--links", str(links), "--model", "wvrn", "-o", str(output)]) == 2
    assert "links.csv, row 7: the weight 'lots' is not a number." in capsys.readouterr().err
    assert output.read_text() == "earlier"


def test_ids_that_pandas_saved_as_floats_match(file):
    nodes = file("id,label\n1,fraud\n2,ok\n3,\n", "nodes.csv")
    network = kw.Network(nodes, memberships=file("id,entity\n1.0,phone\n3.0,phone\n"))
    assert sorted(network.ids) == ["1", "2", "3"]


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdin")
def test_a_dash_is_standard_input(file):
    command = [
        sys.executable,
        "-m",
        "kinwise",
        "classify",
        "-",
        "--links",
        file("source,target\na,u\n"),
        "--model",
        "wvrn",
    ]
    done = subprocess.run(command, input="id,label\na,x\nb,y\n", capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[1].startswith("u,x,")
