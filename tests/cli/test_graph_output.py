"""Results written into GraphML and GEXF, and read back by NetworkX."""

import networkx as nx
import polars as pl
import pytest
from helpers import sketch

import kinwise as kw
from kinwise.network import export

READERS = {"graphml": nx.read_graphml, "gexf": nx.read_gexf}


@pytest.mark.parametrize("suffix", READERS)
@pytest.mark.parametrize("directed", [False, True])
def test_nodes_links_and_entities_are_all_there(tmp_path, suffix, directed):
    nodes = pl.DataFrame({"id": ["a", "b", "ip:1", "<u>"], "label": [1, 0, None, None]})
    rows = [("a", "<u>", 2.0, "pays", 2001), ("a", "<u>", 0.5, "pays", 2002), ("a", "<u>", 7.0, "calls", 2001)]
    links = pl.DataFrame(rows, ["source", "target", "weight", "kind", "time"], orient="row")
    members = pl.DataFrame({"id": ["b", "ip:1", "b"], "entity": [1, 1, 1], "kind": ["ip", "ip", "card"]})
    prediction = kw.classify(kw.Network(nodes, links, members, directed), "wvrn")
    prediction.write(tmp_path / f"out.{suffix}")

    graph = READERS[suffix](tmp_path / f"out.{suffix}")
    assert graph.is_directed() == directed
    assert dict(graph.nodes(data="class")) == {
        "a": "1",
        "b": "0",
        "ip:1": "0",
        "<u>": "1",
        "card:1": None,
        "ip:1'": None,
    }
    assert {node for node, known in graph.nodes(data="known") if known} == {"a", "b"}
    assert {node for node, is_entity in graph.nodes(data="is_entity") if is_entity} == {"card:1", "ip:1'"}
    assert graph.nodes["<u>"]["p_1"] == pytest.approx(prediction.to_polars()["p_1"][1])
    assert {(*ends, data["kind"], data.get("weight")) for *ends, data in graph.edges(data=True)} == {
        ("a", "<u>", "pays", 2.5),
        ("a", "<u>", "calls", 7.0),
        ("b", "ip:1'", "ip", None),
        ("ip:1", "ip:1'", "ip", None),
        ("b", "card:1", "card", None),
    }


def test_a_network_without_links(tmp_path):
    kw.classify(sketch("a=A b=B z"), "global").write(tmp_path / "out.gexf")
    assert list(nx.read_gexf(tmp_path / "out.gexf")) == ["a", "b", "z"]


@pytest.mark.parametrize("suffix", READERS)
def test_the_written_graph_gives_the_same_predictions(files, classify, suffix):
    classify(*files, "-o", f"out.{suffix}")
    assert classify(f"out.{suffix}", "--label", "known") == classify(*files)


@pytest.mark.parametrize("suffix", READERS)
def test_groups(files, kinwise, suffix):
    for output in ("out.parquet", f"out.{suffix}"):
        kinwise("groups", *files, "--types", 2, "-o", output)
    graph = READERS[suffix](f"out.{suffix}")
    written = [(node, data["group"], data["type"]) for node, data in graph.nodes(data=True)]
    assert written == pl.read_parquet("out.parquet").select("id", "group", "type").rows()


@pytest.mark.parametrize("command", ["classify", "groups"])
def test_too_large_a_graph_is_refused_before_fitting(files, refused, monkeypatch, command):
    monkeypatch.setattr(export, "MOST_DRAWN", 1000)
    monkeypatch.setattr("kinwise.models.base.Model.fit", None)
    assert "the limit for a graph file is 1,000" in refused(command, *files, "-o", "out.gexf")


@pytest.mark.parametrize("command", ["diagnose", "evaluate", "queue --positive c0", "explain --node 1", "suggest"])
def test_other_commands_refuse_a_graph_before_reading(files, refused, command):
    assert refused(*command.split(), *files, "-o", "out.graphml").startswith("Error: Only predictions and groups")
