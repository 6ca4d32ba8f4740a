"""`kinwise classify` and `kinwise generate`, as a user meets them."""

import io
import json
from pathlib import Path

import networkx as nx
import numpy as np
import polars as pl
import pytest
from helpers import run
from polars.testing import assert_frame_equal

import kinwise as kw


def table(text):
    return pl.read_csv(io.StringIO(text))


def test_standard_output_csv_parquet_and_python_agree(files, classify, generated):
    printed = classify(*files)
    assert classify(*files, "-o", "out.csv") == classify(*files, "-o", "out.parquet") == ""
    assert Path("out.csv").read_text() == printed == pl.read_parquet("out.parquet").write_csv()
    assert printed == kw.classify(generated.network(), "shrinkage").to_polars().write_csv()
    assert table(printed).columns == ["id", "predicted", "p_c0", "p_c1", "has_evidence"]
    assert table(printed)["id"].equals(generated.nodes.filter(pl.col("label").is_null())["id"])


def test_json_is_exactly_one_object(files, classify, generated):
    figures = json.loads(classify(*files, "--json"))
    assert (figures["nodes"], figures["links"]) == (300, len(generated.links))
    assert json.loads(classify(*files, "--json", "-o", "out.csv")) == figures
    assert len(pl.read_csv("out.csv")) == figures["predicted"] == generated.nodes["label"].null_count()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model shrinkge", "Did you mean 'shrinkage'?"),
        ("--model shrinkage --set sead=1", "Did you mean 'seed'?"),
        ("--set seed", "name=value"),
        ("--label lable", "Did you mean 'label'?"),
        ("--weight sorce", "Did you mean 'source'?"),
        ("--lnks x", "--links"),
        ("--memberships link.csv", "Did you mean 'links.csv'?"),
        ("--attributes label", "give the answer away"),
        ("--seed one", "--seed"),
        ("--time-unit days", "seconds"),
        ("--as-of someday", "'someday' is not a date"),
        ("--as-of 2020", "Nothing in this network has a date"),
        ("--use-model truth.csv", "truth.csv"),
        ("--learn-from nowhere", "must be a folder"),
        ("--save-model links.csv", "would lose it"),
        ("--labels out.csv", "would lose it"),
        ("--report missing/report.html", "does not exist"),
    ],
)
def test_a_slip_gets_one_message_and_keeps_earlier_output(files, refused, arguments, message):
    Path("out.csv").write_text("earlier")
    assert message in refused("classify", *files, "-o", "out.csv", *arguments.split())


def test_a_misspelt_command_gets_a_hint(refused):
    assert 'Did you mean "classify"' in refused("clasify")


def test_no_input_at_all(refused):
    assert "Give at least one of" in refused("classify")


def test_a_bad_row_is_named(files, refused):
    Path("links.csv").write_text("source,target\n1,2\n3,\n")
    assert "links.csv, row 3: the target is missing." in refused("classify", *files, "-o", "out.csv")


def test_column_options(files, classify, generated):
    generated.nodes.rename({"id": "Account", "label": "Verdict"}).write_csv("a.txt", separator=";")
    generated.links.select(payee="target", payer="source").write_parquet("b.parquet")
    named = "a.txt --links b.parquet --id account --label verdict --source payer --target payee"
    assert classify(*named.split()) == classify(*files)


def test_a_graph_file_as_the_only_input(files, classify, generated):
    graph = nx.Graph()
    graph.add_nodes_from((id_, {"topic": label} if label else {}) for id_, label in generated.nodes.rows())
    graph.add_edges_from(generated.links.rows())
    nx.write_graphml(graph, "net.graphml")
    assert classify("net.graphml", "--label", "topic") == classify(*files)


def test_learning_elsewhere_equals_a_saved_model(files, classify, kinwise):
    kinwise("generate", "other", "--nodes", 200, "--seed", 2, "--format", "parquet")
    classify("other/nodes.parquet", "--links", "other/links.parquet", "--save-model", "m.kinwise")
    carried = classify(*files, "--learn-from", "other")
    assert carried == kinwise("classify", *files, "--use-model", "m.kinwise")
    assert carried != classify(*files)


