"""Headers and comments that only the rest of the network gives away."""

from itertools import pairwise

import pytest
from tables.reading import refusal

import kinwise as kw

NAMES = ["ann", "bob", "cy", "dee", "eve", "flo", "gus", "hal", "ivy", "jo"]
NODES = "id,label\nann,x\nbob,y\n"
CHAIN = "".join(f"{one} {other}\n" for one, other in pairwise(NAMES))


@pytest.fixture
def read(file):
    def ids(text, table="links", nodes=NODES, **options):
        return set(kw.Network(file(nodes, "nodes.csv"), **{table: file(text, "ties.txt")}, **options).ids)

    return ids


@pytest.mark.parametrize("table", ["links", "memberships"])
def test_a_header_of_unknown_words(read, table):
    body = CHAIN if table == "links" else "".join(f"{name} club\n" for name in NAMES)
    assert "the first row, 'who', 'whom', may be a header" in refusal(read, "who whom\n" + body, table)
    assert "who" in read("who whom\n" + body, table, header=False)
    named = {"source": "who", "target": "whom"} if table == "links" else {"header": True, "id": "1"}
    assert read("who whom\n" + body, table, **named) == set(NAMES)


def test_a_first_link_that_the_network_vouches_for_is_kept(read):
    assert "kim" in read("kim lee\n" + CHAIN + "lee ann\n")
    assert "kim" in read("kim lee\n" + CHAIN + "max ned\n")
    assert "lee" in read("kim lee\n" + CHAIN, nodes=NODES + "kim,\n")


def test_a_comment_of_two_words_among_spaces(read):
    text = f"source target\n{CHAIN}#note here\n%also here\n"
    assert "may be a comment" in refusal(read, text)
    assert read(text.replace("#", "# ").replace("%", "% ")) == set(NAMES)
    assert "here" in read(text, nodes=NODES + "#note,\n")


def test_hashtags_stay_ids(read):
    assert {"#tag", "#lone", "kim"} < read(f"source target\n{CHAIN}#tag ann\n#lone kim\n")


@pytest.mark.parametrize("stray", ["O’Neil", "O'Neil\0", "\u200bO'Neil"])
def test_an_id_that_an_editor_has_changed(read, stray):
    text, listed = f"source,target\nann,{stray}\n", NODES + "O'Neil,x\n"
    assert "Spell them alike" in refusal(read, text, nodes=listed)
    assert {stray, "O'Neil"} < read(text, nodes=f"{listed}{stray},\n")
