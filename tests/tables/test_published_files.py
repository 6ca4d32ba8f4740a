"""Files as their authors published them, against counts taken from their text by plain patterns."""

import re
from pathlib import Path

import pytest

import kinwise as kw

FOLDER = Path(__file__).parents[3] / "shared" / "data" / "formats"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="the published files are not here")

PAIR = r"(?m)^\s*(\w+)[ \t,]+(\w+)(?:[ \t,]+[\d.]+)?\s*$"
XML = r'<node id="([^"]+)"', r'<edge [^>]*source="([^"]+)" target="([^"]+)"'
GML = r"\bid (\d+)", r"source (\d+)\s+target (\d+)"


def found(name, pattern, after=""):
    text = (FOLDER / name).read_text("utf-8")
    return re.findall(pattern, text[text.index(after) + len(after) :])


def counts(network):
    return len(network), network.figures()["links"]


def expected(ids, pairs, directed):
    distinct = {pair if directed else frozenset(pair) for pair in pairs if pair[0] != pair[1]}
    return len({*ids, *(end for pair in pairs for end in pair)}), len(distinct)


@pytest.mark.parametrize(
    ("name", "patterns", "after", "directed"),
    [
        ("LesMiserables.gexf", XML, "", True),
        ("airlines.graphml", XML, "", False),
        ("polblogs.gml", GML, "", True),
        ("polbooks.gml", GML, "", False),
        ("USAir97.net", (r'(\d+) "', PAIR), "*Vertices", False),
        ("cora_link.mtx", (r"(?m)^(\d+) ", PAIR), "10138", False),
    ],
)
def test_graph_files(name, patterns, after, directed):
    ids, pairs = (found(name, pattern, after) for pattern in patterns)
    assert counts(kw.Network(FOLDER / name)) == expected(ids, pairs, directed)


@pytest.mark.parametrize(
    ("nodes", "links", "schema"),
    [
        (None, "ca-GrQc.txt", None),
        ("cora.csv", "cora.cites", None),
        ("cora.csv", "cora.rn", "cora.arff"),
        ("imdb_all.csv", "imdb_all.rn", "imdb_all.arff"),
        ("labels-brazil-airports.txt", "brazil-airports.edgelist", None),
    ],
)
def test_lists(nodes, links, schema):
    labels = {node: label for node, label in found(nodes, PAIR) if node != "node"} if nodes else {}
    networks = [
        kw.Network(nodes and FOLDER / nodes, FOLDER / links),
        *([kw.Network(FOLDER / schema)] if schema else []),
    ]
    for network in networks:
        assert counts(network) == expected(labels, found(links, PAIR), False)
        assert network.classes == sorted(set(labels.values()))


def test_two_modes():
    network = kw.Network(FOLDER / "divorce.net")
    assert (len(network), network.figures()["memberships"]) == (50, len(found("divorce.net", "1", "*matrix")))
