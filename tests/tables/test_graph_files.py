import gzip
import re

import networkx as nx
import polars as pl
import pytest
from tables.reading import graph, links, memberships, nodes, refusal, utc

import kinwise as kw
from kinwise import tables

GML = """Creator "graph [ maker"
graph
[ # a "comment [
  directed 1
  node [ id 1 label "ann &#38; co" side "left" ]
  node [ id 2 label "two
lines" side "right" ]
  node [ id 3 label "cy" ]
  edge [ source 1 target 2 value 1e-05 ]
  edge [ source 1 target 2 value 2 ]
  edge [ source 3 target 1 ]
]"""

GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="c" for="node" attr.name="label" attr.type="string"><default>ok</default></key>
<key id="w" for="edge" attr.name="weight" attr.type="double"><default>2</default></key>
<graph edgedefault="undirected">
<node id="007"><data key="c">fraud</data></node><node id="7"/><node id="lone"/>
<edge source="007" target="7"/><edge source="007" target="7"><data key="w">0.5</data></edge>
</graph></graphml>"""

GEXF = """<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<graph defaultedgetype="directed" mode="dynamic" timeformat="date">
<attributes class="node"><attribute id="0" title="label" type="string"/></attributes>
<nodes><node id="a" label="Ann"><attvalues><attvalue for="0" value="fraud"/></attvalues></node>
<node id="b" label="Bob"/></nodes>
<edges><edge id="0" source="b" target="a" weight="3" start="2024-01-31"/></edges>
</graph></gexf>"""

MARKET = "%%MatrixMarket matrix "


def test_gml(file):
    read = graph(file(gzip.compress(GML.encode()), "net.gml.gz"))
    assert read.directed is True
    assert links(read.links) == [(1, 2, 1e-5), (1, 2, 2), (3, 1, 1)]
    assert nodes(read.nodes, label="side") == [(1, "left"), (2, "right"), (3, None)]
    assert nodes(read.nodes) == [(1, None), (2, None), (3, None)], "captions are not classes"
    assert "net.gml.gz (nodes) has no column 'sid'" in refusal(nodes, read.nodes, label="sid")


def test_an_attribute_as_the_id(file):
    read = graph(file(GML, "net.gml"), id="name")
    assert links(read.links)[0][:2] == ("ann & co", "two\nlines")
    assert nodes(read.nodes, id="name")[2] == ("cy", None)
    assert "node 3 has none" in refusal(graph, file(GML, "net.gml"), id="side")


def test_graphml(file):
    read = graph(file(GRAPHML, "net.graphml"))
    assert read.directed is False
    assert nodes(read.nodes) == [("007", "fraud"), ("7", "ok"), ("lone", "ok")]
    assert links(read.links) == [("007", "7", 2), ("007", "7", 0.5)]


def test_gexf(file):
    read = graph(file(GEXF, "net.gexf"))
    assert read.directed is True
    assert nodes(read.nodes, ["name"]) == [("a", "fraud", "Ann"), ("b", None, "Bob")]
    assert links(read.links) == [("b", "a", 3, utc(2024, 1, 31))]


def test_pajek(file):
    text = (
        '% note\n*Network x\n*Vertices 3\n1 "Ann Lee" 0.1 0.2\n2 bob\n3 "cy"\n*Arcs\n1 2 2.5 c Blue\n*Edgeslist\n3 1\n'
    )
    read = graph(file(text, "net.net"))
    assert read.directed is True
    assert links(read.links) == [("Ann Lee", "bob", 2.5), ("cy", "Ann Lee", 1), ("Ann Lee", "cy", 1)]
    twins = graph(file('*Vertices 3\n1 "x"\n2 "x"\n*Arcs\n*Edges :1 "likes"\n1 2 c Red\n', "net.net"))
    assert (twins.directed, twins.nodes["id"].to_list(), links(twins.links)) == (False, [1, 2, 3], [(1, 2, "likes")])
    square = graph(file("*Vertices 2\n*Matrix\n0 3\n3 0\n", "net.net"))
    assert (square.directed, links(square.links)) == (False, [(1, 2, 3)])


@pytest.mark.parametrize("section", ["*Matrix\n1 0\n1 1\n", "*Edges\n1 3\n3 2\n2 4\n"])
def test_two_modes_are_memberships(file, section):
    read = graph(file(f"*Vertices 4 2\n1 a\n2 b\n3 x\n4 y\n{section}", "net.net"))
    assert (read.links, read.nodes["id"].to_list()) == (None, ["a", "b"])
    assert memberships(read.memberships) == [("a", "x"), ("b", "x"), ("b", "y")]


def test_matrix_market(file):
    arcs = graph(file(MARKET + "coordinate real general\n% note\n3 3 2\n1 2 0.5\n3 1 2e1", "a.mtx"))
    assert (arcs.directed, links(arcs.links)) == (True, [(1, 2, 0.5), (3, 1, 20)])
    edges = graph(file(MARKET + "coordinate pattern symmetric\r\n3 3 1\r\n2 1\r\n", "a.mtx"))
    assert (edges.directed, edges.nodes.height, links(edges.links)) == (False, 3, [(1, 2), (2, 1)])
    wide = graph(file(MARKET + "array integer general\n1 2\n0\n1\n", "a.mtx"))
    assert memberships(wide.memberships) == [(1, 2)]


def test_netkit(file):
    file("f1,hit,9,2001\nf2,?,8,1999\n", "films.csv")
    file("f1,f2,1\n", "sequels.rn")
    file("s1,f2,1\n", "made.rn")
    schema = """@nodetype film\n@attribute title KEY\n@attribute success CATEGORICAL\n@attribute x IGNORE
    @attribute year INT\n@nodedata /home/author/films.csv\n# studios\n@nodetype studio\n@attribute name KEY
    @edgetype sequel film film\n@edgedata sequels.rn\n@edgetype made studio film\n@Reversible\n@edgedata made.rn"""
    read = graph(file(schema, "films.arff"))
    assert nodes(read.nodes, ["year"]) == [("f1", "hit", 2001), ("f2", None, 1999)]
    assert (read.directed, links(read.links)) == (True, [("f1", "f2", "sequel")])
    assert memberships(read.memberships) == [("f2", "s1", "made")]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a.gml", GML.replace("source 3", "source 4"), "undefined source 4"),
        ("a.graphml", GRAPHML[:-9], "Cannot read a.graphml as GraphML"),
        ("a.graphml", GRAPHML.replace('id="lone"', 'id="7"'), "repeats an id"),
        ("a.graphml", GRAPHML.replace('"lone"/>', '"lone"><graph><node id="x"/></graph></node>'), "nested"),
        ("a.gexf", GEXF.replace(' target="a"', ""), "edge number 1 has no target"),
        ("a.net", "*Vertices 2\n*Edges\n1 3\n", "row 3: '3' is not a whole number from 1 to 2"),
        ("a.net", "*Vertices 2\n*Edges\n1 2 -1\n", "row 3: the weight '-1'"),
        ("a.net", "*Vertices 3 2\n*Edges\n1 2\n", "row 3: this link joins two vertices of the same mode"),
        ("a.mtx", MARKET + "coordinate real general\n2 2 1\n1 2 1,5\n", "row 3"),
        ("a.mtx", MARKET + "coordinate real general\n2 2 2\n1 2 1\n", "Truncated"),
        ("a.arff", "@relation weather\n@attribute sky {sun}\n@data\nsun\n", "row 3"),
    ],
)
def test_faults_are_named(file, name, text, problem):
    assert problem in refusal(graph, file(text, name))


@pytest.mark.parametrize(("suffix", "read"), [("graphml", nx.read_graphml), ("gexf", nx.read_gexf)])
def test_written_graphs_open_elsewhere(tmp_path, suffix, read):
    scores = pl.Series([0.1, None, None], dtype=pl.Float32)
    people = pl.DataFrame({"id": ["<a>", "b&c", "d"], "predicted": ["<script>", None, "x"], "p_fraud": scores})
    pairs = pl.DataFrame({"source": ["<a>", "<a>", "d"], "target": ["b&c", "b&c", "<a>"], "kind": ["x", "y", "x"]})
    tables.write_graph(people, pairs, True, path := tmp_path / f"out.{suffix}")
    written = read(path)
    assert (written.nodes["<a>"]["predicted"], written.nodes["<a>"]["p_fraud"]) == ("<script>", 0.1)
    assert written.is_directed() and sorted(written.edges(data="kind")) == pairs.rows()
    assert len(set(re.findall(r'<edge [^>]*\bid="(\w+)"', path.read_text()))) == 3
    assert "control character" in refusal(tables.write_graph, pl.DataFrame({"id": ["\x1b"]}), pairs, True, path)


def gexf(
    edges, graph_attributes="", namespace="http://www.gexf.net/1.3", nodes='<node id="a"/><node id="b"/>', declared=""
):
    body = f"{declared}<nodes>{nodes}</nodes><edges>{edges}</edges>"
    return f'<gexf xmlns="{namespace}"><graph mode="dynamic" {graph_attributes}>{body}</graph></gexf>'


@pytest.mark.parametrize(
    ("of_graph", "written", "seconds"),
    [
        ("", 'start="5.5">', 5.5),
        ('timeformat="integer"', 'startopen="5">', 6),
        ("", 'timestamp="2019">', utc(2019, 1, 1)),
        ("", 'timestamps="&lt;[10, 9]&gt;">', 9),
        (
            'timeformat="date"',
            'intervals="&lt;[2019-03-05, 2019-03-06]; [2019-01-02, 2019-01-03]&gt;">',
            utc(2019, 1, 2),
        ),
        ('timeformat="date"', 'startopen="2019-01-31">', utc(2019, 2, 1)),
        ('timeformat="dateTime"', 'start="2019-01-31T12:00:00+03:00">', utc(2019, 1, 31, 9)),
        ('timeformat="dateTime" timezone="Asia/Tokyo"', 'timestamp="2019-01-31T12:00:00">', utc(2019, 1, 31, 3)),
        ("", '><spells><spell timestamp="8"/><spell start="7"/></spells>', 7),
        ("", '><spells><spell end="3"/><spell start="7"/></spells>', None),
        ("", 'start="-Infinity">', None),
    ],
)
def test_gexf_times(file, of_graph, written, seconds):
    edges = f'<edge source="a" target="b" {written}</edge><edge source="b" target="a" timestamp="1600000000"/>'
    assert links(graph(file(gexf(edges, of_graph), "a.gexf")).links)[0] == ("a", "b", seconds)


def test_an_open_start_is_not_yet_there(file):
    edges = '<edge source="a" target="b" startopen="5"/><edge source="a" target="c" start="5"/>'
    assert kw.Network(file(gexf(edges), "a.gexf")).as_of(5).figures()["links"] == 1


@pytest.mark.parametrize(
    "namespace", ["http://gexf.net/1.3", "http://www.gexf.net/1.3", "http://www.gexf.net/1.1draft"]
)
def test_gexf_kinds_and_mixed_directions(file, namespace):
    edges = '<edge source="a" target="b" kind="pays" type="directed"/><edge source="a" target="b" kind="knows"/>'
    read = graph(file(gexf(edges, namespace=namespace), "a.gexf"))
    assert (read.directed, links(read.links)) == (True, [("a", "b", "pays"), ("a", "b", "knows"), ("b", "a", "knows")])


def test_a_gexf_label_is_known_from_its_start(file):
    declared = '<attributes class="node" mode="dynamic"><attribute id="0" title="risk" type="integer"/></attributes>'
    values = "".join(f'<attvalue for="0" value="1" start="{start}"/>' for start in (9, 4))
    text = gexf("", nodes=f'<node id="a"><attvalues>{values}</attvalues></node>', declared=declared)
    assert nodes(graph(file(text, "a.gexf"), label="risk").nodes, label="risk") == [("a", 1, 4)]
    changing = file(text.replace('value="1"', 'value="2"', 1), "a.gexf")
    assert "changes over time" in refusal(graph, changing, label="risk")
    assert nodes(graph(changing).nodes, ["risk"]) == [("a", None, 1)]


@pytest.mark.parametrize("domain", ['for="all" ', ""])
def test_graphml_defaults_are_for_all_unless_they_say_otherwise(file, domain):
    read = graph(file(re.sub(r'for="\w+" ', domain, GRAPHML), "net.graphml"))
    assert nodes(read.nodes) == [("007", "fraud"), ("7", "ok"), ("lone", "ok")]
    assert links(read.links) == [("007", "7", 2), ("007", "7", 0.5)]


@pytest.mark.parametrize(("suffix", "write"), [("graphml", nx.write_graphml), ("gexf", nx.write_gexf)])
def test_xml_gives_what_networkx_wrote(tmp_path, suffix, write):
    network = nx.MultiDiGraph([("a", "b", {"weight": 0.5}), ("a", "b", {"weight": 2.0}), ("b", "c", {"weight": 1.0})])
    network.add_nodes_from([("a", {"flag": True, "age": 2**40, "town": "007"}), ("b", {"flag": False})])
    write(network, path := tmp_path / f"a.{suffix}")
    read = graph(path)
    assert (read.directed, links(read.links)) == (True, list(network.edges(data="weight")))
    assert read.nodes.select("flag", "age", "town").rows() == [(True, 2**40, "007"), (False, None, None), (None,) * 3]


def test_a_count_after_a_pajek_section_is_no_kind(file):
    assert links(graph(file("*Vertices 2\n*Edges 1\n1 2\n", "a.net")).links) == [(1, 2)]
    assert links(graph(file("*Vertices 2\n*Edges :1\n1 2\n", "a.net")).links) == [(1, 2, "1")]