@pytest.mark.parametrize(
    ("early", "late", "options"),
    [
        ("2023-12-31 23:00", "2024-01-01 00:00", "--as-of 2023"),
        ("01/02/2024", "02/02/2024", "--as-of 01/02/2024 --date-order day-first"),
        ("2000", "2001", "--as-of 2000 --time-unit seconds"),
        ("7", "2500", "--as-of 2000"),
        ("900", "901", "--as-of 900 --time-unit years"),
    ],
)
def test_as_of_equals_deleting_later_rows(files, classify, generated, early, late, options):
    is_early = np.arange(len(generated.links)) % 2 == 0
    dated = generated.links.with_columns(time=np.where(is_early, early, late))
    dated.write_csv("all.csv")
    dated.filter(is_early).drop("time").write_csv("links.csv")
    assert classify("nodes.csv", "--links", "all.csv", *options.split()) == classify(*files)


def test_derived_networks_read_dates_as_their_source_did():
    links = pl.DataFrame({"source": [1, 2, 3], "target": [2, 3, 4], "time": [0, 2000, 10**7]})
    network = kw.Network(links=links, time_unit="seconds")
    labels = pl.DataFrame({"id": [1, 2], "label": ["a", "b"], "label_time": [1999, 2001]})
    cut = network.subgraph([1, 2, 3, 4]).with_labels(labels).faded(5.0).as_of(2000)
    assert (cut.figures()["links"], cut.classes) == (2, ["a"])


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas])
def test_the_callers_frames_are_never_changed(generated, convert, tmp_path):
    nodes = generated.nodes.with_columns(age=pl.col("id") % 7 * 1.0, label=pl.col("label") + " ")
    links = generated.links.with_columns(weight=pl.col("source") % 3 * 1.0, time=pl.col("target") + 1.6e9)
    before = [pl.DataFrame(frame.to_dict(as_series=False)) for frame in (nodes, links)]
    given = convert(nodes), convert(links)
    network = kw.Network(*given, attributes=["age"])
    network.prepare(tmp_path / "prepared")
    kw.classify(network, "shrinkage").to_polars()
    for frame, copy in zip(given, before, strict=True):
        assert_frame_equal(pl.DataFrame(frame), copy)


def test_generate_is_seeded_and_hides_the_truth(files, kinwise):
    sizes = json.loads(kinwise("generate", "a", "--nodes", 200, "--links", 700, "--shown", 0.25, "--json"))
    kinwise("generate", "b", "--nodes", 200, "--links", 700, "--shown", 0.25, "--format", "parquet")
    kinwise("generate", "c", "--nodes", 200, "--links", 700, "--shown", 0.25, "--seed", 1)
    assert sizes == {"nodes": 200, "links": 700, "truth": 200}
    assert pl.read_csv("a/links.csv").equals(pl.read_parquet("b/links.parquet"))
    assert not pl.read_csv("a/links.csv").equals(pl.read_csv("c/links.csv"))
    assert pl.read_csv("a/nodes.csv")["label"].count() == pytest.approx(50, abs=15)


@pytest.mark.parametrize("arguments", ["out --nodes 0", "out --shown 2", "out --nodes 5 --links 99", "nodes.csv"])
def test_generate_refuses_bad_settings(files, refused, arguments):
    assert arguments.split()[-2:][0].lstrip("-") in refused("generate", *arguments.split())


def test_attributes_that_the_model_will_not_read_are_pointed_out(files, capsys, generated):
    generated.nodes.with_columns(age=pl.col("id") % 7).write_csv("nodes.csv")
    for model, is_ignored in (("wvrn", True), ("auto", False)):
        errors = run(capsys, "classify", *files, "--attributes", "age", "--model", model)[2]
        assert ("does not read --attributes" in errors) == is_ignored
