import json

import numpy as np
import polars as pl
import pytest
from helpers import run, sketch
from polars.testing import assert_frame_equal

import kinwise as kw
from kinwise.models.latent_groups import group_table


def test_coverage_counts_hops_in_either_direction():
    diagnosis = kw.diagnose(sketch("a>b c>b c>d x>y z a=A"))
    assert diagnosis.coverage == {"unlabelled": 6, "within_one_hop": 1, "within_two_hops": 2, "reachable": 3}
    nearest = dict(diagnosis.to_polars().select("id", "nearest_label").rows())
    assert nearest == {"a": "own", "b": "one hop", "c": "two hops", "d": "farther"} | dict.fromkeys("xyz", "none")


def test_sharing_an_entity_is_one_hop():
    memberships = pl.DataFrame({"id": list("abbc"), "entity": list("xxyy")})
    diagnosis = kw.diagnose(kw.Network(pl.DataFrame({"id": ["a"], "label": ["A"]}), None, memberships))
    assert diagnosis.to_polars()["nearest_label"].to_list() == ["own", "one hop", "two hops"]


def test_row_order_and_class_names_change_nothing():
    drawn = kw.generate(400, classes=3, shown=0.6)
    renamed = drawn.nodes.with_columns(pl.col("label").replace({"c0": "z"}))
    one, other = kw.diagnose(drawn.network()), kw.diagnose(kw.Network(renamed.reverse(), drawn.links.reverse()))
    assert one.stationarity_p == pytest.approx(other.stationarity_p)
    for table in ("by_length", "snowballs", "regions"):
        assert_frame_equal(getattr(one, table), getattr(other, table))


def test_the_regions_and_the_nodes_tell_one_story():
    drawn = kw.generate(400, shown=0.6)
    diagnosis = kw.diagnose(drawn.network())
    nodes = diagnosis.to_polars()
    assert_frame_equal(nodes.select("id", "label"), drawn.nodes)
    for region in diagnosis.regions.to_dicts():
        own = nodes.filter(region=region["region"])
        assert (len(own), own["label"].count()) == (region["nodes"], region["labelled"])
        assert set(region["members"]) <= set(own["id"].cast(pl.String))
        assert set(own["agreement"]) == {region["agreement"]}


def test_the_verdict_tells_like_from_unlike_and_from_chance():
    def opening(network):
        return kw.diagnose(network).verdict()[0]

    assert "strong signal, and like links to like" in opening(kw.generate(300, types=np.eye(2), shown=1.0).network())
    assert "no more than chance" in opening(kw.generate(300, types=[[0.5, 0.5]], shown=1.0).network())
    across = " ".join(f"a{i}-b{j} a{i}=A b{j}=B" for i in range(8) for j in range(8))
    assert "unlike links to unlike" in opening(sketch(across))


def test_the_verdict_notices_a_signal_that_skips_a_step():
    stars = [f"hub{star}-n{star}_{leaf} n{star}_{leaf}=c{star % 2}" for star in range(10) for leaf in range(4)]
    assert "two steps apart say more" in kw.diagnose(sketch(" ".join(stars))).verdict()[1]


@pytest.fixture
def files(tmp_path):
    kw.generate(300, shown=0.6).write(tmp_path)
    return tmp_path / "nodes.csv", "--links", tmp_path / "links.csv"


def test_the_command_writes_figures_tables_and_a_report(capsys, files, tmp_path):
    outputs = ("-o", tmp_path / "r.csv", "--per-node", tmp_path / "n.parquet", "--report", tmp_path / "d.html")
    status, out, err = run(capsys, "diagnose", *files, "--json", "--snowball-size", 30, *outputs)
    figures = json.loads(out)
    assert status == 0
    assert figures["stationarity_p"] == kw.diagnose(kw.Network(files[0], files[2])).stationarity_p
    assert [row["size"] for row in figures["snowballs"]] == [30]
    assert figures["verdict"][0] in err
    assert figures["verdict"][0] in (tmp_path / "d.html").read_text()
    assert pl.read_csv(tmp_path / "r.csv")["nodes"].sum() == pl.read_parquet(tmp_path / "n.parquet")["region"].count()


def test_bad_options_are_refused(capsys, files, tmp_path):
    for options, words in [
        (("--report", files[0]), "already used"),
        (("--report", tmp_path / "absent/d.html"), "does not exist"),
        (("--seed=-1",), "seed must be"),
    ]:
        status, out, err = run(capsys, "diagnose", *files, *options)
        assert (status, out) == (2, "")
        assert words in err


def test_many_classes_that_keep_together_are_a_strong_signal():
    diagnosis = kw.diagnose(kw.generate(800, types=np.eye(80), group_size=10, shown=0.5).network(), sizes=50)
    assert diagnosis.by_length["shuffled"][0] > 0.6
    assert "strong signal" in diagnosis.verdict()[0]
    assert set(diagnosis.snowballs["size"]) == {50}


def test_a_placeholder_does_not_hide_the_signal_of_a_wide_table():
    rows = np.arange(900)
    device = np.where(rows % 3, (rows // 9).astype(str), "0.0.0.0")
    table = pl.DataFrame({"id": rows, "label": rows // 9 % 2, "device": device, "time": rows})
    network = kw.Network(table, shared=["device"], label_delay=0)
    diagnosis = kw.diagnose(network)
    assert diagnosis.autocorrelation == pytest.approx(1)
    assert "placeholders" in diagnosis.verdict()[-1] and "0.0.0.0" in diagnosis.verdict()[-1]
    assert group_table(network).figures()["largest"] == 6
