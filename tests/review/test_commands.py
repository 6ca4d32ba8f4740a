"""The analyst's week on the command line."""

import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import run
from polars.testing import assert_frame_equal

import kinwise as kw

FILES = "nodes.csv --links links.csv --memberships memberships.csv"
QUEUE = f"queue {FILES} --positive c1 --top 20 --model shrinkage"


@pytest.fixture
def kinwise(drawn, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    drawn.write(tmp_path)

    def succeed(command):
        status, out, err = run(capsys, *command.split())
        assert status == 0, err
        return out

    return succeed


def table(text):
    return pl.read_csv(io.StringIO(text))


def test_every_format_holds_the_queue_that_python_gives(kinwise, drawn):
    queue = kw.queue(drawn.network(), "c1", 20, model="shrinkage")
    assert kinwise(QUEUE) == queue.table.write_csv()
    for suffix, read in {"parquet": pl.read_parquet, "xlsx": pl.read_excel}.items():
        assert kinwise(f"{QUEUE} -o queue.{suffix}") == ""
        assert_frame_equal(read(f"queue.{suffix}").cast(queue.table.schema), queue.table)
    assert kinwise(f"{QUEUE} -o queue.html") == ""
    assert queue.reasons[19][0] in Path("queue.html").read_text(encoding="utf-8")
    figures = json.loads(kinwise(f"{QUEUE} --json"))
    assert (figures["hits_expected"], figures["hits_low"], figures["hits_high"]) == queue.hits


def test_exclude_takes_files_and_ids(kinwise):
    ids = table(kinwise(QUEUE))["id"]
    Path("seen.csv").write_text(f"note,id\nfine,{ids[0]}\n")
    assert table(kinwise(f"{QUEUE} --exclude seen.csv --exclude {ids[1]},{ids[2]}"))["id"][:17].equals(ids[3:])


@pytest.mark.parametrize("text", ["account\n{}\n", "who,account\nann,{}\n", "id,rank\n{},1\n", "{}\n"])
def test_a_file_to_exclude_may_name_its_ids_as_the_network_does(kinwise, drawn, text):
    drawn.nodes.rename({"id": "account"}).write_csv("accounts.csv")
    command = "queue accounts.csv --links links.csv --id account --positive c1 --model shrinkage --top 2"
    first, second = table(kinwise(command))["id"]
    Path("seen.csv").write_text(text.format(first))
    assert table(kinwise(f"{command} --exclude seen.csv"))["id"][0] == second


@pytest.mark.parametrize("seen", ["members.csv", "rings.csv"])
def test_the_members_of_reviewed_rings_do_not_come_back(kinwise, seen):
    kinwise(f"{QUEUE} --rings --members members.csv -o rings.csv")
    kinwise(f"{QUEUE} --rings --members next.csv --exclude {seen}")
    assert (first := set(pl.read_csv("members.csv")["id"])) and not first & set(pl.read_csv("next.csv")["id"])


@pytest.mark.parametrize("options", ["", "--only-positives"])
def test_a_saved_model_gives_the_same_queue_and_explains_it(kinwise, options):
    printed = kinwise(f"{QUEUE} {options} --save-model m.kinwise")
    assert kinwise(f"queue {FILES} --positive c1 --top 20 --use-model m.kinwise") == printed
    assert ("p_c1" in table(printed).columns) == (not options)
    id_, _, score = table(printed).row(3)[:3]
    explain = f"explain {FILES} --positive c1 --use-model m.kinwise --node {id_}"
    assert table(kinwise(explain))["contribution"].sum() == pytest.approx(score, abs=1e-9)
    assert json.loads(kinwise(f"{explain} --json"))["rank"] == 4


def test_a_labelled_node_is_explained_without_its_label(kinwise, drawn):
    id_ = drawn.nodes.filter(label="c1")["id"][0]
    explain = f"explain {FILES} --positive c1 --model shrinkage --node {id_}"
    before = kinwise(explain)
    drawn.nodes.with_columns(pl.when(id=id_).then(pl.lit("c0")).otherwise("label").alias("label")).write_csv(
        "nodes.csv"
    )
    assert kinwise(explain) == before


@pytest.mark.parametrize("command", ["queue --positive c1", "queue --positive c1 --since 2003", "suggest", "classify"])
@pytest.mark.slow
def test_as_of_is_deleting_the_later_rows(kinwise, drawn, command):
    rng = np.random.default_rng(0)
    born = rng.integers(2000, 2007, 800)
    nodes = drawn.nodes.with_columns(time=born, label_time=born + rng.integers(3, size=800))
    ends = np.maximum(born[drawn.links["source"]], born[drawn.links["target"]])
    links = drawn.links.with_columns(time=ends + rng.integers(2, size=len(ends)))
    memberships = drawn.memberships.with_columns(time=born[drawn.memberships["id"]] + rng.integers(2, size=1400))
    tables = {"nodes": nodes, "links": links, "memberships": memberships}
    for name, rows in tables.items():
        rows.write_csv(f"{name}.csv")
    cut = kinwise(f"{command} {FILES} --as-of 2004")
    tables["nodes"] = nodes.with_columns(pl.when(pl.col("label_time") <= 2004).then(pl.col("label", "label_time")))
    for name, rows in tables.items():
        rows.filter(pl.col("time") <= 2004).write_csv(f"{name}.csv")
    # The date also says how long each node has waited for its label, so the second run needs it too.
    assert len(table(cut)) > 3 and kinwise(f"{command} {FILES} --as-of 2004") == cut


def test_stale_links_fade_and_the_saved_model_keeps_the_rate(kinwise, drawn):
    """The true links are from December. Twice as many from January to June are noise."""
    rng, start = np.random.default_rng(0), np.datetime64("2023-01-01")
    source, target = rng.integers(800, size=(2, 4800))
    stale = pl.DataFrame({"source": source, "target": target, "time": start + rng.integers(180, size=4800)})
    pl.concat([stale, drawn.links.with_columns(time=start + rng.integers(335, 365, 2400))]).write_csv("dated.csv")
    pl.read_csv("dated.csv").drop("time").write_csv("undated.csv")
    faded, flat = (
        json.loads(kinwise(f"classify nodes.csv --links {name}.csv --save-model {name}.kinwise --json"))
        for name in ("dated", "undated")
    )
    assert faded["half_life_days"] < 130 and flat["half_life_days"] is None
    assert faded["expected_score"] > flat["expected_score"]
    assert json.loads(kinwise("classify nodes.csv --links dated.csv --use-model dated.kinwise --json")) == faded


def test_suggest_works_before_anything_is_labelled(kinwise):
    assert json.loads(kinwise("suggest --links links.csv --top 10 --json"))["groups"] >= 8


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("queue", "Name the class"),
        ("queue --positive c2", "no class 'c2'"),
        ("queue --positive c1 --top 0", "top must be"),
        ("queue --positive c1 --exclude sean.csv", "sean.csv"),
        ("queue --positive c1 --exclude truth.csv -o truth.csv", "would lose it"),
        ("queue --positive c1 --since 2020", "needs dates"),
        ("queue --positive c1 --base-rate 0.1 --model grf", "cannot weight its labels"),
        ("classify --base-rate 0.1", "Name it with --positive"),
        ("classify --precision 95", "such as 0.9"),
        ("classify --replay-from 2020", "needs dated rows"),
        ("queue --positive c1 --review-cost 5", "needs --loss"),
        ("queue --positive c1 --loss -3", "above 0"),
        ("queue --positive c1 --loss amuont", "amuont"),
        ("queue --positive c1 --precision 0.9 --rings", "Rings are listed"),
        ("queue --positive c1 --rows-since 2020", "needs a date on each row"),
        ("queue --positive c1 -o queue.pdf", ".html"),
        ("explain", "--node"),
        ("explain --node nobody", "not in the network"),
        ("explain --node 1 --model grf", "cannot explain"),
        ("suggest --top -1", "top must be"),
        ("suggest --only-positives", "Name the class"),
    ],
)
def test_a_slip_gets_one_message(kinwise, capsys, command, message):
    status, out, err = run(capsys, *f"{command} {FILES}".split())
    assert (status, out, err.count("Error: ")) == (2, "", 1) and message in err
