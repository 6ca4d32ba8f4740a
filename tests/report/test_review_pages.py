import re

import polars as pl
import pytest
from helpers import sketch

import kinwise as kw
from kinwise.synthetic import generate_orders

SCRIPT, MARKUP = "<script>alert(1)</script>", "$\\x$ <img src=x> 詐欺"


@pytest.fixture(scope="module")
def prediction():
    """Every id, entity and class is markup."""
    drawn = kw.generate(300, shown=0.5, memberships=600, links=900, text_ids=True)
    nodes = drawn.nodes.select(
        (SCRIPT + pl.col("id")).alias("id"), pl.col("label").replace({"c0": SCRIPT, "c1": MARKUP})
    )
    links, memberships = (
        table.select((SCRIPT + pl.col(name)).alias(name) for name in table.columns)
        for table in (drawn.links, drawn.memberships)
    )
    return kw.classify(kw.Network(nodes, links, memberships), "shrinkage")


@pytest.mark.parametrize("rings", [False, True])
def test_the_queue_s_page_has_every_case_with_its_reasons(prediction, opened, rings):
    queue = kw.queue(prediction, MARKUP, 30, rings=rings)
    page = opened(queue)
    rows = page.locator("tbody tr").all_text_contents()
    for row, id_, reasons in zip(rows, queue.table["id"], queue.reasons, strict=True):
        assert id_ in row and reasons[0] in row
    assert f"{queue.hits.low} to {queue.hits.high}" in page.inner_text("dl")


def test_the_explanation_s_page_draws_the_neighbourhood_and_adds_up(prediction, opened):
    explanation = prediction.explain(prediction.to_polars()["id"][0], MARKUP)
    page = opened(explanation)
    drawn = " ".join(page.locator("figure", has_text="Neighbourhood").locator("svg text").all_text_contents())
    for value in explanation.table.filter(pl.col("source").is_in(["entity", "neighbour"]))["contribution"][:10]:
        assert f"{value:+.2f}" in drawn
    *parts, total = map(float, page.locator("tbody td:first-child").all_inner_texts())
    assert total == round(explanation.score, 2) == pytest.approx(sum(parts), abs=0.005 * len(parts))


def test_a_ranking_s_page_claims_no_probability(opened):
    text = opened(kw.classify(sketch("a-b a-u b-u w-x x-y a=b=fraud"), positive="fraud")).inner_text("body")
    assert "4 nodes ranked for fraud" in text and "Probability" not in text


def test_next_to_nothing_still_gets_a_page(opened):
    lone, full = kw.classify(sketch("a=A b=B z")), kw.classify(sketch("a-b a=A b=B"))
    for result in (lone.explain("z"), kw.queue(lone, "A"), kw.queue(full, "A"), kw.queue(full, "A", rings=True)):
        assert not re.search(r"\b(nan|None)\b", opened(result).inner_text("body"))


def test_a_dated_table_s_pages_keep_markup_as_text(opened):
    orders = generate_orders(2500, fraud=0.08).orders.with_columns(
        SCRIPT + pl.col("order_id"), **{MARKUP: SCRIPT + pl.col("card")}
    )
    options = {"id": "order_id", "label": "is_fraud", "time": "ts", "label_time": "chargeback_ts", "label_delay": "45d"}
    prediction = kw.classify(kw.Network(orders, shared=[MARKUP, "device"], attributes=["amount"], **options))
    queue = kw.queue(prediction, 1, review_cost=1, loss="amount")
    assert any("<img" in text for text in opened(prediction).locator("svg text").all_text_contents())
    for result in (queue, prediction.explain(queue.table["id"][0], 1)):
        drawn = opened(result).locator("section", has_text="came before").locator("svg text").all_text_contents()
        assert "this row" in drawn and any("<img" in text for text in drawn)
