"""Random networks read back equal from every format, and damaged files give a result or our own error."""

import contextlib
import random

import networkx as nx
import polars as pl
import pytest
import scipy.io
from tables.reading import graph, links, memberships, nodes

from kinwise import tables
from kinwise.errors import InputError

TABLES = ["csv", "tsv", "csv.gz", "parquet", "xlsx"]
FORMATS = [*TABLES, "graphml", "gexf", "gml", "net", "mtx", "arff"]
ODD_IDS = ["007", "7", "#tag", "shop#1", "NA", "null", "São Paulo", "a, b", "x;y", "<b>&", "=1+1", "1e5", "東京", "o'k"]
SCRAPS = [*(bytes([code]) for code in b'"\n\r,;\t #%[]<>*-.e09\0\xff'), b"9" * 20, b"NaN", b"\xef\xbb\xbf"]


def draw(chance):
    """Labels by id, and weights by directed pair."""
    ids = chance.sample(ODD_IDS, chance.randint(3, len(ODD_IDS)))
    labels = {node: chance.choice(["fraud", "not, fraud", None]) for node in ids}
    pairs = [tuple(chance.sample(ids, 2)) for _ in range(chance.randint(1, 20))]
    return labels, {pair: float(f"{chance.lognormvariate(0, 9):.14g}") for pair in pairs}


def write(folder, suffix, labels, weights):
    people = pl.DataFrame(list(labels.items()), {"id": pl.String, "label": pl.String}, orient="row")
    pairs = pl.DataFrame([(*pair, weights[pair]) for pair in weights], ["source", "target", "weight"], orient="row")
    path = folder / f"links.{suffix}"
    network = nx.DiGraph()
    network.add_nodes_from((node, {"side": label} if label else {}) for node, label in labels.items())
    network.add_weighted_edges_from(pairs.rows())
    if suffix in TABLES:
        tables.write_table(people, folder / f"nodes.{suffix}")
        tables.write_table(pairs, path)
    elif suffix in ("graphml", "gexf"):
        tables.write_graph(people, pairs, True, path)
    elif suffix == "mtx":
        scipy.io.mmwrite(path, nx.to_scipy_sparse_array(network))
    elif suffix == "arff":
        people.fill_null("?").write_csv(folder / "people.csv", include_header=False)
        pairs.write_csv(folder / "pairs.rn", include_header=False)
        types = "@nodetype n\n@attribute id KEY\n@attribute c CATEGORICAL\n@nodedata people.csv\n"
        path.write_text(f"{types}@edgetype e n n\n@edgedata pairs.rn\n")
    else:
        {"gml": nx.write_gml, "net": nx.write_pajek}[suffix](network, path)
    return path


def read(path, **given):
    if not tables.is_graph_file(path):
        return nodes(path.with_name(path.name.replace("links", "nodes"))), links(path)
    parts = graph(path, **given)
    if parts.memberships is not None:
        memberships(parts.memberships)
    side = {"label": "side"} if "side" in parts.nodes else {}
    return nodes(parts.nodes, **given, **side), [] if parts.links is None else links(parts.links)


@pytest.mark.parametrize("suffix", FORMATS)
def test_round_trip(tmp_path, suffix):
    for seed in range(8):
        labels, weights = draw(random.Random(seed))
        people, pairs = read(write(tmp_path, suffix, labels, weights), **({"id": "name"} if suffix == "gml" else {}))
        if suffix == "mtx":
            ids = [None, *labels]
            people, pairs = [(ids[node], None) for node, _ in people], [(ids[a], ids[b], w) for a, b, w in pairs]
        assert people == list((dict.fromkeys(labels) if suffix in ("mtx", "net") else labels).items()), seed
        assert sorted(pairs) == sorted((*pair, weight) for pair, weight in weights.items()), seed


def damage(content, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randint(0, len(content))
        end = start + chance.choice([0, 0, 1, 1, 5, 40, len(content)])
        middle = chance.choice([b"", chance.choice(SCRAPS), chance.choice(SCRAPS), content[start:end] * 2])
        content = content[:start] + middle + content[end:]
    return content


@pytest.mark.parametrize("suffix", FORMATS)
def test_damage_gives_a_result_or_a_message(tmp_path, suffix, seeds=range(4)):
    refused = 0
    for seed in seeds:
        chance = random.Random(seed)
        path = write(tmp_path, suffix, *draw(chance))
        whole = {part: part.read_bytes() for part in sorted(tmp_path.iterdir())}
        for _ in range(12):
            part = chance.choice(list(whole))
            part.write_bytes(damage(whole[part], chance))
            refused += 1
            with contextlib.suppress(InputError):
                read(path)
                refused -= 1
            part.write_bytes(whole[part])
    assert refused, "the damage reached the reader"
