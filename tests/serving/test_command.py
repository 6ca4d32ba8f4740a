"""`kinwise score`, and the file that it works on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import run
from polars.testing import assert_frame_equal

import kinwise as kw
from kinwise.storage import container

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "scorers"


@pytest.fixture
def folder(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop.scorer().save("live.kinwise")
    shop.later.write_csv("today.csv")


def figures(capsys, *arguments):
    status, out, err = run(capsys, *arguments, "--json")
    assert status == 0, err
    return json.loads(out), err


def test_scoring_leaves_the_file_alone_and_an_update_may_run_twice(shop, folder, capsys):
    before = Path("live.kinwise").read_bytes()
    said, summary = figures(capsys, "score", "live.kinwise", "today.csv", "-o", "scores.parquet")
    assert (said["predicted"], said["drifted"]) == (400, []) and said["expected_score"] > 0.5 and "Expect" in summary
    assert Path("live.kinwise").read_bytes() == before
    for counts in ((400, 0), (0, 400)):
        said, _ = figures(capsys, "score", "live.kinwise", "today.csv", "--update", "-o", "scores.csv")
        assert (said["added"], said["unchanged"]) == counts
        np.testing.assert_allclose(pl.read_csv("scores.csv")["p_1"], shop.full_run(shop.orders), atol=1e-6)


def test_labels_can_be_added_on_their_own(shop, folder, capsys):
    shop.history.filter(is_fraud=0)[:3].select("order_id", is_fraud=1).write_csv("labels.csv")
    for labelled in (3, 0):
        assert figures(capsys, "score", "live.kinwise", "--labels", "labels.csv", "--update")[0]["labelled"] == labelled


@pytest.mark.parametrize(
    ("column", "broken"),
    [("amount", pl.col("amount") * 100), ("device", pl.lit(None)), ("category", pl.col("category").str.to_uppercase())],
)
def test_a_broken_feed_is_named_by_score_and_by_use_model(shop, folder, capsys, column, broken):
    (today := shop.later.with_columns(broken.alias(column))).write_csv("today.csv")
    pl.concat([shop.history, today], how="vertical_relaxed").write_csv("all.csv")
    reading = "--id order_id --label is_fraud --time ts --label-time chargeback_ts --label-delay 45d"
    inputs = "--shared card,email,device,ip,address --attributes amount,category"
    for command in ("score live.kinwise today.csv", f"classify all.csv {reading} {inputs} --use-model live.kinwise"):
        said, summary = figures(capsys, *command.split())
        assert said["drifted"] == [column] and said["expected_score"] is None
        assert f"Drift in {column}" in summary and "Expect" not in summary
    with pytest.warns(UserWarning, match=f"Drift in {column}"):
        kw.load("live.kinwise").score("today.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.kinwise today.csv", "--save-scorer"),
        ("live.kinwise", "Give the rows"),
        ("live.kinwise today.csv -o today.csv", "would lose it"),
        ("live.kinwise today.csv --labels today.csv", "needs --update"),
        ("live.kinwise today.csv --table items", "NAME=FILE"),
        ("live.kinwise today.csv --links today.csv", "no table 'links'"),
        ("absent.kinwise today.csv --update", "Cannot load absent.kinwise"),
    ],
)
def test_slips_are_named(shop, folder, capsys, arguments, message):
    shop.model.save("model.kinwise")
    status, out, err = run(capsys, "score", *arguments.split())
    assert (status, out) == (2, "") and message in err


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_updates_at_once_lose_nothing_and_a_killed_one_changes_nothing(shop, folder):
    # The first process holds the lock until its input ends, and so the second must wait for it.
    script = """
import os, sys, kinwise.cli
from kinwise.serving import Scorer
save = Scorer.save
def slowly(*arguments):
    print("loaded", flush=True)
    if sys.stdin.read() == "die":
        os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
    save(*arguments)
Scorer.save = slowly
sys.exit(kinwise.cli.main())
"""
    for number, part in enumerate(shop.later.iter_slices(150)):
        part.write_csv(f"{number}.csv")

    def update(number):
        arguments = ["score", "live.kinwise", f"{number}.csv", "--update", "-o", f"scores{number}.csv"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", script, *arguments], **pipes)

    with update(0) as killed:
        killed.communicate("die")
    assert killed.returncode == -9
    with update(1) as first:
        assert first.stdout.readline() == "loaded\n"
        with update(2) as second:
            with pytest.raises(subprocess.TimeoutExpired):
                second.communicate("", timeout=5)
            first.communicate("")
            second.wait()
    assert (first.returncode, second.returncode) == (0, 0)
    assert kw.load("live.kinwise").add(shop.later) == {"added": 150, "labelled": 0, "replaced": 0, "unchanged": 250}
    assert [path.name for path in Path().glob(".*.kinwise")] == []


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda scorer: scorer.update(version=2), "version 2.*Upgrade"),
        (lambda scorer: scorer["tables"]["rows"]["key:card"].__setitem__(0, 10**6), "'card' of its rows"),
        (lambda scorer: scorer["tables"]["rows"]["id"].__setitem__(0, 1), "'order_id' of its rows"),
        (lambda scorer: scorer["tables"]["rows"].update(time=np.zeros(3)), "'ts' of its rows"),
        (lambda scorer: scorer["spaces"]["rows.card"]["lengths"].__setitem__(0, 10**6), "Cannot load"),
        (lambda scorer: scorer["spaces"].pop("rows.ip"), "Cannot load"),
    ],
)
def test_a_file_that_does_not_hold_together_is_refused(folder, damage, message):
    with container.opened("live.kinwise") as contents:
        sections = contents.sections()
    damage(sections["scorer"])
    container.write("damaged", sections)
    with pytest.raises(kw.InputError, match=message):
        kw.load("damaged")


@pytest.mark.parametrize("name", ["dated-1", "graph-1"])
def test_a_scorer_from_an_earlier_release_gives_the_same_scores(name):
    saved = json.loads((FIXTURES / f"{name}.json").read_text())
    scores = kw.load(FIXTURES / f"{name}.kinwise").score(saved["rows"])
    assert_frame_equal(scores, pl.DataFrame(saved["scores"]), check_dtypes=False, abs_tol=1e-4)
