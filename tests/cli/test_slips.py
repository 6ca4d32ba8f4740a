"""A newcomer's slips get a message that says what to type."""

from pathlib import Path

import pytest
from helpers import run


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("classify", "nodes.csv --links links.csv"),
        ("classify .", "a folder of tables"),
        ("classify nodes.csv links.csv", "such as --links"),
        ("classify --nodes nodes.csv", "comes first"),
        ("classify nodes.csv --edges links.csv", "goes to --links"),
        ("classify links.csv --links nodes.csv", "give it as --links"),
        ("classify nodes.csv --links links.csv --attributes age", "'age' (--attributes)"),
        ("evaluate nodes.csv --set seed=1", "--model NAME:setting=value"),
        ("classify nodes.csv --report page.pdf", "End it in .html"),
        ("explain nodes.csv", "kinwise explain needs a value for --node"),
        ("diagnose nodes.csv --snowball-size big", "such as 25,100"),
        ("groups nodes.csv --links links.csv --types 0", "--types must be"),
        ("groups nodes.csv --links links.csv --groups louvain", "modularity, spectral"),
    ],
)
def test_advice(files, refused, line, advice):
    assert advice in refused(*line.split())


def test_lists_take_commas(files, kinwise):
    assert '"models": ["grf", "wvrn", "guess"]' in kinwise("evaluate", *files, "--model", "grf,wvrn", "--json")
    commas = kinwise("diagnose", *files, "--snowball-size", "25,50", "--json")
    assert commas == kinwise("diagnose", *files, "--snowball-size", 25, "--snowball-size", 50, "--json")


def test_forgotten_links_are_pointed_out(files, capsys):
    assert "--links" in run(capsys, "classify", "nodes.csv", "--model", "grf")[2]
    assert "--links" not in run(capsys, "classify", *files, "--model", "grf")[2]


def test_generate_replaces_only_its_own_tables(files, refused, capsys):
    Path("memberships.csv").touch()
    status, _, said = run(capsys, "generate", ".", "--nodes", 10)
    assert status == 0 and "memberships.csv was there before" in said
    Path("truth.csv").unlink()
    assert "was not generated" in refused("generate", ".")
