import html
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from helpers import sketch

import kinwise as kw
from kinwise.diagnostics.group_map import _layout
from kinwise.models.latent_groups import group_table
from kinwise.report.writing import render

SCRIPT, MARKUP = "<script>alert(1)</script>", "$\\x$ <img src=x> 詐欺"

RESULTS = {
    "diagnosis": kw.diagnose,
    "evaluation": lambda network: kw.evaluate(network, ["global", "local"], known=[0.2, 0.5]),
    "groups": group_table,
    "prediction": lambda network: kw.classify(network, model="shrinkage"),
}
PICTURES = {
    "diagnosis": {"Autocorrelation", "Local against global", "Where it differs"},
    "evaluation": {"Learning curves", "Reliability"},
    "groups": {"Map of the groups", "Classes in each type"},
    "prediction": {"Map of the groups", "How sure the model is", "Reliability"},
}


@pytest.fixture(scope="module")
def hostile():
    """Every id, class and kind is markup."""
    drawn = kw.generate(400, shown=0.6, text_ids=True)
    nodes = drawn.nodes.with_columns(
        pl.concat_str(pl.lit(SCRIPT), "id").alias("id"), pl.col("label").replace({"c0": SCRIPT, "c1": MARKUP})
    )
    links = drawn.links.select(pl.concat_str(pl.lit(SCRIPT), end).alias(end) for end in ("source", "target"))
    return kw.Network(nodes, links.with_columns(kind=pl.Series([SCRIPT, MARKUP] * (len(links) // 2))))


@pytest.mark.parametrize("kind", RESULTS)
def test_each_report_draws_its_charts_and_keeps_markup_as_text(kind, hostile, opened):
    page = opened(RESULTS[kind](hostile))
    assert set(page.locator("figure:has(svg) h3").all_inner_texts()) >= PICTURES[kind]
    assert MARKUP in page.inner_text("body")
    if kind != "evaluation":  # which names no node
        assert re.search(re.escape(SCRIPT) + r"n\d+", page.inner_text("main"))


def test_names_in_charts_stay_text(hostile, opened):
    assert any(MARKUP in text for text in opened(kw.diagnose(hostile)).locator("svg text").all_text_contents())


def test_the_page_shows_the_figures_that_were_measured(opened):
    diagnosis = kw.diagnose(sketch("a-b b-c c-d a=b=c=A d=B"))
    page = opened(diagnosis)
    assert page.locator("dd b").first.inner_text() == f"{diagnosis.autocorrelation:.2f}"
    rows = page.locator("section", has_text="Which class links").locator("tbody tr").all_inner_texts()
    assert [row.split("\t") for row in rows[:2]] == [["A", "80%", "20%", "5"], ["B", "100%", "0%", "1"]]


def test_a_split_by_time_is_charted_by_period(opened):
    drawn = kw.generate(300, shown=1.0)
    network = kw.Network(drawn.nodes.with_columns(time=2001 + pl.col("id") % 4), drawn.links)
    page = opened(kw.evaluate(network, ["global"], by_time=True))
    assert "2004" in page.locator("figure", has_text="Period by period").locator("svg text").all_text_contents()


@pytest.mark.parametrize("text", ["a-b", "a=A b=B z", "a-b a=A b=B", "a-b c-d a-u c-v a=b=A c=d=B"])
def test_networks_with_next_to_nothing_in_them_still_get_a_page(text, opened):
    network = sketch(text)
    for kind in ["diagnosis", "groups"] + ["prediction"] * bool(network.classes):
        assert not re.search(r"\b(nan|None)\b", opened(RESULTS[kind](network)).inner_text("body"))


def test_many_groups_and_classes_are_cut_and_the_page_says_so(opened):
    network = kw.generate(6000, classes=30, variance="none", group_size=15, shown=0.5).network()
    for result, what in [(kw.classify(network, model="global"), "groups"), (kw.diagnose(network), "classes")]:
        assert re.search(rf"Shown: \d+ of the \d+ {what}", opened(result).inner_text("main"))


def test_the_headline_admits_a_model_that_does_no_better_than_guessing():
    prediction = RESULTS["prediction"](kw.generate(400, types=[[0.5, 0.5]], shown=0.5).network())
    assert "not clearly better than by guessing</h1>" in render(prediction._page())
    assert "does not score itself" in render(replace(prediction, model=None)._page())


def test_the_map_keeps_discs_apart_and_tied_groups_near():
    side, radii = np.arange(60) % 2, np.random.default_rng(0).uniform(0.03, 0.2, 60)
    ties = (side[:, None] == side) & (np.abs(np.arange(60)[:, None] - np.arange(60)) <= 4) & ~np.eye(60, dtype=bool)
    centres = _layout(ties, radii)
    distance = np.linalg.norm(centres[:, None] - centres, axis=2)
    assert (distance >= radii[:, None] + radii)[~np.eye(60, dtype=bool)].all()
    assert distance[ties].mean() < distance[~ties].mean() / 2


@pytest.mark.parametrize("kind", RESULTS)
def test_a_notebook_shows_the_same_page_in_a_frame(kind, tmp_path):
    result = RESULTS[kind](kw.generate(100, shown=0.5).network())
    result.report(tmp_path / "report.html")
    framed = re.fullmatch(r'<iframe sandbox [^>]*srcdoc="([^"<]*)"></iframe>', result._repr_html_())
    assert html.unescape(framed[1]) == (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_failure_leaves_the_earlier_report(tmp_path):
    (path := tmp_path / "report.html").write_text("earlier")
    broken = replace(kw.classify(sketch("a-b b-c a=x c=y"), "global"), probabilities=np.zeros((0, 2)))
    with pytest.raises(IndexError):
        broken.report(path)
    assert path.read_text() == "earlier"


def test_a_split_across_networks_is_charted_part_by_part(opened):
    drawn = kw.generate(300, shown=1.0)
    network = kw.Network(drawn.nodes.with_columns(branch=pl.Series([SCRIPT, "north", "south"] * 100)), drawn.links)
    page = opened(kw.evaluate(network, ["global"], by_column="branch", across=True, repeats=1))
    named = page.locator("figure", has_text="Part by part").locator("svg text").all_text_contents()
    assert {"north", "south", SCRIPT[:23] + "…"} <= set(named)


def test_the_page_names_the_network_that_was_learned_on():
    taught, scored = (kw.generate(nodes, shown=1.0).network() for nodes in (230, 120))
    assert "another network (230 nodes" in render(kw.evaluate(scored, ["global"], learn_from=taught, repeats=1)._page())


@pytest.mark.parametrize(
    ("models", "types", "headline"),
    [
        (["global"], [[0.95, 0.05], [0.05, 0.95]], "global beats guessing"),
        ({"one": "global", "twin": "global"}, [[0.95, 0.05], [0.05, 0.95]], "not clearly better than twin"),
        (["global", "local"], [[0.5, 0.5]], "(No model beats|not clearly better than) guessing"),
    ],
)
def test_the_headline_claims_no_more_than_the_tests_show(models, types, headline):
    evaluation = kw.evaluate(kw.generate(400, types=types, shown=1.0).network(), models, known=0.5, repeats=2)
    assert re.search(f"{headline}</h1>", render(evaluation._page()))


def test_classes_with_long_like_names_can_be_told_apart(opened):
    drawn = kw.generate(400, classes=8, variance="none", shown=1.0)
    network = kw.Network(drawn.nodes.with_columns(label="department of " + pl.col("label")), drawn.links)
    assert set(opened(kw.diagnose(network)).locator("th .upright").all_inner_texts()) == set(network.classes)


def test_a_prediction_loads_no_drawing_library_until_it_is_drawn():
    code = "import sys, kinwise as kw; kw.Prediction, kw.Auto, kw.queue; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "kinwise.prediction" in loaded and not {"matplotlib", "jinja2"} & set(loaded)
